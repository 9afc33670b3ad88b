//! The kinds of job, and what their recipes have in common.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use surefoot_models::weights::{Details, WeightsError, WeightsFile};
use surefoot_train::{Context, Runtime, TrainConfig};

use crate::provenance::digest;
use crate::runner::weights_file;
use crate::{DeviceSettings, Error, Recipe, Watch};

/// A kind of job. Each has a module, whose commands take its recipes and models only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    /// [`detect`](crate::detect).
    Detection,
    /// [`reid`](crate::reid).
    Reid,
    /// [`segment`](crate::segment).
    Segment,
    /// [`lidar`](crate::lidar).
    Lidar,
    /// [`pretrain`](crate::pretrain).
    Pretrain,
    /// [`track`](crate::track).
    Track,
}

impl Family {
    pub(crate) const ALL: [Self; 6] =
        [Self::Detection, Self::Reid, Self::Track, Self::Segment, Self::Lidar, Self::Pretrain];

    /// That of a weights file, or of a run folder's best weights.
    pub fn of_model(model: &Path) -> Result<Self, Error> {
        Ok(match WeightsFile::peek(&weights_file(model)).map_err(Error::refused)? {
            Details::Reid(_) => Self::Reid,
            Details::SoftGroup(_) => Self::Segment,
            Details::PvRcnn(_) => Self::Lidar,
            Details::PointContrast(_) => Self::Pretrain,
            Details::Tracker(_) => Self::Track,
            _ => Self::Detection,
        })
    }

    /// Refuses ranks whose copies of `model`, or whose `samples` to score it on, are not the same.
    pub(crate) fn check_shared(
        model: &Path,
        samples: impl Iterator<Item = String>,
        watch: &Watch,
    ) -> Result<(), Error> {
        if !watch.ranks().is_joined() {
            return Ok(());
        }
        let (weights, names) = (
            std::fs::read(weights_file(model)).map_err(Error::refused)?,
            samples.map(|name| crate::exhibits::short(&name).to_owned()),
        );
        watch.ranks().check_same("weights or samples", &(digest([weights]) + &digest(names)), watch)
    }

    /// What `read` makes of the weights that stand for `model`.
    pub(crate) fn config_of<C>(model: &Path, read: fn(&WeightsFile) -> Result<C, WeightsError>) -> Result<C, Error> {
        let file = WeightsFile::open(&weights_file(model)).map_err(Error::refused)?;
        let config = read(&file).map_err(Error::refused)?;
        if !file.is_ours() {
            tracing::warn!(
                "{} names no classes or grid, so it is taken for the published model of its shapes. If it was trained \
                 otherwise, its results are wrong; fine-tune from it with `train --weights`",
                model.display()
            );
        }
        Ok(config)
    }

    /// The recipe that has every setting. The others, and files without a `base`, are changes to it.
    pub(crate) fn complete_recipe(self) -> &'static str {
        match self {
            Self::Detection => "yolov3",
            Self::Reid => "reid-resnet50",
            Self::Segment => "softgroup",
            Self::Lidar => "pvrcnn",
            Self::Pretrain => "pointcontrast",
            Self::Track => "dimp50",
        }
    }

    /// The recipe for a trained model after `adjust`, and its device. A change that would have no effect is refused.
    pub(crate) fn for_inference(
        self,
        heeded: &[&str],
        adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
        watch: &Watch,
    ) -> Result<(Recipe, Context), Error> {
        let (mut recipe, heeded) = (Recipe::load(self.complete_recipe())?, [&["device.", "runtime."], heeded].concat());
        adjust(&mut recipe)?;
        if let Some(key) = recipe.changes().iter().find(|key| !heeded.iter().any(|heeded| key.starts_with(heeded))) {
            return Err(Error::Refused(format!(
                "`{key}` has no effect on a trained model; only these have: {}",
                heeded.join(", ")
            )));
        }
        let Common { device, runtime, .. } = recipe.common()?;
        let context = device.open(&runtime, watch)?;
        watch.ranks().check_same("settings", &recipe.shared_settings()?, watch)?;
        watch.begin("loading weights", 0);
        Ok((recipe, context))
    }
}

/// The settings that every recipe has.
#[derive(Deserialize)]
pub(crate) struct Common {
    pub model: CommonModel,
    pub data: CommonData,
    pub train: TrainConfig,
    pub device: DeviceSettings,
    pub runtime: Runtime,
}

#[derive(Deserialize)]
pub(crate) struct CommonModel {
    pub weights: String,
    /// 0 if the model takes no images.
    #[serde(default)]
    pub image_size: u32,
}

#[derive(Deserialize)]
pub(crate) struct CommonData {
    pub sources: Vec<DataSource>,
    pub val: Vec<DataSource>,
    pub held_out: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DataSource {
    pub path: PathBuf,
    pub split: Option<String>,
    pub weight: Option<f64>,
    /// For a tracker, where the masks of a dataset of boxes lie.
    pub masks: Option<PathBuf>,
}

impl DataSource {
    pub fn validate(&self) -> Result<(), String> {
        surefoot_train::within("data.sources.weight", self.weight.unwrap_or(1.0), 0.001..=1000.0)
    }

    pub fn at(path: impl AsRef<Path>) -> Self {
        Self { path: path.as_ref().to_owned(), split: None, weight: None, masks: None }
    }
}

/// The refusal of a job without data.
pub(crate) fn no_data() -> Error {
    Error::refused("there is no data; give a dataset's folder, or list `data.sources` in the recipe")
}
