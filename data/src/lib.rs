//! Geometry, dataset readers and augmentation for Surefoot.

pub mod geometry;

pub use geometry::{Detection, Object, Rect, Size, WeightedBox, shape_iou};
