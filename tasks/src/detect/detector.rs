//! A trained detector, ready for pictures.

use std::path::Path;

use burn::module::Module;
use burn::tensor::Device;
use rayon::prelude::*;
use surefoot_data::picture::{Filter, Picture};
use surefoot_data::{Detection, Size};

use surefoot_models::weights::WeightsError;
use surefoot_models::yolo::{Grid, Thresholds, Yolo, YoloConfig, decode};
use surefoot_ops::{DeviceError, Precision};

use crate::runner::{Runner, weights_file};

/// A model with its preprocessing and decoding.
#[derive(Clone, Debug)]
pub struct Detector {
    model: Yolo,
    runner: Runner,
    stretch: Stretch,

    /// The format of convolutions. It starts as the device's fastest.
    pub precision: Precision,
    /// Which detections are kept. It starts at [`Self::DEFAULT_THRESHOLD`] and up to 1,000 for an image.
    pub thresholds: Thresholds,
}

/// A picture stretched to a detector's input.
pub(super) struct Prepared {
    pixels: Vec<u8>,
    original: Size,
}

/// How pictures are brought to a detector's input.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stretch {
    side: u32,
    filter: Filter,
}

impl Stretch {
    fn size(self) -> Size {
        Size::new(self.side, self.side)
    }

    #[cfg(feature = "train")]
    pub fn apply(self, picture: &Picture) -> Prepared {
        Prepared { pixels: picture.resized(self.size(), self.filter).into_pixels(), original: picture.size() }
    }

    fn apply_in_parallel(self, picture: &Picture) -> Prepared {
        Prepared {
            pixels: picture.resized_in_parallel(self.size(), self.filter).into_pixels(),
            original: picture.size(),
        }
    }
}

impl Detector {
    /// The least score that is worth showing.
    pub const DEFAULT_THRESHOLD: f32 = 0.25;

    /// Loads a weights file, or the best weights of a run folder.
    pub fn load(model: impl AsRef<Path>, device: &Device) -> Result<Self, WeightsError> {
        Ok(Self::new(&Yolo::load(&weights_file(model.as_ref()), device)?, device))
    }

    /// Wraps a `model` that is on `device`.
    pub fn new(model: &Yolo, device: &Device) -> Self {
        let thresholds =
            Thresholds { score: Self::DEFAULT_THRESHOLD, per_class: 10_000, per_image: 1000, ..Thresholds::SCORING };
        Self {
            model: model.valid(),

            stretch: Stretch { side: model.config().image_size, filter: model.config().filter },
            runner: Runner::new(device, model.config().pixels),
            precision: Precision::best_for(device),
            thresholds,
        }
    }

    /// Predicts at another size than the model's own: a multiple of 32.
    pub fn set_image_size(&mut self, side: u32) -> Result<(), String> {
        YoloConfig::validate_size(side).map(|()| self.stretch.side = side)
    }

    pub(super) fn stretch(&self) -> Stretch {
        self.stretch
    }

    /// The network.
    pub fn model(&self) -> &Yolo {
        &self.model
    }

    /// The names that [`Detection::class`] counts into.
    pub fn classes(&self) -> &[String] {
        &self.model.config().classes
    }

    /// The objects in `picture`, best first, in its own pixels. Panics if the device fails.
    pub fn detect(&self, picture: &Picture) -> Vec<Detection> {
        self.detect_all(std::slice::from_ref(picture)).remove(0)
    }

    /// [`detect`](Self::detect) for each of `pictures`, in batches, which is faster.
    pub fn detect_all(&self, pictures: &[Picture]) -> Vec<Vec<Detection>> {
        self.try_detect_all(pictures).unwrap_or_else(|cause| panic!("{cause}"))
    }

    /// [`detect_all`](Self::detect_all), with a GPU's failure or lack of memory as an error.
    pub fn try_detect_all(&self, pictures: &[Picture]) -> Result<Vec<Vec<Detection>>, DeviceError> {
        let (stretch, mut found) = (self.stretch(), Vec::new());
        for batch in pictures.chunks(self.batch()) {
            let prepared: Vec<Prepared> = batch.par_iter().map(|picture| stretch.apply_in_parallel(picture)).collect();
            found.extend(self.run(&prepared.iter().collect::<Vec<_>>())?);
        }
        Ok(found)
    }

    /// Enough pictures to keep the kernels busy, and few enough that large sizes need little memory.
    pub(super) fn batch(&self) -> usize {
        (8 * 416 * 416 / self.stretch.side.pow(2) as usize).clamp(1, 16)
    }

    pub(super) fn run(&self, batch: &[&Prepared]) -> Result<Vec<Vec<Detection>>, DeviceError> {
        if batch.is_empty() {
            return Ok(Vec::new());
        }
        let config = self.model.config();
        let (grid, thresholds) = (Grid::new(config, self.stretch.size()), self.thresholds);
        let pixels: Vec<&[u8]> = batch.iter().map(|prepared| &prepared.pixels[..]).collect();
        let logits =
            self.runner.run(&pixels, grid.size(), self.precision, |images, pass| self.model.forward(images, pass))?;
        let images = logits.par_chunks(logits.len() / batch.len()).zip(batch);
        Ok(images.map(|(logits, prepared)| decode(logits, &grid, prepared.original, thresholds)).collect())
    }
}
