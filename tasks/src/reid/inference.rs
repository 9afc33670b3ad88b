//! Opens a trained model for a command, and embeds files with it.

use std::path::Path;
use std::sync::Arc;

use surefoot_data::Size;
use surefoot_data::picture::{Picture, PictureError};
use surefoot_data::reid::stretch;
use surefoot_train::{Context, SampleId};

use super::corpus::Corpus;
use super::{Embedder, Settings};
use crate::bench::Predictor;
use crate::files::judge_batches;
use crate::runs::{run_of, saved_recipe};
use crate::{Error, Family, Recipe, Watch};

/// The settings that a trained model still heeds: its size, and then those that its run hands down.
const HEEDED: [&str; 6] =
    ["model.image_size", "model.image_width", "score.", "data.queries", "data.test_share", "train.seed"];

/// A trained model, ready for a command.
pub struct Opened {
    pub embedder: Embedder,
    pub settings: Settings,
    pub context: Context,
    /// The settings that the caller changed.
    pub changes: Vec<String>,
}

/// Loads `model`, with the way of scoring and splitting of its run if it has one, as `adjust` then changes them.
pub fn open(
    model: &Path,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<Opened, Error> {
    let mut inherited = 0;
    let as_trained = |recipe: &mut Recipe| {
        if let Some(saved) = saved_recipe(run_of(model))?.filter(|saved| saved.family() == Family::Reid) {
            recipe.take(&saved, &HEEDED[2..])?;
        }
        inherited = recipe.changes().len();
        adjust(recipe)
    };
    let (recipe, context) = Family::Reid.for_inference(&HEEDED, as_trained, watch)?;
    let (settings, changes) = (recipe.reid()?, recipe.changes()[inherited..].to_vec());
    let mut embedder = Embedder::load(model, &context.device).map_err(Error::refused)?;
    // A new height keeps the model's proportions, unless the width is given too.
    let (own, is_set) = (embedder.size, |key: &str| changes.iter().any(|changed| changed == key));
    let height = if is_set(HEEDED[0]) { settings.model.image_size } else { own.height };
    embedder.size = Size::new(settings.model.image_width.or((own.width * height / own.height).max(1)), height);
    embedder.precision = context.precision;
    Ok(Opened { embedder, settings, context, changes })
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
    let (size, width) = (embedder.size, embedder.width());
    let read = move |id| load(id).map(|picture| stretch(&picture, size));
    let run = |pictures: Vec<Picture>| Ok(embedder.run(&pictures)?.chunks(width).map(<[_]>::to_vec).collect());
    let mut embedded = Embedded { rows: Vec::with_capacity(ids.len() * width), ..Embedded::default() };
    judge_batches((ids, embedder.batch()), read, (&context.readers, activity), run, |id, row: Result<Vec<f32>, _>| {
        match row {
            Ok(row) => {
                embedded.rows.extend(row);
                embedded.read.push(id);
            }
            Err(reason) => embedded.lost.push((id, reason)),
        }
    })?;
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
    Ok(Predictor::new(pictures, move |pictures| Ok(embedder.embed(pictures)?.len() / embedder.width())))
}
