//! Sums and maxima of rows. A thread has one value of the result, so nothing is added atomically.

use burn::backend::ops::{FloatTensorOps, IntTensorOps};
use burn::tensor::TensorData;
use burn_cubecl::CubeBackend;
use cubecl::prelude::*;

use super::{CubeTensor, arg, block, count, element, empty, lanes, spread};
use crate::sparse::{Blend, Segments};

/// The last side of a tensor.
pub fn width(rows: &CubeTensor) -> usize {
    rows.meta.shape().last().copied().unwrap_or(1)
}

/// Row numbers beside `like`. A kernel reads them as `u32`.
pub fn upload(like: &CubeTensor, rows: Vec<u32>) -> CubeTensor {
    let (length, rows): (_, Vec<i32>) = (rows.len(), rows.into_iter().map(u32::cast_signed).collect());
    CubeBackend::int_from_data(TensorData::new(rows, [length]), &like.device)
}

#[cube(launch_unchecked)]
fn blend_kernel<F: Float, N: Size>(
    input: &[Vector<F, N>],
    bounds: &[u32],
    sources: &[u32],
    weights: &[f32],
    output: &mut [Vector<F, N>],
    vectors: usize,
    inputs: usize,
    #[define(F)] _element: ElemType,
) {
    if ABSOLUTE_POS < output.len() {
        let (line, count) = (ABSOLUTE_POS / vectors, bounds.len() - 1);
        let (row, column) = (line % count, line / count * inputs * vectors + ABSOLUTE_POS % vectors);
        let mut sum = Vector::<f32, N>::new(0f32);
        for term in bounds[row] as usize..bounds[row + 1] as usize {
            sum += Vector::<f32, N>::cast_from(input[sources[term] as usize * vectors + column])
                * Vector::new(weights[term]);
        }
        output[ABSOLUTE_POS] = Vector::cast_from(sum);
    }
}

pub fn blend(input: &CubeTensor, blend: &Blend) -> CubeTensor {
    let (matrix, shape, lanes) = (blend.matrix(), [blend.outputs(), width(input)], lanes(input.dtype, width(input)));
    if matrix.sources.is_empty() || shape[0] == 0 {
        return super::sparse::zeros(input, shape, input.dtype);
    }
    let send = || {
        let [bounds, sources] =
            [matrix.outputs.bounds.to_vec(), matrix.sources.clone()].map(|rows| upload(input, rows));
        [bounds, sources, CubeBackend::float_from_data(TensorData::from(&matrix.weights[..]), &input.device)]
    };
    let [bounds, sources, weights] = Some(matrix.on_gpu.get_or_init(send))
        .filter(|sent| sent[0].device == input.device)
        .cloned()
        .unwrap_or_else(send);
    let output = empty(input, shape, input.dtype);
    // SAFETY: see the module above. A matrix's sources lie within its inputs.
    unsafe {
        let (grid, [from, bounds, sources, weights, to]) =
            (spread(count(&output) / lanes), [input, &bounds, &sources, &weights, &output].map(arg));
        let (client, vectors) = (&input.client, shape[1] / lanes);
        blend_kernel::launch_unchecked(
            client,
            grid,
            block(),
            lanes,
            from,
            bounds,
            sources,
            weights,
            to,
            vectors,
            matrix.inputs,
            element(input),
        );
    }
    output
}

#[cube(launch_unchecked)]
fn max_kernel<F: Float>(input: &[F], bounds: &[u32], output: &mut [F], width: usize, #[define(F)] _element: ElemType) {
    if ABSOLUTE_POS < output.len() {
        let (segment, column) = (ABSOLUTE_POS / width, ABSOLUTE_POS % width);
        let first = bounds[segment] as usize;
        let mut largest = 0f32;
        for row in first..bounds[segment + 1] as usize {
            let value = f32::cast_from(input[row * width + column]);
            largest = select(row == first || value > largest || value.is_nan(), value, largest);
        }
        output[ABSOLUTE_POS] = F::cast_from(largest);
    }
}

pub fn segment_max(input: &CubeTensor, segments: &Segments) -> CubeTensor {
    let shape = [segments.count(), width(input)];
    if count(input) == 0 {
        return super::sparse::zeros(input, shape, input.dtype);
    }
    let (bounds, output) = (upload(input, segments.bounds.to_vec()), empty(input, shape, input.dtype));
    // SAFETY: see the module above.
    unsafe {
        let (grid, [from, bounds, to]) = (spread(count(&output)), [input, &bounds, &output].map(arg));
        max_kernel::launch_unchecked(&input.client, grid, block(), from, bounds, to, shape[1], element(input));
    }
    output
}

#[cube(launch_unchecked)]
fn max_gradient_kernel<F: Float>(
    gradient: &[F],
    input: &[F],
    output: &[F],
    bounds: &[u32],
    result: &mut [F],
    width: usize,
    #[define(F)] _element: ElemType,
) {
    if ABSOLUTE_POS < output.len() {
        let (segment, column) = (ABSOLUTE_POS / width, ABSOLUTE_POS % width);
        let largest = f32::cast_from(output[ABSOLUTE_POS]);
        let mut left = f32::cast_from(gradient[ABSOLUTE_POS]);
        for row in bounds[segment] as usize..bounds[segment + 1] as usize {
            let is_largest = f32::cast_from(input[row * width + column]) == largest;
            result[row * width + column] = F::cast_from(select(is_largest, left, 0f32));
            left = select(is_largest, 0f32, left);
        }
    }
}

pub fn segment_max_gradient(
    gradient: &CubeTensor,
    input: &CubeTensor,
    output: &CubeTensor,
    segments: &Segments,
) -> CubeTensor {
    let result = empty(input, [segments.rows(), width(input)], input.dtype);
    if count(input) > 0 {
        let bounds = upload(input, segments.bounds.to_vec());
        // SAFETY: see the module above.
        unsafe {
            let (grid, [gradient, from, largest, bounds, to]) =
                (spread(count(output)), [gradient, input, output, &bounds, &result].map(arg));
            let (client, width) = (&input.client, width(input));
            max_gradient_kernel::launch_unchecked(
                client,
                grid,
                block(),
                gradient,
                from,
                largest,
                bounds,
                to,
                width,
                element(input),
            );
        }
    }
    result
}
