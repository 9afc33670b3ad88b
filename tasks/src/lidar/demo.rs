//! The LiDAR detector's demo.

use std::path::Path;

use surefoot_data::synthetic::write_streets;

use super::{Predictions, predict};
use crate::demo::Script;
use crate::files::draw_once;
use crate::{Demo, Error, Recipe, Watch};

const SCRIPT: Script = Script {
    data: "streets",
    draw: |folder| write_streets(folder, 0, 200, true).map(drop),
    image_size: None,
    settings: &[
        "model.trunk.width=4",
        "model.keypoints=256",
        "model.trained_proposals=16",
        "augment.paste=false",
        "train.batch=4",
        "train.optimiser.lr=0.01",
        "train.steps=700",
        "train.evaluations=2",
    ],
};

/// Draws small streets with two damaged files, trains a narrow `recipe` on them, and finds boxes in others, all in `out`.
///
/// `adjust` may change the demo's settings.
pub fn demo(
    recipe: &Recipe,
    out: &Path,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<Demo<Predictions>, Error> {
    SCRIPT.run(recipe, out, adjust, watch, |[_, run, pictures], adjust| {
        let unseen = out.join("new-streets");
        draw_once(&unseen, |folder| write_streets(folder, 1, 8, false))?;
        predict(run, &[unseen.join("points")], pictures, adjust, watch)
    })
}
