//! Detection in LiDAR sweeps: datasets, presets, augmentation and result files.
//!
//! [`Dataset::open`] recognises a layout, and [`Dataset::labelled`] or [`Dataset::clouds`] indexes one split as
//! [`Frames`]. A [`Preset`] gives the [`Grid`] and anchors that suit it. [`Augmentation`] turns a loaded [`Sweep`] into
//! a training sample, pasting in objects from a [`Database`]. Everything is in metres, with x forward, y left and z up.
//!
//! ```no_run
//! use surefoot_data::lidar::{Dataset, Options};
//!
//! let dataset = Dataset::open("KITTI".as_ref(), &Options::default())?;
//! let train = dataset.labelled("train")?;
//! let sweep = dataset.preset(&train, vec![train.load(0)?])?.grid.filter(train.load(0)?);
//! println!("{} points and {} objects", sweep.points.len(), sweep.objects.len());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod augment;
mod dataset;
mod frames;
mod grid;
mod indexer;
mod kitti;
mod once;
mod paste;
mod plain;
mod preset;
mod results;
mod sources;
mod survey;

use std::path::Path;

use serde::{Deserialize, Serialize};

pub use self::augment::Augmentation;
pub use self::dataset::{Dataset, Layout, Options};
pub use self::frames::{Frames, Surroundings, Truth, load_for_prediction};
pub use self::grid::Grid;
pub use self::kitti::{Camera, Difficulty, Label, Road};
pub use self::paste::{Cuttings, Database, Quota};
pub use self::preset::{Anchor, Preset, VEHICLE_LENGTH};
pub use self::results::{write_kitti, write_once};
use crate::cloud::{Cuboid, Point};
pub use crate::error::DataError;

/// One point of a sweep: x, y, z and the intensity, which is 0 if the file has none.
pub type Return = [f32; 4];

/// Where a return lies.
#[inline]
pub fn position([x, y, z, _]: Return) -> Point {
    [x, y, z]
}

/// A labelled box.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Object {
    /// Its place among the dataset's classes, from 0.
    pub class: u16,
    /// Its box.
    pub cuboid: Cuboid,
}

/// A predicted box.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detection {
    /// Its place among the model's classes, from 0.
    pub class: u16,
    /// Higher is surer.
    pub score: f32,
    /// Its box.
    pub cuboid: Cuboid,
}

/// One frame's points and the objects among them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sweep {
    /// All finite.
    pub points: Vec<Return>,
    /// Those of the dataset's classes.
    pub objects: Vec<Object>,
}

/// Whether two names of a class are the same but for letter case.
pub fn same_class(first: &str, second: &str) -> bool {
    first.chars().flat_map(char::to_lowercase).eq(second.chars().flat_map(char::to_lowercase))
}

fn unusable(path: &Path, problem: impl Into<String>) -> DataError {
    DataError::UnusableSweeps { path: path.into(), problem: problem.into() }
}
