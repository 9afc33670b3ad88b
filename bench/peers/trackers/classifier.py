"""What DiMP and RTS share: the backbone's taps, the target classifier and its loss."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from trackers.filters import LABEL_THRESHOLD, correlate, precise_pool, squared_distances

TRAINING_STEPS = 5


@dataclass
class Frames:
    """Images [frames, sequences, 3, H, W], already normalised, and boxes [frames, sequences, 4]."""

    images: Tensor
    boxes: Tensor


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, bias: bool = True) -> nn.Module:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=bias)


def taps(resnet: nn.Module, images: Tensor, depth: int) -> list[Tensor]:
    """The outputs of `layer1` onwards, with frames and sequences as one batch."""
    x = images.flatten(0, -4).contiguous(memory_format=torch.channels_last)
    x = resnet.maxpool(resnet.bn1(resnet.conv1(x)).relu_())
    return [x := getattr(resnet, f"layer{level + 1}")(x) for level in range(depth)]


class Head(nn.Sequential):
    """Layers, then a normalisation of each sample for filters of `side` by `side`."""

    def __init__(self, side: int, *layers: nn.Module) -> None:
        super().__init__(*layers)
        self.side = side

    def forward(self, x: Tensor, sequences: int = 1) -> Tensor:
        x = super().forward(x)
        scale = math.sqrt(x.shape[2] * x.shape[3]) / self.side
        return (x * (scale * (x.square().sum((1, 2, 3), keepdim=True) + 1e-5).rsqrt())).unflatten(0, (-1, sequences))


class Classifier(nn.Module):
    """`optimiser(x, boxes, start, steps)` gives the filter's iterates; `sigma` is the label's width in cells."""

    def __init__(self, head: Head, optimiser: nn.Module, stride: int, sigma: float) -> None:
        super().__init__()
        channels = head[-1].out_channels
        self.filter_initializer = nn.ModuleDict({"filter_conv": conv(channels, channels)})
        self.filter_optimizer, self.feature_extractor, self.stride, self.sigma = optimiser, head, stride, sigma

    def initial_filter(self, x: Tensor, boxes: Tensor) -> Tensor:
        # Published RTS weights pool at stride 16 too, although their map has stride 32.
        pooled = precise_pool(self.filter_initializer.filter_conv(x.flatten(0, 1)), boxes.view(-1, 1, 4), 4, 16)
        return pooled.unflatten(0, x.shape[:2]).mean(0)

    def forward(self, train: Tensor, train_boxes: Tensor, test: Tensor, test_boxes: Tensor) -> tuple[Tensor, Tensor]:
        """From head features: the test scores with one channel per iterate, and their weighted hinge loss."""
        iterates = self.filter_optimizer(train, train_boxes, self.initial_filter(train, train_boxes), TRAINING_STEPS)
        scores = correlate(test, torch.cat(iterates, 1))
        label = gaussian(test_boxes, test, self.stride, self.sigma)
        hinge = (scores - label).where(label >= LABEL_THRESHOLD, scores.relu()).square().mean((0, 1, 3, 4))
        return scores, 100 * hinge[0] + 400 * hinge[1:-1].mean() + 100 * hinge[-1]


def gaussian(boxes: Tensor, x: Tensor, stride: int, sigma: float) -> Tensor:
    return (squared_distances(boxes, x, stride) / (-2 * sigma**2)).exp()
