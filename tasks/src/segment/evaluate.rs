//! Scores a model on labelled scenes, one at a time.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use surefoot_data::segment::{IGNORED, Layout, Loaded};
use surefoot_metrics::segment::{Evaluator, Options, PROTOCOL, Scores};
use surefoot_train::{Context, SampleId};

use super::corpus::{self, Corpus, Part};
use super::survey::Survey;
use super::{Segmenter, inference};
use crate::files::{judge_each, read_each};
use crate::provenance::Provenance;
use crate::reports::Judged;
use crate::runs::run_of;
use crate::{Error, Recipe, Report, Watch};

/// The result of [`evaluate`].
pub type Scored = Report<Scores>;

pub fn score(
    segmenter: &Segmenter,
    corpus: &Arc<Corpus>,
    ids: &[SampleId],
    options: Options,
    context: &Context,
) -> Result<Judged<Scores>, Error> {
    let (own, mut evaluator) = (corpus.clone(), Evaluator::new(segmenter.classes(), options));
    let unreadable = judge_each(
        ids,
        move |id| own.load(id),
        (&context.readers, "evaluating"),
        |_, loaded| Ok(inference::segment(segmenter, &loaded.cloud)?.map(|predicted| (loaded.labels, predicted))),
        |_, (labels, predicted)| evaluator.add(&labels, &predicted),
    )?;
    let scores = evaluator.finish().map_err(|cause| match unreadable.first() {
        Some((id, reason)) => Error::Failed(format!("nothing can be scored, as with {}: {reason}", corpus.name(*id))),
        None => Error::Failed(cause.to_string()),
    })?;
    let metrics = scores.named().into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    Ok(Judged { metrics, protocol: PROTOCOL.into(), scores, unreadable })
}

/// Refuses scenes among whose first few none can be scored.
pub fn rehearse(segmenter: &Segmenter, corpus: &Arc<Corpus>, ids: &[SampleId], context: &Context) -> Result<(), Error> {
    const TRIES: usize = 16;
    let mut fault = None;
    for id in ids.iter().step_by(ids.len().div_ceil(TRIES).max(1)) {
        let own = corpus.clone();
        let mut lost = read_each(
            &[*id],
            move |id| own.load(id),
            &context.readers,
            "rehearsing an evaluation",
            |_, Loaded { cloud, labels, .. }| {
                if labels.classes.iter().all(|class| *class == IGNORED) {
                    return Ok(Err("it has no labelled point".into()));
                }
                Ok(inference::segment(segmenter, &cloud)?.map(drop))
            },
        )?;
        fault = lost.pop();
        if fault.is_none() {
            break;
        }
    }
    fault.map_or(Ok(()), |(id, reason)| {
        Err(Error::Refused(format!("no validation scene that was tried can be scored, such as {}: {reason}. `--no-eval` trains without a score", corpus.name(id))))
    })
}

/// Scores `model`, a run folder, a weights file or one of the authors' checkpoints, on a `split` of the dataset at `data`.
///
/// By default that is the run's own validation scenes, or else the dataset's `val`, `test` or all. `adjust` may change the
/// device, the runtime, the thresholds, and how the files hold their labels.
pub fn evaluate(
    model: &Path,
    data: &Path,
    split: Option<&str>,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<Scored, Error> {
    let (segmenter, settings, context) = inference::open(model, adjust, watch)?;
    let dataset = corpus::index(data, &settings.data.labels, watch)?;
    if dataset.layout == Layout::Files && dataset.classes().is_empty() {
        return Err(Error::Refused(format!(
            "the model does not say how {} holds its labels; set `data.labels.classes`",
            data.display()
        )));
    }
    corpus::check_classes(data, &dataset, segmenter.classes())?;
    let run = Provenance::of(run_of(model))?.unwrap_or_default();
    let saved = run.saved_split(data, &corpus::fingerprint(&dataset));
    let (split, scenes) =
        match (saved.filter(|saved| split.is_none_or(|name| name.eq_ignore_ascii_case(&saved.name))), split) {
            (Some(saved), _) => {
                let names: HashSet<&String> = saved.samples.iter().collect();
                let scenes: Vec<usize> = (0..dataset.scenes().len())
                    .filter(|scene| names.contains(&dataset.scenes()[*scene].name))
                    .collect();
                saved.announce(scenes.len())?;
                (saved.name.clone(), scenes)
            }
            (None, Some(name)) => (name.to_owned(), dataset.select(name).map_err(corpus::refusal(data))?),
            (None, None) => corpus::usual_scored(&dataset).map_err(corpus::refusal(data))?,
        };
    let part = Part { path: data.to_owned(), split: split.clone(), dataset: Arc::new(dataset), scenes };
    let corpus = Arc::new(Corpus { parts: vec![part], ..Corpus::default() });
    Survey::spread(&corpus, 0, &context.readers)?
        .check_units(&corpus, segmenter.model().config())
        .map_err(Error::Refused)?;
    let ids = corpus.scored();
    crate::Family::check_shared(model, ids.iter().map(|id| corpus.name(*id)), watch)?;
    score(&segmenter, &corpus, &ids, settings.score, &context)?.report(model, split, ids.len(), |id| corpus.name(id))
}
