"""The options, the clock and the output line that the twins share."""

import argparse
import json
import statistics
import time
from collections import defaultdict
from collections.abc import Callable

import torch

# Books the time since the previous call to the named part.
Lap = Callable[[str], None]
Work = Callable[[Lap], object]


def untimed(_part: str) -> None:
    """The `Lap` of a pass that is not split into parts."""


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def options(usage: str, runs: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=usage, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--runs", type=count, default=runs, help="timed runs, after the warm-up")
    return parser


def split(work: Work, device: str) -> dict[str, float]:
    """The seconds of one pass, by part and in `total`."""

    def now() -> float:
        if device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    def lap(part: str) -> None:
        marks.append(now())
        seconds[part] += marks[-1] - marks[-2]

    seconds: dict[str, float] = defaultdict(float)
    marks = [now()]
    work(lap)
    return seconds | {"total": now() - marks[0]}


def measure(work: Work, device: str, runs: int, warm_up: Work | None = None, per: int = 1) -> dict[str, float]:
    """The median of each part and of the total as `<part>_ms`, divided by `per`."""
    torch.backends.cudnn.benchmark = True
    for _ in range(3 if device == "cuda" else 1):
        (warm_up or work)(untimed)
    passes = [split(work, device) for _ in range(runs)]
    if device == "cuda":
        # Waiting after each part keeps launches from running ahead, so the total gets passes of its own.
        for seconds in passes:
            seconds |= split(lambda _: work(untimed), device)
    return {f"{part}_ms": round(statistics.median(p[part] for p in passes) * 1e3 / per, 2) for part in passes[0]}


def report(device: str, **figures: object) -> None:
    print(json.dumps({"device": device, "threads": torch.get_num_threads(), **figures}))
