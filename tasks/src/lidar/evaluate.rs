//! Scores a detector on labelled frames, one at a time.

use std::path::Path;
use std::sync::Arc;

use surefoot_data::lidar::Options;
use surefoot_metrics::lidar::{Evaluator, Protocol, Scores};
use surefoot_train::{Context, SampleId};

use super::SweepDetector;
use super::corpus::{self, Corpus, Part};
use super::detector::prepare;
use super::inference::{self, Misfits};
use crate::files::judge_each;
use crate::reports::Judged;
use crate::{Error, Recipe, Report, Watch};

/// The result of [`evaluate`].
pub type Scored = Report<Scores>;

/// The dataset's own, unless the frames are of several kinds of dataset.
fn evaluator(detector: &SweepDetector, corpus: &Corpus) -> Evaluator {
    let mut layouts = corpus.parts[corpus.draws.sources()..].iter().map(|part| part.dataset.layout);
    let layout = layouts.next().filter(|first| layouts.all(|layout| layout == *first));
    Evaluator::new(layout.map_or(Protocol::Plain, Protocol::from), detector.classes())
}

/// Gives `evaluator` the frames at `ids`, and returns those that cannot be read. Their truth is missed.
fn judge(
    detector: &SweepDetector,
    corpus: &Arc<Corpus>,
    ids: &[SampleId],
    evaluator: &mut Evaluator,
    context: &Context,
) -> Result<Vec<(SampleId, String)>, Error> {
    let (own, config, mut misfits) = (corpus.clone(), detector.model().config().clone(), Misfits::default());
    let truth = |id: SampleId| corpus.parts[id.source].frames.truth(id.index);
    let read = move |id| own.load(id).map(|sweep| prepare(&config, &sweep.points));
    let detect = |id, batch| {
        misfits.note(&batch, corpus.name(id));
        Ok(Ok(detector.run(&batch)?))
    };
    let lost =
        judge_each(ids, read, (&context.readers, "evaluating"), detect, |id, found| evaluator.add(&truth(id), &found))?;
    misfits.warn(detector.model().config());
    lost.iter().for_each(|(id, _)| evaluator.add(&truth(*id), &[]));
    Ok(lost)
}

pub fn score(
    detector: &SweepDetector,
    corpus: &Arc<Corpus>,
    ids: &[SampleId],
    context: &Context,
) -> Result<Judged<Scores>, Error> {
    let mut evaluator = evaluator(detector, corpus);
    let unreadable = judge(detector, corpus, ids, &mut evaluator, context)?;
    let scores = evaluator.finish().map_err(Error::refused)?;
    let metrics =
        [("map", scores.map), ("recall50", scores.recall50)].map(|(name, value)| (name.to_owned(), value)).into();
    Ok(Judged { metrics, protocol: scores.protocol.to_string(), scores, unreadable })
}

/// Refuses frames without a box that counts, and tries the detector on the first.
pub fn rehearse(
    detector: &SweepDetector,
    corpus: &Arc<Corpus>,
    ids: &[SampleId],
    context: &Context,
) -> Result<(), Error> {
    let Some((first, others)) = ids.split_first() else { return Ok(()) };
    let mut evaluator = evaluator(detector, corpus);
    judge(detector, corpus, &[*first], &mut evaluator, context)?;
    others.iter().for_each(|id| evaluator.add(&corpus.parts[id.source].frames.truth(id.index), &[]));
    let scores =
        evaluator.finish().map_err(|cause| Error::Refused(format!("{cause}. `--no-eval` trains without a score")))?;
    scores.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    Ok(())
}

/// Scores `model`, a run folder, a weights file or OpenPCDet's checkpoint, on a `split` of the dataset at `data`.
///
/// By default that is the run's own validation frames, or else the dataset's `val`, or else all. `adjust` may change the
/// device, the runtime, the threshold, the suppression and the voxel cap.
pub fn evaluate(
    model: &Path,
    data: &Path,
    split: Option<&str>,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<Scored, Error> {
    let (detector, context) = inference::open(model, adjust, watch)?;
    let options = Options { classes: detector.classes().to_vec(), ..Options::default() };
    let part = corpus::to_score(model, data, split, options, watch, Part::labelled)?;
    part.frames.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    let (split, corpus) = (part.split.clone(), Arc::new(Corpus { parts: vec![part], ..Corpus::default() }));
    corpus.check_sense(0, &context.readers)?;
    let ids = corpus.scored();
    crate::Family::check_shared(model, ids.iter().map(|id| corpus.name(*id)), watch)?;
    let judged = score(&detector, &corpus, &ids, &context)?;
    judged.scores.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    judged.report(model, split, ids.len(), |id| corpus.name(id))
}
