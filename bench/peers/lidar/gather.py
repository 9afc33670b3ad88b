"""Sparse convolution in plain PyTorch: gather, multiply and scatter per tap. It has spconv's names and layouts."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import torch
from torch import Tensor, nn

Triple = tuple[int, ...]


@dataclass
class Table:
    """The output sites of a convolution, and each tap's input rows and output rows."""

    sites: Tensor
    shape: list[int]
    taps: dict[int, tuple[Tensor, Tensor]]
    # The tap that maps every row to itself, and so needs no gathering.
    centre: int | None = None


@dataclass
class SparseConvTensor:
    features: Tensor
    indices: Tensor
    spatial_shape: list[int]
    batch_size: int
    indice_dict: dict[str, Table] = field(default_factory=dict)

    def replace_feature(self, features: Tensor) -> Self:
        return replace(self, features=features)


def site_keys(sites: Tensor, shape: list[int]) -> Tensor:
    """Integers that ascend with (batch, z, y, x)."""
    batch, z, y, x = sites.long().unbind(-1)
    return ((batch * shape[0] + z) * shape[1] + y) * shape[2] + x


def by_tap(live: Tensor, inputs: Tensor, outputs: Tensor) -> dict[int, tuple[Tensor, Tensor]]:
    counts = live.sum(1).tolist()
    return dict(enumerate(zip(inputs.split(counts), outputs.split(counts), strict=True)))


def submanifold_table(x: SparseConvTensor) -> Table:
    """For a 3x3x3 kernel. Only 13 taps are searched: the others mirror them."""
    padded = [n + 1 for n in x.spatial_shape]  # so that no neighbour wraps round an edge
    keys, rows = site_keys(x.indices, padded).sort()
    steps = torch.arange(-1, 2, device=keys.device)
    wanted = keys + site_keys(torch.cartesian_prod(steps[1:2], steps, steps, steps)[:13], padded)[:, None]
    found = torch.searchsorted(keys, wanted)  # in range, as these taps all look backwards
    live = keys[found] == wanted
    tap, site = live.nonzero(as_tuple=True)
    half = by_tap(live, rows[found[tap, site]], rows[site])
    return Table(x.indices, x.spatial_shape, half | {26 - k: (o, i) for k, (i, o) in half.items()}, centre=13)


def strided_table(x: SparseConvTensor, kernel: Triple, stride: Triple, padding: Triple) -> Table:
    """Output sites ascend."""
    sites, shape = x.indices.long(), []
    keys, live = sites[None, :, 0], torch.ones_like(sites[None, :, 0], dtype=torch.bool)
    for axis, (n, k, s, p) in enumerate(zip(x.spatial_shape, kernel, stride, padding, strict=True)):
        shape.append((n + 2 * p - k) // s + 1)
        reach = sites[:, axis + 1] + p - torch.arange(k, device=sites.device)[:, None]
        cell = reach // s
        live = (live[:, None] & ((cell * s == reach) & (cell >= 0) & (cell < shape[-1]))).flatten(0, 1)
        keys = (keys[:, None] * shape[-1] + cell).flatten(0, 1)
    tap, inputs = live.nonzero(as_tuple=True)
    keys, outputs = keys[tap, inputs].unique(return_inverse=True)
    sites = torch.stack(torch.unravel_index(keys, (x.batch_size, *shape)), 1).int()
    return Table(sites, shape, by_tap(live, inputs, outputs))


class Convolve(torch.autograd.Function):
    """Autograd alone would allocate a whole input gradient for every tap. Kernels are [taps, in, out]."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, kernels: Tensor, table: Table) -> Tensor:  # noqa: ANN401
        ctx.save_for_backward(x, kernels)
        ctx.table = table
        y = x.new_zeros(len(table.sites), kernels.shape[2]) if table.centre is None else x @ kernels[table.centre]
        for tap, (inputs, outputs) in table.taps.items():
            y.index_add_(0, outputs, x.index_select(0, inputs) @ kernels[tap])
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, Tensor, None]:  # noqa: ANN401
        (x, kernels), table = ctx.saved_tensors, ctx.table
        dx = torch.zeros_like(x) if table.centre is None else dy @ kernels[table.centre].T
        dk = torch.empty_like(kernels)
        if table.centre is not None:
            torch.mm(x.T, dy, out=dk[table.centre])
        for tap, (inputs, outputs) in table.taps.items():
            rows = dy.index_select(0, outputs)
            torch.mm(x.index_select(0, inputs).T, rows, out=dk[tap])
            dx.index_add_(0, inputs, rows @ kernels[tap].T)
        return dx, dk, None


class Conv(nn.Module):
    """Bias-free, with a kernel of [out, z, y, x, in]. Without a stride it is submanifold."""

    def __init__(self, inputs: int, outputs: int, key: str, kernel: Triple, *stride_and_padding: Triple) -> None:
        super().__init__()
        bound = 1 / math.sqrt(math.prod(kernel) * inputs)
        self.weight = nn.Parameter(torch.empty(outputs, *kernel, inputs).uniform_(-bound, bound))
        self.key, self.geometry = key, (kernel, *stride_and_padding)

    def forward(self, x: SparseConvTensor) -> SparseConvTensor:
        if self.key not in x.indice_dict:
            strided = len(self.geometry) > 1
            x.indice_dict[self.key] = strided_table(x, *self.geometry) if strided else submanifold_table(x)
        table, device = x.indice_dict[self.key], x.features.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else x.features.dtype
        kernels = self.weight.flatten(1, 3).permute(1, 2, 0).contiguous().to(dtype)
        features = Convolve.apply(x.features.to(dtype), kernels, table)
        return replace(x, features=features, indices=table.sites, spatial_shape=table.shape)
