//! Opens a trained model for a command.

use std::path::Path;

use surefoot_data::cloud::Cloud;
use surefoot_data::segment::Segmentation;
use surefoot_models::softgroup::SegmentError;
use surefoot_train::Context;

use super::corpus::Corpus;
use super::{Segmenter, Settings};
use crate::bench::Predictor;
use crate::runs::{run_of, saved_recipe};
use crate::{Error, Family, Recipe, Watch};

/// The settings that a trained model still heeds.
const HEEDED: [&str; 6] = ["model.grouping.", "model.masks.", "data.labels.", "data.unit", "data.up", "score."];

/// Loads `model` with its own settings, and its run's way of scoring, as `adjust` then changes them.
pub fn open(
    model: &Path,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<(Segmenter, Settings, Context), Error> {
    let own = Family::config_of(model, surefoot_models::softgroup::SoftGroupConfig::in_file)?;
    let as_trained = |recipe: &mut Recipe| {
        if let Some(saved) = saved_recipe(run_of(model))?.filter(|saved| saved.family() == Family::Segment) {
            recipe.take(&saved, &["score."])?;
        }
        recipe.set_table("model.grouping", own.grouping)?;
        recipe.set_table("model.masks", own.masks)?;
        recipe.set_table("data.labels", &own.labels)?;
        recipe.set("data.unit", own.frame.unit)?;
        recipe.set("data.up", own.frame.up)?;
        adjust(recipe)
    };
    let (recipe, context) = Family::Segment.for_inference(&HEEDED, as_trained, watch)?;
    let (settings, mut segmenter) =
        (recipe.segment()?, Segmenter::load(model, &context.device).map_err(Error::refused)?);
    segmenter.precision = context.precision;
    segmenter.model = segmenter.model.reconfigured(|config| {
        (config.grouping, config.masks) = (settings.model.grouping, settings.model.masks);
        (config.frame.unit, config.frame.up) = (settings.data.unit, settings.data.up);
    });
    Ok((segmenter, settings, context))
}

/// A device's failure ends the job, and a cloud that does not suit the model is one sample's fault.
pub fn segment(segmenter: &Segmenter, cloud: &Cloud) -> Result<Result<Segmentation, String>, Error> {
    match segmenter.segment(cloud) {
        Err(SegmentError::Device(cause)) => Err(cause.into()),
        result => Ok(result.map_err(|cause| cause.to_string())),
    }
}

pub fn predictor(recipe: &Recipe, run: &Path, context: &Context) -> Result<Predictor, Error> {
    let mut segmenter = Segmenter::load(run, &context.device).map_err(Error::refused)?;
    segmenter.precision = context.precision;
    let corpus = Corpus::open(&recipe.segment()?, &context.readers.watch)?;
    let clouds = corpus.ids(0..1).into_iter().filter_map(|id| Some(corpus.load(id).ok()?.cloud)).take(2).collect();
    Ok(Predictor::one_by_one(clouds, move |cloud| {
        Ok(segment(&segmenter, cloud)?.map_err(Error::Failed)?.instances.len())
    }))
}
