"""Median time of a PyTorch training step on a batch already in memory. Prints one JSON line.

NET:  darknet53 | yolov3 | yolov3-tiny (416 px), resnet50 | reid-resnet18 | reid-resnet50 (256x128)
MODE: f32, or any of cl (channels last), bf16, compile joined by '+'
The loss is a cheap surrogate and nothing is loaded, so the figure flatters PyTorch.
"""

import argparse
import json
import statistics
import sys
import time

import torch
import torchvision
from torch import nn

IDENTITIES = 752


def unit(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.LeakyReLU(0.1, True))


class Residual(nn.Sequential):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + super().forward(x)


def darknet_stages() -> list[nn.Module]:
    stages = [unit(3, 32, 3)]
    for c, blocks in [(32, 1), (64, 2), (128, 8), (256, 8), (512, 4)]:
        body = [Residual(unit(2 * c, c, 1), unit(c, 2 * c, 3)) for _ in range(blocks)]
        stages.append(nn.Sequential(unit(c, 2 * c, 3, 2), *body))
    return stages


def tiny_taps() -> list[nn.Module]:
    stem = [unit(3, 16, 3)]
    for c in (16, 32, 64, 128):
        stem += [nn.MaxPool2d(2), unit(c, 2 * c, 3)]
    top = [nn.MaxPool2d(2), unit(256, 512, 3), nn.ZeroPad2d((0, 1, 0, 1)), nn.MaxPool2d(2, 1), unit(512, 1024, 3)]
    return [nn.Sequential(*stem), nn.Sequential(*top)]


def five_unit_route(inputs: int, width: int) -> nn.Module:
    wide = 2 * width
    return nn.Sequential(
        unit(inputs, width, 1), unit(width, wide, 3), unit(wide, width, 1), unit(width, wide, 3), unit(wide, width, 1)
    )


class Yolo(nn.Module):
    def __init__(self, tiny: bool, outputs: int = 24) -> None:
        super().__init__()
        if tiny:
            taps, routes = tiny_taps(), [unit(1024, 256, 1), nn.Identity()]
            tips, widths = [(256, 512), (384, 256)], [256]
        else:
            stages = darknet_stages()
            taps = [nn.Sequential(*stages[:4]), *stages[4:]]
            routes = [five_unit_route(c, m) for c, m in [(1024, 512), (768, 256), (384, 128)]]
            tips, widths = [(m, 2 * m) for m in (512, 256, 128)], [512, 256]
        self.taps, self.routes = nn.ModuleList(taps), nn.ModuleList(routes)
        self.heads = nn.ModuleList(nn.Sequential(unit(a, b, 3), nn.Conv2d(b, outputs, 1)) for a, b in tips)
        self.ups = nn.ModuleList(nn.Sequential(unit(m, m // 2, 1), nn.Upsample(scale_factor=2)) for m in widths)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        maps = [x := tap(x) for tap in self.taps]
        outputs = []
        for level, (route, head) in enumerate(zip(self.routes, self.heads, strict=True)):
            tap = maps.pop()
            x = route(torch.cat([self.ups[level - 1](x), tap], 1) if level else tap)
            outputs.append(head(x).flatten(1))
        return torch.cat(outputs, 1)


def build(name: str) -> tuple[nn.Module, tuple[int, int]]:
    """The network and the height and width of its input."""
    if name == "darknet53":
        head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1024, IDENTITIES)]
        return nn.Sequential(*darknet_stages(), *head), (416, 416)
    if name.startswith("yolov3"):
        return Yolo(tiny=name.endswith("tiny")), (416, 416)
    net = getattr(torchvision.models, name.removeprefix("reid-"))(num_classes=IDENTITIES)
    if name.startswith("reid-"):  # last stride 1
        for layer in net.layer4[0].modules():
            if isinstance(layer, nn.Conv2d):
                layer.stride = (1, 1)
    return net, (256, 128)


def step_seconds(name: str, device: str, mode: list[str], batch: int, steps: int) -> list[float]:
    torch.backends.cudnn.benchmark = True
    layout = torch.channels_last if "cl" in mode else torch.contiguous_format
    net, size = build(name)
    net, x = net.to(device, memory_format=layout), torch.rand(batch, 3, *size).to(device, memory_format=layout)
    sgd = torch.optim.SGD(net.parameters(), 1e-4, momentum=0.9, fused=True)
    forward = torch.compile(net, mode="reduce-overhead") if "compile" in mode else net
    times = []
    for _ in range(steps):
        start = time.perf_counter()
        sgd.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled="bf16" in mode):
            loss = forward(x).float().square().mean()
        loss.backward()
        sgd.step()
        loss.item()  # waits for the device
        times.append(time.perf_counter() - start)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("net")
    parser.add_argument("device")
    parser.add_argument("mode")
    parser.add_argument("batch", type=int)
    parser.add_argument("steps", type=int, nargs="?", default=8)
    args = parser.parse_args()
    times = step_seconds(args.net, args.device, args.mode.split("+"), args.batch, args.steps)
    steady = statistics.median_high(times[args.steps // 2 :])
    print(json.dumps({"args": sys.argv[1:], "first_s": round(times[0], 2), "step_ms": round(steady * 1e3, 1)}))


if __name__ == "__main__":
    main()
