//! A detector to time.

use std::path::Path;

use surefoot_train::{Context, SampleId};

use super::Detector;
use super::corpus::Corpus;
use crate::bench::Predictor;
use crate::{Error, Recipe};

pub fn predictor(recipe: &Recipe, run: &Path, context: &Context) -> Result<Predictor, Error> {
    let mut detector = Detector::load(run, &context.device).map_err(Error::refused)?;
    detector.precision = context.precision;
    let (corpus, _) = Corpus::open(&recipe.detection()?, &context.readers.watch)?;
    let ids =
        corpus.training().flat_map(|(source, part)| (0..part.split.len()).map(move |index| SampleId { source, index }));
    let pictures = ids.filter_map(|id| Some(corpus.load(id).ok()?.0)).take(detector.batch()).collect();
    Ok(Predictor::new(pictures, move |pictures| Ok(detector.try_detect_all(pictures)?.iter().map(Vec::len).sum())))
}
