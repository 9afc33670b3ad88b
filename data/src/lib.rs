//! Geometry, dataset readers and augmentation for Surefoot.

pub mod augment;
pub mod draw;
pub mod geometry;
pub mod picture;
pub mod random;
pub mod synthetic;

pub use geometry::{Detection, Object, Rect, Size, WeightedBox, shape_iou};
