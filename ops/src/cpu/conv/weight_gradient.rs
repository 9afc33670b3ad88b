//! The weight gradient as a matrix product: the output's gradient, transposed, times the gathered windows.

use super::sum_parts;
use super::windows::Windows;
use crate::Precision;
use crate::cpu::Map;
use crate::cpu::memory::Buffer;
use crate::cpu::product::{Product, pair_rows};
use crate::cpu::simd::Vector;
use crate::cpu::threads::{self, Disjoint, even_step, pieces};

/// With these, both gathered blocks and the sums stay in the second cache.
const WINDOWS: usize = 128;
const OUTPUTS: usize = 256;
const DEPTH: usize = 256;

/// `[outputs, depth]`, for a `gradient` with one pixel for each of the `windows`.
pub fn direct<V: Vector>(windows: &Windows, gradient: Map, precision: Precision) -> Buffer {
    let (count, depth, outputs) = (windows.count(), windows.depth(), gradient.dims.channels);
    let gradient = Windows::pixels(gradient);
    assert_eq!(count, gradient.count());
    let (output_step, depth_step) = (even_step(outputs, OUTPUTS, 1), even_step(depth, DEPTH, V::PANEL));
    // Small weights give too few blocks for the threads, so the windows are shared out too.
    let block_count = outputs.div_ceil(output_step) * depth.div_ceil(depth_step);
    let shares = pieces(count, count.div_ceil((8 * threads::count()).div_ceil(block_count)).max(WINDOWS));
    let mut parts = Buffer::new(shares.len() * outputs * depth);
    let mut blocks = Vec::new();
    for (part, share) in shares.enumerate() {
        for rows in pieces(outputs, output_step) {
            blocks.extend(pieces(depth, depth_step).map(|columns| (part, share.clone(), rows.clone(), columns)));
        }
    }

    let (left_pitch, pitch) = (Windows::pitch(output_step), Windows::pitch(depth_step));
    // Columns past the last are multiplied and dropped. As zeros they cannot be slow subnormals.
    let scratch =
        || (Buffer::new(WINDOWS * left_pitch), Buffer::zeroed(WINDOWS * pitch), Buffer::new(output_step * pitch));
    let results = Disjoint::new(&mut parts);
    // SAFETY: blocks lie within the matrices and do not overlap, and the scratch has room for the largest.
    threads::each_with(blocks.into_iter(), scratch, |(left, right, sums), (part, share, rows, columns)| unsafe {
        V::enable(
            #[inline(always)]
            || {
                for piece in pieces(share.len(), even_step(share.len(), WINDOWS, 2)) {
                    let taken = share.start + piece.start..share.start + piece.end;
                    gradient.gather::<V>(taken.clone(), rows.clone(), left, left_pitch);
                    windows.gather::<V>(taken, columns.clone(), right, pitch);
                    if precision == Precision::Bf16 {
                        pair_rows(left, piece.len(), rows.len(), left_pitch);
                        pair_rows(right, piece.len(), columns.len(), pitch);
                    }
                    for column in (0..columns.len()).step_by(V::PANEL) {
                        let product = Product {
                            rows: rows.len(),
                            depth: piece.len().div_ceil(precision.per_word()),
                            left: left.as_ptr(),
                            left_row_step: 1,
                            left_depth_step: left_pitch,
                            right: right.as_ptr().add(column),
                            right_pitch: pitch,
                            output: sums.as_mut_ptr().add(column),
                            output_pitch: pitch,
                            accumulate: piece.start > 0,
                            ahead: (right.as_ptr(), 0),
                        };
                        product.run::<V>(precision);
                    }
                }
                for (row, sums) in rows.zip(sums.chunks(pitch)) {
                    sums.as_ptr().copy_to_nonoverlapping(
                        results.at((part * outputs + row) * depth + columns.start),
                        columns.len(),
                    );
                }
            },
        )
    });
    sum_parts::<V>(parts, outputs * depth)
}
