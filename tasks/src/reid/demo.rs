//! Re-identification's demo.

use std::path::Path;

use surefoot_data::synthetic::write_people;

use super::{Predictions, predict};
use crate::demo::Script;
use crate::{Error, Recipe, Watch};

/// What [`demo`] made.
pub type Demo = crate::Demo<Predictions>;

const SCRIPT: Script = Script {
    data: "people",
    draw: |folder| write_people(folder, 0, 120, 8, true).map(drop),
    image_size: Some(64),
    settings: &["train.batch=32", "train.steps=400", "train.evaluations=4"],
};

/// Draws a dataset of figures with two damaged files, trains `recipe` on it, and matches people that it never saw, all in `out`.
///
/// `adjust` may change the demo's settings.
pub fn demo(
    recipe: &Recipe,
    out: &Path,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<Demo, Error> {
    SCRIPT.run(recipe, out, adjust, watch, |[data, run, pictures], adjust| {
        predict(run, &[data.join("query")], &[data.join("bounding_box_test")], pictures, adjust, watch)
    })
}
