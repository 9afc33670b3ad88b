"""Holds a model's exports against onnxruntime and OpenCV 4's Darknet reader. Exits with 1 if they differ.

usage: exports.py SUREFOOT MODEL IMAGE
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np
import onnxruntime
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]


def worst(found: list[dict[str, list[float]]], boxes: Floats, scores: Floats, side: int) -> tuple[float, float]:
    """The most pixels and the most score by which one of our detections differs from the slot nearest to it."""
    gaps = np.abs(boxes.clip(0, side)[None] - np.array([own["box"] for own in found])[:, None]).max(2)
    ours = np.array([own["score"] for own in found])[:, None]
    misses = np.abs(scores[:, [own["class_id"] for own in found]].T - ours)
    nearest = (gaps + 100 * misses).argmin(1, keepdims=True)
    return float(np.take_along_axis(gaps, nearest, 1).max()), float(np.take_along_axis(misses, nearest, 1).max())


def main(work: Path, surefoot: str, model: str, image: str) -> bool:
    def run(*arguments: object) -> None:
        subprocess.run([surefoot, *map(str, arguments)], check=True, capture_output=True)

    run("export", model, "--format", "onnx", "--out", work / "m.onnx")
    session = onnxruntime.InferenceSession(work / "m.onnx")
    _, _, height, width = session.get_inputs()[0].shape
    # At the input's own size, so that no resizing differs.
    pixels = cv2.resize(cv2.imread(image), (width, height))
    cv2.imwrite(str(work / "input.png"), pixels)
    rgb = pixels[..., ::-1].transpose(2, 0, 1).astype(np.float32)
    outputs = [output[2] for output in session.run(None, {"images": np.stack([0 * rgb, rgb[::-1], rgb])})]
    predict = ["predict", model, work / "input.png", "--out", work, "--precision", "f32"]
    if len(outputs) == 1:
        run(*predict)
        ours = np.load(work / "embeddings.npy")[0]
        error = float(np.abs(outputs[0] - ours).max() / np.abs(ours).max())
        print(f"onnxruntime: the embedding differs by {error:.1e} of its largest value")
        return error < 1e-3

    run(*predict, "--threshold", 0.002)
    found = json.loads((work / "predictions.json").read_text())["images"][0]["detections"][:100]
    run("export", model, "--format", "darknet", "--out", work / "m.weights")
    cfg = work / "m.cfg"
    # OpenCV would zero the scores under 0.2.
    cfg.write_text(cfg.read_text().replace("[yolo]", "[yolo]\nthresh=0"))
    net = cv2.dnn.readNetFromDarknet(str(cfg), str(work / "m.weights"))
    net.setInput(rgb[None] / 255)
    rows = np.concatenate(net.forward(net.getUnconnectedOutLayersNames()))
    corners = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2]) * width
    holds = True
    for name, (boxes, scores) in {"onnxruntime": outputs, "OpenCV": [corners, rows[:, 5:]]}.items():
        gap, miss = worst(found, boxes, scores, width)
        print(f"{name}: {len(found)} boxes differ by up to {gap:.4f} px, and their scores by {miss:.1e}")
        holds &= gap < 0.1 and miss < 1e-3
    return holds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not main(Path(folder), *sys.argv[1:]))
