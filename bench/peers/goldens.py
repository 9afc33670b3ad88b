"""Fills a twin with the goldens' weights, and compares its outputs with theirs."""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

sys.path.append(str(Path(__file__).resolve().parents[1] / "oracles"))
import fill


def signal(name: str, *shape: int) -> Tensor:
    return torch.from_numpy(fill.signal(name, shape))


def fill_weights(net: nn.Module, adjust: Callable[[str, Tensor, Tensor], Tensor]) -> None:
    """Sets each float tensor to `adjust(name, the rule's values, its present values)`."""
    for name, tensor in net.state_dict().items():
        if tensor.is_floating_point():
            tensor.copy_(adjust(name, torch.from_numpy(fill.weight(name, tuple(tensor.shape))), tensor))


def require_keys(net: nn.Module, listing: Path) -> None:
    """Exits unless the network has exactly the names and shapes of a `.keys.tsv` file."""
    ours = {f"{name}\t{','.join(map(str, tensor.shape))}" for name, tensor in net.state_dict().items()}
    if differing := ours ^ set(listing.read_text().splitlines()):
        sys.exit(f"{listing} and the twin differ in {sorted(differing)}")


class Comparison:
    """Errors as the largest difference over the largest expected magnitude."""

    def __init__(self) -> None:
        self.errors: dict[str, float] = {}
        self.failed: list[str] = []

    def add(self, name: str, actual: Tensor, expected: Tensor, tolerance: float) -> None:
        actual, expected = (t.detach().cpu().flatten().double() for t in (actual, expected))
        error = float("inf")
        if len(actual) == len(expected):
            error = float((actual - expected).abs().max() / expected.abs().max().clamp(min=1e-30))
        self.errors[name] = float(f"{error:.1e}")
        if not error <= tolerance:
            self.failed.append(name)

    def conclude(self) -> None:
        print(json.dumps({"failed": self.failed, "errors": self.errors}))
        sys.exit(bool(self.failed))


def full_precision() -> None:
    """CUDA convolutions default to TF32, which is too coarse for the goldens' tolerances."""
    torch.backends.cudnn.conv.fp32_precision = "ieee"
