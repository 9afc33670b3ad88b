"""Precise RoI pooling and the inner optimiser, as matrix products.

Features are [frames, sequences, C, H, W], filters [sequences, outputs, C, k, k] and boxes (x, y, w, h) in pixels.
"""

import torch
from torch import Tensor, nn

LABEL_THRESHOLD = 0.05


def precise_pool(x: Tensor, boxes: Tensor, bins: int, stride: int) -> Tensor:
    """Maps [N, C, H, W] and boxes [N, B, 4] give [N, B, C, bins, bins]."""
    fractions = torch.arange(bins + 1, device=x.device) / bins
    edges = (boxes[..., :2, None] + boxes[..., 2:, None] * fractions) / stride
    u = (edges[..., None] - torch.arange(max(x.shape[2:]), device=x.device)).clamp(-1, 1)
    shares = (u - u * u.abs() / 2).diff(dim=3) * (bins * stride / boxes[..., 2:, None, None])
    n, channels, height, width = x.shape
    rows = shares[:, :, 1, :, :height].flatten(1, 2) @ x.permute(0, 2, 3, 1).flatten(2)
    pooled = shares[:, :, 0, None, :, :width] @ rows.view(n, -1, bins, width, channels)
    return pooled.permute(0, 1, 4, 2, 3)


def correlate(x: Tensor, filters: Tensor) -> Tensor:
    """One product for all taps, then a sum of shifted slices. An even filter adds a row and a column."""
    k = filters.shape[-1]
    taps = filters.flip(3, 4).permute(0, 1, 3, 4, 2).flatten(1, 3) @ x.flatten(3)
    size = [n + 1 - k % 2 for n in x.shape[3:]]
    return nn.functional.fold(taps.flatten(0, 2), size, k, padding=(k - 1) // 2).view(*x.shape[:2], -1, *size)


def adjoint(x: Tensor, residuals: Tensor, k: int) -> Tensor:
    """The transpose of `correlate` in the filters."""
    shifted = nn.functional.unfold(residuals.flatten(0, 2), k, padding=(k - 1) // 2)
    taps = (shifted.view(*x.shape[:2], -1, shifted.shape[1]) @ x.flatten(3).mT).sum(0)
    return taps.unflatten(1, (-1, k, k)).permute(0, 1, 4, 2, 3).flip(3, 4)


def descend(
    x: Tensor,
    start: Tensor,
    steps: int,
    *,
    label: Tensor,
    weight: Tensor | float,
    ridge: Tensor | float,
    leak: Tensor | None = None,
    rate: Tensor | float = 1.0,
) -> list[Tensor]:
    """All iterates of steepest descent with the Gauss-Newton step length. Negative scores are scaled by `leak`."""
    iterates, scores, target = [start], correlate(x, start), weight * label
    for _ in range(steps):
        slope = weight if leak is None else weight * ((1 - leak) / 2 * scores.detach().sign() + (1 + leak) / 2)
        gradient = adjoint(x, slope * (slope * scores - target), start.shape[-1]) + ridge * iterates[-1]
        change, norm = correlate(x, gradient), gradient.square().sum((1, 2, 3, 4))
        length = rate * norm / ((slope * change).square().sum((0, 2, 3, 4)) + ridge * norm).clamp(min=1e-8)
        iterates.append(iterates[-1] - length.view(-1, 1, 1, 1, 1) * gradient)
        scores = scores - length.view(-1, 1, 1, 1) * change
    return iterates


def squared_distances(boxes: Tensor, x: Tensor, stride: int) -> Tensor:
    """From each score cell of `x` to the box's centre, in cells: [frames, sequences, 1, H + 1, W + 1]."""
    centres = ((boxes[..., :2] + boxes[..., 2:] / 2) / stride)[..., None, None, None]
    rows, columns = (torch.arange(n + 1, device=x.device) for n in x.shape[3:])
    return (columns - centres[:, :, 0]).square() + (rows[:, None] - centres[:, :, 1]).square()
