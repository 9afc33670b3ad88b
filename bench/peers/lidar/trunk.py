"""Voxels and the 8x sparse backbones, on either engine."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lidar import gather

ENGINES = ["spconv", "gather"]
VOXEL = (0.05, 0.05, 0.1)
POINTS_PER_VOXEL = 5
MAX_VOXELS = 40_000
NORM = {"eps": 1e-3, "momentum": 0.01}

# The `SparseConvTensor` of either engine.
Sparse = Any


@dataclass(frozen=True)
class Grid:
    """The range in x, y and z. The default is KITTI's."""

    low: tuple[float, ...] = (0, -40, -3)
    high: tuple[float, ...] = (70.4, 40, 1)

    @property
    def cells(self) -> list[int]:
        return [round((high - low) / size) for low, high, size in zip(self.low, self.high, VOXEL, strict=True)]

    def crop(self, points: Tensor) -> Tensor:
        xy = points[:, :2]
        return points[((xy >= xy.new_tensor(self.low[:2])) & (xy <= xy.new_tensor(self.high[:2]))).all(1)]

    def voxelise(self, points: Tensor, limit: int | None = None) -> tuple[Tensor, Tensor]:
        """The mean of each voxel's first points and its site (0, z, y, x), in order of first appearance."""
        cells = ((points[:, :3] - points.new_tensor(self.low)) / points.new_tensor(VOXEL)).floor().int()
        inside = ((cells >= 0) & (cells < cells.new_tensor(self.cells))).all(1)
        points, sites = points[inside], nn.functional.pad(cells[inside].flip(1), (1, 0))
        keys, order = gather.site_keys(sites, self.cells[::-1]).sort(stable=True)
        _, voxel, counts = keys.unique_consecutive(return_inverse=True, return_counts=True)
        starts = counts.cumsum(0) - counts
        kept = torch.arange(len(keys), device=keys.device) - starts[voxel] < POINTS_PER_VOXEL
        sums = points.new_zeros(len(counts), points.shape[1]).index_add_(0, voxel, points[order] * kept[:, None])
        first, appearance = order[starts].sort()
        return (sums / counts.clamp(max=POINTS_PER_VOXEL)[:, None])[appearance[:limit]], sites[first[:limit]]

    def centres(self, sites: Tensor, stride: int) -> Tensor:
        cells = sites[:, 1:].flip(1) + 0.5
        return cells * (cells.new_tensor(VOXEL) * stride) + cells.new_tensor(self.low)


def read_points(path: Path) -> Tensor:
    return torch.from_numpy(np.fromfile(path, np.float32).reshape(-1, 4))


def spconv_runs_on(device: str) -> bool:
    try:
        cpu_only = import_module("spconv.cppconstants").CPU_ONLY_BUILD
    except ImportError:
        return False
    return device == "cpu" or not cpu_only


def convolution(engine: str, inputs: int, outputs: int, key: str, *strided: gather.Triple) -> nn.Module:
    """Submanifold 3x3x3, unless `strided` gives a kernel, a stride and a padding. Equal keys share a table."""
    if engine == "gather":
        return gather.Conv(inputs, outputs, key, *(strided or [(3, 3, 3)]))
    spconv = import_module("spconv.pytorch")
    layer = spconv.SparseConv3d if strided else spconv.SubMConv3d
    return layer(inputs, outputs, *(strided or [3]), bias=False, indice_key=key)


class Unit(nn.Sequential):
    def __init__(self, conv: nn.Module) -> None:
        super().__init__(conv, nn.BatchNorm1d(len(conv.weight), **NORM))

    def forward(self, x: Sparse, shortcut: Tensor | None = None) -> Sparse:
        x = self[0](x)
        features = self[1](x.features)
        return x.replace_feature((features if shortcut is None else features.add_(shortcut)).relu_())


class Block(nn.Sequential):
    def forward(self, x: Sparse) -> Sparse:
        return self[1](self[0](x), x.features)


class Trunk(nn.Module):
    def __init__(self, engine: str, grid: Grid, residual: bool) -> None:
        super().__init__()

        def unit(inputs: int, outputs: int, key: str, *strided: gather.Triple) -> nn.Module:
            return Unit(convolution(engine, inputs, outputs, key, *strided))

        def body(c: int, key: str, units: int) -> list[nn.Module]:
            if residual:
                return [Block(unit(c, c, key), unit(c, c, key)) for _ in range(2)]
            return [unit(c, c, key) for _ in range(units)]

        def stage(inputs: int, c: int, key: str, padding: gather.Triple) -> nn.Module:
            return nn.Sequential(unit(inputs, c, f"down{key}", (3, 3, 3), (2, 2, 2), padding), *body(c, key, 2))

        top = 128 if residual else 64
        self.conv_input = unit(4, 16, "1")
        self.conv1 = nn.Sequential(*body(16, "1", 1))
        self.conv2 = stage(16, 32, "2", (1, 1, 1))
        self.conv3 = stage(32, 64, "3", (1, 1, 1))
        self.conv4 = stage(64, top, "4", (0, 1, 1))
        self.conv_out = unit(top, 128, "out", (3, 1, 1), (2, 1, 1), (0, 0, 0))
        self.sparse = (gather if engine == "gather" else import_module("spconv.pytorch")).SparseConvTensor
        self.shape = [grid.cells[2] + 1, grid.cells[1], grid.cells[0]]

    def forward(self, features: Tensor, sites: Tensor, tables: dict[str, gather.Table] | None = None) -> list[Sparse]:
        """The outputs of `conv1` to `conv4` and of `conv_out`. `tables` are those of an earlier pass."""
        x = self.sparse(features, sites, self.shape, 1, indice_dict=tables or {})
        return [x := stage(x) for stage in self.children()][1:]


def ascending(x: Sparse) -> tuple[Tensor, Tensor]:
    """Features and sites by (batch, z, y, x): spconv leaves a strided convolution's rows in another order."""
    order = gather.site_keys(x.indices, x.spatial_shape).argsort()
    return x.features[order], x.indices[order]
