//! Scores a model on a dataset's queries and gallery.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use surefoot_data::reid::Splits;
use surefoot_train::{Metrics, too_many_lost};

use super::corpus::{self, Corpus, Scoring};
use super::inference::{self, Opened};
use super::score::{Ranked, score};
use crate::provenance::Provenance;
use crate::runner::weights_file;
use crate::runs::run_of;
use crate::{Error, Fault, Recipe, Watch};

/// The result of [`evaluate`].
#[derive(Clone, Debug, Serialize)]
pub struct Scored {
    /// Fractions from 0 to 1. Those after re-ranking have `reranked_` before their names.
    pub metrics: Metrics,
    /// How the ranks were credited.
    pub protocol: &'static str,
    /// What the gallery was ranked by.
    pub distance: &'static str,
    /// The file that was scored.
    pub weights: PathBuf,
    /// `test` or `val`.
    pub split: String,
    /// Queries that were counted.
    pub queries: usize,
    /// Queries that were not, since the gallery has no true match for them.
    pub skipped_queries: usize,
    /// Images in the gallery.
    pub gallery: usize,
    /// Images that were read.
    pub samples: usize,
    /// Images that could not be read. They count as never found.
    pub unreadable: usize,
    /// Whether there were none of those.
    pub complete: bool,
    /// Which they were.
    pub faults: Vec<Fault>,
    /// The share of the queries that are found by each rank, from the first.
    pub cmc: Vec<f64>,
}

/// Scores `model`, a run folder or a weights file, on the `test` or `val` people of the dataset at `data`.
///
/// A run brings its own split and its way of scoring. `adjust` may change those, the device, the runtime and the image size.
pub fn evaluate(
    model: &Path,
    data: &Path,
    split: Option<&str>,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<Scored, Error> {
    let run = run_of(model);
    let Opened { embedder, settings, context, changes } = inference::open(model, adjust, watch)?;
    let dataset = corpus::index(data, watch)?;
    let mut splits = corpus::split(&dataset, data, &settings)?;
    let saved = Provenance::of(run)?.and_then(|run| corpus::saved_split(&run, data, &splits.saved));
    if let Some((saved, _)) = &saved {
        if let Some(key) = changes.iter().find(|key| ["train.seed", "data.test_share"].contains(&key.as_str())) {
            return Err(Error::Refused(format!(
                "`{key}` has no effect, since {} has saved its split of this dataset; leave it out",
                run.display()
            )));
        }
        tracing::info!("using the split that {} saved", run.display());
        splits = dataset.restore(saved).map_err(Error::refused)?;
    } else if !dataset.has_own_split() {
        let trained: HashSet<&String> = embedder.model().config().identities.iter().collect();
        let known = splits.saved.test.iter().filter(|name| trained.contains(name)).count();
        if known > 0 {
            tracing::warn!(
                "{known} of the test people have the names of people that the model was trained on. If they are the same, the score flatters it. A run's own split is used only with its folder, on the dataset as it was or where it lay"
            );
        }
    }

    let Splits { train, query, gallery, validation, .. } = splits;
    let (split, has_validated) = (split.map(str::to_lowercase), matches!(saved, Some((_, Scoring::Validation))));
    let (split, images, scoring) = match (split.as_deref(), validation) {
        (None | Some("val" | "test"), _) if has_validated => ("val", [query, gallery], Scoring::Validation),
        (Some("val"), Some(held_out)) => ("val", [held_out.query, held_out.gallery], Scoring::Validation),
        (None, Some(held_out)) if saved.is_some() => ("val", [held_out.query, held_out.gallery], Scoring::Validation),
        (None | Some("test"), _) => ("test", [query, gallery], Scoring::Test),
        (Some(other), validation) => {
            let known = if validation.is_some() { "test or val" } else { "test" };
            return Err(Error::Refused(format!(
                "{} has no split `{other}` to score; use --split {known}",
                data.display()
            )));
        }
    };
    let mut corpus = Corpus::default();
    corpus.add_training(data, train);
    corpus.add_scored(data, images, scoring);
    let (corpus, sources) = (Arc::new(corpus), [1, 2]);
    let [queries, gallery] = sources.map(|source| corpus.parts[source].images.len());
    surefoot_data::reid::count_queries(&corpus.parts[1].images, &corpus.parts[2].images).map_err(Error::refused)?;

    crate::Family::check_shared(
        model,
        sources.into_iter().flat_map(|source| corpus.ids(source)).map(|id| corpus.name(id)),
        watch,
    )?;
    let Ranked { scores, metrics, unreadable, .. } = score(&embedder, &corpus, sources, &settings.score, &context)?;
    let faults: Vec<Fault> =
        unreadable.into_iter().map(|(id, reason)| Fault::logged(corpus.name(id), reason)).collect();
    if too_many_lost(faults.len(), queries + gallery) {
        return Err(Error::Failed(format!(
            "{} of the {} images cannot be read, which is too many for a score. Mend or remove them",
            faults.len(),
            queries + gallery
        )));
    }
    Ok(Scored {
        metrics,
        protocol: scores.protocol.name(),
        distance: settings.score.distance_name(&embedder),
        weights: weights_file(model),
        split: split.into(),
        queries: scores.scored,
        skipped_queries: scores.skipped,
        gallery,
        samples: queries + gallery - faults.len(),
        unreadable: faults.len(),
        complete: faults.is_empty(),
        faults,
        cmc: scores.cmc,
    })
}
