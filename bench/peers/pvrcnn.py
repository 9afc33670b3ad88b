"""Times PV-RCNN in PyTorch on one KITTI frame that is already cut to the camera's view. Prints one JSON line.

usage: pvrcnn.py VELODYNE.bin [--device cpu|cuda] [--runs N] [--engine spconv|gather] [--weights]
                 [--write-checkpoint FILE]
       pvrcnn.py --check models/tests/goldens/lidar [--device cpu|cuda] [--engine spconv|gather]

The clock runs from points in host memory to boxes in host memory, in f32. The trunk uses spconv where it has the
device. Nothing else has a custom kernel, whereas OpenPCDet has CUDA kernels for the work marked *.
  voxels     upload, range filter, voxel means
  trunk      sparse backbone, with its tables
  bev        height compression, BEV backbone
  proposals  anchor head, decoding, rotated NMS*
  sampling   furthest point sampling*
  grouping   all ball queries*, gathers*, their MLPs and maxima; BEV features of the keypoints
  heads      fusion, point head, RoI head, final NMS*
"""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

import goldens
import timing
from lidar.network import PvRcnn
from lidar.trunk import ENGINES, Grid, read_points, spconv_runs_on

GOLDEN_GRID = Grid((0, -4.8, -3), (12.8, 4.8, 1))
EVERY_NTH_ROW = {"voxel.features": 7, "keypoint.joined": 131, "roi.pooled": 59}
EVERY_NTH_VALUE = {"height": 53, "bev": 101}


def golden_weight(name: str, rule: Tensor, _present: Tensor) -> Tensor:
    if name in ("dense_head.conv_box.weight", "roi_head.reg_layers.7.weight"):
        return 0.25 * rule
    return 1.5 * rule if rule.dim() == 5 else rule


def check(net: PvRcnn, folder: Path, device: str) -> None:
    goldens.full_precision()
    goldens.require_keys(net, folder / "pv_rcnn.keys.tsv")
    golden = load_file(folder / "pv_rcnn_stage1.safetensors", device)
    golden |= load_file(folder / "pv_rcnn_stage2.safetensors", device)
    points, comparison = golden["points"], goldens.Comparison()
    givens = zip(golden["rois"], golden["roi_labels"], strict=True)
    frames = [net(points[points[:, 0] == frame, 1:], given=given) for frame, given in enumerate(givens)]
    for name in frames[0]:
        if name.startswith("final."):
            for frame, outputs in enumerate(frames):
                key = name.replace(".", f".{frame}.")
                comparison.add(key, outputs[name], golden[key], 1e-4)
        else:
            rows = torch.cat([outputs[name] for outputs in frames])[:: EVERY_NTH_ROW.get(name, 1)]
            comparison.add(name, rows.flatten()[:: EVERY_NTH_VALUE.get(name, 1)], golden[name], 1e-4)
    comparison.conclude()


def main() -> None:
    parser = timing.options(__doc__, runs=5)
    job = parser.add_mutually_exclusive_group(required=True)
    job.add_argument("velodyne", type=Path, nargs="?")
    job.add_argument("--check", type=Path, metavar="GOLDENS_DIR")
    parser.add_argument("--engine", choices=ENGINES)
    parser.add_argument("--weights", action="store_true", help="the goldens' weights instead of seeded random ones")
    parser.add_argument(
        "--write-checkpoint", type=Path, metavar="FILE", help="also save the weights, as OpenPCDet does"
    )
    args = parser.parse_args()
    engine = args.engine or ("spconv" if spconv_runs_on(args.device) else "gather")
    torch.manual_seed(0)
    net = PvRcnn(engine, GOLDEN_GRID if args.check else Grid()).eval()
    if args.weights or args.check:
        goldens.fill_weights(net, golden_weight)
    if args.write_checkpoint:
        state = {name: tensor.contiguous() for name, tensor in net.state_dict().items()}
        torch.save({"model_state": state}, args.write_checkpoint)
    net.to(args.device)
    with torch.inference_mode():
        if args.check:
            check(net, args.check, args.device)
        points, last = read_points(args.velodyne), dict[str, Tensor]()
        parts = timing.measure(lambda lap: last.update(net(points, lap)), args.device, args.runs)
    counts = {"rois": len(last["roi.boxes"]), "detections": len(last["final.boxes"])}
    timing.report(args.device, engine=engine, points=len(points), **counts, **parts)


if __name__ == "__main__":
    main()
