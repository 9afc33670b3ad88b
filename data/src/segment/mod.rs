//! Point clouds whose points have classes and instances: datasets, crops and augmentation.

mod augment;
mod dataset;
mod labels;
mod layouts;
mod prediction;
mod scene;
mod scheme;
mod split;
mod statistics;
mod submission;

pub use augment::{Augmentation, Crop, Frame, MAX_CELLS, cells, normalised};
pub use dataset::{Dataset, Options};
pub use labels::{Class, IGNORED, NO_INSTANCE, PointLabels, Role};
pub use layouts::{Layout, scannet_id};
pub use prediction::{Instance, Segmentation};
pub use scene::{Loaded, Scene};
pub use scheme::{ClassRule, LabelScheme, Values};
pub use statistics::{ClassCounts, Statistics};
pub use submission::write_scannet;

pub use crate::error::DataError;
