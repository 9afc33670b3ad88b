//! Sums and maxima of rows.

use crate::cpu::memory::Buffer;
use crate::cpu::simd::Vector;
use crate::cpu::threads::{self, Disjoint, pieces};
use crate::sparse::{Matrix, Segments};

/// Output values in a thread's piece.
const PIECE: usize = 1 << 14;

/// `count` rows of this `width`, each of which `fill` writes whole.
fn rows_of<V: Vector>(count: usize, width: usize, fill: impl Fn(usize, &mut [f32]) + Sync) -> Buffer {
    let (mut output, step) = (Buffer::new(count * width), PIECE.div_ceil(width));
    threads::each::<V, _>(
        output.chunks_mut(step * width).enumerate(),
        #[inline(always)]
        |(piece, rows)| {
            for (row, values) in rows.chunks_mut(width).enumerate() {
                fill(piece * step + row, values);
            }
        },
    );
    output
}

pub fn blend<V: Vector>(input: &[f32], width: usize, matrix: &Matrix) -> Buffer {
    rows_of::<V>(
        matrix.outputs.count(),
        width,
        #[inline(always)]
        |row, sums| {
            sums.fill(0.0);
            for term in matrix.outputs.get(row) {
                let (source, weight) = (&input[matrix.sources[term] as usize * width..][..width], matrix.weights[term]);
                for (sum, value) in sums.iter_mut().zip(source) {
                    *sum += weight * value;
                }
            }
        },
    )
}

pub fn segment_max<V: Vector>(input: &[f32], width: usize, segments: &Segments) -> Buffer {
    rows_of::<V>(
        segments.count(),
        width,
        #[inline(always)]
        |segment, largest| {
            let rows = segments.get(segment);
            largest.fill(if rows.is_empty() { 0.0 } else { f32::NEG_INFINITY });
            for row in input[rows.start * width..rows.end * width].chunks_exact(width) {
                for (largest, value) in largest.iter_mut().zip(row) {
                    // A NaN must reach the loss.
                    *largest = if *value > *largest || value.is_nan() { *value } else { *largest };
                }
            }
        },
    )
}

/// Replaces the `input` of [`segment_max`] by its gradient.
pub fn segment_max_backward<V: Vector>(input: &mut [f32], output: &[f32], gradient: &[f32], segments: &Segments) {
    let width = output.len() / segments.count().max(1);
    assert_eq!(input.len(), segments.rows() * width);
    let values = Disjoint::new(input);
    threads::each::<V, _>(
        pieces(segments.count(), 64),
        #[inline(always)]
        |own| {
            let mut left = vec![0.0; width];
            for segment in own {
                let (rows, largest) = (segments.get(segment), &output[segment * width..][..width]);
                left.copy_from_slice(&gradient[segment * width..][..width]);
                // SAFETY: segments lie within the input and do not overlap.
                let rows = unsafe { std::slice::from_raw_parts_mut(values.at(rows.start * width), rows.len() * width) };
                for row in rows.chunks_exact_mut(width) {
                    for ((value, left), largest) in row.iter_mut().zip(&mut left).zip(largest) {
                        (*value, *left) = if *value == *largest { (*left, 0.0) } else { (0.0, *left) };
                    }
                }
            }
        },
    );
}
