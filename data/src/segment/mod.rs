//! Point clouds whose points have classes and instances: datasets, crops and augmentation.

pub mod augment;
mod labels;
mod prediction;
mod submission;

pub use labels::{Class, IGNORED, NO_INSTANCE, PointLabels, Role};
pub use prediction::{Instance, Segmentation};
pub use submission::write_scannet;
