//! A tracker's recipe, typed. `assets/recipes/dimp50.toml` explains each setting.

use serde::{Deserialize, Serialize};
use surefoot_data::Size;
use surefoot_data::track::Sampling;
use surefoot_data::track::online::{DimpSettings, MaskSettings};
use surefoot_models::track::{Kind, TrackerConfig};
use surefoot_models::trunk::TrunkKind;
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
    pub augment: Sampling,
    pub score: ScoreSettings,
    pub train: TrainConfig,
    pub device: DeviceSettings,
    pub runtime: Runtime,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    pub kind: Kind,
    trunk: TrunkKind,
    pub weights: String,
    pub image_size: u32,
    image_width: Auto<u32>,
    features: Auto<usize>,
    width: usize,
    compat: bool,
    inner_steps: usize,
    pub boxes: DimpSettings,
    pub masks: MaskSettings,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DataSettings {
    pub sources: Vec<DataSource>,
    pub val: Vec<DataSource>,
    pub own_split: bool,
    pub held_out: f64,
    pub epoch: Auto<u64>,
    pub proposals: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScoreSettings {
    pub seed: u64,
    pub videos: usize,
    pub frames: usize,
    pub outliner: String,
    pub out: String,
}

impl ModelSettings {
    pub fn makes_masks(&self) -> bool {
        self.kind != Kind::Dimp
    }

    /// The input's pixels to one of the scores.
    pub fn stride(&self) -> u32 {
        if self.makes_masks() { 32 } else { 16 }
    }

    /// A crop of this `height` in the published shape.
    pub fn shaped(&self, height: u32) -> Size {
        let wide = (f64::from(height) * 832.0 / 480.0 / 32.0).round() as u32;
        Size::new(if self.makes_masks() { wide.saturating_mul(32) } else { height }, height)
    }

    /// That of training.
    pub fn crop(&self) -> Size {
        Size::new(self.image_width.or(self.shaped(self.image_size).width), self.image_size)
    }

    pub fn config(&self) -> TrackerConfig {
        let (Self { kind, trunk, features, width, compat, inner_steps, boxes, masks, .. }, published) =
            (self.clone(), TrackerConfig::new(self.kind, self.trunk));
        TrackerConfig {
            kind,
            trunk,
            features: features.or(published.features),
            width,
            compat,
            inner_steps,
            boxes,
            masks,
        }
    }
}

impl Settings {
    pub fn validate(&self) -> Result<(), String> {
        let (crop, stride) = (self.model.crop(), self.model.stride());
        for (setting, side) in [("model.image_size", crop.height), ("model.image_width", crop.width)] {
            if !(32..=4096).contains(&side) || !side.is_multiple_of(stride) {
                return Err(format!("`{setting}` is {side}; set it to a multiple of {stride} from 32 to 4096"));
            }
        }
        self.model.config().validate()?;
        self.augment.validate().map_err(|cause| format!("augment.{cause}"))?;
        within("data.held_out", self.data.held_out, 0.0..=0.9)?;
        within("data.epoch", self.data.epoch.or(1) as f64, 1.0..=1e7)?;
        within("data.proposals", self.data.proposals as f64, 1.0..=256.0)?;
        within("score.videos", self.score.videos as f64, 1.0..=1e9)?;
        within("score.frames", self.score.frames as f64, 3.0..=1e9)?;
        within("train.batch", self.train.batch as f64, 1.0..=1024.0)?;
        self.data.sources.iter().try_for_each(DataSource::validate)?;
        self.train.validate()?;
        self.runtime.validate()
    }
}

/// Has `recipe` train and track on crops of this `height`, in the published shape.
pub fn resize(recipe: &mut Recipe, height: u32) -> Result<(), Error> {
    let model = recipe.typed::<Settings>().map_err(Error::Refused)?.model;
    recipe.set("model.image_width", "auto")?;
    recipe.set(if model.makes_masks() { "model.masks.crop" } else { "model.boxes.crop" }, model.shaped(height))
}
