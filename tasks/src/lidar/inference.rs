//! Opens a trained detector for a command.

use std::fmt::Display;
use std::path::Path;

use surefoot_models::lidar::{Batch, PvRcnnConfig};
use surefoot_train::Context;

use super::SweepDetector;
use super::corpus::Corpus;
use crate::bench::Predictor;
use crate::{Error, Family, Recipe, Watch};

/// The settings that a trained model still heeds.
const HEEDED: [&str; 3] = ["model.threshold", "model.nms_iou", "model.trunk.voxel_cap"];

/// Loads `model` with its own settings, as `adjust` then changes them.
pub fn open(
    model: &Path,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<(SweepDetector, Context), Error> {
    let own = Family::config_of(model, PvRcnnConfig::in_file)?;
    let as_trained = |recipe: &mut Recipe| recipe.set(HEEDED[0], own.threshold).and_then(|()| adjust(recipe));
    let (recipe, context) = Family::Lidar.for_inference(&HEEDED, as_trained, watch)?;
    let (asked, mut detector) =
        (recipe.lidar()?.model, SweepDetector::load(model, &context.device).map_err(Error::refused)?);
    detector.precision = context.precision;
    detector.model = detector.model.reconfigured(|config| {
        (config.threshold, config.nms_iou) = (asked.threshold, asked.nms_iou.or(config.nms_iou));
        config.trunk.voxel_cap = asked.trunk.voxel_cap.or(config.trunk.voxel_cap);
    });
    detector.model.config().validate().map_err(Error::Refused)?;
    Ok((detector, context))
}

/// The frames that had no voxel, or more than the cap lets in.
#[derive(Default)]
pub struct Misfits {
    empty: usize,
    capped: usize,
    most_dropped: usize,
}

impl Misfits {
    /// The most empty frames that are named.
    const NAMED: usize = 20;

    pub fn note(&mut self, batch: &Batch, name: impl Display) {
        self.empty += usize::from(batch.is_empty());
        if batch.is_empty() && self.empty <= Self::NAMED {
            tracing::warn!("{name} has no point within the model's range, so nothing is found in it; check its units");
        }
        self.capped += usize::from(batch.voxels.dropped > 0);
        self.most_dropped = self.most_dropped.max(batch.voxels.dropped);
    }

    pub fn warn(&self, config: &PvRcnnConfig) {
        let ([training, testing], Self { empty, capped: frames, most_dropped }) = (config.trunk.voxel_cap, self);
        if *empty > Self::NAMED {
            tracing::warn!("{empty} frames in all have no point within the model's range");
        }
        if *frames > 0 {
            tracing::warn!(
                "{frames} frames have over {testing} voxels, and the ends of their scans are left out, as in OpenPCDet. \
                 `--set model.trunk.voxel_cap=[{training},{}]` takes them whole",
                testing + most_dropped
            );
        }
    }
}

pub fn predictor(recipe: &Recipe, run: &Path, context: &Context) -> Result<Predictor, Error> {
    let mut detector = SweepDetector::load(run, &context.device).map_err(Error::refused)?;
    detector.precision = context.precision;
    let corpus = Corpus::labelled(&recipe.lidar()?, &context.readers.watch)?;
    let sweeps = corpus.ids(0..1).filter_map(|id| corpus.load(id).ok()).take(2).collect();
    Ok(Predictor::one_by_one(sweeps, move |sweep| Ok(detector.detect(&sweep.points)?.len())))
}
