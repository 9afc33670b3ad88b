"""Writes metrics/tests/goldens/coco_scores.json: random scenes, and the figures that pycocotools gives them.

Coordinates are multiples of 1/4 and scores of 1/64, so f32 holds them exactly and ties are common.
"""

import argparse
import contextlib
import io
import json
import random
from pathlib import Path
from typing import NamedTuple

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

GOLDEN = Path(__file__).resolve().parents[2] / "metrics/tests/goldens/coco_scores.json"
FIGURES = ["ap", "ap50", "ap75", "ap_small", "ap_medium", "ap_large"]
FIGURES += ["ar1", "ar10", "ar100", "ar_small", "ar_medium", "ar_large"]
# Three classes are ordinary. The other three each lack something.
ORDINARY = [0, 1, 2]
NEVER_DETECTED, NEVER_TRUE, ONLY_CROWDS = 3, 4, 5
CLASS_COUNT = 6
# 32 and 96 put boxes exactly on the ends of the area ranges.
SIDES = [8, 16, 20, 32, 32, 40, 64, 96, 96, 120, 200]

Corners = tuple[float, float, float, float]


class Truth(NamedTuple):
    corners: Corners
    category: int
    area: float
    crowd: bool = False


class Detection(NamedTuple):
    corners: Corners
    category: int
    score: float


class Scene(NamedTuple):
    truth: list[Truth]
    detections: list[Detection]


def random_corners(rng: random.Random, sides: list[int]) -> Corners:
    x, y, width = rng.randrange(0, 160, 4), rng.randrange(0, 160, 4), rng.choice(sides)
    return x, y, x + width, y + (width if rng.random() < 0.6 else rng.choice(sides))


def shifted(corners: Corners, dx: float) -> Corners:
    x1, y1, x2, y2 = corners
    return x1 + dx, y1, x2 + dx, y2


def random_truth(rng: random.Random, sides: list[int]) -> Truth:
    x1, y1, x2, y2 = corners = random_corners(rng, sides)
    category = rng.choice([*ORDINARY * 4, NEVER_DETECTED, ONLY_CROWDS])
    mask_share = rng.choice([1, 1, 0.75, 0.5])
    return Truth(corners, category, (x2 - x1) * (y2 - y1) * mask_share, category == ONLY_CROWDS or rng.random() < 0.12)


def near(rng: random.Random, truth: Truth) -> Corners:
    """A box that overlaps `truth`: a part of it, perhaps with an IoU exactly on a threshold, or a noisy copy."""
    x1, y1, x2, y2 = truth.corners
    if truth.crowd or rng.random() < 0.25:
        twentieths = rng.randint(4 if truth.crowd else 9, 20)
        return x1, y1, x1 + round((x2 - x1) * twentieths / 5) / 4, y2
    reach = int(min(x2 - x1, y2 - y1) * rng.choice([0.2, 0.5, 1]))
    dx1, dy1, dx2, dy2 = (rng.randint(-reach, reach) / 4 for _ in range(4))
    return x1 + dx1, y1 + dy1, x2 + dx2, y2 + dy2


def random_scene(rng: random.Random, sides: list[int], objects: int, strays: list[int]) -> Scene:
    """A scene of about `objects` true boxes, with a stray detection of each class in `strays`."""
    truth = [random_truth(rng, sides) for _ in range(objects)]
    detections = []
    for item in [item for item in truth if item.category != NEVER_DETECTED]:
        for _ in range(rng.choice([0, 1, 1, 2, 3])):
            detections.append(Detection(near(rng, item), item.category, rng.randint(8, 64) / 64))
        if rng.random() < 0.2:
            # A twin, and a detection that overlaps both equally: the tie rule decides which stays free.
            gap = (item.corners[2] - item.corners[0]) / 8
            twin = item._replace(corners=shifted(item.corners, 2 * gap), area=item.area * rng.choice([1, 0.25]))
            truth.append(twin._replace(crowd=item.category == ONLY_CROWDS))
            detections.append(Detection(shifted(item.corners, gap), item.category, 1))
    detections += [Detection(random_corners(rng, sides), category, rng.randint(1, 40) / 64) for category in strays]
    rng.shuffle(truth)
    rng.shuffle(detections)
    return Scene(truth, detections)


def random_scenes(rng: random.Random, sides: list[int], count: int, packed: int) -> list[Scene]:
    """`count` ordinary scenes, three that lack something, and `packed` with over 100 detections of one class."""
    scenes = [
        random_scene(rng, sides, rng.randint(0, 10), rng.choices([*ORDINARY, NEVER_TRUE], k=rng.randint(0, 6)))
        for _ in range(count)
    ]
    scenes += [Scene([], []), random_scene(rng, sides, 0, ORDINARY), Scene(random_scene(rng, sides, 4, []).truth, [])]
    scenes += [random_scene(rng, sides, 40, [0] * 170) for _ in range(packed)]
    rng.shuffle(scenes)
    return scenes


def as_coco(scenes: list[Scene]) -> tuple[COCO, COCO]:
    def record(image: int, item: Truth | Detection) -> dict[str, object]:
        x1, y1, x2, y2 = item.corners
        return {"image_id": image, "category_id": item.category, "bbox": [x1, y1, x2 - x1, y2 - y1]}

    annotations: list[dict[str, object]] = []
    results = []
    for image, scene in enumerate(scenes):
        for item in scene.truth:
            # Ids start at 1 because pycocotools scores a match to id 0 as a false positive.
            fields = {"id": len(annotations) + 1, "area": item.area, "iscrowd": int(item.crowd)}
            annotations.append({**record(image, item), **fields})
        results += [{**record(image, detection), "score": detection.score} for detection in scene.detections]
    truth = COCO()
    truth.dataset = {
        "images": [{"id": image} for image in range(len(scenes))],
        "categories": [{"id": category} for category in range(CLASS_COUNT)],
        "annotations": annotations,
    }
    truth.createIndex()
    return truth, truth.loadRes(results)


def defined(figure: float) -> float | None:
    """pycocotools marks an empty cell with -1."""
    return None if figure < 0 else float(figure)


def scored_case(scenes: list[Scene]) -> dict[str, object]:
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(*as_coco(scenes), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    # Threshold x recall x class, over all areas and at 100 detections.
    precision = evaluation.eval["precision"][:, :, :, 0, -1]
    return {
        "coco": {name: defined(figure) for name, figure in zip(FIGURES, evaluation.stats, strict=True)},
        "class_ap": [defined(figure) for figure in precision.mean(axis=(0, 1))],
        "class_ap50": [defined(figure) for figure in precision[0].mean(axis=0)],
        "scenes": scenes,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=GOLDEN)
    args = parser.parse_args()
    rng = random.Random(args.seed)
    every_size = random_scenes(rng, SIDES, count=80, packed=2)
    only_small = random_scenes(rng, [8, 16, 20], count=10, packed=0)
    cases = [json.dumps(scored_case(scenes), separators=(",", ":")) for scenes in (every_size, only_small)]
    args.out.write_text("[\n" + ",\n".join(cases) + "\n]\n")


if __name__ == "__main__":
    main()
