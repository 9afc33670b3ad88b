//! Opens a trained model for a command, and embeds files with it.

use std::path::Path;
use std::sync::Arc;

use surefoot_data::picture::{Picture, PictureError};
use surefoot_data::reid::stretch;
use surefoot_train::{Context, SampleId};

use super::corpus::Corpus;
use super::{Embedder, Settings};
use crate::bench::Predictor;
use crate::{Error, Family, Recipe, Watch};

/// The settings that a trained model still heeds.
const HEEDED: [&str; 6] =
    ["model.image_size", "model.image_width", "score.", "data.queries", "data.test_share", "train.seed"];

/// Loads `model` as the changes that `adjust` makes to a recipe say.
pub fn open(
    model: &Path,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<(Embedder, Settings, Context), Error> {
    let (recipe, context) = Family::Reid.for_inference(&HEEDED, adjust, watch)?;
    let (settings, mut embedder) = (recipe.reid()?, Embedder::load(model, &context.device).map_err(Error::refused)?);
    embedder.precision = context.precision;
    if recipe.changes().iter().any(|key| key.starts_with("model.")) {
        embedder.size = settings.model_config(Vec::new()).size();
    }
    Ok((embedder, settings, context))
}

/// The embeddings of the files that could be read.
#[derive(Default)]
pub struct Embedded {
    /// `[read, width]`.
    pub rows: Vec<f32>,
    pub read: Vec<SampleId>,
    pub lost: Vec<(SampleId, String)>,
}

/// Embeds the pictures that `load` gives for `ids`, under the name of this `activity`.
pub fn embed(
    embedder: &Embedder,
    ids: &[SampleId],
    load: impl Fn(SampleId) -> Result<Picture, PictureError> + Send + Sync + 'static,
    (context, activity): (&Context, &str),
) -> Result<Embedded, Error> {
    let (watch, size) = (&context.readers.watch, embedder.size);
    watch.begin(activity, ids.len() as u64);
    let batches = context.readers.prefetch(ids.chunks(embedder.batch()).map(<[_]>::to_vec), move |ids, access| {
        ids.into_iter()
            .map(|id| (id, access.read(id, || load(id).map(|picture| stretch(&picture, size)))))
            .collect::<Vec<_>>()
    });
    let mut embedded = Embedded { rows: Vec::with_capacity(ids.len() * embedder.width()), ..Embedded::default() };
    for batch in batches {
        let mut pictures = Vec::new();
        for (id, read) in batch? {
            match read {
                Ok(picture) => {
                    pictures.push(picture);
                    embedded.read.push(id);
                }
                Err(skip) => embedded.lost.push((id, skip.into_reason())),
            }
        }
        embedded.rows.extend(embedder.run(&pictures)?);
        watch.advance((embedded.read.len() + embedded.lost.len()) as u64);
    }
    Ok(embedded)
}

/// [`embed`] for images of `corpus`.
pub fn embed_corpus(
    embedder: &Embedder,
    corpus: &Arc<Corpus>,
    ids: &[SampleId],
    job: (&Context, &str),
) -> Result<Embedded, Error> {
    let own = corpus.clone();
    embed(embedder, ids, move |id| own.load(id), job)
}

pub fn predictor(recipe: &Recipe, run: &Path, context: &Context) -> Result<Predictor, Error> {
    let mut embedder = Embedder::load(run, &context.device).map_err(Error::refused)?;
    embedder.precision = context.precision;
    let corpus = Corpus::open(&recipe.reid()?, &context.readers.watch)?;
    let pictures = corpus.ids(0).filter_map(|id| corpus.load(id).ok()).take(embedder.batch()).collect();
    Ok((pictures, Box::new(move |pictures| Ok(embedder.embed(pictures)?.len() / embedder.width()))))
}
