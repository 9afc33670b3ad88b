//! A detection recipe, typed. `assets/recipes/yolov3.toml` explains each setting.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use surefoot_data::augment::Augmentation;
use surefoot_data::detection::{Exif, MissingLabels};
use surefoot_models::trunk::TrunkKind;
use surefoot_models::yolo::{Anchor, LossConfig, YoloConfig};
use surefoot_train::{Auto, Runtime, TrainConfig, within};

use crate::family::DataSource;
use crate::{DeviceSettings, Family};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub name: String,
    about: String,
    task: Family,
    pub model: ModelSettings,
    pub data: DataSettings,
    pub augment: AugmentSettings,
    pub loss: LossConfig,
    pub train: TrainConfig,
    pub device: DeviceSettings,
    pub runtime: Runtime,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    pub trunk: TrunkKind,
    pub weights: String,
    pub classes: Vec<String>,
    pub anchors: Auto<Vec<Anchor>>,
    pub pixels: Auto<surefoot_ops::PixelScale>,
    pub image_size: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DataSettings {
    pub sources: Vec<DataSource>,
    pub val: Vec<DataSource>,
    pub held_out: f64,
    pub missing_labels: MissingLabels,
    pub exif: Exif,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AugmentSettings {
    pub sizes: Vec<u32>,
    pub mixup_until: f64,
    pub chain: Augmentation,
}

impl Settings {
    pub fn validate(&self) -> Result<(), String> {
        YoloConfig::validate_size(self.model.image_size)?;
        self.augment
            .sizes
            .iter()
            .try_for_each(|size| YoloConfig::validate_size(*size))
            .map_err(|cause| format!("in `augment.sizes`, {cause}"))?;
        self.augment.chain.validate().map_err(|cause| format!("augment.chain.{cause}"))?;
        within("augment.mixup_until", self.augment.mixup_until, 0.0..=1.0)?;
        within("loss.ignore_iou", self.loss.ignore_iou.into(), 0.0..=1.0)?;
        within("loss.extra_positive_iou", self.loss.extra_positive_iou.into(), 0.0..=1.0)?;
        within("data.held_out", self.data.held_out, 0.0..=0.9)?;
        self.data.sources.iter().try_for_each(DataSource::validate)?;
        let mut seen = BTreeSet::new();
        if let Some(name) = self.model.classes.iter().find(|name| !seen.insert(*name)) {
            return Err(format!("`model.classes` has `{name}` twice; list each class once"));
        }
        self.train.validate()?;
        self.runtime.validate()
    }

    /// The sides that batches are drawn at.
    pub fn training_sizes(&self) -> Vec<u32> {
        if self.augment.sizes.is_empty() { vec![self.model.image_size] } else { self.augment.sizes.clone() }
    }
}
