//! Sparse convolution with its weight gradient, blends and segment maxima.

mod conv;
mod rows;

pub use conv::{convolve, weight_gradient};
pub use rows::{blend, segment_max, segment_max_backward};
