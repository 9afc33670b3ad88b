//! Scores a detector on labelled images.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use surefoot_metrics::detection::{ClassScores, Evaluator, PROTOCOL, Scores};
use surefoot_models::yolo::Thresholds;
use surefoot_train::{Context, Evaluation, Metrics, Readers, SampleId, Skip, too_many_lost};

use super::corpus::{self, Corpus, Part, SCORED_SPLITS};
use super::detector::{Prepared, weights_file};
use super::{DataSource, Detector, Fault};
use crate::runs::{SavedSplit, saved_recipe};
use crate::{Error, Recipe, Watch};

/// The result of [`evaluate`].
#[derive(Clone, Debug, Serialize)]
pub struct Scored {
    /// Fractions from 0 to 1. A figure that is not defined, as for a size that no object has, is absent.
    pub metrics: Metrics,
    /// How they were computed.
    pub protocol: &'static str,
    /// The file that was scored.
    pub weights: PathBuf,
    /// What it was scored on.
    pub split: String,
    /// Images that were read and scored.
    pub samples: usize,
    /// Images that could not be read. Their objects count as missed.
    pub unreadable: usize,
    /// Whether there were none of those.
    pub complete: bool,
    /// Which they were.
    pub faults: Vec<Fault>,
    /// By class name.
    pub per_class: BTreeMap<String, ClassScores>,
}

/// Scores `model`, a run folder or a weights file, on a `split` of the dataset at `data`.
///
/// Without a `split` it takes the images that the run held out, or else the validation split. `adjust` may change the
/// settings that it reads with, which are the run's own.
pub fn evaluate(
    model: &Path,
    data: &Path,
    split: Option<&str>,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<Scored, Error> {
    let mut recipe = Recipe::load("yolov3")?;
    if let Some(saved) = saved_recipe(model)? {
        let data = saved.settings()?.data;
        recipe.set("data.missing_labels", data.missing_labels)?;
        recipe.set("data.exif", data.exif)?;
    }
    adjust(&mut recipe)?;
    let settings = recipe.settings()?;
    let context = settings.device.open(Readers::new(&settings.runtime, watch))?;
    watch.begin("loading weights", 0);
    let detector = Detector::load(model, &context.device).map_err(Error::refused)?;
    let dataset = corpus::index(data, &settings.data, watch)?;

    let held_out: HashSet<String> = SavedSplit::of(model)?.unwrap_or_default().held_out.into_iter().collect();
    let saved = corpus::TRAINED_SPLITS.iter().find_map(|name| dataset.split(name)).and_then(|whole| {
        let indices: Vec<usize> = (0..whole.len()).filter(|index| held_out.contains(whole.get(*index).name)).collect();
        (!indices.is_empty()).then(|| whole.subset("saved validation", &indices))
    });
    let split = match saved.filter(|_| split.is_none_or(|name| name == "val")) {
        Some(saved) => saved,
        None => corpus::choose(
            &dataset,
            &DataSource { split: split.map(str::to_owned), ..DataSource::at(data) },
            &SCORED_SPLITS,
        )?
        .clone(),
    };
    let (name, count) = (split.name().to_owned(), split.len());
    let corpus =
        Arc::new(Corpus::of(detector.classes().to_vec(), vec![Part::new(data, &dataset, split, detector.classes())?]));

    let (scores, Evaluation { metrics, unreadable, .. }) = score(detector, &corpus, &context)?.ok_or(Error::Stopped)?;
    let faults: Vec<Fault> =
        unreadable.into_iter().map(|(id, reason)| Fault::logged(corpus.name(id), reason)).collect();
    if too_many_lost(faults.len(), count) {
        return Err(Error::Failed(format!(
            "{} of the {count} images cannot be read, which is too many for a score. Mend or remove them",
            faults.len()
        )));
    }
    Ok(Scored {
        metrics,
        protocol: PROTOCOL,
        weights: weights_file(model),
        split: name,
        samples: count - faults.len(),
        unreadable: faults.len(),
        complete: faults.is_empty(),
        faults,
        per_class: corpus.classes.iter().cloned().zip(scores.per_class).collect(),
    })
}

/// Scores the validation parts of `corpus`. A rehearsal runs one batch, and has no score.
pub(super) fn score(
    mut detector: Detector,
    corpus: &Arc<Corpus>,
    context: &Context,
) -> Result<Option<(Scores, Evaluation)>, Error> {
    if corpus.validation().all(|(_, part)| part.countable().next().is_none()) {
        let names: Vec<&str> = corpus.validation().map(|(_, part)| part.name.as_str()).collect();
        return Err(Error::Refused(format!(
            "there is no box to score against in {}. Choose data with labels, or train with --no-eval",
            names.join(" or ")
        )));
    }
    (detector.precision, detector.thresholds) = (context.precision, Thresholds::SCORING);
    let ids = corpus
        .validation()
        .flat_map(|(source, part)| (0..part.split.len()).map(move |index| SampleId { source, index }));
    let ids: Vec<SampleId> = ids.take(if context.rehearsal { detector.batch() } else { usize::MAX }).collect();
    let watch = &context.readers.watch;
    watch.begin(if context.rehearsal { "rehearsing an evaluation" } else { "evaluating" }, ids.len() as u64);

    let (own, config) = (corpus.clone(), detector.model().config().clone());
    let batches = context.readers.prefetch(ids.chunks(detector.batch()).map(<[_]>::to_vec), move |ids, access| {
        let read = |id| {
            (id, access.read(id, || own.load(id).map(|(picture, objects)| (Prepared::new(&picture, &config), objects))))
        };
        ids.into_iter().map(read).collect::<Vec<_>>()
    });
    let (mut evaluator, mut unreadable, mut done) = (Evaluator::new(corpus.classes.len()), Vec::new(), 0);
    for batch in batches {
        let batch = batch?;
        let readable: Vec<&Prepared> = batch.iter().filter_map(|(_, read)| Some(&read.as_ref().ok()?.0)).collect();
        let mut detections = detector.run(&readable).into_iter();
        done += batch.len() as u64;
        for (id, read) in batch {
            match read {
                Ok((_, truth)) => evaluator.add(&truth, &detections.next().unwrap_or_default()),
                Err(skip) => {
                    evaluator.add(&corpus.objects(id).collect::<Vec<_>>(), &[]);
                    unreadable.push((id, Skip::into_reason(skip)));
                }
            }
        }
        watch.advance(done);
    }
    if context.rehearsal {
        return Ok(None);
    }
    let scores = evaluator.finish().map_err(|cause| Error::Failed(cause.to_string()))?;
    let metrics = scores.named().into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    let evaluation = Evaluation { metrics, score: scores.coco.ap.unwrap_or(0.0), unreadable };
    Ok(Some((scores, evaluation)))
}
