"""PV-RCNN's first stage after the trunk: the BEV backbone and the anchor head."""

import math

import torch
from torch import Tensor, nn

from lidar.boxes import decode, suppress
from lidar.trunk import NORM, Grid, Sparse

# Length, width, height and bottom of Car, Pedestrian and Cyclist.
SIZES = [(3.9, 1.6, 1.56, -1.78), (0.8, 0.6, 1.73, -0.6), (1.76, 0.6, 1.73, -0.6)]
HEADINGS = (0, 1.57)
DIRECTION_OFFSET = 0.78539
CANDIDATES, PROPOSALS, OVERLAP = 1024, 100, 0.7


def compress_height(x: Sparse) -> Tensor:
    """A channels-last map whose channel is depth * c + z."""
    depth, height, width = x.spatial_shape
    dense = x.features.new_zeros(height, width, x.features.shape[1], depth)
    _, z, row, column = x.indices.long().unbind(1)
    dense[row, column, :, z] = x.features
    return dense.flatten(2)[None].permute(0, 3, 1, 2)


def unit(conv: nn.Module) -> list[nn.Module]:
    return [conv, nn.BatchNorm2d(conv.out_channels, **NORM), nn.ReLU(True)]


class BevBackbone(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.blocks, self.deblocks = nn.ModuleList(), nn.ModuleList()
        for inputs, width, stride in [(256, 128, 1), (128, 256, 2)]:
            convs = [nn.Conv2d(c, width, 3, s, 1, bias=False) for c, s in [(inputs, stride), *[(width, 1)] * 5]]
            # Checkpoints number the layers from 1.
            self.blocks.append(nn.Sequential(nn.Identity(), *(layer for conv in convs for layer in unit(conv))))
            self.deblocks.append(nn.Sequential(*unit(nn.ConvTranspose2d(width, 256, stride, stride, bias=False))))

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([up(x := block(x)) for block, up in zip(self.blocks, self.deblocks, strict=True)], 1)


def anchors(grid: Grid) -> Tensor:
    """Ordered by y, x, class and heading."""
    xs, ys = (torch.linspace(grid.low[axis], grid.high[axis], grid.cells[axis] // 8) for axis in (0, 1))
    kinds = torch.tensor([(bottom + size[2] / 2, *size, heading) for *size, bottom in SIZES for heading in HEADINGS])
    places = torch.cartesian_prod(ys, xs).flip(1)
    return torch.cat([places.repeat_interleave(len(kinds), 0), kinds.repeat(len(places), 1)], 1)


class AnchorHead(nn.Module):
    def __init__(self, grid: Grid) -> None:
        super().__init__()
        kinds = len(SIZES) * len(HEADINGS)
        self.conv_cls, self.conv_box, self.conv_dir_cls = (nn.Conv2d(512, kinds * n, 1) for n in (len(SIZES), 7, 2))
        self.register_buffer("anchors", anchors(grid), persistent=False)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The proposals' boxes, logits and labels, best first."""
        classes, codes, bins = (conv(x).permute(0, 2, 3, 1).reshape(len(self.anchors), -1) for conv in self.children())
        logits, best = classes.amax(1).topk(CANDIDATES)
        boxes = decode(codes[best], self.anchors[best])
        boxes[:, 6] = (boxes[:, 6] - DIRECTION_OFFSET) % math.pi + DIRECTION_OFFSET + math.pi * bins[best].argmax(1)
        kept = suppress(boxes, OVERLAP, PROPOSALS)
        return boxes[kept], logits[kept], classes[best[kept]].argmax(1) + 1
