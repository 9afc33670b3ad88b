//! Scores a detector on labelled images.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use surefoot_metrics::detection::{ClassScores, Evaluator, PROTOCOL, Scores};
use surefoot_models::yolo::Thresholds;
use surefoot_train::{Context, Evaluation, Metrics, SampleId, too_many_lost};

use super::corpus::{self, Corpus, Part};
use super::detector::Prepared;
use super::{Detector, inference, splits};
use crate::family::DataSource;
use crate::files::{Fault, judge_batches};
use crate::provenance::Provenance;
use crate::runner::weights_file;
use crate::runs::{run_of, saved_recipe};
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
/// Without a `split` it takes the images that the run validated on, or else the validation split. `adjust` may change the
/// device, the runtime, `model.image_size` and how labels are read.
pub fn evaluate(
    model: &Path,
    data: &Path,
    split: Option<&str>,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<Scored, Error> {
    let run = run_of(model);
    let as_trained = |recipe: &mut Recipe| {
        if let Some(saved) = saved_recipe(run)? {
            let data = saved.detection()?.data;
            recipe.set("data.missing_labels", data.missing_labels)?;
            recipe.set("data.exif", data.exif)?;
        }
        adjust(recipe)
    };
    let (detector, settings, context) = inference::open(model, as_trained, watch)?;
    let dataset = corpus::index(data, &settings.data, detector.classes(), watch)?;

    let saved = Provenance::of(run)?.and_then(|run| splits::restore(&run, data, &dataset));
    let split = match saved.filter(|saved| {
        split.is_none_or(|name| name == "val" && (saved.name() == name || dataset.split(name).is_none()))
    }) {
        Some(saved) => saved,
        None => splits::choose(
            &dataset,
            &DataSource { split: split.map(str::to_owned), ..DataSource::at(data) },
            &splits::SCORED,
        )?
        .clone(),
    };
    if splits::TRAINED.contains(&split.name()) {
        tracing::warn!(
            "scoring the `{}` split; any image of it that the model was trained on flatters the score",
            split.name()
        );
    }
    let (name, count) = (split.name().to_owned(), split.len());
    let corpus =
        Arc::new(Corpus::of(detector.classes().to_vec(), vec![Part::new(data, &dataset, split, detector.classes())?]));

    crate::Family::check_shared(model, (0..count).map(|index| corpus.name(SampleId { source: 0, index })), watch)?;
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
    corpus.check_scorable().map_err(Error::Refused)?;
    (detector.precision, detector.thresholds) = (context.precision, Thresholds::SCORING);
    let ids = corpus
        .validation()
        .flat_map(|(source, part)| (0..part.split.len()).map(move |index| SampleId { source, index }));
    let ids: Vec<SampleId> = ids.take(if context.rehearsal { detector.batch() } else { usize::MAX }).collect();
    let (own, stretch) = (corpus.clone(), detector.stretch());
    let read = move |id| own.load(id).map(|(picture, objects)| (stretch.apply(&picture), objects));
    let detect = |items: Vec<(Prepared, Vec<_>)>| {
        let detections = detector.run(&items.iter().map(|(prepared, _)| prepared).collect::<Vec<_>>())?;
        Ok(items.into_iter().map(|(_, truth)| truth).zip(detections).collect())
    };
    let (mut evaluator, mut unreadable) = (Evaluator::new(corpus.classes.len()), Vec::new());
    let job = (&context.readers, if context.rehearsal { "rehearsing an evaluation" } else { "evaluating" });
    judge_batches((&ids, detector.batch()), read, job, detect, |id, result| match result {
        Ok((truth, detections)) => evaluator.add(&truth, &detections),
        Err(reason) => {
            evaluator.add(&corpus.objects(id).collect::<Vec<_>>(), &[]);
            unreadable.push((id, reason));
        }
    })?;
    if context.rehearsal {
        let samples = corpus.validation().map(|(_, part)| part.split.len()).sum();
        return match unreadable.first().filter(|_| too_many_lost(unreadable.len(), samples)) {
            Some((id, reason)) => Err(Error::Refused(format!(
                "too many of the {samples} validation images cannot be read, such as {}: {reason}. `surefoot check` lists them all",
                corpus.name(*id)
            ))),
            None => Ok(None),
        };
    }
    let scores = evaluator.finish().map_err(|cause| Error::Failed(cause.to_string()))?;
    let metrics = scores.named().into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    let evaluation = Evaluation { metrics, score: scores.coco.ap.unwrap_or(0.0), unreadable, exhibits: Vec::new() };
    Ok(Some((scores, evaluation)))
}
