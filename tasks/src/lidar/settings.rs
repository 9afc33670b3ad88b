//! A LiDAR recipe, typed. `assets/recipes/pvrcnn.toml` explains each setting.

use serde::{Deserialize, Serialize};
use surefoot_data::lidar::{Anchor, Augmentation, Grid, Layout, Preset};
use surefoot_models::lidar::{Kind, PvRcnnConfig, TrunkConfig};
use surefoot_train::{Auto, Runtime, TrainConfig, within};

use crate::family::DataSource;
use crate::{DeviceSettings, Error, Family, Recipe};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    name: String,
    about: String,
    task: Family,
    pub model: ModelSettings,
    pub data: DataSettings,
    pub augment: Augmentation,
    pub train: TrainConfig,
    pub device: DeviceSettings,
    pub runtime: Runtime,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    kind: Kind,
    pub weights: String,
    pub anchors: Auto<Vec<Anchor>>,
    keypoints: Auto<usize>,
    fine_levels: Auto<bool>,
    trained_proposals: usize,
    pub threshold: f32,
    pub nms_iou: Auto<f64>,
    pub trunk: TrunkSettings,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrunkSettings {
    residual: bool,
    width: usize,
    range: Auto<[f32; 6]>,
    voxel: Auto<[f32; 3]>,
    pub voxel_cap: Auto<[usize; 2]>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DataSettings {
    pub sources: Vec<DataSource>,
    pub val: Vec<DataSource>,
    pub classes: Vec<String>,
    pub scored: String,
    pub held_out: f64,
}

impl TrunkSettings {
    /// Each setting that can come from the data, with whether it does.
    pub fn open(&self) -> [(&'static str, bool); 3] {
        [
            ("model.trunk.range", self.range == Auto::Auto),
            ("model.trunk.voxel", self.voxel == Auto::Auto),
            ("model.trunk.voxel_cap", self.voxel_cap == Auto::Auto),
        ]
    }

    /// With what is left open taken from `preset`.
    pub fn config(&self, preset: &Preset) -> TrunkConfig {
        let grid = Grid { range: self.range.or(preset.grid.range), voxel: self.voxel.or(preset.grid.voxel) };
        TrunkConfig {
            grid,
            voxel_cap: self.voxel_cap.or(preset.voxel_cap),
            columns: 4,
            residual: self.residual,
            width: self.width,
        }
    }

    /// Writes into `recipe` what was left open, as `config` has it.
    pub fn resolve(recipe: &mut Recipe, config: &TrunkConfig) -> Result<(), Error> {
        recipe.set("model.trunk.range", config.grid.range)?;
        recipe.set("model.trunk.voxel", config.grid.voxel)?;
        recipe.set("model.trunk.voxel_cap", config.voxel_cap)
    }
}

impl Settings {
    /// The model's settings are checked once the data has given those that are left open.
    pub fn validate(&self) -> Result<(), String> {
        within("model.threshold", self.model.threshold.into(), 0.0..=1.0)?;
        within("model.nms_iou", self.model.nms_iou.or(0.0), 0.0..=1.0)?;
        self.augment.validate().map_err(|cause| format!("augment.{cause}"))?;
        within("data.held_out", self.data.held_out, 0.0..=0.9)?;
        within("train.batch", self.train.batch as f64, 1.0..=256.0)?;
        self.data.sources.iter().try_for_each(DataSource::validate)?;
        self.train.validate()?;
        self.runtime.validate()
    }

    pub fn model_config(&self, layout: Layout, classes: Vec<String>, preset: &Preset) -> PvRcnnConfig {
        let ModelSettings { kind, keypoints, fine_levels, trained_proposals, threshold, nms_iou, trunk, .. } =
            self.model;
        let published = PvRcnnConfig::new(kind, classes, preset);
        let published = if layout == Layout::Once { published.for_once() } else { published };
        PvRcnnConfig {
            trunk: trunk.config(preset),
            anchors: self.model.anchors.clone().or(published.anchors),
            keypoints: keypoints.or(published.keypoints),
            fine_levels: fine_levels.or(published.fine_levels),
            nms_iou: nms_iou.or(published.nms_iou),
            trained_proposals,
            threshold,
            ..published
        }
    }
}
