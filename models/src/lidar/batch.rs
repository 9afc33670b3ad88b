//! Frames as a detector takes them, with all that can be worked out ahead of the step.

use surefoot_data::lidar::Object;

use super::{AnchorTargets, Anchors, CentreTargets, Keypoints, Kind, Points, PvRcnnConfig, Voxelised};

/// A sweep's points that are in range as seen from above, and its objects.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    /// With the model's columns.
    pub points: Points,
    /// Of the model's classes. Only training needs them.
    pub objects: Vec<Object>,
}

#[derive(Clone, Debug)]
pub(super) enum Targets {
    None,
    Anchors(AnchorTargets),
    Centres(CentreTargets),
}

/// Frames, joined.
#[derive(Clone, Debug)]
pub struct Batch {
    frames: Vec<Frame>,
    /// Their voxels.
    pub voxels: Voxelised,
    /// Unless they depend on the proposals.
    pub(super) keypoints: Option<Keypoints>,
    pub(super) targets: Targets,
}

impl Batch {
    /// Only a batch for training has targets.
    pub fn new(frames: Vec<Frame>, config: &PvRcnnConfig, is_training: bool) -> Self {
        let voxels = Voxelised::new(frames.iter().map(|frame| &frame.points), &config.trunk, is_training);
        let mut batch = Self { frames, voxels, keypoints: None, targets: Targets::None };
        batch.keypoints =
            (config.kind == Kind::Pvrcnn).then(|| Keypoints::choose(&batch.points(), &batch.voxels, None, config));
        batch.targets = match config.kind {
            _ if !is_training => Targets::None,
            Kind::Pvrcnn => Targets::Anchors(Anchors(config).targets(&batch.objects())),
            Kind::PvrcnnPlus => Targets::Centres(CentreTargets::new(&batch.objects(), config)),
        };
        batch
    }

    pub(super) fn points(&self) -> Vec<&Points> {
        self.frames.iter().map(|frame| &frame.points).collect()
    }

    /// Each frame's objects.
    pub fn objects(&self) -> Vec<&[Object]> {
        self.frames.iter().map(|frame| &frame.objects[..]).collect()
    }

    /// Whether no point is in a voxel.
    pub fn is_empty(&self) -> bool {
        self.voxels.features.is_empty()
    }
}
