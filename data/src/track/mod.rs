//! Videos for training and scoring object trackers.
//!
//! [`Dataset::open`] recognises a layout and indexes its [`Sequence`]s without opening a frame. [`Sampling`] cuts
//! training samples from a sequence, and [`write_boxes`], [`Mask::save`] and [`write_submission`] store results.

pub(crate) mod affine;
pub(crate) mod blob;
mod dataset;
mod layouts;
mod mask;
mod numbered;
pub mod online;
mod results;
mod sampling;
mod sequence;

pub use dataset::{Dataset, Layout, Options};
pub use mask::Mask;
pub use results::{Tracked, write_boxes, write_submission};
pub use sampling::{Crop, Sample, Sampling, proposals};
pub use sequence::Sequence;

pub use crate::error::DataError;
