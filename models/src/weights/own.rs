//! Our own weights files: a model's parameters, and the configuration that rebuilds it.

use std::io::{self, Write};
use std::path::Path;

use burn::module::Module;
use burn::tensor::Device;
use serde::{Deserialize, Serialize};
use surefoot_ops::archive::{self, Archive, Entry, Format};
use surefoot_ops::parameters::{self, Parameter};

use super::{Transfer, WeightsError, WeightsFile};
use crate::lidar::{PvRcnnConfig, TrunkConfig};
use crate::reid::ReidConfig;
use crate::softgroup::SoftGroupConfig;
use crate::track::TrackerConfig;
use crate::yolo::YoloConfig;

const FORMAT: Format = Format { kind: "weights", version: 1 };

/// Which model a file holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "model", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Details {
    /// A detector.
    Yolov3(YoloConfig),
    /// A model that embeds people.
    Reid(ReidConfig),
    /// A model that finds instances in point clouds.
    SoftGroup(Box<SoftGroupConfig>),
    /// A LiDAR detector.
    PvRcnn(Box<PvRcnnConfig>),
    /// A trunk for one, trained without labels.
    PointContrast(TrunkConfig),
    /// A tracker.
    Tracker(Box<TrackerConfig>),
}

impl Details {
    /// The error for a `file` with these details where another kind of model is `wanted`.
    pub(crate) fn misfit(&self, wanted: &str, file: &WeightsFile) -> WeightsError {
        let held = match self {
            Self::Yolov3(_) => "a detector",
            Self::Reid(_) => "a re-identification model",
            Self::SoftGroup(_) => "a SoftGroup model",
            Self::PvRcnn(_) => "a LiDAR detector",
            Self::PointContrast(_) => "a pre-trained LiDAR trunk",
            Self::Tracker(_) => "a tracker",
        };
        file.misfit(format!("it holds {held}, not {wanted}"))
    }
}

pub fn save(model: &impl Module, details: &Details, writer: impl Write) -> io::Result<()> {
    let entry = |(parameter, values): (Parameter, _)| Entry { name: parameter.path, shape: parameter.shape, values };
    archive::write(writer, FORMAT, details, &parameters::list(model).into_iter().map(entry).collect::<Vec<_>>())
}

impl WeightsFile {
    fn own_archive(&self) -> Result<&Archive, WeightsError> {
        self.ours().ok_or_else(|| WeightsError::NotOurs { path: self.path().to_owned() })
    }

    /// The model in the file at `path`, without reading its tensors. If that fails, opening the file says why.
    pub fn peek(path: &Path) -> Result<Details, WeightsError> {
        Archive::peek(path, FORMAT).map_or_else(|| Self::open(path)?.details(), Ok)
    }

    /// The model in a file that Surefoot saved, or in a published checkpoint whose shapes tell its preset.
    pub fn details(&self) -> Result<Details, WeightsError> {
        if self.ours().is_none()
            && let Some(config) = SoftGroupConfig::published(self)?
        {
            return Ok(Details::SoftGroup(Box::new(config)));
        }
        if self.ours().is_none()
            && let Some(config) = PvRcnnConfig::published(self)?
        {
            return Ok(Details::PvRcnn(Box::new(config)));
        }
        if self.ours().is_none()
            && let Some(config) = TrackerConfig::published(self)
        {
            return Ok(Details::Tracker(Box::new(config)));
        }
        if let Some(config) = YoloConfig::published(self)? {
            return Ok(Details::Yolov3(config));
        }
        let details =
            self.own_archive()?.details(FORMAT).map_err(|cause| WeightsError::unreadable(self.path(), cause))?;
        let validity = match &details {
            Details::Yolov3(config) => config.validate(),
            Details::Reid(config) => config.validate(),
            Details::SoftGroup(config) => config.validate(),
            Details::PvRcnn(config) => config.validate(),
            Details::PointContrast(config) => config.validate(),
            Details::Tracker(config) => config.validate(),
        };
        validity.map(|()| details).map_err(|cause| WeightsError::unreadable(self.path(), cause))
    }

    /// Gives `model` each parameter that a file of ours has at the same path and shape, and that `suits`.
    pub(crate) fn transfer<M: Module>(
        &self,
        model: M,
        suits: impl Fn(&Parameter) -> bool,
    ) -> Result<(M, Transfer), WeightsError> {
        let (archive, mut transfer) = (self.own_archive()?, Transfer::default());
        let model = parameters::try_map(model, |parameter, fresh| {
            let is_taken = self.shape(&parameter.path) == Some(&parameter.shape) && suits(parameter);
            if is_taken { &mut transfer.loaded } else { &mut transfer.fresh }.push(parameter.path.clone());
            if is_taken { archive.tensor(&parameter.path, &parameter.shape, &fresh.device()) } else { Ok(fresh) }
        });
        transfer.unused = self.names().into_iter().filter(|name| !transfer.loaded.contains(name)).collect();
        transfer.unused.sort();
        Ok((model.map_err(|cause| WeightsError::unreadable(self.path(), cause))?, transfer))
    }

    /// Gives every parameter of `blank` the file's values.
    pub(crate) fn fill<M: Module>(&self, blank: M, device: &Device) -> Result<M, WeightsError> {
        let (archive, device) = (self.own_archive()?, device.clone().without_autodiff());
        parameters::try_map(blank, |parameter, _| archive.tensor(&parameter.path, &parameter.shape, &device))
            .map_err(|cause| WeightsError::unreadable(self.path(), cause))
    }
}
