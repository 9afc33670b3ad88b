//! Everything that rebuilds a tracker and runs it.

use serde::{Deserialize, Serialize};
use surefoot_data::track::online::{DimpSettings, MaskSettings};
use surefoot_ops::PixelScale;

use crate::trunk::TrunkKind;

/// The three trackers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Boxes.
    Dimp,
    /// Masks.
    Lwl,
    /// Masks, with an instance branch that keeps to the right object.
    Rts,
}

/// A tracker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrackerConfig {
    /// Which of the three.
    pub kind: Kind,
    /// A ResNet.
    pub trunk: TrunkKind,
    /// The channels of a filter.
    pub features: usize,
    /// Those of DiMP's IoU-Net, or of the mask decoder's coarsest level.
    pub width: usize,
    /// Whether a mask model is as the authors' weights need it: Mask R-CNN's strides and pixels, and an initialiser
    /// that pools at twice the right scale.
    pub compat: bool,
    /// The steps of the inner optimisers in training.
    pub inner_steps: usize,
    /// How DiMP tracks.
    pub boxes: DimpSettings,
    /// How the other two do.
    pub masks: MaskSettings,
}

impl TrackerConfig {
    /// The published network of this `kind` on an ImageNet `trunk`.
    pub fn new(kind: Kind, trunk: TrunkKind) -> Self {
        Self {
            kind,
            trunk,
            features: if kind == Kind::Dimp && trunk.channels() == 512 { 256 } else { 512 },
            width: 256,
            compat: false,
            inner_steps: 5,
            boxes: DimpSettings::default(),
            masks: MaskSettings::default(),
        }
    }

    /// How RGB bytes become its input.
    pub fn pixels(&self) -> PixelScale {
        match self.compat {
            true => PixelScale {
                mean: [122.7717, 115.9465, 102.9801].map(|mean| mean / 255.0),
                deviation: [1.0 / 255.0; 3],
            },
            false => PixelScale::IMAGENET,
        }
    }

    /// The channels of the trunk's layer with this number, from 1 to 4.
    pub(super) fn channels(&self, layer: usize) -> usize {
        self.trunk.channels() >> (4 - layer)
    }

    /// Says which setting is out of range, if any.
    pub fn validate(&self) -> Result<(), String> {
        use TrunkKind::{Resnet18, Resnet34, Resnet50, Resnet101, Resnet152};
        if ![Resnet18, Resnet34, Resnet50, Resnet101, Resnet152].contains(&self.trunk) {
            return Err("`model.trunk` must be resnet18, resnet34, resnet50, resnet101 or resnet152".into());
        }
        if self.compat && self.kind == Kind::Dimp {
            return Err("`model.compat` is for the mask models alone; turn it off".into());
        }
        crate::check_ranges(&[
            ("model.features", self.features as f64, 1.0, 2048.0),
            ("model.width", self.width as f64, 8.0, 1024.0),
            ("model.inner_steps", self.inner_steps as f64, 1.0, 50.0),
        ])?;
        self.boxes.validate().map_err(|cause| format!("model.boxes.{cause}"))?;
        self.masks.validate().map_err(|cause| format!("model.masks.{cause}"))
    }
}
