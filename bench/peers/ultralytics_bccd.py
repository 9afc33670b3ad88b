"""Trains Ultralytics' YOLOv3-tiny from scratch on BCCD at 416 px, with its defaults, and prints AP50 against time."""

import argparse
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

NAMES = ["RBC", "WBC", "Platelets"]
WIDTH, HEIGHT = 640, 480


def yolo_row(item: ElementTree.Element) -> str:
    """One VOC `object` as a line of a YOLO label file."""
    x0, y0, x1, y1 = (float(item.findtext(f"bndbox/{key}", "")) for key in ("xmin", "ymin", "xmax", "ymax"))
    centre = f"{(x0 + x1) / (2 * WIDTH)} {(y0 + y1) / (2 * HEIGHT)}"
    return f"{NAMES.index(item.findtext('name', ''))} {centre} {(x1 - x0) / WIDTH} {(y1 - y0) / HEIGHT}"


def convert(source: Path, work: Path) -> Path:
    """Copies BCCD into the layout that Ultralytics reads, and returns its `data.yaml`."""
    for split in ("train", "val"):
        for folder in ("images", "labels"):
            (work / folder / split).mkdir(parents=True, exist_ok=True)
        for stem in (source / f"ImageSets/Main/{split}.txt").read_text().split():
            shutil.copyfile(source / f"JPEGImages/{stem}.jpg", work / f"images/{split}/{stem}.jpg")
            objects = ElementTree.parse(source / f"Annotations/{stem}.xml").iter("object")
            (work / f"labels/{split}/{stem}.txt").write_text("\n".join(map(yolo_row, objects)))
    manifest = work / "data.yaml"
    manifest.write_text(f"path: {work}\ntrain: images/train\nval: images/val\nnames: {NAMES}\n")
    return manifest


def train(manifest: Path, epochs: int, device: str) -> Path:
    """Trains beside `manifest`, and returns the table of results by epoch."""
    os.environ["YOLO_OFFLINE"] = "true"  # must be set before the import
    from ultralytics import YOLO, settings

    settings.update(sync=False)
    YOLO("yolov3-tiny.yaml").train(
        data=manifest,
        epochs=epochs,
        imgsz=416,
        batch=8,
        device=device,
        plots=False,
        project=manifest.parent,
        name="run",
        exist_ok=True,
    )
    return manifest.parent / "run/results.csv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bccd_dir", type=Path)
    parser.add_argument("work_dir", type=Path)
    parser.add_argument("epochs", type=int, nargs="?", default=30)
    parser.add_argument("device", nargs="?", default="cpu")
    args = parser.parse_args()
    results = train(convert(args.bccd_dir, args.work_dir.resolve()), args.epochs, args.device)
    for row in results.read_text().splitlines():
        cells = row.split(",")
        print(*cells[:2], *cells[7:9])  # epoch, seconds, AP50, AP


if __name__ == "__main__":
    main()
