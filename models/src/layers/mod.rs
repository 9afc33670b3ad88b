//! The layers that all networks here are made of.

mod conv;
mod draw;
mod norm;
mod rows;

pub use conv::{Conv, ConvConfig, ConvNorm, PlainConv, chain, pixel_array};
pub use draw::{draw, randomise};
pub(crate) use draw::{fan_in, normal, uniform};
pub use norm::{NormTuning, RowNorm};
pub use rows::{Linear, LinearNorm, SparseConv, products};
