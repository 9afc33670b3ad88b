//! A trained LiDAR detector, ready for sweeps.

use std::path::Path;

use burn::module::Module;
use burn::tensor::Device;
use surefoot_data::lidar::{Detection, Return, position};
use surefoot_models::lidar::{Batch, Frame, PvRcnn, PvRcnnConfig};
use surefoot_models::weights::WeightsError;
use surefoot_ops::{DeviceError, Pass, Precision};

use crate::runner::weights_file;

/// A model with its preprocessing.
#[derive(Clone, Debug)]
pub struct SweepDetector {
    pub(super) model: PvRcnn,
    device: Device,
    /// The format of convolutions. It starts as the device's fastest.
    pub precision: Precision,
}

/// The part of the work on a sweep that needs no device.
pub(super) fn prepare(config: &PvRcnnConfig, points: &[Return]) -> Batch {
    let is_usable =
        |point: &&Return| point.iter().all(|value| value.is_finite()) && config.trunk.grid.holds_xy(position(**point));
    let usable: Vec<Return> = points.iter().filter(is_usable).copied().collect();
    Batch::new(vec![Frame { points: usable[..].into(), objects: Vec::new() }], config, false)
}

impl SweepDetector {
    /// Loads a weights file, the best weights of a run folder, or OpenPCDet's checkpoint for KITTI or ONCE.
    pub fn load(model: impl AsRef<Path>, device: &Device) -> Result<Self, WeightsError> {
        Ok(Self::new(&PvRcnn::load(&weights_file(model.as_ref()), device)?, device))
    }

    /// Wraps a `model` of four columns that is on `device`.
    pub fn new(model: &PvRcnn, device: &Device) -> Self {
        Self { model: model.valid(), device: device.clone().without_autodiff(), precision: Precision::best_for(device) }
    }

    /// The network.
    pub fn model(&self) -> &PvRcnn {
        &self.model
    }

    /// The names of the classes that detections are numbered by.
    pub fn classes(&self) -> &[String] {
        &self.model.config().classes
    }

    /// The boxes among `points`, best first. Points that are out of range or not finite are passed over.
    pub fn detect(&self, points: &[Return]) -> Result<Vec<Detection>, DeviceError> {
        self.run(&prepare(self.model.config(), points))
    }

    pub(super) fn run(&self, batch: &Batch) -> Result<Vec<Detection>, DeviceError> {
        Ok(self.model.detect(batch, &mut Pass::inference(self.precision), &self.device)?.concat())
    }
}
