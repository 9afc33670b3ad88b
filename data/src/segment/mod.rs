//! Point clouds whose points have classes and instances: datasets, crops and augmentation.

mod labels;

pub use labels::{Class, IGNORED, NO_INSTANCE, PointLabels, Role};
