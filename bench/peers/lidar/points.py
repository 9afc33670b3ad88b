"""Furthest point sampling, ball queries and set abstraction, for one frame."""

import torch
from torch import Tensor, nn

# Queries handled at once: the CPU gains from staying in its cache, a GPU from few launches.
CHUNK = {"cpu": 256, "cuda": 32_768}
# Covers the rounding of squared distances that come from a matrix product.
SLACK = 0.02


def furthest_points(xyz: Tensor, count: int) -> Tensor:
    """Rows of `xyz`; they repeat if it has too few. Nothing is read back from the device."""
    columns = xyz.T.contiguous()
    nearest = torch.full_like(columns[0], torch.inf)
    picks = [torch.zeros(1, dtype=torch.long, device=xyz.device)]
    for _ in range(min(count, len(xyz)) - 1):
        torch.minimum(nearest, (columns - columns.index_select(1, picks[-1])).square_().sum(0), out=nearest)
        picks.append(nearest.max(0, keepdim=True).indices)
    return torch.cat(picks)[torch.arange(count, device=xyz.device) % len(picks)]


def near_pairs(queries: Tensor, support: Tensor, radius: float) -> tuple[Tensor, Tensor, Tensor]:
    """Query rows, support rows (both ascending) and exact squared distances of at least all pairs within `radius`."""
    partial = torch.addmm(support.square().sum(1), queries, support.T, alpha=-2)
    query, row = (partial < radius**2 + SLACK - queries.square().sum(1, keepdim=True)).nonzero(as_tuple=True)
    return query, row, (queries.index_select(0, query) - support.index_select(0, row)).square_().sum(1)


def first_hits(query: Tensor, row: Tensor, queries: int, slots: int, none: int) -> Tensor:
    """Each query's first rows, [queries, slots]. Spare slots repeat the first hit; an empty ball holds `none`."""
    bounds = torch.searchsorted(query, torch.arange(queries + 1, device=query.device))
    start, end = bounds[:-1, None], bounds[1:, None]
    wanted = start + torch.arange(slots, device=query.device)
    return nn.functional.pad(row, (0, 1))[wanted.where(wanted < end, start)].where(start < end, none)


class SetAbstraction(nn.Module):
    def __init__(self, inputs: int, width: int, radii: tuple[float, float], slots: tuple[int, int]) -> None:
        super().__init__()

        def unit(channels: int) -> list[nn.Module]:
            return [nn.Conv2d(channels, width, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU(True)]

        self.mlps = nn.ModuleList(nn.Sequential(*unit(3 + inputs), *unit(width)) for _ in radii)
        self.radii, self.slots = radii, slots

    def forward(self, queries: Tensor, support: Tensor, features: Tensor) -> Tensor:
        table = nn.functional.pad(torch.cat([support, features], 1), (0, 0, 0, 1))  # empty balls read the last row
        return torch.cat([self.pool(chunk, support, table) for chunk in queries.split(CHUNK[queries.device.type])])

    def pool(self, queries: Tensor, support: Tensor, table: Tensor) -> Tensor:
        query, row, squared = near_pairs(queries, support, max(self.radii))
        pooled = []
        for mlp, radius, slots in zip(self.mlps, self.radii, self.slots, strict=True):
            (inside,) = (squared < radius**2).nonzero(as_tuple=True)
            hits = first_hits(query[inside], row[inside], len(queries), slots, len(support))
            groups = nn.functional.embedding(hits, table)
            groups[..., :3] -= (queries * (hits[:, :1] < len(support)))[:, None]
            pooled.append(mlp(groups[None].permute(0, 3, 1, 2))[0].permute(1, 2, 0).amax(1))
        return torch.cat(pooled, 1)
