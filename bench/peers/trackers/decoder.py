"""The mask decoder of RTS."""

import torch
from torch import Tensor, nn

from trackers.classifier import conv

# The backbone's channels and the decoder's, in the order of use.
LEVELS = {"layer4": (2048, 256), "layer3": (1024, 128), "layer2": (512, 128), "layer1": (256, 64)}
CODE = 16


def resize(x: Tensor, size: tuple[int, ...], mode: str = "bilinear") -> Tensor:
    return x if x.shape[2:] == size else nn.functional.interpolate(x, size, mode=mode)


def average(x: Tensor) -> Tensor:
    return x.mean((2, 3), keepdim=True)


def bottleneck(inputs: int, c: int) -> nn.Module:
    return nn.Sequential(conv(inputs, c, 1), nn.ReLU(True), conv(c, c, 1))


class Refinement(nn.Module):
    def __init__(self, c: int) -> None:
        super().__init__()
        self.conv1x1 = conv(c, c, 1)
        self.bblock = nn.Sequential(conv(c, c), nn.BatchNorm2d(c), nn.ReLU(True), conv(c, c, bias=False))

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv1x1(x)
        return self.bblock(x).add_(x).relu_()


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.TSE, self.RRB1, self.CAB, self.RRB2, self.proj = (nn.ModuleDict() for _ in range(5))
        previous = 0
        for level, (inputs, c) in LEVELS.items():
            transform = [layer for n in (c + CODE, c + CODE, c) for layer in (conv(c + CODE, n), nn.ReLU(True))]
            self.TSE[level] = nn.ModuleDict({"reduce": bottleneck(inputs, c), "transform": nn.Sequential(*transform)})
            self.RRB1[level], self.RRB2[level] = Refinement(c), Refinement(c)
            self.CAB[level] = nn.ModuleDict({"convreluconv": bottleneck(2 * c, c)})
            if previous:
                self.proj[level] = nn.Sequential(conv(previous, c, 1), nn.ReLU(True))
            previous = c
        self.project = nn.ModuleDict({"conv1": conv(64, 32), "conv2": conv(32, 1)})

    def forward(self, code: Tensor, maps: list[Tensor], crop: tuple[int, ...]) -> Tensor:
        """Mask logits from the fused encoding and the backbone's four taps."""
        x = None
        code = code.contiguous(memory_format=torch.channels_last)
        for level, tap in zip(LEVELS, reversed(maps), strict=True):
            reduced, size = self.TSE[level].reduce(tap), tap.shape[2:]
            context = average(reduced) if x is None else self.proj[level](x)
            h = self.RRB1[level](self.TSE[level].transform(torch.cat([reduced, resize(code, size)], 1)))
            gate = self.CAB[level].convreluconv(torch.cat([average(h), average(context)], 1)).sigmoid()
            x = self.RRB2[level](h * gate + (context if x is None else resize(context, size)))
        x = self.project.conv1(resize(x, tuple(2 * n for n in size), "bicubic")).relu_()
        return self.project.conv2(resize(x, crop, "bicubic"))
