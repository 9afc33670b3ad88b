"""Writes a small SoftGroup trunk as the authors' converter leaves it: spconv 1 storage under spconv 2 shapes.

usage: permuted_views.py models/tests/goldens/softgroup/views.pth
"""

import sys

import torch

from fill import signal


def main() -> None:
    norms = ["output_layer.0"]
    kernels = {"input_conv.0.weight": 6}
    for block in ("unet.blocks.block0.conv_branch", "unet.blocks.block1.conv_branch"):
        norms += [f"{block}.0", f"{block}.3"]
        kernels |= {f"{block}.2.weight": 8, f"{block}.5.weight": 8}
    names = [f"{norm}.{leaf}" for norm in norms for leaf in ("weight", "bias", "running_mean", "running_var")]
    net = {name: torch.from_numpy(signal(name, (8,))) for name in names}
    for name, inputs in kernels.items():
        stored = torch.from_numpy(signal(name, (8, 3, 3, 3, inputs))).permute(1, 2, 3, 4, 0).contiguous()
        net[name] = stored.permute(4, 0, 1, 2, 3)
    optimiser = {"state": {0: {"step": 3, "exp_avg": torch.zeros(4)}}, "param_groups": [{"lr": 0.004, "params": [0]}]}
    torch.save({"net": net, "optimizer": optimiser, "epoch": 20}, sys.argv[1])


if __name__ == "__main__":
    main()
