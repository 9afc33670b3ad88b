//! A trained re-identification model, ready for pictures.

use std::path::Path;

use burn::module::Module;
use burn::tensor::Device;
use rayon::prelude::*;
use surefoot_data::Size;
use surefoot_data::picture::Picture;
use surefoot_data::reid::stretch;
use surefoot_metrics::reid::Distance;
use surefoot_models::reid::Reid;
use surefoot_models::weights::WeightsError;
use surefoot_ops::{DeviceError, Precision, devices};

use crate::runner::{Runner, weights_file};

/// A model with its preprocessing.
#[derive(Clone, Debug)]
pub struct Embedder {
    model: Reid,
    runner: Runner,
    /// Pixels in a batch.
    budget: usize,
    pub(super) size: Size,
    /// The format of convolutions. It starts as the device's fastest.
    pub precision: Precision,
}

impl Embedder {
    /// Loads a weights file, or the best weights of a run folder.
    pub fn load(model: impl AsRef<Path>, device: &Device) -> Result<Self, WeightsError> {
        Ok(Self::new(&Reid::load(&weights_file(model.as_ref()), device)?, device))
    }

    /// Wraps a `model` that is on `device`.
    pub fn new(model: &Reid, device: &Device) -> Self {
        Self {
            model: model.valid(),
            runner: Runner::new(device, model.config().pixels),
            budget: 256 * 128 * if devices::is_host(device) { 32 } else { 128 },
            size: model.config().size(),
            precision: Precision::best_for(device),
        }
    }

    /// The network.
    pub fn model(&self) -> &Reid {
        &self.model
    }

    /// The values in an embedding.
    pub fn width(&self) -> usize {
        self.model.width()
    }

    /// The distance that its embeddings are made to be compared by.
    pub fn distance(&self) -> Distance {
        if self.model.config().is_angular() { Distance::Cosine } else { Distance::SquaredEuclidean }
    }

    /// The embeddings of `pictures`, each a crop of one person, as `[pictures, width]`.
    pub fn embed(&self, pictures: &[Picture]) -> Result<Vec<f32>, DeviceError> {
        let (size, mut rows) = (self.size, Vec::with_capacity(pictures.len() * self.width()));
        for batch in pictures.chunks(self.batch()) {
            rows.extend(self.run(&batch.par_iter().map(|picture| stretch(picture, size)).collect::<Vec<_>>())?);
        }
        Ok(rows)
    }

    /// Enough pictures to keep the kernels busy, and few enough that large sizes need little memory.
    pub(super) fn batch(&self) -> usize {
        (self.budget / (self.size.width * self.size.height) as usize).clamp(1, 128)
    }

    /// For pictures of the input's size.
    pub(super) fn run(&self, batch: &[Picture]) -> Result<Vec<f32>, DeviceError> {
        if batch.is_empty() {
            return Ok(Vec::new());
        }
        let pixels: Vec<&[u8]> = batch.iter().map(Picture::pixels).collect();
        self.runner.run(&pixels, self.size, self.precision, |images, pass| self.model.embed(images, pass))
    }
}
