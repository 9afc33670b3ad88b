//! Evaluation protocols for Surefoot, in plain Rust with no tensor library.
//!
//! Each task has a module: [`detection::Evaluator`] takes one image at a time and then concludes with its scores, and
//! [`reid::Ranker`] ranks a gallery for each query. Figures are fractions from 0 to 1. One that the data leaves
//! undefined is `None`, and an evaluation that defines none is a [`MetricError`], never a score.

mod curve;
pub mod detection;
mod error;
pub mod lidar;
pub mod reid;
pub mod segment;
pub mod track;

pub use error::MetricError;
