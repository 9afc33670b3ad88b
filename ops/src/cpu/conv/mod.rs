//! Channels-last convolution and its two gradients.
//!
//! Most 3×3 layers go through Winograd's algorithm, always in f32: it saves more than bf16 would, and it magnifies
//! rounding. The others are matrix products over gathered rows, in the precision asked for.

mod direct;
mod filters;
mod finish;
mod weight_gradient;
mod windows;

pub use filters::Filters;
pub use finish::Finish;

use super::memory::Buffer;
use super::simd::Vector;
use super::{Map, threads, winograd};
use crate::{ConvSpec, Dims};
use direct::Placement;
use windows::{Axis, Windows};

/// `input` convolved with `weights` of shape `[outputs, height, width, inputs]`.
pub fn forward<V: Vector>(input: Map, weights: &[f32], kernel: [usize; 4], spec: ConvSpec, finish: &Finish) -> Buffer {
    let dims = spec.output(input.dims, kernel);
    let mut output = Buffer::new(dims.count());
    let filters = Filters::forward(weights, kernel);
    if winograd::suits(kernel, spec) {
        winograd::convolve::<V>(input, &filters, finish, &mut output);
    } else {
        let windows = Windows::forward(input, kernel, spec);
        direct::convolve::<V>(&windows, &filters, spec.precision, Placement::dense(dims), finish, &mut output);
    }
    output
}

/// The gradient at an input of shape `dims`, from the `gradient` at the output.
pub fn input_gradient<V: Vector>(
    gradient: Map,
    weights: &[f32],
    kernel: [usize; 4],
    spec: ConvSpec,
    dims: Dims,
) -> Buffer {
    let mut output = Buffer::new(dims.count());
    if winograd::suits(kernel, spec) {
        let filters = Filters::backward(weights, kernel, [&[2, 1, 0]; 2]);
        winograd::convolve::<V>(gradient, &filters, &Finish::NONE, &mut output);
        return output;
    }
    // Pixels at the same offset within the stride meet the same taps, so each offset is a small dense convolution.
    for row_offset in 0..spec.stride {
        for column_offset in 0..spec.stride {
            let (rows, row_taps) = Axis::backward(dims.height, kernel[1], spec, row_offset);
            let (columns, column_taps) = Axis::backward(dims.width, kernel[2], spec, column_offset);
            let windows = Windows { source: gradient, rows, columns };
            let filters = Filters::backward(weights, kernel, [&row_taps, &column_taps]);
            let placement = Placement { dims, step: spec.stride, offset: [row_offset, column_offset] };
            direct::convolve::<V>(&windows, &filters, spec.precision, placement, &Finish::NONE, &mut output);
        }
    }
    output
}

/// The gradient at weights of shape `kernel`, from the `gradient` at the output.
pub fn weight_gradient<V: Vector>(input: Map, gradient: Map, kernel: [usize; 4], spec: ConvSpec) -> Buffer {
    if gradient.values.is_empty() {
        Buffer::zeroed(kernel.iter().product())
    } else if winograd::suits(kernel, spec) {
        winograd::weight_gradient::<V>(input, gradient)
    } else {
        weight_gradient::direct::<V>(&Windows::forward(input, kernel, spec), gradient, spec.precision)
    }
}

/// Adds up partial results of `length` values each, always in the same order.
pub fn sum_parts<V: Vector>(parts: Buffer, length: usize) -> Buffer {
    const PIECE: usize = 1 << 13;
    if parts.len() == length {
        return parts;
    }
    let mut total = Buffer::new(length);
    threads::each::<V, _>(
        total.chunks_mut(PIECE).enumerate(),
        #[inline(always)]
        |(index, total)| {
            total.fill(0.0);
            for part in parts.chunks(length) {
                for (sum, value) in total.iter_mut().zip(&part[index * PIECE..]) {
                    *sum += value;
                }
            }
        },
    );
    total
}
