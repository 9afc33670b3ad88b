"""Times DiMP and RTS in PyTorch, in f32 and without custom kernels. Prints one JSON line.

usage: tracker.py NET track [--device cpu|cuda] [--runs N] [--frames 40] [--update-every 20]
       tracker.py NET train [--device cpu|cuda] [--runs N] [--batch 2] [--crop HEIGHT WIDTH]
       tracker.py NET --check GOLDENS_DIR [--device cpu|cuda]

NET is dimp18, dimp50 or rts50.
track: ms per frame, from a decoded 1280x720 frame in host memory to the box or mask logits there. Filter updates run on
  a full memory and are averaged over the frames. RTS updates on every one of a video's first 100 frames: for those,
  pass --update-every 1. The first frame and the tracker's rules on the host are left out, which flatters PyTorch.
train: ms per step of forward pass and losses (by part), backward pass and Adam, on a batch already on the device.
PyTracking has a CUDA kernel for precise RoI pooling, which is in refinement, iou_net and classifier.
"""

import sys
from pathlib import Path

import torch
from torch import Tensor

import timing
from trackers import training
from trackers.dimp import Dimp
from trackers.online import DimpTracker, RtsTracker
from trackers.rts import Rts


def require_finite(result: Tensor) -> None:
    if not result.isfinite().all():
        sys.exit("the network's output is not finite, so its timing would mean nothing")


def track(net: Dimp | Rts, device: str, runs: int, frames: int, update_every: int) -> dict[str, float]:
    net.eval().requires_grad_(False)
    with torch.inference_mode():
        tracker = RtsTracker(net) if isinstance(net, Rts) else DimpTracker(net)

        def run(length: int, lap: timing.Lap) -> None:
            for frame in range(length):
                result = tracker.track(frame, frame % update_every == 0, lap)
            require_finite(result)

        return timing.measure(lambda lap: run(frames, lap), device, runs, lambda lap: run(2, lap), per=frames)


def train(net: Dimp | Rts, device: str, runs: int, sequences: int, crop: tuple[int, ...]) -> dict[str, float]:
    batch = training.random_batch(net, sequences, crop, device)
    adam = torch.optim.Adam([{"params": part.parameters(), "lr": rate} for part, rate in net.rates()], fused=True)

    def step(lap: timing.Lap) -> None:
        loss = net(*batch, lap)["Loss/total"]
        loss.backward()
        lap("backward")
        adam.step()
        adam.zero_grad()
        lap("adam")
        require_finite(loss)

    parts = timing.measure(step, device, runs)
    return parts | {"sequences_per_s": round(sequences * 1e3 / parts["total_ms"], 3)}


def main() -> None:
    parser = timing.options(__doc__, runs=3)
    parser.add_argument("net", choices=["dimp18", "dimp50", "rts50"])
    job = parser.add_mutually_exclusive_group(required=True)
    job.add_argument("job", choices=["track", "train"], nargs="?")
    job.add_argument("--check", type=Path, metavar="GOLDENS_DIR")
    parser.add_argument("--frames", type=timing.count, default=40)
    parser.add_argument("--update-every", type=timing.count, default=20)
    parser.add_argument("--batch", type=timing.count, default=2, help="sequences; DiMP needs at least 2")
    parser.add_argument("--crop", type=timing.count, nargs=2, help="288 288 for DiMP and 480 832 for RTS by default")
    args = parser.parse_args()
    torch.manual_seed(0)
    net = training.build(args.net, args.device)
    if args.check:
        training.check(net, args.net, args.check, args.device)
    elif args.job == "track":
        parts = track(net, args.device, args.runs, args.frames, args.update_every)
        timing.report(args.device, net=args.net, frames=args.frames, update_every=args.update_every, **parts)
    else:
        crop = tuple(args.crop or net.crop)
        parts = train(net, args.device, args.runs, args.batch, crop)
        timing.report(args.device, net=args.net, batch=args.batch, crop=crop, **parts)


if __name__ == "__main__":
    main()
