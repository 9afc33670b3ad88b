"""Writes metrics/tests/goldens/got10k_scores.json: random tracks, and the figures that the GOT-10k toolkit gives them.

The toolkit reads a dataset and results from disk, as it would a user's. Coordinates are multiples of 1/2, so f32 holds
them exactly, and many overlaps and distances lie exactly on a threshold.
"""

import argparse
import contextlib
import io
import json
import random
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from got10k.datasets import OTB
from got10k.experiments import ExperimentGOT10k, ExperimentOTB

GOLDEN = Path(__file__).resolve().parents[2] / "metrics/tests/goldens/got10k_scores.json"
WIDTH, HEIGHT = 160, 120
LENGTHS = [3, 20, 45, 70]
# The toolkit looks only for the videos that it knows.
OTB_NAMES = ["Basketball", "Bolt", "Boy", "Car4"]
TRACKER = "tracker"

Box = tuple[float, float, float, float]


class Frame(NamedTuple):
    truth: Box | None
    predicted: Box | None


def random_frame(rng: random.Random, *, is_first: bool) -> Frame:
    """Boxes that often reach past the frame's edges."""
    x, y = rng.randrange(-20, WIDTH - 10), rng.randrange(-20, HEIGHT - 10)
    width, height = rng.choice([20, 40, 60]), rng.choice([20, 40, 50])
    reach = rng.choice([2, 10, 40])
    dx, dy, dw, dh = (rng.randint(-reach, reach) / 2 for _ in range(4))
    noisy = (x + dx, y + dy, width + dw, height + dh)
    part = (x, y, width * rng.randint(1, 20) / 20, height)
    predicted = rng.choice([noisy, noisy, noisy, part, (x + 12, y + 16, width, height), None])
    return Frame((x, y, width, height) if is_first or rng.random() < 0.9 else None, predicted)


def write_rows(path: Path, rows: Iterable[object]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{row}\n" for row in rows))


def write_boxes(path: Path, boxes: Iterable[Box | None], absent: Box) -> None:
    write_rows(path, (",".join(map(str, box or absent)) for box in boxes))


def write_frames(folder: Path, count: int) -> None:
    for index in range(count):
        write_rows(folder / f"{index + 1:08}.jpg", [])


def otb_figures(videos: list[list[Frame]], root: Path) -> dict[str, object]:
    nowhere = (float("nan"),) * 4
    names = OTB_NAMES[: len(videos)]
    for name, frames in zip(names, videos, strict=True):
        write_frames(root / name / "img", len(frames))
        write_boxes(root / name / "groundtruth_rect.txt", (frame.truth for frame in frames), nowhere)
        write_boxes(root / "OTB2015" / TRACKER / f"{name}.txt", (frame.predicted for frame in frames), nowhere)
    # The toolkit would fetch the rest of OTB, and draw plots.
    with (
        mock.patch.object(OTB, "_download"),
        mock.patch.object(OTB, "_check_integrity"),
        mock.patch.object(ExperimentOTB, "plot_curves"),
    ):
        overall = ExperimentOTB(str(root), 2015, str(root), str(root)).report([TRACKER])[TRACKER]["overall"]
    named = {"auc": overall["success_score"], "precision": overall["precision_score"], "sr50": overall["success_rate"]}
    return {"named": named, "success": overall["success_curve"]}


def got10k_figures(videos: list[list[Frame]], root: Path) -> dict[str, object]:
    names = [f"GOT-10k_Val_{index + 1:06}" for index in range(len(videos))]
    write_rows(root / "val/list.txt", names)
    for name, frames in zip(names, videos, strict=True):
        folder, results = root / "val" / name, root / "GOT-10k" / TRACKER / name
        write_frames(folder, len(frames))
        write_boxes(folder / "groundtruth.txt", (frame.truth for frame in frames), (5, 5, 5, 5))
        write_rows(folder / "cover.label", (8 if frame.truth else 0 for frame in frames))
        write_rows(folder / "meta_info.ini", ["[METAINFO]", f"resolution: ({WIDTH}, {HEIGHT})"])
        for labels in ("absence", "cut_by_image"):
            write_rows(folder / f"{labels}.label", [0] * len(frames))
        write_boxes(results / f"{name}_001.txt", (frame.predicted for frame in frames), (0, 0, 0, 0))
        write_rows(results / f"{name}_time.txt", [0.1] * len(frames))
    with mock.patch.object(ExperimentGOT10k, "plot_curves"):
        overall = ExperimentGOT10k(str(root), "val", str(root), str(root)).report([TRACKER])[TRACKER]["overall"]
    return {"named": {"ao": overall["ao"], "sr50": overall["sr"]}, "success": overall["succ_curve"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=GOLDEN)
    args = parser.parse_args()
    rng = random.Random(args.seed)
    videos = [[random_frame(rng, is_first=index == 0) for index in range(length)] for length in LENGTHS]
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        otb, got10k = otb_figures(videos, Path(folder, "otb")), got10k_figures(videos, Path(folder, "got10k"))
    args.out.write_text(json.dumps({"videos": videos, "otb": otb, "got10k": got10k}, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
