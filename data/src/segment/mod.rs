//! Point clouds whose points have classes and instances: datasets, crops and augmentation.

mod dataset;
mod labels;
mod layouts;
mod scene;
mod scheme;
mod split;
mod statistics;

pub use dataset::{Dataset, Options};
pub use labels::{Class, IGNORED, NO_INSTANCE, PointLabels, Role};
pub use layouts::{Layout, scannet_id};
pub use scene::{Loaded, Scene};
pub use scheme::{ClassRule, LabelScheme, Values};
pub use statistics::{ClassCounts, Statistics};

pub use crate::error::DataError;
