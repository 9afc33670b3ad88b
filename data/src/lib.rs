//! Geometry, dataset readers and augmentation for Surefoot.
//!
//! [`geometry`] has the types that everything else shares. [`detection`] indexes a dataset and loads its records as a
//! [`picture::Picture`] with objects, [`augment`] turns those into training samples, and [`draw`] shows the results.
//! [`reid`] reads, samples and augments images of people for re-identification. Nothing here knows about tensors.

pub mod augment;
pub mod cloud;
pub mod detection;
pub mod draw;
mod error;
mod files;
pub mod geometry;
pub mod lidar;
pub mod npy;
mod outline;
pub mod picture;
pub mod random;
pub mod reid;
pub mod segment;
pub mod synthetic;
pub mod track;

pub use geometry::{Detection, Object, Rect, Size, WeightedBox, shape_iou};
