//! Brings features into f64 matrices, and multiplies those.

use nalgebra::{DMatrix, DVector};

use crate::reid::Features;
use crate::reid::blocks::cut;
use crate::reid::product::dot_products;

/// How many samples or pairs are held in f64 at a time.
pub(super) const CHUNK: usize = 512;

/// `aᵀb`, which is much faster through `gemm` than through nalgebra.
pub(super) fn inner(a: &DMatrix<f64>, b: &DMatrix<f64>) -> DMatrix<f64> {
    let mut product = DMatrix::zeros(a.ncols(), b.ncols());
    dot_products(product.as_mut_slice(), b.as_slice(), a.as_slice(), a.nrows());
    product
}

/// The sum of `xxᵀ` over the columns `x` of `samples`.
pub(super) fn scatter(samples: &DMatrix<f64>) -> DMatrix<f64> {
    let transposed = samples.transpose();
    inner(&transposed, &transposed)
}

/// The mean `[width]` of features that have a row.
pub(super) fn mean(features: &Features) -> DVector<f64> {
    let origin = DVector::zeros(features.width());
    centred_chunks(features, &origin).fold(origin.clone(), |sum, chunk| sum + chunk.column_sum())
        / features.rows() as f64
}

/// The features less `centre`, in order, as matrices `[width, at most CHUNK]`.
pub(super) fn centred_chunks(features: &Features, centre: &DVector<f64>) -> impl Iterator<Item = DMatrix<f64>> {
    let width = features.width();
    cut(features.rows(), width, CHUNK).map(move |rows| {
        let values = features.values(rows.clone());
        DMatrix::from_fn(width, rows.len(), |axis, sample| f64::from(values[sample * width + axis]) - centre[axis])
    })
}
