"""The goldens' weights, training batches, and the comparison with a golden training pass."""

import re
from fnmatch import fnmatch
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

import goldens
from timing import untimed
from trackers.classifier import Frames
from trackers.dimp import Dimp
from trackers.rts import Rts, box_masks

TEST_FRAMES, PROPOSALS = 3, 8
EVERY_NTH = {"tau5": 53, "fused": 7, "mask_logits": 7}
# The factor on the rule's values and the offset.
SHARED = {"classifier.filter_initializer.filter_conv.bias": (0.01, 0.0)}
RTS = SHARED | {
    "feature_extractor.*.bn3.weight": (0.25, 0),
    "target_model.*.filter_reg": (0, 0.25),
    "label_encoder.label_pred.0.weight": (4, 0),
    "label_encoder.samp_w_pred.bias": (1, 1),
    "decoder.project.conv2.bias": (1, 1),
    "decoder.TSE.*.reduce.2.weight": (0.05, 0),
}

Batch = tuple[Frames, Frames, Tensor, Tensor]


def build(name: str, device: str) -> Dimp | Rts:
    """A network with the goldens' weights, which keep activations in range without any training."""
    net = Rts() if name == "rts50" else Dimp(int(name.removeprefix("dimp")))

    def adjust(key: str, rule: Tensor, initial: Tensor) -> Tensor:
        if key.startswith("classifier.filter_optimizer."):
            return initial + 0.25 * rule
        changes = (RTS if isinstance(net, Rts) else SHARED).items()
        factor, offset = next((change for pattern, change in changes if fnmatch(key, pattern)), (1, 0))
        return factor * rule + offset

    goldens.fill_weights(net, adjust)
    net.to(device, memory_format=torch.channels_last)
    return net


def batch(net: Dimp | Rts, crop: tuple[int, ...], train: Tensor, test: Tensor, proposals: Tensor | None) -> Batch:
    """The arguments of a training pass for these boxes."""

    def frames(name: str, boxes: Tensor) -> Frames:
        return Frames(goldens.signal(name, *boxes.shape[:2], 3, *crop).to(boxes.device), boxes)

    both = frames("train_images", train), frames("test_images", test)
    if isinstance(net, Rts):
        return *both, box_masks(train, crop), box_masks(test, crop)
    return *both, proposals, goldens.signal("proposal_iou", *test.shape[:2], PROPOSALS).to(test.device)


def random_batch(net: Dimp | Rts, sequences: int, crop: tuple[int, ...], device: str) -> Batch:
    def boxes(*shape: int) -> Tensor:
        shares = torch.tensor([0.35, 0.35, 0.15, 0.15]) + 0.1 * torch.rand(*shape, 4)
        return (shares * torch.tensor(crop[::-1] * 2)).to(device)

    train, test = boxes(net.training_frames, sequences), boxes(TEST_FRAMES, sequences)
    return batch(net, crop, train, test, boxes(TEST_FRAMES, sequences, PROPOSALS))


def check(net: Dimp | Rts, name: str, folder: Path, device: str) -> None:
    goldens.full_precision()
    goldens.require_keys(net, folder / f"{name}.keys.tsv")
    golden, comparison = load_file(folder / f"{name}_train.safetensors", device), goldens.Comparison()
    crop, tolerance, gradient_tolerance = ((128, 192), 1e-4, 1e-2) if isinstance(net, Rts) else ((128, 160), 1e-3, 5e-2)
    inputs = batch(net, crop, golden["in.train_boxes"], golden["in.test_boxes"], golden.get("in.proposals"))
    outputs = net(*inputs, untimed)
    outputs["Loss/total"].backward()
    for key, tensor in outputs.items():
        comparison.add(key, tensor.flatten()[:: EVERY_NTH.get(key, 1)], golden[key], tolerance)
    for key, parameter in net.named_parameters():
        if (expected := golden.get(f"grad.{key}")) is not None:
            every = 2003 if re.search(r"\.feature_extractor\.\d\.weight", key) else 1
            comparison.add(f"grad.{key}", parameter.grad.flatten()[::every], expected, gradient_tolerance)
    comparison.conclude()
