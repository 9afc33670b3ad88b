"""Times Surefoot beside PyTorch on an NVIDIA card, one after the other, and prints a line for each figure.

Surefoot's steps read real files, augment them and take the real loss. The peer's do none of these.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from step import PEER, BenchError, run

PREDICT_PEER = PEER.with_name("yolo_predict.py")
DEFAULT, EAGER, COMPILED = "f32", "cl+bf16", "cl+bf16+compile"
PEER_STEPS = 30
SIDES = range(320, 609, 32)
PARTS = ["start", "detect", "scales", "predict", "reid"]


@dataclass(frozen=True)
class Steps:
    """The second half of a run, by which every input size has been seen."""

    mean_ms: float
    wait_share: float

    def __str__(self) -> str:
        return f"{self.mean_ms:.2f} ms, {self.wait_share:.1%} of it waiting for data"


class Bench:
    def __init__(self, binary: str, scratch: Path) -> None:
        self.binary, self.scratch, self.runs = binary, scratch, itertools.count()

    def command(self, recipe: str, data: Path, *flags: str | int) -> tuple[list[str], Path]:
        out = self.scratch / f"run-{next(self.runs)}"
        fixed = ["--device", "cuda", "--no-eval", "--weights", "none", "--out", str(out)]
        return [self.binary, "train", recipe, str(data), *map(str, flags), *fixed], out

    def steps(self, recipe: str, data: Path, *flags: str | int) -> Steps:
        command, out = self.command(recipe, data, *flags)
        run(command)
        steps = [line for line in map(json.loads, (out / "events.jsonl").open()) if line["event"] == "step"]
        if any(step["skipped"] for step in steps):
            raise BenchError(f"{out} skipped steps")
        half = steps[len(steps) // 2 :]
        seconds = half[-1]["time"] - half[0]["time"]
        return Steps(1e3 * seconds / (len(half) - 1), sum(step["data_wait"] for step in half[1:]) / seconds)

    def first_step_seconds(self, data: Path) -> float:
        """From the start of the process until its first step is in the log."""
        command, out = self.command("yolov3", data, "--batch", 32, "--image-size", 416, "--steps", 1000)
        start, events = time.perf_counter(), out / "events.jsonl"
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
            while not (events.exists() and '"event":"step"' in events.read_text()):
                if child.poll() is not None:
                    raise BenchError(f"{command} exited with status {child.returncode}")
                time.sleep(0.01)
            child.kill()
            return time.perf_counter() - start


def last_json(command: list[str]) -> dict[str, Any]:
    result: dict[str, Any] = json.loads(run(command)[0].splitlines()[-1])
    return result


def compare(bench: Bench, recipe: str, data: Path, batch: int, modes: list[str], *flags: str | int) -> None:
    ours = bench.steps(recipe, data, "--batch", batch, "--steps", 300, *flags)
    print(f"{recipe}, batch {batch}: {ours}")
    for mode in modes:
        peer = last_json([sys.executable, str(PEER), recipe, "cuda", mode, str(batch), str(PEER_STEPS)])
        ratio = peer["step_ms"] / ours.mean_ms
        print(f"  PyTorch {mode}: {peer['step_ms']} ms ({ratio:.2f}x), first step {peer['first_s']} s")


def measure(bench: Bench, part: str, args: argparse.Namespace) -> None:
    if part == "start":
        cold, warm = (bench.first_step_seconds(args.data) for _ in range(2))
        print(f"first step: {cold:.1f} s with empty caches, {warm:.1f} s the next time")
    elif part == "detect":
        compare(bench, "yolov3", args.data, 32, [DEFAULT, EAGER, COMPILED], "--image-size", 416)
        compare(bench, "yolov3", args.data, 8, [EAGER], "--image-size", 416)
    elif part == "scales":
        mixed = bench.steps("yolov3", args.data, "--batch", 32, "--steps", 400)
        at_416 = mixed.mean_ms * 416**2 / statistics.mean(side**2 for side in SIDES)
        print(f"yolov3, batch 32, 320 to 608 px: {mixed}; {at_416:.2f} ms for the pixels of a 416 px step")
    elif part == "predict":
        flags = ["--image-size", "608", "--weights", args.weights, "--device", "cuda", "--json"]
        ours = json.loads(run([bench.binary, "bench", "yolov3", str(args.data), *flags])[0])
        peer = last_json([sys.executable, str(PREDICT_PEER), "cuda", "608"])
        print(f"one image at 608 px: {ours['predict_ms']:.2f} ms, {ours['results']} detections")
        print(f"  PyTorch {EAGER}: {peer['predict_ms']} ms ({peer['predict_ms'] / ours['predict_ms']:.2f}x)")
    elif args.people:
        compare(bench, "reid-resnet50", args.people, 64, [DEFAULT, EAGER, COMPILED])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a detection dataset")
    parser.add_argument("--people", type=Path, help="a re-identification dataset")
    parser.add_argument("--weights", default="none", help="a yolov3 trained on the data, so that NMS has work")
    parser.add_argument("--binary", default="target/release/surefoot", help="default: %(default)s")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        # Our kernels and the driver's translations of them, so that the first run is cold.
        os.environ.update(SUREFOOT_CACHE=f"{scratch}/cache", CUDA_CACHE_PATH=f"{scratch}/driver")
        for part in args.parts:
            measure(Bench(args.binary, Path(scratch) / part), part, args)
            sys.stdout.flush()


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"error: {error}")
