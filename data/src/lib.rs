//! Geometry, dataset readers and augmentation for Surefoot.
//!
//! [`geometry`] has the types that everything else shares. [`detection`] indexes a dataset and loads its records as a
//! [`picture::Picture`] with objects, [`augment`] turns those into training samples, and [`draw`] shows the results.
//! Nothing here knows about tensors.

pub mod augment;
pub mod detection;
pub mod draw;
pub mod geometry;
pub mod picture;
pub mod random;
pub mod synthetic;

pub use geometry::{Detection, Object, Rect, Size, WeightedBox, shape_iou};
