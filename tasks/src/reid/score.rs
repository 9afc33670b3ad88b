//! Ranks a gallery for each query, and scores the rankings.

use std::ops::ControlFlow;
use std::sync::Arc;

use surefoot_metrics::MetricError;
use surefoot_metrics::reid::{Distance, Features, Kissme, KissmeConfig, Label, Labels, Progress, Ranker, Scores};
use surefoot_train::{Context, Metrics, SampleId, too_many_lost};

use super::Embedder;
use super::corpus::Corpus;
use super::inference::{Embedded, embed_corpus};
use super::settings::{DistanceChoice, ScoreSettings};
use crate::{Error, Watch};

pub struct Ranked {
    pub scores: Scores,
    /// The figures of the plain ranking, and those after re-ranking with `reranked_` before their names.
    pub metrics: Metrics,
    pub unreadable: Vec<(SampleId, String)>,
    /// The rows that were ranked, with their width.
    pub sides: ([Embedded; 2], usize),
}

/// Shows a metric's progress under this `name`, and lets a stop through.
pub fn watched(watch: &Watch, name: &'static str) -> impl FnMut(Progress) -> ControlFlow<()> {
    move |Progress { done, total }| {
        if done == 0 {
            watch.begin(name, 100);
        }
        watch.advance(100 * done / total.max(1));
        if watch.check_stop().is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

pub fn failure(cause: MetricError) -> Error {
    match cause {
        MetricError::Cancelled => Error::Stopped,
        other => Error::Failed(other.to_string()),
    }
}

/// The rows of `embedded`. One that is not finite is an error with the `name` of its image.
pub fn features(embedded: &Embedded, width: usize, name: impl Fn(SampleId) -> String) -> Result<Features<'_>, Error> {
    Features::new(&embedded.rows, width).map_err(|cause| match cause {
        MetricError::NonFiniteFeature { row } => Error::Failed(format!(
            "the embedding of {} is not finite. The weights have diverged; train with a lower --lr",
            name(embedded.read[row])
        )),
        other => failure(other),
    })
}

impl ScoreSettings {
    /// The distance between the rows that are ranked, which KISSME has transformed if it is chosen.
    pub fn between_rows(&self, embedder: &Embedder) -> Distance {
        match self.distance {
            DistanceChoice::Auto => embedder.distance(),
            DistanceChoice::Cosine => Distance::Cosine,
            DistanceChoice::Euclidean | DistanceChoice::Kissme => Distance::SquaredEuclidean,
        }
    }

    pub fn distance_name(&self, embedder: &Embedder) -> &'static str {
        match (self.distance, self.between_rows(embedder)) {
            (DistanceChoice::Kissme, _) => "kissme",
            (_, Distance::Cosine) => "cosine",
            (_, Distance::SquaredEuclidean) => "squared-euclidean",
        }
    }
}

/// Embeds the first of the queries and of the gallery, and refuses a corpus that cannot be scored.
pub fn rehearse(embedder: &Embedder, corpus: &Arc<Corpus>, context: &Context) -> Result<(), Error> {
    corpus.countable_queries().map_err(Error::Refused)?;
    for source in corpus.scored().into_iter().flatten() {
        let (part, ids) = (&corpus.parts[source], corpus.ids(source).take(embedder.batch()).collect::<Vec<_>>());
        let Embedded { lost, .. } = embed_corpus(embedder, corpus, &ids, (context, "rehearsing an evaluation"))?;
        if let Some((id, reason)) = lost.first().filter(|_| too_many_lost(lost.len(), part.images.len())) {
            return Err(Error::Refused(format!(
                "too many of {} cannot be read, such as {}: {reason}. `surefoot check` lists them all",
                part.name,
                corpus.name(*id)
            )));
        }
    }
    Ok(())
}

/// Scores the queries and the gallery at these places of `corpus`. An image that cannot be read is never found.
pub fn score(
    embedder: &Embedder,
    corpus: &Arc<Corpus>,
    sources: [usize; 2],
    settings: &ScoreSettings,
    context: &Context,
) -> Result<Ranked, Error> {
    let (watch, mut width, name) = (&context.readers.watch, embedder.width(), |id| corpus.name(id));
    let embed =
        |source, activity| embed_corpus(embedder, corpus, &corpus.ids(source).collect::<Vec<_>>(), (context, activity));
    let mut sides = [embed(sources[0], "embedding the queries")?, embed(sources[1], "embedding the gallery")?];
    if settings.distance == DistanceChoice::Kissme {
        let training = embed(0, "embedding the training images")?;
        let identities: Vec<u32> = training.read.iter().map(|id| corpus.get(*id).identity).collect();
        watch.begin("fitting KISSME", 0);
        let metric =
            Kissme::fit(&features(&training, width, name)?, &identities, KissmeConfig::default()).map_err(failure)?;
        for side in &mut sides {
            side.rows = metric.transform(&features(side, width, name)?).map_err(failure)?;
        }
        width = metric.width();
    }

    let label = |id: &SampleId| Label { identity: corpus.get(*id).identity, camera: corpus.get(*id).camera };
    let labels = sides.each_ref().map(|side| {
        (side.read.iter().map(label).collect::<Vec<_>>(), side.lost.iter().map(|(id, _)| label(id)).collect::<Vec<_>>())
    });
    let score = |ranker: &Ranker| {
        let [query, gallery] = labels.each_ref().map(|(rows, lost)| Labels { rows, lost });
        ranker.score(query, gallery, settings.protocol, watched(watch, "ranking")).map_err(failure)
    };
    let (query, gallery) = (features(&sides[0], width, name)?, features(&sides[1], width, name)?);
    let ranker = Ranker::new(&query, &gallery, settings.between_rows(embedder)).map_err(failure)?;
    let scores = score(&ranker)?;
    let mut metrics: Metrics = scores.named().into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    if settings.rerank {
        let reranked = score(&ranker.rerank(settings.reranking, watched(watch, "re-ranking")).map_err(failure)?)?;
        metrics.extend(reranked.named().into_iter().map(|(name, value)| (format!("reranked_{name}"), value)));
    }
    drop(ranker);
    Ok(Ranked {
        scores,
        metrics,
        unreadable: sides.iter().flat_map(|side| side.lost.clone()).collect(),
        sides: (sides, width),
    })
}
