//! A scene in the index, and what loading it gives.

use std::path::{Path, PathBuf};

use super::PointLabels;
use crate::cloud::Cloud;

/// One cloud of a dataset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scene {
    /// Such as `Area_5/office_1`, `scene0011_00` or `08/000123`. For users' files, the path from the folder given.
    pub name: String,
    /// `train`, `val` or `test`, where the dataset says.
    pub split: Option<&'static str>,
    /// Scenes of one group show the same place, and stay on one side of a seeded split.
    pub group: String,
    pub(super) path: PathBuf,
    /// The files that label it, in its layout's order; none if it is unlabelled.
    pub(super) label_files: Vec<PathBuf>,
}

impl Scene {
    /// The file of its points.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it has its label files. Users' own clouds hold their labels, and are taken to.
    pub fn is_labelled(&self) -> bool {
        !self.label_files.is_empty()
    }

    /// Whether it is unlabelled though it is not for a benchmark's hidden test.
    pub(super) fn lacks_labels(&self) -> bool {
        !self.is_labelled() && self.split != Some("test")
    }
}

/// A scene in memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Loaded {
    /// Its points.
    pub cloud: Cloud,
    /// Their labels. All points of an unlabelled scene are ignored.
    pub labels: PointLabels,
    /// What was skipped or mended, each with its file.
    pub notes: Vec<String>,
}
