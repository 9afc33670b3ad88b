//! Pre-training a LiDAR trunk without labels, with PointContrast. A detector's `model.weights` then takes the run.

mod corpus;
mod evaluate;
mod settings;
mod task;

use std::path::Path;
use std::sync::Arc;

pub use evaluate::{Matches, Scored, evaluate};
pub(crate) use settings::Settings;
use surefoot_data::synthetic::write_streets;
use surefoot_train::Readers;
pub(crate) use task::{PretrainTask, predictor};

use crate::demo::Script;
use crate::{Demo, Error, Inventory, Recipe, Watch, lidar};

/// Indexes and splits the recipe's data as training would, and reads every frame once, on all cores.
pub fn check(recipe: &Recipe, watch: &Watch) -> Result<Inventory, Error> {
    let settings = recipe.pretrain()?;
    let (corpus, readers) = (Arc::new(corpus::open(&settings, watch)?), Readers::new(&settings.runtime, watch));
    lidar::inventory(
        &corpus,
        task::design(&corpus, &settings, &readers).map(|config| (config.grid, Vec::new())),
        readers,
    )
}

/// Draws small streets with two damaged files, and pre-trains a narrow `recipe` on them, in `out`. It predicts nothing.
///
/// `adjust` may change the demo's settings.
pub fn demo(
    recipe: &Recipe,
    out: &Path,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<Demo<()>, Error> {
    let script = Script {
        data: "streets",
        draw: |folder| write_streets(folder, 0, 100, true).map(drop),
        image_size: None,
        settings: &["model.trunk.width=4", "train.batch=2", "train.optimiser.lr=0.005", "train.steps=600"],
    };
    script.run(recipe, out, adjust, watch, |_, _| Ok(()))
}
