//! Sums and maxima of rows.

use crate::cpu::memory::Buffer;
use crate::cpu::simd::Vector;
use crate::cpu::threads::{self, Disjoint, pieces};
use crate::sparse::{Blend, Segments};

/// Output values in a thread's piece.
const PIECE: usize = 1 << 14;

pub fn blend<V: Vector>(input: &[f32], width: usize, blend: &Blend) -> Buffer {
    let (matrix, mut output, step) = (blend.matrix(), Buffer::new(blend.outputs() * width), PIECE.div_ceil(width));
    let count = matrix.outputs.count();
    threads::each::<V, _>(
        output.chunks_mut(step * width).enumerate(),
        #[inline(always)]
        |(piece, rows)| {
            let (mut row, mut input) = (piece * step % count, &input[piece * step / count * matrix.inputs * width..]);
            for sums in rows.chunks_mut(width) {
                if row == count {
                    (row, input) = (0, &input[matrix.inputs * width..]);
                }
                let terms = matrix.outputs.get(row);
                add_terms(sums, input, &matrix.sources[terms.clone()], &matrix.weights[terms]);
                row += 1;
            }
        },
    );
    output
}

#[inline(always)]
fn add_terms(sums: &mut [f32], input: &[f32], sources: &[u32], weights: &[f32]) {
    let mut terms = sources.iter().zip(weights);
    if let [sum] = sums {
        *sum = terms.map(|(source, weight)| weight * input[*source as usize]).sum();
        return;
    }
    let Some((first, weight)) = terms.next() else { return sums.fill(0.0) };
    let width = sums.len();
    for (sum, value) in sums.iter_mut().zip(&input[*first as usize * width..][..width]) {
        *sum = weight * value;
    }
    for (source, weight) in terms {
        for (sum, value) in sums.iter_mut().zip(&input[*source as usize * width..][..width]) {
            *sum += weight * value;
        }
    }
}

pub fn segment_max<V: Vector>(input: &[f32], width: usize, segments: &Segments) -> Buffer {
    let (mut output, step) = (Buffer::new(segments.count() * width), PIECE.div_ceil(width));
    threads::each::<V, _>(
        output.chunks_mut(step * width).enumerate(),
        #[inline(always)]
        |(piece, maxima)| {
            for (segment, largest) in (piece * step..).zip(maxima.chunks_mut(width)) {
                let rows = segments.get(segment);
                take_largest(largest, &input[rows.start * width..rows.end * width]);
            }
        },
    );
    output
}

#[inline(always)]
fn take_largest(largest: &mut [f32], rows: &[f32]) {
    largest.fill(if rows.is_empty() { 0.0 } else { f32::NEG_INFINITY });
    for row in rows.chunks_exact(largest.len()) {
        for (largest, value) in largest.iter_mut().zip(row) {
            // A NaN must reach the loss.
            *largest = if (*value > *largest) | value.is_nan() { *value } else { *largest };
        }
    }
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
