"""Measures Surefoot's memory over a long run, and the time and memory of indexing large COCO files. Linux only."""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

BOXES_PER_IMAGE = 7


def resident_mb(pid: int) -> float:
    """The memory that a process holds now."""
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def soak(binary: Path, data: Path, steps: int, scratch: Path) -> None:
    """Trains with changing sizes, evaluations and checkpoints, and prints the memory held in each tenth."""
    settings = ["--steps", str(steps), "--batch", "2", "--image-size", "64", "--set", "augment.sizes=[32,64,96]"]
    command = [str(binary), "train", "yolov3-tiny", str(data), "--out", str(scratch / "run"), *settings]
    seen: list[list[float]] = [[] for _ in range(10)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            summary = scratch / "run" / "summary.json"
            if summary.exists():
                tenth = min(9, json.loads(summary.read_text())["step"] * 10 // steps)
                seen[tenth].append(resident_mb(process.pid))
            time.sleep(0.05)
    if process.returncode != 0:
        raise SystemExit(f"the run exited with {process.returncode}")
    medians = [f"{statistics.median(tenth):.0f}" for tenth in seen if tenth]
    print(f"Median memory in each tenth of {steps} steps, MB:", *medians)
    print(f"Peak, MB: {json.loads(summary.read_text())['peak_memory_mb']}")


def write_coco(path: Path, boxes: int) -> None:
    """A COCO file with a 24-point polygon for each box. Its images do not exist."""
    generator, images = random.Random(0), -(-boxes // BOXES_PER_IMAGE)
    polygon = json.dumps([[round(generator.uniform(0, 480), 2) for _ in range(48)]])
    listed = [{"id": i, "file_name": f"{i:012}.jpg", "width": 640, "height": 480} for i in range(images)]
    categories = [{"id": i, "name": f"class {i}"} for i in range(1, 81)]
    with path.open("w") as file:
        file.write(f'{{"images": {json.dumps(listed)}, "categories": {json.dumps(categories)}, "annotations": [')
        for i in range(boxes):
            box = [round(generator.uniform(1, 230), 2) for _ in range(4)]
            file.write(
                f'{"," if i else ""}{{"id": {i}, "image_id": {i // BOXES_PER_IMAGE}, "category_id": {1 + i % 80}, '
                f'"bbox": {box}, "area": {box[2] * box[3]:.2f}, "iscrowd": 0, "segmentation": {polygon}}}'
            )
        file.write("]}")


def index(binary: Path, boxes: int, scratch: Path) -> None:
    """Times `surefoot check` up to the line that reports the index, and reads its peak memory then."""
    path = scratch / f"coco-{boxes}" / "annotations" / "instances_train.json"
    path.parent.mkdir(parents=True)
    write_coco(path, boxes)
    start = time.perf_counter()
    command = [str(binary), "check", "yolov3", str(path)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        if not any(f"{boxes} boxes read" in line for line in process.stderr or []):
            raise SystemExit(f"{path} was not indexed")
        seconds, status = time.perf_counter() - start, Path(f"/proc/{process.pid}/status").read_text()
        process.kill()
    peak = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    print(f"{boxes} boxes, {path.stat().st_size / 1e6:.0f} MB of json: {seconds:.2f} s, {peak:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a detection dataset to train on")
    parser.add_argument("--binary", type=Path, default=Path("target/release/surefoot"))
    parser.add_argument("--steps", type=int, default=10_000, help="0 leaves the long run out")
    parser.add_argument("--boxes", type=int, nargs="*", default=[100_000, 1_000_000])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for boxes in arguments.boxes:
            index(arguments.binary, boxes, Path(scratch))
        if arguments.steps:
            soak(arguments.binary, arguments.data, arguments.steps, Path(scratch))


if __name__ == "__main__":
    main()
