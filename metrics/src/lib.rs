//! Evaluation protocols for Surefoot, in plain Rust with no tensor library.
//!
//! Each task has a module with an evaluator, which takes one sample at a time and then concludes with its scores:
//! see [`detection::Evaluator`]. Figures are fractions from 0 to 1. One that the data leaves undefined is `None`,
//! and an evaluation that defines none is a [`MetricError`], never a score.

mod curve;
pub mod detection;
mod error;

pub use error::MetricError;
