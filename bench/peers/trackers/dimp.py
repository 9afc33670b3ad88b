"""DiMP-18 and DiMP-50."""

import math
from collections import OrderedDict

import torch
from torch import Tensor, nn
from torchvision.models import resnet

from timing import Lap
from trackers.classifier import Classifier, Frames, Head, conv, taps
from trackers.filters import descend, precise_pool, squared_distances

STRIDE, SIGMA = 16, 0.9
BINS, BIN_WIDTH = 100, 0.1


def radial_table(values: Tensor) -> nn.Module:
    return nn.ParameterDict({"weight": values.view(1, BINS, 1, 1)})


class FilterOptimiser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        distance = BIN_WIDTH * torch.arange(BINS)
        label = (distance.square() / (-2 * SIGMA**2)).exp()
        self.log_step_length = nn.Parameter(torch.tensor([math.log(0.9)]))
        self.filter_reg = nn.Parameter(torch.tensor([0.1]))
        self.label_map_predictor = radial_table(label - label.min())
        self.target_mask_predictor = nn.ModuleList([radial_table(3 * (2 - distance).tanh())])
        self.spatial_weight_predictor = radial_table(torch.ones(BINS))

    def forward(self, x: Tensor, boxes: Tensor, start: Tensor, steps: int) -> list[Tensor]:
        at = (squared_distances(boxes, x, STRIDE).sqrt() / BIN_WIDTH).clamp(max=BINS - 1)
        below = at.long().clamp(max=BINS - 2)
        predictors = (self.label_map_predictor, self.target_mask_predictor[0], self.spatial_weight_predictor)
        tables = torch.stack([predictor.weight.flatten() for predictor in predictors])
        label, mask, weight = tables[:, below].lerp(tables[:, below + 1], at - below)
        ridge, rate = self.filter_reg.square().clamp(min=1e-6), self.log_step_length.exp()
        weight = weight / math.sqrt(len(x))
        return descend(x, start, steps, label=label, weight=weight, ridge=ridge, leak=mask.sigmoid(), rate=rate)


def unit(inputs: int, outputs: int, kernel: int = 3, padding: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, 1, padding), nn.BatchNorm2d(outputs), nn.ReLU(True))


def dense(inputs: int) -> nn.Module:
    return nn.Sequential(OrderedDict(linear=nn.Linear(inputs, 256), bn=nn.BatchNorm1d(256), relu=nn.ReLU(True)))


class IouNet(nn.Module):
    """Its lists hold one tensor from `layer2` and one from `layer3`."""

    def __init__(self, fine: int, coarse: int) -> None:
        super().__init__()
        self.conv3_1r, self.fc3_1r, self.conv4_1r = unit(fine, 128), unit(128, 256, 3, 0), unit(coarse, 256)
        self.fc34_3r, self.fc34_4r = unit(512, 256, 1, 0), unit(512, 256, 1, 0)
        self.conv3_1t, self.conv3_2t, self.fc3_rt = unit(fine, 256), unit(256, 256), dense(256 * 5 * 5)
        self.conv4_1t, self.conv4_2t, self.fc4_rt = unit(coarse, 256), unit(256, 256), dense(256 * 3 * 3)
        self.iou_predictor = nn.Linear(512, 1)

    def modulation(self, maps: list[Tensor], boxes: Tensor) -> list[Tensor]:
        fine = self.fc3_1r(precise_pool(self.conv3_1r(maps[0]), boxes[:, None], 3, 8)[:, 0])
        both = torch.cat([fine, precise_pool(self.conv4_1r(maps[1]), boxes[:, None], 1, 16)[:, 0]], 1)
        return [self.fc34_3r(both), self.fc34_4r(both)]

    def test_maps(self, maps: list[Tensor], modulation: list[Tensor]) -> list[Tensor]:
        maps = [self.conv3_2t(self.conv3_1t(maps[0])), self.conv4_2t(self.conv4_1t(maps[1]))]
        return [x * scale.repeat(len(x) // len(scale), 1, 1, 1) for x, scale in zip(maps, modulation, strict=True)]

    def forward(self, test_maps: list[Tensor], boxes: Tensor) -> Tensor:
        """Scores [N, B] for boxes [N, B, 4]."""
        fine = self.fc3_rt(precise_pool(test_maps[0], boxes, 5, 8).flatten(0, 1).flatten(1))
        coarse = self.fc4_rt(precise_pool(test_maps[1], boxes, 3, 16).flatten(0, 1).flatten(1))
        return self.iou_predictor(torch.cat([fine, coarse], 1)).view(boxes.shape[:2])


class Dimp(nn.Module):
    crop = (288, 288)
    training_frames = 3

    def __init__(self, depth: int) -> None:
        super().__init__()
        self.small = depth == 18
        self.feature_extractor = resnet.resnet18() if self.small else resnet.resnet50()
        layers = [resnet.BasicBlock(256, 256), conv(256, 256, bias=False)]
        head = Head(4, *layers) if self.small else Head(4, conv(1024, 512, bias=False))
        self.classifier = Classifier(head, FilterOptimiser(), STRIDE, SIGMA)
        self.bb_regressor = IouNet(128, 256) if self.small else IouNet(512, 1024)

    def rates(self) -> list[tuple[nn.Module, float]]:
        return [
            (self.classifier.feature_extractor, 5e-5),
            (self.classifier.filter_initializer, 5e-5),
            (self.classifier.filter_optimizer, 5e-4),
            (self.bb_regressor, 1e-3 if self.small else 2e-4),
            (self.feature_extractor, 2e-4 if self.small else 2e-5),
        ]

    def forward(self, train: Frames, test: Frames, proposals: Tensor, overlaps: Tensor, lap: Lap) -> dict[str, Tensor]:
        """A training pass, with outputs under the goldens' names."""
        sequences = train.boxes.shape[1]
        train_maps, test_maps = (taps(self.feature_extractor, frames.images, 3)[1:] for frames in (train, test))
        lap("backbone")
        train_x, test_x = (self.classifier.feature_extractor(maps[1], sequences) for maps in (train_maps, test_maps))
        scores, hinge = self.classifier(train_x, train.boxes, test_x, test.boxes)
        lap("classifier")
        modulation = self.bb_regressor.modulation([x[:sequences] for x in train_maps], train.boxes[0])
        iou = self.bb_regressor(self.bb_regressor.test_maps(test_maps, modulation), proposals.flatten(0, 1))
        iou_loss = nn.functional.mse_loss(iou, overlaps.flatten(0, 1))
        lap("iou_net")
        return {"scores": scores.movedim(2, 0), "iou": iou, "Loss/iou": iou_loss, "Loss/total": hinge + iou_loss}
