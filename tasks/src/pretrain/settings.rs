//! A pre-training recipe, typed. `assets/recipes/pointcontrast.toml` explains each setting.

use serde::{Deserialize, Serialize};
use surefoot_data::lidar::Augmentation;
use surefoot_train::{Runtime, TrainConfig, within};

use crate::family::DataSource;
use crate::lidar::TrunkSettings;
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
    pub train: TrainConfig,
    pub device: DeviceSettings,
    pub runtime: Runtime,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    pub weights: String,
    pub trunk: TrunkSettings,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DataSettings {
    pub sources: Vec<DataSource>,
    pub val: Vec<DataSource>,
    pub held_out: f64,
}

impl Settings {
    pub fn validate(&self) -> Result<(), String> {
        self.augment.validate().map_err(|cause| format!("augment.{cause}"))?;
        within("data.held_out", self.data.held_out, 0.0..=0.9)?;
        within("train.batch", self.train.batch as f64, 1.0..=256.0)?;
        self.data.sources.iter().try_for_each(DataSource::validate)?;
        self.train.validate()?;
        self.runtime.validate()
    }
}
