//! How often a point's nearest feature in another view is its own.

use std::path::Path;
use std::sync::Arc;

use burn::module::Module;
use serde::Serialize;
use surefoot_data::lidar::{Augmentation, Options, Return};
use surefoot_data::random::{self, Random};
use surefoot_models::lidar::{PointContrast, Points, TrunkConfig, Views};
use surefoot_ops::Pass;
use surefoot_train::{Context, SampleId};

use super::corpus::{clouds, thinned};
use crate::files::judge_each;
use crate::lidar::corpus::{Corpus, to_score};
use crate::reports::Judged;
use crate::runner::weights_file;
use crate::runs::{run_of, saved_recipe};
use crate::{Error, Family, Recipe, Report, Watch};

const PROTOCOL: &str = "nearest feature among up to 2,048 farthest points of a frame, in both directions";

/// The counts behind `match_accuracy`.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Matches {
    /// Points whose nearest feature in the other view is their own.
    pub matched: usize,
    /// All that were tried.
    pub points: usize,
}

/// The result of [`evaluate`].
pub type Scored = Report<Matches>;

/// Two views of `points`, unless no point is in range in both.
pub fn views(
    points: Vec<Return>,
    augmentation: &Augmentation,
    config: &TrunkConfig,
    random: &mut Random,
) -> Option<[Points; 2]> {
    let views = augmentation.views(points, &config.grid, random);
    (!views[0].is_empty()).then(|| views.map(|view| view[..].into()))
}

/// A frame's second view depends on its place alone, so that every score is of the same views.
fn count(
    model: &PointContrast,
    corpus: &Arc<Corpus>,
    ids: &[SampleId],
    augmentation: &Augmentation,
    context: &Context,
) -> Result<(Matches, Vec<(SampleId, String)>), Error> {
    let (own, config, augmentation, model, mut scores) =
        (corpus.clone(), *model.config(), augmentation.clone(), model.valid(), Matches::default());
    let read = move |id: SampleId| {
        let random = &mut random::keyed(&[id.index as u64]);
        own.load(id).map(|sweep| {
            views(sweep.points, &augmentation, &config, random)
                .map(|frame| Views::new(&[frame], &config, false, random))
        })
    };
    let judge = |_, views| {
        let Some(views) = views else { return Ok(Err("it has no point within `model.trunk.range`".into())) };
        Ok(Ok(model.matches(&views, &mut Pass::inference(context.precision), &context.device)?))
    };
    let unreadable =
        judge_each(ids, read, (&context.readers, "evaluating"), judge, |_, [matched, points]: [usize; 2]| {
            scores = Matches { matched: scores.matched + matched, points: scores.points + points };
        })?;
    Ok((scores, unreadable))
}

fn nothing_to_score(corpus: &Corpus, lost: &[(SampleId, String)]) -> String {
    let example = lost.first().map(|(id, reason)| format!(", such as {}: {reason}", corpus.name(*id)));
    format!("no frame that was tried can be scored{}", example.unwrap_or_default())
}

/// Refuses frames among whose first few none can be scored.
pub fn rehearse(
    model: &PointContrast,
    corpus: &Arc<Corpus>,
    ids: &[SampleId],
    augmentation: &Augmentation,
    context: &Context,
) -> Result<(), Error> {
    const TRIES: usize = 16;
    let mut lost = Vec::new();
    for id in ids.iter().step_by(ids.len().div_ceil(TRIES).max(1)) {
        match count(model, corpus, &[*id], augmentation, context)? {
            (Matches { points: 0, .. }, own) => lost.extend(own),
            _ => return Ok(()),
        }
    }
    Err(Error::Refused(format!("{}. `--no-eval` trains without a score", nothing_to_score(corpus, &lost))))
}

pub fn score(
    model: &PointContrast,
    corpus: &Arc<Corpus>,
    ids: &[SampleId],
    augmentation: &Augmentation,
    context: &Context,
) -> Result<Judged<Matches>, Error> {
    let (scores, unreadable) = count(model, corpus, ids, augmentation, context)?;
    if scores.points == 0 {
        return Err(Error::Failed(nothing_to_score(corpus, &unreadable)));
    }
    let metrics = [("match_accuracy".to_owned(), scores.matched as f64 / scores.points as f64)].into();
    Ok(Judged { metrics, protocol: PROTOCOL.into(), scores, unreadable })
}

/// Scores `model`, a run folder or a weights file, on up to 256 frames of a `split` of the dataset at `data`.
///
/// By default those are the run's own held-out frames. `adjust` may change the device, the runtime and the views.
pub fn evaluate(
    model: &Path,
    data: &Path,
    split: Option<&str>,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<Scored, Error> {
    let as_trained = |recipe: &mut Recipe| {
        let saved = saved_recipe(run_of(model))?.filter(|saved| saved.family() == Family::Pretrain);
        saved.map_or(Ok(()), |saved| recipe.take(&saved, &["augment."])).and_then(|()| adjust(recipe))
    };
    let (recipe, context) = Family::Pretrain.for_inference(&["augment."], as_trained, watch)?;
    let trunk = PointContrast::load(&weights_file(model), &context.device).map_err(Error::refused)?;
    let part = thinned(to_score(model, data, split, Options::default(), watch, clouds)?);
    let (split, corpus) = (part.split.clone(), Arc::new(Corpus { parts: vec![part], ..Corpus::default() }));
    let ids = corpus.scored();
    Family::check_shared(model, ids.iter().map(|id| corpus.name(*id)), watch)?;
    score(&trunk, &corpus, &ids, &recipe.pretrain()?.augment, &context)?
        .report(model, split, ids.len(), |id| corpus.name(id))
}
