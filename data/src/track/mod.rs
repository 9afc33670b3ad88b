//! Videos for training and scoring object trackers.

mod mask;
pub mod online;

pub use mask::Mask;
