//! The directions in which features vary most.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;

use super::algebra::{centred_chunks, inner};
use crate::reid::Features;

/// Each pass shrinks a weaker direction against a stronger one by the ratio of their variances. So only directions
/// of nearly equal variance stay mixed, and it matters little which of those are kept.
const PASSES: usize = 8;

/// An orthonormal basis `[features.width(), width]` of the leading principal components, by subspace iteration.
///
/// Decomposing the whole covariance would cost the cube of the features' width, for components that are dropped.
pub(super) fn leading_subspace(
    features: &Features,
    mean: &DVector<f64>,
    width: usize,
    rng: &mut impl RngExt,
) -> DMatrix<f64> {
    if width == features.width() {
        return DMatrix::identity(width, width);
    }
    let mut basis = DMatrix::from_fn(features.width(), width, |_, _| rng.random_range(-1.0..1.0));
    for _ in 0..PASSES {
        let mut stretched = DMatrix::zeros(features.width(), width);
        for chunk in centred_chunks(features, mean) {
            stretched += inner(&chunk.transpose(), &inner(&chunk, &basis));
        }
        basis = stretched.qr().q();
    }
    basis
}
