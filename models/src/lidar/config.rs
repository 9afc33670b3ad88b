//! Everything that rebuilds a LiDAR model and prepares its input.

use serde::{Deserialize, Serialize};
use surefoot_data::cloud::Suppression;
use surefoot_data::lidar::{Anchor, Grid, Preset};

use super::roi::GRID_POINTS;

/// The cells of the finest grid along a side of one of the bird's-eye map.
pub const STRIDE: usize = 8;

/// The sparse trunk and its input.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrunkConfig {
    /// The range and the voxels.
    pub grid: Grid,
    /// The most voxels in a frame, in training and in testing.
    pub voxel_cap: [usize; 2],
    /// The values of a point: x, y, z and at least one more.
    pub columns: usize,
    /// Whether its levels are of residual blocks.
    pub residual: bool,
    /// The channels of its first level. The published networks have 16, and every other layer scales with it.
    pub width: usize,
}

impl TrunkConfig {
    /// The channels of a layer that has these in the `published` network.
    pub(super) fn scaled(&self, published: usize) -> usize {
        (published * self.width).div_ceil(16)
    }

    /// The rows and columns of the bird's-eye map.
    pub fn map_size(&self) -> [usize; 2] {
        let [x, y, _] = self.grid.cells();
        [y / STRIDE, x / STRIDE]
    }

    /// Roughly the most bytes that a frame adds to a batch, and to what a step on it keeps.
    pub fn bytes_per_frame(&self) -> [usize; 2] {
        // The levels together have about 8 times the first's values in each layer, and a layer keeps two of each.
        let layers = if self.residual { 5 } else { 3 };
        [800, 2 * 8 * layers * self.width * size_of::<f32>()].map(|bytes| bytes * self.voxel_cap[0])
    }

    /// A place along x or y, in cells of that map.
    pub(super) fn on_map(&self, axis: usize, place: f32) -> f32 {
        (place - self.grid.range[axis]) / self.grid.voxel[axis] / STRIDE as f32
    }

    /// Says which setting is out of range, if any.
    pub fn validate(&self) -> Result<(), String> {
        let [training, testing] = self.voxel_cap.map(|cap| ("model.trunk.voxel_cap", cap as f64, 1.0, 1e7));
        crate::check_ranges(&[
            ("model.trunk.width", self.width as f64, 1.0, 64.0),
            ("columns", self.columns as f64, 4.0, 16.0),
            training,
            testing,
        ])?;
        self.grid.validate().map_err(|cause| format!("model.trunk.{cause}"))
    }
}

/// The two detectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// Anchors, keypoints from the whole sweep, and pooling in balls.
    Pvrcnn,
    /// Centres, keypoints near the proposals, and VectorPool.
    PvrcnnPlus,
}

/// A detector.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PvRcnnConfig {
    /// Which of the two.
    pub kind: Kind,
    /// Its trunk.
    pub trunk: TrunkConfig,
    /// The names of its classes.
    pub classes: Vec<String>,
    /// One for each class, or none for PV-RCNN++.
    pub anchors: Vec<Anchor>,
    /// The keypoints of a frame.
    pub keypoints: usize,
    /// Whether PV-RCNN's keypoints also gather from the trunk's two finest levels.
    pub fine_levels: bool,
    /// The proposals of a frame that a training step refines.
    pub trained_proposals: usize,
    /// The least score of a detection.
    pub threshold: f32,
    /// A detection goes if its footprint's IoU with a better one is above this.
    pub nms_iou: f64,
}

impl PvRcnnConfig {
    /// The published network of this `kind` on a dataset's `preset`, with KITTI's keypoints and thresholds.
    pub fn new(kind: Kind, classes: Vec<String>, preset: &Preset) -> Self {
        let (is_plus, &Preset { grid, voxel_cap, .. }) = (kind == Kind::PvrcnnPlus, preset);
        Self {
            kind,
            trunk: TrunkConfig { grid, voxel_cap, columns: 4, residual: is_plus, width: 16 },
            classes,
            anchors: if is_plus { Vec::new() } else { preset.anchors.clone() },
            keypoints: if is_plus { 4096 } else { 2048 },
            fine_levels: !is_plus,
            trained_proposals: 128,
            threshold: 0.1,
            nms_iou: 0.1,
        }
    }

    /// The same with the keypoints and the suppression that were published for ONCE.
    pub fn for_once(self) -> Self {
        Self { keypoints: 4096, fine_levels: false, nms_iou: 0.01, ..self }
    }

    /// The names of its parts.
    pub fn parts(&self) -> [&'static str; 5] {
        ["trunk", "bev", if self.kind == Kind::Pvrcnn { "anchors" } else { "centres" }, "keypoints", "roi"]
    }

    /// As for [`TrunkConfig::bytes_per_frame`].
    pub fn bytes_per_frame(&self) -> [usize; 2] {
        // The values that the published network keeps for a pixel of the map, a keypoint and a point of a proposal's grid.
        let (pixels, [batch, trunk]) = (self.trunk.map_size().iter().product::<usize>(), self.trunk.bytes_per_frame());
        let values = 5000 * pixels + 20_000 * self.keypoints + 5000 * GRID_POINTS * self.trained_proposals;
        [batch + 5000 * self.keypoints + 100 * pixels, trunk + self.trunk.scaled(values) * size_of::<f32>()]
    }

    /// How the first stage's boxes become proposals.
    pub(super) fn proposing(&self, is_training: bool) -> Suppression {
        match self.kind {
            Kind::Pvrcnn if is_training => Suppression { before: 9000, after: 512, iou: 0.8 },
            Kind::Pvrcnn => Suppression { before: 1024, after: 100, iou: 0.7 },
            Kind::PvrcnnPlus => Suppression { before: 500, after: 500, iou: 0.7 },
        }
    }

    /// Says which setting is out of range, if any.
    pub fn validate(&self) -> Result<(), String> {
        crate::check_ranges(&[
            ("data.classes", self.classes.len() as f64, 1.0, 64.0),
            ("model.keypoints", self.keypoints as f64, 1.0, 65_536.0),
            ("model.trained_proposals", self.trained_proposals as f64, 1.0, 1024.0),
            ("model.threshold", self.threshold.into(), 0.0, 1.0),
            ("model.nms_iou", self.nms_iou, 0.0, 1.0),
        ])?;
        let is_sound = |anchor: &Anchor| {
            anchor.size.iter().all(|side| (1e-3..1e3).contains(side))
                && anchor.bottom.is_finite()
                && [0.0, anchor.negative, anchor.positive, 1.0].is_sorted()
        };
        if self.kind == Kind::Pvrcnn && (self.anchors.len() != self.classes.len() || !self.anchors.iter().all(is_sound))
        {
            return Err(format!(
                "`model.anchors` needs one for each of the {} classes, with sizes above 0 and 0 ≤ negative ≤ positive ≤ 1",
                self.classes.len()
            ));
        }
        self.trunk.validate()
    }
}
