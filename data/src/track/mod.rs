//! Videos for training and scoring object trackers.

mod mask;

pub use mask::Mask;
