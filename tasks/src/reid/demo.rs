//! A whole job in small, with no download.

use std::path::{Path, PathBuf};

use surefoot_data::synthetic::write_people;

use super::{Predictions, predict};
use crate::files::draw_once;
use crate::{Error, Recipe, Summary, Watch, train};

/// What [`demo`] made.
#[derive(Clone, Debug)]
pub struct Demo {
    /// The dataset that it drew.
    pub data: PathBuf,
    /// The run folder.
    pub run: PathBuf,
    /// The folder of pictures of queries beside their matches.
    pub pictures: PathBuf,
    /// How training went.
    pub summary: Summary,
    /// What is in the pictures.
    pub predictions: Predictions,
}

/// Draws a dataset of figures with two damaged files, trains `recipe` on it, and matches people that it never saw, all in `out`.
///
/// `adjust` may change the demo's settings.
pub fn demo(
    recipe: &Recipe,
    out: &Path,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<Demo, Error> {
    let ([data, run, pictures], mut recipe) =
        (["people", "run", "pictures"].map(|name| out.join(name)), recipe.clone());
    recipe.set_data(&[&data])?;
    recipe.set_image_size(64)?;
    for setting in ["model.weights=none", "train.batch=32", "train.steps=400", "train.evaluations=4"] {
        recipe.assign(setting)?;
    }
    adjust(&mut recipe)?;

    watch.begin("drawing a dataset", 0);
    draw_once(&data, |folder| write_people(folder, 0, 120, 8, true))?;
    tracing::info!("two files in {} are damaged on purpose; the run will name them and go on", data.display());

    let summary = train(&recipe, &run, watch)?;
    let [queries, gallery] = ["query", "bounding_box_test"].map(|name| [data.join(name)]);
    let predictions = predict(&run, &queries, &gallery, &pictures, |other| other.take(&recipe, &["device."]), watch)?;
    Ok(Demo { data, run, pictures, summary, predictions })
}
