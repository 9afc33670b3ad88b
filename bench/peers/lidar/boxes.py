"""Boxes (x, y, z, length, width, height, heading): decoding, rotated overlap and suppression."""

import numpy as np
import torch
from torch import Tensor


def turn(points: Tensor, angle: Tensor) -> Tensor:
    """Rotates the first two columns anticlockwise."""
    x, y, cos, sin = points[..., 0], points[..., 1], angle.cos(), angle.sin()
    return torch.cat([torch.stack([x * cos - y * sin, x * sin + y * cos], -1), points[..., 2:]], -1)


def decode(code: Tensor, anchors: Tensor) -> Tensor:
    diagonal = anchors[:, 3:5].norm(dim=1)
    centre = anchors[:, :3] + code[:, :3] * torch.stack([diagonal, diagonal, anchors[:, 5]], 1)
    return torch.cat([centre, anchors[:, 3:6] * code[:, 3:6].exp(), anchors[:, 6:] + code[:, 6:]], 1)


def bev_iou(a: Tensor, b: Tensor) -> Tensor:
    """Row by row. In b's frame, the overlap is the integral of y, clamped to b, along a's edges."""
    corners = a.new_tensor([[-0.5, -0.5], [-0.5, 0.5], [0.5, 0.5], [0.5, -0.5]]) * a[:, None, 3:5]
    x, y = (turn(corners, a[:, 6:] - b[:, 6:]) + turn(a[:, None, :2] - b[:, None, :2], -b[:, 6:])).unbind(2)
    half_length, half_width = b[:, 3:4] / 2, b[:, 4:5] / 2
    ends = torch.stack([x, x.roll(-1, 1)])
    cut = ends.clamp(-half_length, half_length)
    along = ((cut - x) / (ends[1] - x)).nan_to_num().clamp(0, 1)
    low, high = (y + along * (y.roll(-1, 1) - y)).aminmax(dim=0)
    span = (high - low).clamp(min=1e-9)
    below, above = ((-half_width - low) / span).clamp(0, 1), ((high - half_width) / span).clamp(0, 1)
    middle = (low.clamp(-half_width, half_width) + high.clamp(-half_width, half_width)) / 2
    overlap = ((cut[1] - cut[0]) * ((above - below) * half_width + (1 - above - below) * middle)).sum(1)
    return overlap / (a[:, 3] * a[:, 4] + b[:, 3] * b[:, 4] - overlap).clamp(min=1e-8)


def suppress(boxes: Tensor, threshold: float, limit: int) -> Tensor:
    """The first rows to survive greedy suppression, of boxes that come best first."""
    radius = boxes[:, 3:5].norm(dim=1) / 2
    near = torch.cdist(boxes[:, :2], boxes[:, :2]) < radius[:, None] + radius
    first, second = near.triu(1).nonzero(as_tuple=True)
    near.zero_()[first, second] = bev_iou(boxes[first], boxes[second]) > threshold
    removed, kept = np.zeros(len(boxes), bool), list[int]()
    for row, overlapping in enumerate(near.cpu().numpy()):
        if len(kept) < limit and not removed[row]:
            kept.append(row)
            removed |= overlapping
    return torch.tensor(kept, dtype=torch.long, device=boxes.device)
