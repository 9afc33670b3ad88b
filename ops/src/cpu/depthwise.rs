//! A 3×3 convolution of each channel by itself. It is bound by memory, so each map is read once, a row at a time.

use super::Map;
use super::conv::sum_parts;
use super::memory::Buffer;
use super::simd::Vector;
use super::threads::{self, pieces};
use crate::Dims;

/// Rows of the output whose products are summed by one thread.
const ROWS: usize = 16;

/// The place in a map of this `length` that `tap` joins to `place` of the result, if any. `transposed`, the map is the smaller.
#[inline(always)]
fn source(place: usize, tap: usize, [stride, length]: [usize; 2], transposed: bool) -> Option<usize> {
    let found = match transposed {
        false => (place * stride + tap).checked_sub(1),
        true => (place + 1).checked_sub(tap).filter(|far| far % stride == 0).map(|far| far / stride),
    };
    found.filter(|found| *found < length)
}

#[inline(always)]
fn add_products(sums: &mut [f32], left: &[f32], right: &[f32]) {
    sums.iter_mut().zip(left).zip(right).for_each(|((sum, left), right)| *sum += left * right);
}

/// A map of shape `dims` from `input` and `weights`, `[9, channels]`. `transposed`, it is the gradient at the input.
pub fn convolve<V: Vector>(input: Map, weights: &[f32], stride: usize, dims: Dims, transposed: bool) -> Buffer {
    let (mut output, channels) = (Buffer::new(dims.count()), dims.channels);
    threads::each::<V, _>(
        output.chunks_mut((dims.width * channels).max(1)).enumerate(),
        #[inline(always)]
        |(line, row)| {
            row.fill(0.0);
            for (tap, weights) in weights.chunks(channels).enumerate() {
                let Some(y) = source(line % dims.height, tap / 3, [stride, input.dims.height], transposed) else {
                    continue;
                };
                for (place, sums) in row.chunks_mut(channels).enumerate() {
                    if let Some(x) = source(place, tap % 3, [stride, input.dims.width], transposed) {
                        add_products(sums, input.pixel(line / dims.height, y, x), weights);
                    }
                }
            }
        },
    );
    output
}

/// `[9, channels]`.
pub fn weight_gradient<V: Vector>(input: Map, gradient: Map, stride: usize) -> Buffer {
    let Dims { batch, height, width, channels } = gradient.dims;
    let mut parts = Buffer::zeroed((batch * height).div_ceil(ROWS).max(1) * 9 * channels);
    threads::each::<V, _>(
        parts.chunks_mut(9 * channels).zip(pieces(batch * height, ROWS)),
        #[inline(always)]
        |(part, lines)| {
            for line in lines {
                for (tap, sums) in part.chunks_mut(channels).enumerate() {
                    let Some(y) = source(line % height, tap / 3, [stride, input.dims.height], false) else { continue };
                    for place in 0..width {
                        if let Some(x) = source(place, tap % 3, [stride, input.dims.width], false) {
                            add_products(
                                sums,
                                input.pixel(line / height, y, x),
                                gradient.pixel(line / height, line % height, place),
                            );
                        }
                    }
                }
            }
        },
    );
    sum_parts::<V>(parts, 9 * channels)
}
