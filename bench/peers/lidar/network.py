"""PV-RCNN on KITTI, for inference on one frame."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from lidar.boxes import decode, suppress, turn
from lidar.points import SetAbstraction, furthest_points
from lidar.proposals import AnchorHead, BevBackbone, compress_height
from lidar.trunk import MAX_VOXELS, VOXEL, Grid, Sparse, Trunk, ascending
from timing import Lap, untimed

KEYPOINTS = 2048
ROI_GRID = 6
MIN_SCORE, OVERLAP, DETECTIONS = 0.1, 0.1, 500

pointwise = partial(nn.Conv1d, kernel_size=1)


def unit(layer: Callable[..., nn.Module], inputs: int, outputs: int = 256) -> list[nn.Module]:
    return [layer(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU(True)]


class KeypointEncoder(nn.Module):
    def __init__(self, grid: Grid) -> None:
        super().__init__()
        self.grid = grid
        sources = [(16, (0.4, 0.8), 16), (32, (0.8, 1.2), 32), (64, (1.2, 2.4), 32), (64, (2.4, 4.8), 32)]
        self.SA_layers = nn.ModuleList(SetAbstraction(c, c, radii, (16, slots)) for c, radii, slots in sources)
        self.SA_rawpoints = SetAbstraction(1, 16, (0.4, 0.8), (16, 16))
        self.vsa_point_feature_fusion = nn.Sequential(*unit(nn.Linear, 640, 128))

    def sample_bev(self, keypoints: Tensor, height: Tensor) -> Tensor:
        """Bilinear, with both cells clamped to the map before the weights are formed."""
        cells = height[0].permute(1, 2, 0)
        axes = []
        for axis in (0, 1):
            at = (keypoints[:, axis] - self.grid.low[axis]) / VOXEL[axis] / 8
            low, high = ((at.floor().long() + step).clamp(0, cells.shape[1 - axis] - 1) for step in (0, 1))
            axes.append([(low, high - at), (high, at - low)])
        return sum(cells[y, x] * (wx * wy)[:, None] for x, wx in axes[0] for y, wy in axes[1])

    def forward(self, keypoints: Tensor, points: Tensor, stages: list[Sparse], height: Tensor) -> Tensor:
        """The keypoints' features before fusion."""
        parts = [self.sample_bev(keypoints, height), self.SA_rawpoints(keypoints, points[:, :3], points[:, 3:])]
        for level, (pool, x) in enumerate(zip(self.SA_layers, stages, strict=True)):
            features, sites = ascending(x) if level else (x.features, x.indices)
            parts.append(pool(keypoints, self.grid.centres(sites, 2**level), features))
        return torch.cat(parts, 1)


class RoiHead(nn.Module):
    def __init__(self) -> None:
        super().__init__()

        def layers(inputs: int) -> list[nn.Module]:
            return [*unit(pointwise, inputs), nn.Dropout(0.3), *unit(pointwise, 256)]

        self.roi_grid_pool_layer = SetAbstraction(128, 64, (0.8, 1.6), (16, 16))
        self.shared_fc_layer = nn.Sequential(*layers(128 * ROI_GRID**3))
        self.cls_layers, self.reg_layers = (nn.Sequential(*layers(256), pointwise(256, n)) for n in (1, 7))

    def pool(self, rois: Tensor, keypoints: Tensor, features: Tensor) -> Tensor:
        steps = (torch.arange(ROI_GRID, device=rois.device) + 0.5) / ROI_GRID - 0.5
        places = turn(torch.cartesian_prod(steps, steps, steps) * rois[:, None, 3:6], rois[:, 6:]) + rois[:, None, :3]
        return self.roi_grid_pool_layer(places.flatten(0, 1), keypoints, features)

    def forward(self, rois: Tensor, pooled: Tensor) -> tuple[Tensor, Tensor]:
        """Refined boxes and their logits."""
        # RoIs lie along the length of one sample, so that each layer is a single matrix product.
        shared = self.shared_fc_layer(pooled.view(len(rois), ROI_GRID**3, -1).permute(2, 1, 0).flatten(0, 1)[None])
        boxes = decode(self.reg_layers(shared)[0].T, nn.functional.pad(rois[:, 3:], (3, 0)))
        boxes[:, :3] = turn(boxes[:, :3], rois[:, 6]) + rois[:, :3]
        return boxes, self.cls_layers(shared).flatten()


class PvRcnn(nn.Module):
    def __init__(self, engine: str, grid: Grid) -> None:
        super().__init__()
        self.grid = grid
        self.register_buffer("global_step", torch.zeros(1, dtype=torch.long))
        self.backbone_3d = Trunk(engine, grid, residual=False)
        self.pfe = KeypointEncoder(grid)
        self.backbone_2d = BevBackbone().to(memory_format=torch.channels_last)
        self.dense_head = AnchorHead(grid).to(memory_format=torch.channels_last)
        layers = nn.Sequential(*unit(nn.Linear, 640), *unit(nn.Linear, 256), nn.Linear(256, 1))
        self.point_head = nn.ModuleDict({"cls_layers": layers})
        self.roi_head = RoiHead()
        # PyTorch's default scale fades to nothing under fresh running statistics, and every anchor would tie.
        for parameter in self.parameters():
            if parameter.dim() > 1:
                nn.init.kaiming_normal_(parameter)
        for layer in (self.dense_head.conv_box, self.roi_head.reg_layers[-1]):
            nn.init.normal_(layer.weight, std=0.001)
        nn.init.zeros_(self.dense_head.conv_cls.bias)

    def forward(
        self, points: Tensor, lap: Lap = untimed, given: tuple[Tensor, Tensor] | None = None
    ) -> dict[str, Tensor]:
        """Outputs under the goldens' names. `given` boxes and labels replace the proposals in the second stage."""
        points = self.grid.crop(points.to(self.global_step.device))
        voxels = self.grid.voxelise(points, MAX_VOXELS)
        lap("voxels")
        *stages, top = self.backbone_3d(*voxels)
        lap("trunk")
        height = compress_height(top)
        bev = self.backbone_2d(height)
        lap("bev")
        proposals, proposal_logits, proposal_labels = self.dense_head(bev)
        rois, labels = given or (proposals, proposal_labels)
        lap("proposals")
        keypoints = points[furthest_points(points[:, :3], KEYPOINTS), :3]
        lap("sampling")
        joined = self.pfe(keypoints, points, stages, height)
        lap("grouping")
        keypoint_logits = self.point_head.cls_layers(joined)
        weighted = self.pfe.vsa_point_feature_fusion(joined) * keypoint_logits.sigmoid()
        lap("heads")
        pooled = self.roi_head.pool(rois, keypoints, weighted)
        lap("grouping")
        boxes, logits = self.roi_head(rois, pooled)
        scores, order = logits.sigmoid().sort(descending=True, stable=True)
        order = order[scores >= MIN_SCORE]
        kept = order[suppress(boxes[order], OVERLAP, DETECTIONS)]
        final = {"boxes": boxes[kept], "scores": logits[kept].sigmoid(), "labels": labels[kept]}
        outputs = {f"final.{name}": tensor.cpu() for name, tensor in final.items()}
        lap("heads")
        return outputs | {
            "voxel.features": voxels[0],
            "height": height,
            "bev": bev,
            "proposal.boxes": proposals,
            "proposal.logits": proposal_logits,
            "proposal.labels": proposal_labels,
            "keypoint.joined": joined,
            "keypoint.logits": keypoint_logits,
            "roi.pooled": pooled,
            "roi.logits": logits,
            "roi.boxes": boxes,
        }
