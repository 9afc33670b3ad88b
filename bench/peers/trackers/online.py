"""The network work of one tracked frame, with a full memory.

The target stays in the middle of one frame and counts as found, so the work does not depend on the weights.
"""

import math

import torch
from torch import Tensor

from timing import Lap
from trackers.classifier import taps
from trackers.decoder import resize
from trackers.dimp import Dimp
from trackers.filters import correlate
from trackers.rts import Rts, box_masks

FRAME, TARGET = (720, 1280), 100


class Tracker:
    """Cuts patches, and keeps the classifier's filter and memory."""

    def __init__(self, net: Dimp | Rts, search: int, mean: list[float], deviation: list[float]) -> None:
        self.net, self.device = net, next(net.parameters()).device
        self.frame = torch.randint(256, (*FRAME, 3), dtype=torch.uint8)
        self.mean, self.deviation = torch.tensor([mean, deviation], device=self.device)[..., None, None]
        self.scale = search * TARGET / math.sqrt(math.prod(net.crop))
        side = TARGET / self.scale
        self.box = torch.tensor([(net.crop[1] - side) / 2, (net.crop[0] - side) / 2, side, side], device=self.device)
        self.first_maps = taps(net.feature_extractor, self.patch(), 3)
        x = net.classifier.feature_extractor(self.first_maps[2])
        self.samples, self.boxes = x.repeat(50, 1, 1, 1, 1), self.box.repeat(50, 1, 1)
        self.filter = net.classifier.initial_filter(x, self.boxes[:1])

    def patch(self) -> Tensor:
        height, width = (round(n * self.scale) for n in self.net.crop)
        top, left = (FRAME[0] - height) // 2, (FRAME[1] - width) // 2
        cut = self.frame[None, top : top + height, left : left + width].to(self.device).permute(0, 3, 1, 2)
        return (resize(cut.float(), self.net.crop) - self.mean) / self.deviation

    def locate(self, depth: int, slot: int, lap: Lap) -> tuple[list[Tensor], Tensor]:
        """The backbone's taps and the scores. The features go into the memory."""
        patch = self.patch()
        lap("patch")
        maps = taps(self.net.feature_extractor, patch, depth)
        lap("backbone")
        x = self.net.classifier.feature_extractor(maps[2])
        self.samples[slot % len(self.samples)] = x[0]
        scores = correlate(x, self.filter)
        scores.cpu().argmax()
        lap("scores")
        return maps, scores

    def update_filter(self) -> None:
        self.filter = self.net.classifier.filter_optimizer(self.samples, self.boxes, self.filter, 2)[-1]


class DimpTracker(Tracker):
    def __init__(self, net: Dimp) -> None:
        super().__init__(net, 5, [123.675, 116.28, 103.53], [58.395, 57.12, 57.375])
        self.modulation = net.bb_regressor.modulation(self.first_maps[1:], self.box[None])

    def refine(self, maps: list[Tensor]) -> Tensor:
        jitter = (torch.rand(1, 10, 4, device=self.device) - 0.5) * self.box[2]
        jitter[:, 0] = 0
        with torch.inference_mode(False), torch.enable_grad():
            maps = [x.clone() for x in maps]  # autograd cannot keep inference tensors
            boxes = self.box + torch.cat([0.1 * jitter[..., :2] - 0.25 * jitter[..., 2:], 0.5 * jitter[..., 2:]], 2)
            for _ in range(5):
                scores = self.net.bb_regressor(maps, boxes.requires_grad_())
                (gradient,) = torch.autograd.grad(scores.sum(), boxes)
                boxes = boxes.detach() + gradient * boxes.detach()[..., 2:].repeat(1, 1, 2)
        return boxes[0, scores[0].topk(3).indices].mean(0)

    def track(self, slot: int, update: bool, lap: Lap) -> Tensor:
        maps, _ = self.locate(3, slot, lap)
        maps = self.net.bb_regressor.test_maps(maps[1:], self.modulation)
        lap("iou_features")
        box = self.refine(maps).cpu()
        lap("refinement")
        if update:
            self.update_filter()
        lap("updates")
        return box


class RtsTracker(Tracker):
    def __init__(self, net: Rts) -> None:
        super().__init__(net, 6, [102.9801, 115.9465, 122.7717], [1, 1, 1])
        x, mask = net.target_model.feature_extractor(self.first_maps[2]), box_masks(self.boxes[:1], net.crop)
        self.mask_samples, self.masks = x.repeat(32, 1, 1, 1, 1), mask.repeat(32, 1, 1, 1, 1)
        self.mask_filter = net.learn_masks(x, mask, None, 20)

    def track(self, slot: int, update: bool, lap: Lap) -> Tensor:
        maps, scores = self.locate(4, slot, lap)
        x = self.net.target_model.feature_extractor(maps[2])
        fused = self.net.fuse(x, self.mask_filter, scores)
        lap("encoding")
        logits = self.net.decoder(fused, maps, self.net.crop)
        output = resize(logits, tuple(round(n * self.scale) for n in self.net.crop)).cpu()
        lap("decoder")
        slot %= len(self.masks)
        self.mask_samples[slot], self.masks[slot] = x[0], logits.sigmoid()
        if update:
            self.mask_filter = self.net.learn_masks(self.mask_samples, self.masks, self.mask_filter, 3)
            self.update_filter()
        lap("updates")
        return output
