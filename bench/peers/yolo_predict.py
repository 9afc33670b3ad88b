"""Median time of eager PyTorch in bf16 from one picture's bytes on the host to its detections. Prints one JSON line.

The picture is already at the network's size, so the figure flatters PyTorch. The weights are random; the threshold is
set so that a few hundred boxes go into NMS.
"""

import argparse
import json
import statistics
import time

import torch
import torchvision

from dense_step import Yolo

FIELDS = 8
CANDIDATES = 300


def slot_layout(side: int) -> torch.Tensor:
    """Each slot's column, row, anchor width, anchor height and stride, in the order of `decode`."""
    levels = []
    for stride in (32, 16, 8):
        cells = torch.arange(side // stride, dtype=torch.float32)
        anchors, rows, columns = torch.meshgrid(torch.tensor([2.0, 4.0, 8.0]) * stride, cells, cells, indexing="ij")
        levels.append(torch.stack([columns, rows, anchors, anchors, torch.full_like(rows, stride)], -1).view(-1, 5))
    return torch.cat(levels)


def decode(outputs: torch.Tensor, layout: torch.Tensor, side: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Every slot's box, and its score for each class."""
    levels = outputs[0].split([3 * FIELDS * (side // stride) ** 2 for stride in (32, 16, 8)])
    logits = torch.cat([level.view(3, FIELDS, -1).transpose(1, 2).reshape(-1, FIELDS) for level in levels]).float()
    centres = (logits[:, :2].sigmoid() + layout[:, :2]) * layout[:, 4:]
    halves = logits[:, 2:4].exp() * layout[:, 2:4] / 2
    return torch.cat([centres - halves, centres + halves], 1), logits[:, 4:5].sigmoid() * logits[:, 5:].sigmoid()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device")
    parser.add_argument("side", type=int)
    parser.add_argument("runs", type=int, nargs="?", default=100)
    args = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    net = Yolo(tiny=False).to(args.device, torch.bfloat16, memory_format=torch.channels_last).eval()
    layout = slot_layout(args.side).to(args.device)
    pixels = torch.randint(256, (1, args.side, args.side, 3), dtype=torch.uint8)

    def slots() -> tuple[torch.Tensor, torch.Tensor]:
        return decode(net(pixels.to(args.device).permute(0, 3, 1, 2).bfloat16() / 255), layout, args.side)

    times = []
    with torch.inference_mode():
        # An untrained network scores its slots alike, so a little fixed noise picks the candidates.
        noise = torch.rand_like(slots()[1]) / 100
        threshold = (slots()[1] + noise).flatten().topk(CANDIDATES).values[-1].item()
        for _ in range(args.runs):
            start = time.perf_counter()
            boxes, scores = slots()
            slot, label = (scores + noise >= threshold).nonzero(as_tuple=True)
            boxes, scores = boxes[slot], scores[slot, label]
            kept = torchvision.ops.batched_nms(boxes, scores, label, 0.45)
            found = torch.cat([boxes, scores[:, None], label[:, None]], 1)[kept].cpu()
            times.append(time.perf_counter() - start)
    print(json.dumps({"predict_ms": round(1e3 * statistics.median(times[args.runs // 2 :]), 2), "kept": len(found)}))


if __name__ == "__main__":
    main()
