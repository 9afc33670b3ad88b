"""RTS-50."""

import math

import torch
from torch import Tensor, nn
from torchvision.models import resnet50

from timing import Lap
from trackers.classifier import TRAINING_STEPS, Classifier, Frames, Head, conv, gaussian, taps
from trackers.decoder import CODE, Decoder, resize
from trackers.filters import LABEL_THRESHOLD, correlate, descend

STRIDE, SIGMA = 32, 0.05 * math.sqrt(15 * 26)


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = conv(inputs, outputs, 3, stride, bias=False), conv(outputs, outputs, bias=False)
        self.downsample = conv(inputs, outputs, 3, stride)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv2(self.conv1(x).relu_()).add_(self.downsample(x)).relu_()


class Encoder(nn.Module):
    """The trunk of the label and score encoders; callers apply the heads that they need."""

    def __init__(self, stride: int) -> None:
        super().__init__()
        self.conv_block = nn.Sequential(conv(1, 16, 3, stride), nn.ReLU(True), nn.MaxPool2d(3, stride, 1))
        self.res1, self.res2 = Residual(16, 32, stride), Residual(32, 64, stride)
        self.label_pred, self.samp_w_pred = nn.Sequential(conv(64, CODE), nn.ReLU(True)), conv(64, CODE)

    def forward(self, x: Tensor) -> Tensor:
        return self.res2(self.res1(self.conv_block(x.flatten(0, 1))))


class InstanceOptimiser(nn.Module):
    def forward(self, x: Tensor, boxes: Tensor, start: Tensor, steps: int) -> list[Tensor]:
        label = gaussian(boxes, x, STRIDE, SIGMA)
        leak = torch.where(label > LABEL_THRESHOLD, 1.0, 0.1)
        return descend(x, start, steps, label=leak * label, weight=1 / math.sqrt(len(x)), ridge=1e-4, leak=leak)


def box_masks(boxes: Tensor, crop: tuple[int, ...]) -> Tensor:
    """Filled boxes, [frames, sequences, 1, H, W]."""
    x, y, w, h = boxes.floor()[..., None, None, None].unbind(2)
    rows, columns = torch.arange(crop[0], device=boxes.device)[:, None], torch.arange(crop[1], device=boxes.device)
    return ((x <= columns) & (columns < x + w) & (y <= rows) & (rows < y + h)).float()


def lovasz(logits: Tensor, masks: Tensor) -> Tensor:
    errors, order = (masks - logits.sigmoid()).abs().flatten().sort(descending=True)
    # A full batch has more pixels than f32 can count.
    hits = masks.flatten()[order].cumsum(0, dtype=torch.float64)
    ranks = torch.arange(1, len(hits) + 1, device=hits.device)
    jaccard = 1 - (hits[-1] - hits) / (hits[-1] + ranks - hits)
    return (errors * jaccard.diff(prepend=jaccard.new_zeros(1)).float()).sum()


class Rts(nn.Module):
    crop = (480, 832)
    training_frames = 1

    def __init__(self) -> None:
        super().__init__()
        self.feature_extractor = backbone = resnet50()
        del backbone.fc
        for layer in (backbone.layer2, backbone.layer3, backbone.layer4):
            layer[0].conv1.stride, layer[0].conv2.stride = (2, 2), (1, 1)
        for frozen in (backbone.conv1, backbone.bn1, backbone.layer1):
            frozen.requires_grad_(False)
        learner = nn.ModuleDict({"residual_module": nn.ParameterDict({"filter_reg": torch.tensor([0.01])})})
        head = Head(3, conv(1024, 512, bias=False))
        self.target_model = nn.ModuleDict({"feature_extractor": head, "filter_optimizer": learner})
        self.label_encoder, self.clf_encoder, self.decoder = Encoder(2), Encoder(1), Decoder()
        self.classifier = Classifier(Head(3, conv(1024, 512, 3, 2, bias=False)), InstanceOptimiser(), STRIDE, SIGMA)
        self.eval()  # the running statistics are frozen in training too

    def rates(self) -> list[tuple[nn.Module, float]]:
        masks = [(part, 8e-5) for part in (self.target_model, self.label_encoder, self.decoder)]
        return [(self.feature_extractor, 4e-5), *masks, (self.classifier, 2e-4), (self.clf_encoder, 2e-4)]

    def learn_masks(self, x: Tensor, masks: Tensor, start: Tensor | None, steps: int) -> Tensor:
        """The segmentation filter for equally weighted masks [frames, sequences, 1, H, W]."""
        code, encoder = self.label_encoder(masks), self.label_encoder
        label, weight = (head(code).unflatten(0, x.shape[:2]) for head in (encoder.label_pred, encoder.samp_w_pred))
        ridge = self.target_model.filter_optimizer.residual_module.filter_reg.square()
        start = x.new_zeros(x.shape[1], CODE, x.shape[2], 3, 3) if start is None else start
        return descend(x, start, steps, label=label, weight=weight / len(x), ridge=ridge)[-1]

    def fuse(self, x: Tensor, mask_filter: Tensor, scores: Tensor) -> Tensor:
        score_code = self.clf_encoder.label_pred(self.clf_encoder(scores))
        return correlate(x, mask_filter).flatten(0, 1) + resize(score_code, x.shape[3:])

    def forward(self, train: Frames, test: Frames, train_masks: Tensor, masks: Tensor, lap: Lap) -> dict[str, Tensor]:
        """A training pass, with outputs under the goldens' names."""
        sequences = train.boxes.shape[1]
        both = taps(self.feature_extractor, train.images, 3), taps(self.feature_extractor, test.images, 4)
        lap("backbone")
        train_x, test_x = (self.classifier.feature_extractor(maps[2], sequences) for maps in both)
        scores, hinge = self.classifier(train_x, train.boxes, test_x, test.boxes)
        lap("classifier")
        train_x, test_x = (self.target_model.feature_extractor(maps[2], sequences) for maps in both)
        mask_filter = self.learn_masks(train_x, train_masks, None, TRAINING_STEPS)
        fused = self.fuse(test_x, mask_filter, scores[:, :, -1:])
        lap("encoding")
        logits = self.decoder(fused, both[1], test.images.shape[3:])
        lap("decoder")
        loss = 10 * lovasz(logits, masks.flatten(0, 1))
        lap("lovasz")
        outputs = {"scores": scores.movedim(2, 0), "tau5": mask_filter, "fused": fused, "mask_logits": logits}
        return outputs | {"Loss/segm": loss, "Loss/total": hinge + loss}
