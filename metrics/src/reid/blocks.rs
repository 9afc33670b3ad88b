//! Computes a distance matrix a few rows at a time.

use std::ops::Range;

use rayon::prelude::*;

use super::product::dot_products;
use super::{Distance, Features};

/// 512 MB. Each block reads the whole gallery, so smaller ones would leave a large gallery waiting on memory.
const MAX_BLOCK_VALUES: usize = 128_000_000;

/// Cuts `rows` rows of `columns` values into blocks of nearly one size, each of at most `max_rows`.
pub(super) fn cut(rows: usize, columns: usize, max_rows: usize) -> impl Iterator<Item = Range<usize>> {
    let count = rows.div_ceil(max_rows.min(MAX_BLOCK_VALUES / columns.max(1)).max(1));
    let size = rows.div_ceil(count.max(1)).max(1);
    (0..rows).step_by(size).map(move |start| start..rows.min(start + size))
}

/// The distances from one set of features to another, in a buffer that each block reuses.
pub(super) struct DistanceBlocks<'a> {
    from: &'a Features<'a>,
    to: &'a Features<'a>,
    distance: Distance,
    buffer: Vec<f32>,
}

impl<'a> DistanceBlocks<'a> {
    pub(super) fn new(from: &'a Features<'a>, to: &'a Features<'a>, distance: Distance) -> Self {
        Self { from, to, distance, buffer: Vec::new() }
    }

    /// The block `[rows, columns]` of the matrix. There must be a column.
    pub(super) fn compute(&mut self, rows: Range<usize>, columns: Range<usize>) -> &mut [f32] {
        let Self { from, to, distance, .. } = *self;
        let size = rows.len() * columns.len();
        if self.buffer.len() < size {
            self.buffer = vec![0.0; size];
        }
        let block = &mut self.buffer[..size];
        dot_products(block, from.values(rows.clone()), to.values(columns.clone()), from.width());
        let (row_norms, column_norms) = (&from.norms()[rows], &to.norms()[columns]);
        block.par_chunks_mut(column_norms.len()).zip(row_norms).for_each(|(row, &row_norm)| {
            for (value, &column_norm) in row.iter_mut().zip(column_norms) {
                *value = distance.of(*value, row_norm, column_norm);
            }
        });
        block
    }
}
