//! Max pooling and upsampling.

use std::ops::Range;

use super::Map;
use super::memory::Buffer;
use super::simd::Vector;
use super::threads;
use crate::{Dims, PoolSpec};

/// Channels are taken in blocks of a fixed size, which the compiler turns into whole vectors.
const BLOCK: usize = 16;

/// The places of window `index` that lie inside `length` pixels.
#[inline(always)]
fn taps(spec: PoolSpec, index: usize, length: usize) -> Range<usize> {
    let start = index * spec.stride;
    spec.padding[0].saturating_sub(start)..spec.size.min((length + spec.padding[0]).saturating_sub(start))
}

/// The largest value of each window, and its place in the window (the first, on a tie).
pub fn max_pool<V: Vector>(map: Map, spec: PoolSpec) -> (Buffer, Buffer) {
    let (dims, pooled) = (map.dims, spec.output(map.dims));
    let (mut output, mut choices) = (Buffer::new(pooled.count()), Buffer::new(pooled.count().div_ceil(4)));
    let line = (pooled.width * pooled.channels).max(1);
    let lines = output.chunks_mut(line).zip(bytemuck::cast_slice_mut::<f32, u8>(&mut choices).chunks_mut(line));
    threads::each::<V, _>(
        lines.enumerate(),
        #[inline(always)]
        |(index, (output, choices))| {
            let (image, y) = (index / pooled.height, index % pooled.height);
            let mut window = Vec::with_capacity(spec.size * spec.size);
            for (x, (output, choices)) in
                output.chunks_mut(dims.channels).zip(choices.chunks_mut(dims.channels)).enumerate()
            {
                window.clear();
                for row in taps(spec, y, dims.height) {
                    for column in taps(spec, x, dims.width) {
                        let start = dims.offset(image, spec.pixel(y, row), spec.pixel(x, column));
                        window.push(((row * spec.size + column) as u32, &map.values[start..]));
                    }
                }
                let whole = dims.channels / BLOCK * BLOCK;
                for first in (0..whole).step_by(BLOCK) {
                    choose::<BLOCK>(&window, first, output, choices);
                }
                for first in whole..dims.channels {
                    choose::<1>(&window, first, output, choices);
                }
            }
        },
    );
    (output, choices)
}

#[inline(always)]
fn choose<const N: usize>(window: &[(u32, &[f32])], first: usize, output: &mut [f32], choices: &mut [u8]) {
    let (mut best, mut chosen) = ([f32::NEG_INFINITY; N], [window[0].0; N]);
    for (place, values) in window {
        let values = &values[first..first + N];
        for i in 0..N {
            // A NaN wins, so that it reaches the loss.
            let wins = (values[i] > best[i]) | values[i].is_nan();
            best[i] = std::hint::select_unpredictable(wins, values[i], best[i]);
            chosen[i] = std::hint::select_unpredictable(wins, *place, chosen[i]);
        }
    }
    output[first..first + N].copy_from_slice(&best);
    for (choice, chosen) in choices[first..first + N].iter_mut().zip(chosen) {
        *choice = chosen as u8;
    }
}

/// Gives each window's gradient to the pixel that it chose, in a map of shape `dims`.
pub fn max_pool_backward<V: Vector>(gradient: Map, choices: &[u8], spec: PoolSpec, dims: Dims) -> Buffer {
    let (pooled, channels) = (gradient.dims, dims.channels);
    let mut output = Buffer::new(dims.count());
    threads::each::<V, _>(
        output.chunks_mut((dims.width * channels).max(1)).enumerate(),
        #[inline(always)]
        |(index, line)| {
            let (image, padded_y) = (index / dims.height, index % dims.height + spec.padding[0]);
            line.fill(0.0);
            let first_window = (padded_y + 1).saturating_sub(spec.size).div_ceil(spec.stride);
            for y in first_window..pooled.height.min(padded_y / spec.stride + 1) {
                for x in 0..pooled.width {
                    let start = pooled.offset(image, y, x);
                    let (gradient, choices) = (&gradient.values[start..][..channels], &choices[start..][..channels]);
                    for column in taps(spec, x, dims.width) {
                        let place = ((padded_y - y * spec.stride) * spec.size + column) as u8;
                        let pixel = &mut line[spec.pixel(x, column) * channels..][..channels];
                        add_chosen(pixel, gradient, choices, place);
                    }
                }
            }
        },
    );
    output
}

#[inline(always)]
fn add_chosen(sums: &mut [f32], gradient: &[f32], choices: &[u8], place: u8) {
    for ((sum, gradient), choice) in sums.iter_mut().zip(gradient).zip(choices) {
        // A mask, since a branch on the choice could not be predicted.
        let mask = u32::from(*choice == place).wrapping_neg();
        *sum += f32::from_bits(gradient.to_bits() & mask);
    }
}

/// The channels of `coarse`, doubled in size, followed by those of `fine`.
pub fn upsample_join<V: Vector>(coarse: Map, fine: Map) -> Buffer {
    let (dims, first) = (fine.dims, coarse.dims.channels);
    let channels = first + dims.channels;
    let mut output = Buffer::new(dims.pixels() * channels);
    threads::each::<V, _>(output.chunks_mut((dims.width * channels).max(1)).enumerate(), |(index, line)| {
        let (image, y) = (index / dims.height, index % dims.height);
        for (x, pixel) in line.chunks_mut(channels).enumerate() {
            pixel[..first].copy_from_slice(coarse.pixel(image, y / 2, x / 2));
            pixel[first..].copy_from_slice(fine.pixel(image, y, x));
        }
    });
    output
}

/// The gradients at the two maps that were joined, the first of which had shape `coarse`.
pub fn upsample_join_backward<V: Vector>(gradient: Map, coarse: Dims) -> (Buffer, Buffer) {
    let fine_channels = gradient.dims.channels - coarse.channels;
    let (mut first, mut second) = (Buffer::new(coarse.count()), Buffer::new(gradient.dims.pixels() * fine_channels));
    let lines = first
        .chunks_mut((coarse.width * coarse.channels).max(1))
        .zip(second.chunks_mut((4 * coarse.width * fine_channels).max(1)));
    threads::each::<V, _>(
        lines.enumerate(),
        #[inline(always)]
        |(index, (sums, fine))| {
            sums.fill(0.0);
            for (place, fine) in fine.chunks_mut(fine_channels).enumerate() {
                let (y, x) = (index % coarse.height * 2 + place / gradient.dims.width, place % gradient.dims.width);
                let (upsampled, rest) = gradient.pixel(index / coarse.height, y, x).split_at(coarse.channels);
                for (sum, value) in sums[x / 2 * coarse.channels..].iter_mut().zip(upsampled) {
                    *sum += value;
                }
                fine.copy_from_slice(rest);
            }
        },
    );
    (first, second)
}
