//! A 3×3 convolution of each channel by itself. A thread has one vector of the result, so nothing is added atomically.

use burn::backend::ops::FloatTensorOps;
use burn::tensor::DType;
use burn_cubecl::CubeBackend;
use cubecl::prelude::*;

use super::resample::{Extent, extent};
use super::{CubeTensor, arg, block, dims, element, empty, lanes, spread};
use crate::Dims;

#[cube(launch_unchecked)]
fn convolve_kernel<F: Float, N: Size>(
    input: &[Vector<F, N>],
    weights: &[Vector<f32, N>],
    output: &mut [Vector<F, N>],
    from: &Extent,
    to: &Extent,
    #[comptime] stride: usize,
    #[comptime] transposed: bool,
    #[define(F)] _element: ElemType,
) {
    if ABSOLUTE_POS < output.len() {
        let (vector, pixel) = (ABSOLUTE_POS % to.vectors, ABSOLUTE_POS / to.vectors);
        let (column, row, image) = (pixel % to.width, pixel / to.width % to.height, pixel / to.width / to.height);
        let mut sum = Vector::<f32, N>::new(0f32);
        #[unroll]
        for tap in 0..9usize {
            // Both are one more than the place, so that neither is ever negative.
            let mut y = row * stride + tap / 3;
            let mut x = column * stride + tap % 3;
            if transposed {
                y = row + 1 + 2 * stride - tap / 3;
                x = column + 1 + 2 * stride - tap % 3;
                y = select(y.is_multiple_of(stride) && x.is_multiple_of(stride), y / stride - 1, 0usize);
                x = x / stride - 1;
            }
            if y >= 1 && y <= from.height && x >= 1 && x <= from.width {
                let value = input[((image * from.height + y - 1) * from.width + x - 1) * to.vectors + vector];
                sum += Vector::<f32, N>::cast_from(value) * weights[tap * to.vectors + vector];
            }
        }
        output[ABSOLUTE_POS] = Vector::cast_from(sum);
    }
}

/// A map of shape `to` from `input` and `weights`, `[9, channels]`. `transposed`, it is the gradient at the input.
pub fn convolve(input: &CubeTensor, weights: &CubeTensor, stride: usize, to: Dims, transposed: bool) -> CubeTensor {
    let (lanes, output) = (lanes(DType::F32, to.channels), empty(input, to.array(), input.dtype));
    if to.count() > 0 {
        let ([from, by, into], grid) = ([input, weights, &output].map(arg), spread(to.count() / lanes));
        let [before, after] = [dims(input), to].map(|dims| extent(dims, lanes));
        // SAFETY: see the module above.
        unsafe {
            convolve_kernel::launch_unchecked(
                &input.client,
                grid,
                block(),
                lanes,
                from,
                by,
                into,
                before,
                after,
                stride,
                transposed,
                element(input),
            )
        };
    }
    output
}

#[cube(launch_unchecked)]
fn products_kernel<F: Float, N: Size>(
    input: &[Vector<F, N>],
    gradient: &[Vector<F, N>],
    parts: &mut [Vector<f32, N>],
    from: &Extent,
    to: &Extent,
    #[comptime] stride: usize,
    #[define(F)] _element: ElemType,
) {
    if ABSOLUTE_POS < parts.len() {
        let (vector, tap, line) =
            (ABSOLUTE_POS % to.vectors, ABSOLUTE_POS / to.vectors % 9, ABSOLUTE_POS / to.vectors / 9);
        let y = line % to.height * stride + tap / 3;
        let mut sum = Vector::<f32, N>::new(0f32);
        for column in 0..to.width {
            let x = column * stride + tap % 3;
            if y >= 1 && y <= from.height && x >= 1 && x <= from.width {
                let value =
                    input[((line / to.height * from.height + y - 1) * from.width + x - 1) * to.vectors + vector];
                sum += Vector::<f32, N>::cast_from(value)
                    * Vector::<f32, N>::cast_from(gradient[(line * to.width + column) * to.vectors + vector]);
            }
        }
        parts[ABSOLUTE_POS] = sum;
    }
}

/// `[9, channels]`, from the sums of each row of the `gradient`.
pub fn weight_gradient(input: &CubeTensor, gradient: &CubeTensor, stride: usize) -> CubeTensor {
    let to = dims(gradient);
    if to.count() == 0 {
        return super::pointwise::zeros(input, [9, to.channels]);
    }
    let (lanes, parts) =
        (lanes(DType::F32, to.channels), empty(input, [to.batch * to.height, 9 * to.channels], DType::F32));
    let ([left, right, into], grid) =
        ([input, gradient, &parts].map(arg), spread(to.batch * to.height * 9 * to.channels / lanes));
    let [before, after] = [dims(input), to].map(|dims| extent(dims, lanes));
    // SAFETY: see the module above.
    unsafe {
        products_kernel::launch_unchecked(
            &input.client,
            grid,
            block(),
            lanes,
            left,
            right,
            into,
            before,
            after,
            stride,
            element(input),
        )
    };
    CubeBackend::float_reshape(CubeBackend::float_sum_dim(parts, 0), [9, to.channels].into())
}
