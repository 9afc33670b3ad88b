//! A checked view of embeddings.

use std::ops::Range;

use rayon::prelude::*;

use super::product::dot;
use crate::MetricError;

/// The floor under a norm, which makes a zero feature normalise to zero.
const MIN_NORM: f32 = 1e-12;
/// A squared distance is at most four times the larger squared norm. The rest is room for rounding.
const MAX_SQUARED_NORM: f32 = f32::MAX / 8.0;

/// Borrowed embeddings `[rows, width]`, one image to a row, all finite.
#[derive(Clone, Debug)]
pub struct Features<'a> {
    values: &'a [f32],
    width: usize,
    norms: Vec<Norm>,
}

/// A row's length, in the forms that the distances use.
#[derive(Clone, Copy, Debug)]
pub(super) struct Norm {
    pub(super) squared: f32,
    pub(super) inverse: f32,
}

impl<'a> Features<'a> {
    /// Views `values` as rows of `width`. There may be no rows.
    ///
    /// # Errors
    ///
    /// If the values do not make whole rows, or a row is not finite: [`MetricError::NonFiniteFeature`] says which.
    pub fn new(values: &'a [f32], width: usize) -> Result<Self, MetricError> {
        if width == 0 || !values.len().is_multiple_of(width) {
            return Err(MetricError::RaggedFeatures { values: values.len(), width });
        }
        let norm = |squared: f32| Norm { squared, inverse: squared.sqrt().max(MIN_NORM).recip() };
        let norms: Vec<_> = values.par_chunks(width).map(|row| norm(dot(row, row))).collect();
        match norms.iter().position(|norm| norm.squared.is_nan() || norm.squared > MAX_SQUARED_NORM) {
            Some(row) => Err(MetricError::NonFiniteFeature { row }),
            None => Ok(Self { values, width, norms }),
        }
    }

    /// The number of images.
    pub fn rows(&self) -> usize {
        self.norms.len()
    }

    /// The number of values for each image.
    pub fn width(&self) -> usize {
        self.width
    }

    pub(super) fn values(&self, rows: Range<usize>) -> &'a [f32] {
        &self.values[rows.start * self.width..rows.end * self.width]
    }

    pub(super) fn row(&self, row: usize) -> &'a [f32] {
        self.values(row..row + 1)
    }

    pub(super) fn norms(&self) -> &[Norm] {
        &self.norms
    }

    pub(super) fn expect_width(&self, expected: usize) -> Result<(), MetricError> {
        if self.width == expected { Ok(()) } else { Err(MetricError::WidthMismatch { expected, found: self.width }) }
    }

    pub(super) fn expect_labels(&self, split: &'static str, labels: usize) -> Result<(), MetricError> {
        if self.rows() == labels { Ok(()) } else { Err(MetricError::LabelCount { split, rows: self.rows(), labels }) }
    }
}
