//! A SoftGroup recipe, typed. `assets/recipes/softgroup.toml` explains each setting.

use serde::{Deserialize, Serialize};
use surefoot_data::segment::{Augmentation, Class, Frame, LabelScheme, Layout, Role};
use surefoot_metrics::segment::Options;
use surefoot_models::softgroup::{GroupingConfig, Inputs, MaskConfig, SoftGroupConfig};
use surefoot_train::{Auto, Runtime, TrainConfig, within};

use crate::family::DataSource;
use crate::{DeviceSettings, Family};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    name: String,
    about: String,
    task: Family,
    pub model: ModelSettings,
    pub data: DataSettings,
    pub augment: Augmentation,
    pub score: Options,
    pub train: TrainConfig,
    pub device: DeviceSettings,
    pub runtime: Runtime,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    pub weights: String,
    voxel: Auto<f64>,
    channels: usize,
    levels: usize,
    pub inputs: Auto<Inputs>,
    parts: Auto<usize>,
    pub mean_sizes: Auto<Vec<f32>>,
    pub grouping: GroupingConfig,
    pub masks: MaskConfig,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DataSettings {
    pub sources: Vec<DataSource>,
    pub val: Vec<DataSource>,
    pub own_split: bool,
    pub held_out: f64,
    pub unit: f64,
    pub up: [f32; 3],
    centre: Auto<bool>,
    pub labels: LabelScheme,
}

impl Settings {
    pub fn validate(&self) -> Result<(), String> {
        let sizes = self.model.mean_sizes.clone().or(vec![0.0]);
        let classes = vec![Class { name: String::new(), role: Role::Objects }; sizes.len().max(1)];
        self.model_config(Layout::Files, classes).validate()?;
        self.data.labels.validate()?;
        self.augment.validate().map_err(|cause| format!("augment.{cause}"))?;
        self.score.validate().map_err(|cause| format!("score.{cause}"))?;
        within("data.held_out", self.data.held_out, 0.0..=0.9)?;
        within("train.batch", self.train.batch as f64, 1.0..=1024.0)?;
        self.data.sources.iter().try_for_each(DataSource::validate)?;
        self.train.validate()?;
        self.runtime.validate()
    }

    /// With the presets of `layout`. Inputs and mean sizes that are left to the data have stand-ins.
    pub fn model_config(&self, layout: Layout, classes: Vec<Class>) -> SoftGroupConfig {
        let ModelSettings { voxel, channels, levels, inputs, parts, grouping, masks, .. } = self.model;
        let DataSettings { unit, up, centre, .. } = self.data;
        let published =
            SoftGroupConfig::new(classes.clone(), self.model.mean_sizes.clone().or(vec![0.0; classes.len()]));
        // Walls along the grid are a case that a network trained on turned scenes has hardly seen.
        let turn = if self.augment.rotate { published.frame.turn } else { 0.0 };
        SoftGroupConfig {
            labels: self.data.labels.clone(),
            frame: Frame { unit, up, centre: centre.or(matches!(layout, Layout::ScanNet | Layout::Files)), turn },
            voxel: voxel.or(if layout == Layout::SemanticKitti { 0.1 } else { published.voxel }),
            inputs: inputs.or(published.inputs),
            parts: parts.or(if layout == Layout::S3dis { 4 } else { 1 }),
            channels,
            levels,
            grouping,
            masks,
            ..published
        }
    }
}
