//! Kernels that take each value by itself.

use burn::backend::ops::FloatTensorOps;
use burn::tensor::{DType, FloatDType, Shape};
use burn_cubecl::CubeBackend;
use cubecl::prelude::*;

use super::{CubeTensor, arg, block, count, dense, dims, element, empty, lanes, spread};
use crate::PixelScale;

pub fn zeros(like: &CubeTensor, shape: impl Into<Shape>) -> CubeTensor {
    dense(CubeBackend::float_zeros(shape.into(), &like.device, FloatDType::F32))
}

#[cube(launch_unchecked)]
fn recast_kernel<I: Float, O: Float, N: Size>(
    source: &[I],
    target: &mut [Vector<O, N>],
    source_width: usize,
    target_vectors: usize,
    #[define(I, O)] _elements: [ElemType; 2],
) {
    if ABSOLUTE_POS < target.len() {
        let row = ABSOLUTE_POS / target_vectors;
        let first = ABSOLUTE_POS % target_vectors * N::value();
        let mut vector = Vector::<O, N>::new(O::from_int(0));
        #[unroll]
        for lane in 0..N::value() {
            if first + lane < source_width {
                vector.insert(lane, O::cast_from(source[row * source_width + first + lane]));
            }
        }
        target[ABSOLUTE_POS] = vector;
    }
}

/// A dense `map` in `dtype`, with its channels cut or padded with zeros to this many.
pub fn recast(map: CubeTensor, channels: usize, dtype: DType) -> CubeTensor {
    if (dims(&map).channels, map.dtype) == (channels, dtype) { dense(map) } else { converted(map, channels, dtype) }
}

#[cfg(feature = "cuda")]
pub fn copy(map: CubeTensor) -> CubeTensor {
    converted(map.clone(), dims(&map).channels, map.dtype)
}

fn converted(map: CubeTensor, channels: usize, dtype: DType) -> CubeTensor {
    let ([first, second, third, width], map) = (dims(&map).array(), dense(map));
    let (target, lanes) = (empty(&map, [first, second, third, channels], dtype), lanes(DType::F32, channels));
    if count(&target) > 0 {
        // SAFETY: see the module above.
        unsafe {
            recast_kernel::launch_unchecked(
                &map.client,
                spread(count(&target) / lanes),
                block(),
                lanes,
                arg(&map),
                arg(&target),
                width,
                channels / lanes,
                [&map, &target].map(element),
            );
        }
    }
    target
}

/// Bytes are read through words, since not every device has a type for them.
#[cube(launch_unchecked)]
fn normalise_kernel(words: &[u32], output: &mut [f32], factors: Sequence<f32>, shifts: Sequence<f32>) {
    if ABSOLUTE_POS < output.len() {
        let byte = f32::cast_from((words[ABSOLUTE_POS / 4] >> u32::cast_from(ABSOLUTE_POS % 4 * 8)) & 255);
        let mut value = 0f32;
        #[unroll]
        for channel in 0..3usize {
            value = select(ABSOLUTE_POS % 3 == channel, byte * factors[channel] + shifts[channel], value);
        }
        output[ABSOLUTE_POS] = value;
    }
}

pub fn normalise_pixels(pixels: &CubeTensor, scale: PixelScale) -> CubeTensor {
    let (output, (factors, shifts)) = (empty(pixels, pixels.meta.shape().clone(), DType::F32), scale.affine());
    if count(pixels) > 0 {
        // SAFETY: buffers are aligned to more than a word, so the last word is whole.
        unsafe {
            let words = BufferArg::from_raw_parts(pixels.handle.clone(), count(pixels).div_ceil(4));
            let (client, grid) = (&pixels.client, spread(count(pixels)));
            normalise_kernel::launch_unchecked(
                client,
                grid,
                block(),
                words,
                arg(&output),
                factors.into(),
                shifts.into(),
            );
        }
    }
    output
}
