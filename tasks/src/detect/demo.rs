//! A whole job in small, with no download.

use std::path::{Path, PathBuf};

use surefoot_data::synthetic::write_shapes;

use super::{Detector, Predictions, predict};
use crate::files::draw_once;
use crate::{Error, Recipe, Summary, Watch, train};

/// What [`demo`] made.
#[derive(Clone, Debug)]
pub struct Demo {
    /// The dataset that it drew.
    pub data: PathBuf,
    /// The run folder.
    pub run: PathBuf,
    /// The folder of pictures with predictions drawn on them.
    pub pictures: PathBuf,
    /// How training went.
    pub summary: Summary,
    /// What is in the pictures.
    pub predictions: Predictions,
}

/// Draws a dataset of shapes with three damaged files, trains `recipe` on it, and predicts on new pictures, all in `out`.
///
/// `adjust` may change the demo's settings.
pub fn demo(
    recipe: &Recipe,
    out: &Path,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<Demo, Error> {
    let [data, unseen, run, pictures] = ["shapes", "new-shapes", "run", "pictures"].map(|name| out.join(name));
    let mut recipe = recipe.clone();
    recipe.set_data(&[&data])?;
    recipe.set_image_size(160)?;
    for setting in ["model.weights=none", "train.batch=16", "train.steps=600", "train.evaluations=4"] {
        recipe.assign(setting)?;
    }
    adjust(&mut recipe)?;

    watch.begin("drawing a dataset", 0);
    draw_once(&data, |folder| write_shapes(folder, 0, 800, 96, true))?;
    draw_once(&unseen, |folder| write_shapes(folder, 1, 0, 12, false))?;
    tracing::info!("three files in {} are damaged on purpose; the run will name them and go on", data.display());

    let summary = train(&recipe, &run, watch)?;
    let same_settings = |other: &mut Recipe| other.take(&recipe, &["device."]);
    let predictions =
        predict(&run, &[unseen.join("JPEGImages")], &pictures, Detector::DEFAULT_THRESHOLD, same_settings, watch)?;
    Ok(Demo { data, run, pictures, summary, predictions })
}
