"""Times a CPU training step of Surefoot beside PyTorch's, one after the other, and prints a Markdown table.

Surefoot's step includes loading, augmentation and the real loss. The peer's has none of these.
"""

import argparse
import itertools
import json
import os
import platform
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

PEER = Path(__file__).resolve().parent / "peers" / "dense_step.py"
PEER_DEFAULT_MODE = "f32"
MODES = [PEER_DEFAULT_MODE, "cl", "cl+bf16"]
MODE_PARTS = {"f32", "cl", "bf16", "compile"}
BF16_FLAGS = {"avx512_bf16", "amx_bf16", "bf16"}
IMAGE_SIZE = 416
RECIPES = ["yolov3", "yolov3-tiny", "reid-resnet18", "reid-resnet50"]


class BenchError(Exception):
    """A run gave no figure."""


@dataclass(frozen=True)
class Case:
    recipe: str
    batch: int


@dataclass(frozen=True)
class Measurement:
    step_ms: float
    peak_mb: float


def cpu_field(*keys: str) -> str:
    """The first field of /proc/cpuinfo under one of `keys`; empty if there is none."""
    info = Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else []:
        key, _, value = line.partition(":")
        if key.strip() in keys:
            return value.strip()
    return ""


def describe_cpu() -> str:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return f"{cpu_field('model name') or platform.machine()}, {cores} logical cores"


def cpu_has_bf16() -> bool:
    return not BF16_FLAGS.isdisjoint(cpu_field("flags", "Features").split())


def run(command: list[str]) -> tuple[str, float]:
    """Runs `command` to its end. Returns its standard output and its peak resident memory in MB."""
    print("$", shlex.join(command), file=sys.stderr)
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+", errors="replace") as log:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=log)
        # Unlike `getrusage`, this gives the peak of this child alone.
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != 0:
            log.seek(0)
            raise BenchError(f"{command[0]} exited with status {child.returncode}:\n{log.read()[-2000:]}")
        output.seek(0)
        return output.read(), usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def measure_peer(python: str, case: Case, mode: str, steps: int) -> Measurement:
    output, peak_mb = run([python, str(PEER), case.recipe, "cpu", mode, str(case.batch), str(steps)])
    return Measurement(json.loads(output.splitlines()[-1])["step_ms"], peak_mb)


def steady_step_ms(events: Path, steps: int) -> float:
    """The median duration of the second half of the steps in a run's event log."""
    lines = map(json.loads, events.read_text().splitlines())
    times: list[float] = [line["time"] for line in lines if line["event"] == "step"]
    if len(times) != steps:
        raise BenchError(f"Surefoot logged {len(times)} steps, not {steps}")
    return 1e3 * statistics.median(end - start for start, end in itertools.pairwise(times[steps // 2 - 1 :]))


def measure_surefoot(binary: str, data: Path, case: Case, precision: str, steps: int) -> Measurement:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "run"
        command = [binary, "train", case.recipe, str(data)]
        command += [] if case.recipe.startswith("reid-") else ["--image-size", str(IMAGE_SIZE)]
        command += ["--batch", str(case.batch), "--steps", str(steps), "--no-eval", "--weights", "none"]
        command += ["--precision", precision, "--device", "cpu", "--out", str(out)]
        _, peak_mb = run(command)
        return Measurement(steady_step_ms(out / "events.jsonl", steps), peak_mb)


def uses_bf16(mode: str) -> bool:
    return "bf16" in mode.split("+")


def table_rows(case: Case, peer: dict[str, Measurement], surefoot: dict[str, Measurement]) -> list[list[str]]:
    baselines = [
        peer[PEER_DEFAULT_MODE].step_ms if PEER_DEFAULT_MODE in peer else None,
        min((result.step_ms for mode, result in peer.items() if not uses_bf16(mode)), default=None),
        min(result.step_ms for result in peer.values()),
    ]
    return [
        [f"`{case.recipe}`, {case.batch}", f"{program} {mode}", f"{result.step_ms:,.0f}", f"{result.peak_mb:,.0f}"]
        + ["n/a" if baseline is None else f"{baseline / result.step_ms:.2f}x" for baseline in baselines]
        for program, results in (("PyTorch", peer), ("Surefoot", surefoot))
        for mode, result in results.items()
    ]


def print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def parse_cases(text: str) -> list[Case]:
    cases = []
    for item in text.split(","):
        recipe, _, batch = item.partition(":")
        # The peer would silently time Darknet-53 against another trunk.
        if recipe not in RECIPES or not batch.isdecimal() or int(batch) == 0:
            raise argparse.ArgumentTypeError(f"{item!r} is not RECIPE:BATCH with one of {', '.join(RECIPES)}")
        cases.append(Case(recipe, int(batch)))
    return cases


def parse_modes(text: str) -> list[str]:
    modes = text.split(",")
    for mode in modes:
        if not MODE_PARTS.issuperset(mode.split("+")):
            raise argparse.ArgumentTypeError(f"{mode!r} is not f32, or any of cl, bf16 and compile joined by '+'")
    return modes


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a dataset that suits the cases")
    parser.add_argument("--binary", default="target/release/surefoot", help="default: %(default)s")
    parser.add_argument("--python", default=sys.executable, help="an interpreter with PyTorch; default: this one")
    parser.add_argument("--cases", type=parse_cases, default="yolov3:4,yolov3-tiny:8", help="default: %(default)s")
    parser.add_argument("--modes", type=parse_modes, help=f"the peer's; default: {','.join(MODES)}")
    parser.add_argument("--precisions", default="auto,f32", help="Surefoot's; default: %(default)s")
    parser.add_argument("--steps", type=int, default=12, help="the first half is warm-up; default: %(default)s")
    args = parser.parse_args()
    if args.steps < 2:
        parser.error("--steps must be at least 2")
    if shutil.which(args.binary) is None:
        parser.error(f"{args.binary} is not an executable: run `cargo build --release`, or pass --binary")
    if not args.data.exists():
        parser.error(f"{args.data} does not exist")
    return args


def main() -> None:
    args = parse_arguments()
    notes = [f"{describe_cpu()}. Median of the second half of {args.steps} steps; detectors at {IMAGE_SIZE} px."]
    notes.append("Ratios are PyTorch's time over the row's: above 1 is faster.")
    modes = args.modes or MODES
    if args.modes is None and not cpu_has_bf16():
        modes = [mode for mode in MODES if not uses_bf16(mode)]
        notes.append("PyTorch's bf16 modes are left out: this CPU reports no bf16 instructions.")

    rows = []
    for case in args.cases:
        peer = {mode: measure_peer(args.python, case, mode, args.steps) for mode in modes}
        surefoot = {
            precision: measure_surefoot(args.binary, args.data, case, precision, args.steps)
            for precision in args.precisions.split(",")
        }
        rows += table_rows(case, peer, surefoot)

    print(*notes, sep="\n", end="\n\n")
    print_row(["Model, batch", "Program", "Step (ms)", "Peak (MB)", "vs default (f32)", "vs best f32", "vs best mode"])
    print_row(["---"] * 2 + ["---:"] * 5)
    for row in rows:
        print_row(row)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"error: {error}")
