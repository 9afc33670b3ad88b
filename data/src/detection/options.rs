//! The choices that a dataset's files leave open.

use serde::{Deserialize, Serialize};

/// How to read a dataset.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OpenOptions {
    /// The classes, in index order; a label with another name is an error. Empty: take them from the data.
    pub classes: Vec<String>,
    /// What an image without a label file means.
    pub missing_labels: MissingLabels,
    /// Which pixels the labels refer to, where the annotated size does not tell.
    pub exif: Exif,
}

/// What an image without a label file means. An *empty* label file always means an image without objects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MissingLabels {
    /// It has no objects, but a split with over 20% of such images is refused.
    #[default]
    Refuse,
    /// It has no objects.
    Background,
    /// It has not been labelled, and is left out.
    Skip,
}

/// Which pixels the labels of an image with an EXIF orientation refer to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Exif {
    /// The image as a viewer shows it.
    #[default]
    Upright,
    /// The image as it is stored, which is what older labelling tools showed.
    Stored,
}
