//! Winograd's F(4×4, 3×3) (Lavin and Gray, 2016): 36 products for each tile of 16 pixels, in place of 144.
//!
//! Tiles and filters are transformed to 36 points, each point is a matrix product over the channels (or, for the
//! weight gradient, over the tiles), and the sums are transformed back.

mod convolve;
mod spectra;
mod tiling;
mod transforms;
mod weight_gradient;

pub use convolve::convolve;
pub use weight_gradient::weight_gradient;

use super::simd::MAX_LANES;
use crate::ConvSpec;

const POINTS: usize = 36;

/// Whether weights of shape `kernel` can take this route.
pub fn suits([outputs, height, width, inputs]: [usize; 4], spec: ConvSpec) -> bool {
    (height, width, spec.stride, spec.padding) == (3, 3, 1, 1) && inputs % MAX_LANES == 0 && outputs % MAX_LANES == 0
}
