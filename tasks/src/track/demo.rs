//! The trackers' demo.

use std::path::Path;

use surefoot_data::synthetic::write_videos;

use super::{Predictions, Start, predict};
use crate::demo::Script;
use crate::{Demo, Error, Recipe, Watch};

const BOXES: Script = Script {
    data: "videos",
    draw: |folder| write_videos(folder, 0, 32, 30, false, true),
    image_size: Some(96),
    settings: &[
        "model.features=64",
        "model.width=64",
        "model.boxes.search_factor=3",
        "model.boxes.size_rate=0.1",
        "augment.search=3",
        "augment.centre_jitter=[[1,1],[2,2]]",
        "augment.train_frames=2",
        "augment.test_frames=2",
        "train.batch=4",
        "train.optimiser.lr=0.002",
        "train.optimiser.groups=[]",
        "train.schedule.kind=cosine",
        "train.steps=400",
        "train.evaluations=1",
    ],
};

const MASKS: Script = Script {
    draw: |folder| write_videos(folder, 0, 32, 30, true, true),

    settings: &[
        "model.trunk=resnet18",
        "model.features=64",
        "model.width=64",
        "model.masks.search_factor=3.5",
        "augment.search=3",
        "augment.centre_jitter=[[0.5,0.5],[1,1]]",
        "augment.scale_jitter=[0.1,0.2]",
        "augment.test_frames=2",
        "train.batch=4",
        "train.optimiser.lr=0.001",
        "train.schedule.warmup=0.1",
        "train.optimiser.groups=[]",
        "train.schedule.kind=cosine",
        "train.steps=400",
        "train.evaluations=1",
    ],
    ..BOXES
};

/// Draws small videos with two damaged frames, trains a narrow `recipe` on them, and follows a shape through another, all in `out`.
///
/// `adjust` may change the demo's settings.
pub fn demo(
    recipe: &Recipe,
    out: &Path,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<Demo<Predictions>, Error> {
    let (script, unseen) =
        if recipe.track()?.model.makes_masks() { (MASKS, "JPEGImages/480p/val-001") } else { (BOXES, "val") };
    script.run(recipe, out, adjust, watch, |[data, run, pictures], adjust| {
        predict(run, &[data.join(unseen)], &Start::Labels, pictures, adjust, watch)
    })
}
