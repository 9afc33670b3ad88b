//! A re-identification recipe, typed. `assets/recipes/reid-resnet50.toml` explains each setting.

use serde::{Deserialize, Serialize};
use surefoot_data::reid::{self as data, Augmentation, HoldOut, Sampler, SplitOptions};
use surefoot_metrics::reid::{Protocol, RerankConfig};
use surefoot_models::reid::{HeadConfig, LossConfig, ReidConfig};
use surefoot_models::trunk::TrunkKind;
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
    pub loss: LossConfig,
    pub score: ScoreSettings,
    pub train: TrainConfig,
    pub device: DeviceSettings,
    pub runtime: Runtime,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    trunk: TrunkKind,
    pub weights: String,
    last_stride: usize,
    pub image_size: u32,
    pub image_width: Auto<u32>,
    pub head: HeadConfig,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DataSettings {
    pub sources: Vec<DataSource>,
    pub val: Vec<DataSource>,
    test_share: f64,
    held_out: f64,
    queries: data::Protocol,
    pub sampler: Sampler,
    pub instances: Auto<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DistanceChoice {
    Auto,
    Euclidean,
    Cosine,
    Kissme,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScoreSettings {
    pub protocol: Protocol,
    pub distance: DistanceChoice,
    pub rerank: bool,
    pub reranking: RerankConfig,
}

impl Settings {
    pub fn validate(&self) -> Result<(), String> {
        self.model_config(vec![String::new()]).validate()?;
        self.augment.validate().map_err(|cause| format!("augment.{cause}"))?;
        within("data.test_share", self.data.test_share, 0.01..=0.99)?;
        within("data.held_out", self.data.held_out, 0.0..=0.9)?;
        within("data.instances", self.data.instances.or(2) as f64, 1.0..=256.0)?;
        // A batch has a distance for each pair of its images.
        within("train.batch", self.train.batch as f64, 2.0..=4096.0)?;
        within("score.reranking.k1", self.score.reranking.k1 as f64, 1.0..=100.0)?;
        within("score.reranking.k2", self.score.reranking.k2 as f64, 1.0..=50.0)?;
        within("score.reranking.lambda", self.score.reranking.lambda.into(), 0.0..=1.0)?;
        if self
            .data
            .sources
            .iter()
            .chain(&self.data.val)
            .any(|source| source.split.is_some() || source.weight.is_some())
        {
            return Err("a dataset of people takes no `split` or `weight`; give its `path` alone".into());
        }
        if self.data.val.len() > 1 {
            return Err(
                "people are validated on one dataset, since each has a gallery of its own; give one --val".into()
            );
        }
        self.train.validate()?;
        self.runtime.validate()
    }

    pub fn model_config(&self, identities: Vec<String>) -> ReidConfig {
        let ModelSettings { trunk, last_stride, image_size, image_width, head, .. } = self.model;
        let image_size = [image_size, image_width.or(image_size / 2)];
        ReidConfig { last_stride, image_size, head, loss: self.loss, ..ReidConfig::new(trunk, identities) }
    }

    pub fn split_options(&self) -> SplitOptions {
        let DataSettings { test_share, held_out, queries, .. } = self.data;
        let validation = if held_out > 0.0 { HoldOut::Share(held_out) } else { HoldOut::Identities(0) };
        SplitOptions { seed: self.train.seed, test_share, validation, protocol: queries }
    }
}
