//! A whole job in small, with no download.

use std::io;
use std::path::{Path, PathBuf};

use crate::files::draw_once;
use crate::{Error, Recipe, Summary, Watch, train};

/// What a demo made.
#[derive(Clone, Debug)]
pub struct Demo<P> {
    /// The dataset that it drew.
    pub data: PathBuf,
    /// The run folder.
    pub run: PathBuf,
    /// The folder of pictures of its predictions.
    pub pictures: PathBuf,
    /// How training went.
    pub summary: Summary,
    /// What is in the pictures.
    pub predictions: P,
}

/// What is particular to one family's demo.
pub(crate) struct Script {
    /// The name of the dataset's folder.
    pub data: &'static str,
    /// Draws the dataset, with a few damaged files.
    pub draw: fn(&Path) -> io::Result<()>,
    pub image_size: Option<u32>,
    pub settings: &'static [&'static str],
}

impl Script {
    /// Draws the dataset in `out` and trains on it, with the settings that `adjust` leaves.
    ///
    /// `predict` is given the dataset, the run, a folder for pictures, and a way to take the run's device.
    pub fn run<P>(
        &self,
        recipe: &Recipe,
        out: &Path,
        adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
        watch: &Watch,
        predict: impl FnOnce([&Path; 3], &dyn Fn(&mut Recipe) -> Result<(), Error>) -> Result<P, Error>,
    ) -> Result<Demo<P>, Error> {
        let ([data, run, pictures], mut recipe) =
            ([self.data, "run", "pictures"].map(|name| out.join(name)), recipe.clone());
        recipe.set_data(&[&data])?;
        self.image_size.map_or(Ok(()), |size| recipe.set_image_size(size))?;
        ["model.weights=none"].iter().chain(self.settings).try_for_each(|setting| recipe.assign(setting))?;
        adjust(&mut recipe)?;

        watch.begin("drawing a dataset", 0);
        draw_once(&data, self.draw)?;
        tracing::info!("a few files in {} are damaged on purpose; the run will name them and go on", data.display());

        let summary = train(&recipe, &run, watch)?;
        let predictions = predict([&data, &run, &pictures], &|other| other.take(&recipe, &["device."]))?;
        Ok(Demo { data, run, pictures, summary, predictions })
    }
}
