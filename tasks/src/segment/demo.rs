//! SoftGroup's demo.

use std::path::Path;

use surefoot_data::synthetic::{ROOM_SIDE, write_rooms};

use super::{Predictions, Segmenter, predict};
use crate::demo::Script;
use crate::{Demo, Error, Recipe, Watch};

const SCRIPT: Script = Script {
    data: "rooms",
    draw: |folder| write_rooms(folder, 0, 64, ROOM_SIDE, true),
    image_size: None,
    settings: &[
        "data.labels.classes=[{name='floor',role='background',values=[0]},{name='box',values=[1]},{name='ball',values=[2]},{name='cylinder',values=[3]}]",
        "model.voxel=0.03",
        "model.channels=16",
        "model.levels=4",
        "augment.elastic=[]",
        "train.batch=4",
        "train.optimiser.lr=0.006",
        "train.steps=600",
        "train.evaluations=2",
    ],
};

/// Draws small rooms with two damaged files, trains a narrow `recipe` on them, and segments others, all in `out`.
///
/// `adjust` may change the demo's settings.
pub fn demo(
    recipe: &Recipe,
    out: &Path,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<Demo<Predictions>, Error> {
    SCRIPT.run(recipe, out, adjust, watch, |[data, run, pictures], adjust| {
        predict(run, &[data.join("val")], pictures, Segmenter::DEFAULT_THRESHOLD, adjust, watch)
    })
}
