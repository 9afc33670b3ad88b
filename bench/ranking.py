"""Times the ranking of a re-identification gallery in NumPy, and prints one JSON line.

It takes the steps of open-reid and torchreid: the whole distance matrix, an argsort of its rows, then a loop over
the queries for the market1501 CMC and the average precision. By default each query is vectorised, which is NumPy at
its best. `--python-loop` takes the precision at each rank in a Python loop, as torchreid does without its compiled
extension; `matrix_seconds + sort_seconds` is a floor for what it takes with it.
The features are drawn like those of `metrics/benches/ranking.rs`, from another random stream.
"""

import argparse
import json
import resource
import sys
import time
from dataclasses import dataclass

import numpy as np

CAMERAS = 6
IMAGES_PER_IDENTITY = 21
LATENT_WIDTH = 64
RANKS = 50


@dataclass(frozen=True)
class Split:
    features: np.ndarray
    identities: np.ndarray
    cameras: np.ndarray


def draw_splits(sizes: list[int], width: int, spread: float) -> list[Split]:
    """People are clusters in a small latent space, which each feature mixes two axes of, with noise of its own."""
    rng = np.random.default_rng(0)
    centres = rng.uniform(-1, 1, (max(sizes[-1] // IMAGES_PER_IDENTITY, 1), LATENT_WIDTH)).astype(np.float32)
    first, second = rng.integers(LATENT_WIDTH, size=(2, width))
    splits = []
    for rows in sizes:
        identities = rng.integers(len(centres), size=rows)
        features = np.empty((rows, width), np.float32)
        for row, identity in zip(features, identities, strict=True):
            latent = centres[identity] + spread * rng.uniform(-1, 1, LATENT_WIDTH)
            row[:] = latent[first] - latent[second] + 0.5 * rng.uniform(-1, 1, width)
        splits.append(Split(features, identities, rng.integers(CAMERAS, size=rows)))
    return splits


def squared_distances(query: np.ndarray, gallery: np.ndarray) -> np.ndarray:
    distances = query @ gallery.T
    distances *= -2
    distances += np.einsum("ij,ij->i", query, query)[:, None]
    distances += np.einsum("ij,ij->i", gallery, gallery)
    return distances


def score(rankings: np.ndarray, query: Split, gallery: Split, python_loop: bool) -> tuple[float, float]:
    """Rank-1 and mAP."""
    curves, precisions = [], []
    for ranking, identity, camera in zip(rankings, query.identities, query.cameras, strict=True):
        same_person = gallery.identities[ranking] == identity
        right = same_person[~(same_person & (gallery.cameras[ranking] == camera))]
        if not right.any():
            continue
        found = right.cumsum()
        curves.append(found[:RANKS] > 0)
        if python_loop:
            at_rank = np.array([count / rank for rank, count in enumerate(found, start=1)])
        else:
            at_rank = found / np.arange(1, len(found) + 1)
        precisions.append(at_rank[right].mean())
    if not precisions:
        sys.exit("error: no query has a true match; use a larger gallery")
    return float(np.mean([curve[0] for curve in curves])), float(np.mean(precisions))


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("queries", type=int, nargs="?", default=3368, help="default: %(default)s")
    parser.add_argument("gallery", type=int, nargs="?", default=15913, help="default: %(default)s")
    parser.add_argument("width", type=int, nargs="?", default=2048, help="default: %(default)s")
    parser.add_argument("spread", type=float, nargs="?", default=0.9, help="of a person's images; default: %(default)s")
    parser.add_argument("--python-loop", action="store_true", help="do not vectorise the precisions")
    args = parser.parse_args()
    if min(args.queries, args.gallery, args.width) < 1:
        parser.error("the sizes must be at least 1")
    return args


def main() -> None:
    args = parse_arguments()
    query, gallery = draw_splits([args.queries, args.gallery], args.width, args.spread)
    features_mb, cpu_start, start = peak_mb(), time.process_time(), time.perf_counter()
    distances = squared_distances(query.features, gallery.features)
    multiplied = time.perf_counter()
    rankings = np.argsort(distances, axis=1)
    ordered = time.perf_counter()
    rank1, mean_precision = score(rankings, query, gallery, args.python_loop)
    end = time.perf_counter()
    figures = {
        "seconds": end - start,
        "cpu_seconds": time.process_time() - cpu_start,
        "matrix_seconds": multiplied - start,
        "sort_seconds": ordered - multiplied,
        "loop_seconds": end - ordered,
        "extra_mb": peak_mb() - features_mb,
        "rank1": rank1,
        "map": mean_precision,
    }
    print(json.dumps(vars(args) | {name: round(figure, 4) for name, figure in figures.items()}))


if __name__ == "__main__":
    main()
