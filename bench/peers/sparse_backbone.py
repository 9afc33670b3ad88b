"""Times the residual 8x voxel backbone on one KITTI sweep, neighbour tables included. Prints one JSON line.

usage: sparse_backbone.py VELODYNE.bin [--engine spconv|gather] [--device cpu|cuda] [--runs N] [--check]

forward_ms is inference. forward_backward_ms uses batch statistics and a surrogate loss; it is null where spconv has no
backward pass. The gather engine adds forward_kept_tables_ms: what is left once the tables are built.
On CUDA, gather runs under bf16 autocast and spconv, which has no bf16, under f16. --check compares the engines in f32.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

import timing
from goldens import Comparison
from lidar.gather import Table
from lidar.trunk import ENGINES, Grid, Sparse, Trunk, ascending, read_points, spconv_runs_on


def check(features: Tensor, sites: Tensor) -> None:
    nets = [Trunk(engine, Grid(), residual=True).to(features.device).eval() for engine in ENGINES]
    nets[1].load_state_dict(nets[0].state_dict())
    comparison = Comparison()
    with torch.inference_mode():
        for stage, outputs in enumerate(zip(*(net(features, sites) for net in nets), strict=True), 1):
            expected, actual = map(ascending, outputs)
            comparison.add(f"stage{stage}.features", actual[0], expected[0], 1e-4)
            comparison.add(f"stage{stage}.sites", actual[1], expected[1], 0)
    comparison.conclude()


def time_passes(engine: str, device: str, runs: int, features: Tensor, sites: Tensor) -> dict[str, float | None]:
    net = Trunk(engine, Grid(), residual=True).to(device)

    def forward(tables: dict[str, Table] | None = None) -> Sparse:
        with torch.autocast(device, torch.bfloat16 if engine == "gather" else torch.float16, device == "cuda"):
            return net(features, sites, tables)[-1]

    def forward_backward() -> None:
        net.zero_grad()
        forward().features.float().square().mean().backward()

    def median(work: Callable[[], object]) -> float:
        return timing.measure(lambda _: work(), device, runs)["total_ms"]

    net.eval()
    with torch.inference_mode():
        figures: dict[str, float | None] = {"forward_ms": median(forward)}
        if engine == "gather":
            tables = forward().indice_dict
            figures["forward_kept_tables_ms"] = median(lambda: forward(tables))
    net.train()
    # spconv's backward pass asks for a CUDA stream even on the CPU.
    has_backward = engine == "gather" or torch.cuda.is_available()
    return figures | {"forward_backward_ms": median(forward_backward) if has_backward else None}


def main() -> None:
    parser = timing.options(__doc__, runs=7)
    parser.add_argument("velodyne", type=Path)
    parser.add_argument("--engine", choices=ENGINES, default="gather")
    parser.add_argument("--check", action="store_true")
    args = parser.parse_args()
    if (args.check or args.engine == "spconv") and not spconv_runs_on(args.device):
        sys.exit(f"no build of spconv for {args.device} is installed: only --engine gather can run")
    torch.manual_seed(0)
    features, sites = Grid().voxelise(read_points(args.velodyne).to(args.device))
    if args.check:
        check(features, sites)
    figures = time_passes(args.engine, args.device, args.runs, features, sites)
    timing.report(args.device, engine=args.engine, voxels=len(sites), **figures)


if __name__ == "__main__":
    main()
