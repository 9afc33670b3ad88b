//! The detector's demo.

use std::path::Path;

use surefoot_data::synthetic::write_shapes;

use super::{Detector, Predictions, predict};
use crate::demo::Script;
use crate::files::draw_once;
use crate::{Error, Recipe, Watch};

/// What [`demo`] made.
pub type Demo = crate::Demo<Predictions>;

const SCRIPT: Script = Script {
    data: "shapes",
    draw: |folder| write_shapes(folder, 0, 800, 96, true).map(drop),
    image_size: Some(160),
    settings: &["train.batch=16", "train.steps=600", "train.evaluations=4"],
};

/// Draws a dataset of shapes with three damaged files, trains `recipe` on it, and predicts on new pictures, all in `out`.
///
/// `adjust` may change the demo's settings.
pub fn demo(
    recipe: &Recipe,
    out: &Path,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<Demo, Error> {
    SCRIPT.run(recipe, out, adjust, watch, |[_, run, pictures], adjust| {
        let unseen = out.join("new-shapes");
        draw_once(&unseen, |folder| write_shapes(folder, 1, 0, 12, false))?;
        predict(run, &[unseen.join("JPEGImages")], pictures, Detector::DEFAULT_THRESHOLD, adjust, watch)
    })
}
