//! A trained SoftGroup model, ready for clouds.

use std::path::Path;

use burn::module::Module;
use burn::tensor::Device;
use surefoot_data::cloud::Cloud;
use surefoot_data::segment::{Class, Segmentation, normalised};
use surefoot_models::softgroup::{Scene, SegmentError, SoftGroup};
use surefoot_models::weights::WeightsError;
use surefoot_ops::{Pass, Precision};

use crate::runner::weights_file;

/// A model with its preprocessing.
#[derive(Clone, Debug)]
pub struct Segmenter {
    pub(super) model: SoftGroup,
    device: Device,
    /// The format of convolutions. It starts as the device's fastest.
    pub precision: Precision,
}

impl Segmenter {
    /// The least confidence of an instance that is shown, unless another is asked for.
    pub const DEFAULT_THRESHOLD: f32 = 0.25;

    /// Loads a weights file, the best weights of a run folder, or a checkpoint of SoftGroup's authors.
    pub fn load(model: impl AsRef<Path>, device: &Device) -> Result<Self, WeightsError> {
        Ok(Self::new(&SoftGroup::load(&weights_file(model.as_ref()), device)?, device))
    }

    /// Wraps a `model` that is on `device`.
    pub fn new(model: &SoftGroup, device: &Device) -> Self {
        Self { model: model.valid(), device: device.clone().without_autodiff(), precision: Precision::best_for(device) }
    }

    /// The network.
    pub fn model(&self) -> &SoftGroup {
        &self.model
    }

    /// The classes that results are numbered by.
    pub fn classes(&self) -> &[Class] {
        &self.model.config().classes
    }

    /// The class of each point of `cloud`, and all instances, however unsure. The cloud is as the training files were.
    pub fn segment(&self, cloud: &Cloud) -> Result<Segmentation, SegmentError> {
        let positions = self.model.config().frame.place_for_test(&cloud.positions);
        let colours: Vec<[f32; 3]> = cloud.colours.iter().copied().map(normalised).collect();
        let scene = Scene { positions: &positions, colours: &colours, intensities: &cloud.intensities };
        self.model.segment(scene, &mut Pass::inference(self.precision), &self.device)
    }
}
