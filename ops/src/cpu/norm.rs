//! Batch norm with its activation and residual: two reads and a write forward, and two passes backward.

use super::Map;
use super::memory::Buffer;
use super::simd::Vector;
use super::threads;
use crate::{Join, NormSpec};

/// A norm's parameters and statistics, by channel.
#[derive(Clone, Copy)]
pub struct Channels<'a> {
    pub gain: &'a [f32],
    pub bias: &'a [f32],
    pub mean: &'a [f32],
    pub variance: &'a [f32],
}

impl Channels<'_> {
    fn inverse_deviation(&self, epsilon: f32) -> Vec<f32> {
        self.variance.iter().map(|variance| 1.0 / (variance + epsilon).sqrt()).collect()
    }

    /// The norm as `scale * x + shift`.
    pub fn folded(&self, epsilon: f32) -> (Vec<f32>, Vec<f32>) {
        let scale: Vec<f32> = self.inverse_deviation(epsilon).iter().zip(self.gain).map(|(a, b)| a * b).collect();
        let shift = (0..scale.len()).map(|c| self.bias[c] - self.mean[c] * scale[c]).collect();
        (scale, shift)
    }
}

/// Rows of several pixels, so that the inner loops are long even with few channels.
#[derive(Clone, Copy)]
struct Rows {
    channels: usize,
    length: usize,
    /// Values in a thread's piece. It does not depend on the threads, so neither do the sums.
    piece: usize,
}

impl Rows {
    fn new(channels: usize) -> Self {
        let length = channels * 256usize.div_ceil(channels);
        Self { channels, length, piece: length * (32_768usize.div_ceil(length)).max(64) }
    }

    /// One value for each channel, repeated over a row.
    fn spread(&self, values: &[f32]) -> Vec<f32> {
        values.repeat(self.length / self.channels)
    }

    /// Room for two rows of sums for each piece of `count` values.
    fn sums(&self, count: usize) -> Buffer {
        Buffer::zeroed(count.div_ceil(self.piece) * 2 * self.length)
    }

    /// The two totals of each channel.
    fn totals(&self, sums: &[f32]) -> [Vec<f64>; 2] {
        let mut totals = [vec![0.0; self.channels], vec![0.0; self.channels]];
        for (index, row) in sums.chunks(self.length).enumerate() {
            for pixel in row.chunks(self.channels) {
                totals[index % 2].iter_mut().zip(pixel).for_each(|(total, sum)| *total += f64::from(*sum));
            }
        }
        totals
    }
}

/// The mean and the biased variance of each channel.
pub fn moments<V: Vector>(map: Map) -> [Vec<f32>; 2] {
    let (channels, pixels) = (map.dims.channels, map.dims.pixels());
    if pixels == 0 {
        return [vec![0.0; channels], vec![0.0; channels]];
    }
    // Sums are taken around one of the values, or a large mean would cancel the variance away.
    let rows = Rows::new(channels);
    let pivot = rows.spread(&map.values[pixels / 2 * channels..][..channels]);
    let mut sums = rows.sums(map.values.len());
    let pieces = map.values.chunks(rows.piece).zip(sums.chunks_mut(2 * rows.length));
    threads::each::<V, _>(
        pieces,
        #[inline(always)]
        |(values, sums)| {
            let (first, second) = sums.split_at_mut(rows.length);
            for row in values.chunks(rows.length) {
                add_moments(row, &pivot, first, second);
            }
        },
    );
    let [first, second] =
        rows.totals(&sums).map(|totals| totals.iter().map(|total| total / pixels as f64).collect::<Vec<_>>());
    let mean = (0..channels).map(|c| (f64::from(pivot[c]) + first[c]) as f32).collect();
    // Unlike `max`, `clamp` keeps a NaN.
    let variance = (0..channels).map(|c| (second[c] - first[c] * first[c]).clamp(0.0, f64::INFINITY) as f32).collect();
    [mean, variance]
}

#[inline(always)]
fn add_moments(values: &[f32], pivot: &[f32], first: &mut [f32], second: &mut [f32]) {
    for (((value, pivot), first), second) in values.iter().zip(pivot).zip(first).zip(second) {
        let offset = value - pivot;
        *first += offset;
        *second += offset * offset;
    }
}

/// Normalises `map`, activates it and adds `residual` as `spec` says.
pub fn forward<V: Vector>(map: Map, residual: &[f32], channels: Channels, spec: NormSpec) -> Buffer {
    let rows = Rows::new(map.dims.channels);
    let (scale, shift) = channels.folded(spec.epsilon);
    let (scale, shift) = (rows.spread(&scale), rows.spread(&shift));
    let mut output = Buffer::new(map.values.len());
    threads::each::<V, _>(
        output.chunks_mut(rows.piece).enumerate(),
        #[inline(always)]
        |(index, piece)| {
            for (row, output) in piece.chunks_mut(rows.length).enumerate() {
                let start = index * rows.piece + row * rows.length;
                let residual = if spec.join == Join::None { map.values } else { residual };
                normalise(output, &map.values[start..], &residual[start..], &scale, &shift, spec);
            }
        },
    );
    output
}

#[inline(always)]
fn normalise(output: &mut [f32], values: &[f32], residual: &[f32], scale: &[f32], shift: &[f32], spec: NormSpec) {
    let activate = |value: f32| if value > 0.0 { value } else { value * spec.slope };
    let normed = values.iter().zip(scale).zip(shift).map(|((value, scale), shift)| value * scale + shift);
    let places = output.iter_mut().zip(normed).zip(residual);
    match spec.join {
        Join::None => {
            for ((place, normed), _) in places {
                *place = activate(normed)
            }
        }
        Join::BeforeActivation => {
            for ((place, normed), residual) in places {
                *place = activate(normed + residual)
            }
        }
        Join::AfterActivation => {
            for ((place, normed), residual) in places {
                *place = activate(normed) + residual
            }
        }
    }
}

/// Takes `gradient` back through an activation whose result was `output`.
pub fn activation_backward<V: Vector>(gradient: &mut [f32], output: &[f32], slope: f32) {
    const PIECE: usize = 1 << 15;
    threads::each::<V, _>(
        gradient.chunks_mut(PIECE).zip(output.chunks(PIECE)),
        #[inline(always)]
        move |(gradient, output)| {
            // A copy that no store can touch, or the loop would not become vectors.
            let slope = std::convert::identity(slope);
            for (gradient, output) in gradient.iter_mut().zip(output) {
                *gradient = gated(*gradient, *output, slope);
            }
        },
    );
}

#[inline(always)]
fn gated(gradient: f32, activated: f32, slope: f32) -> f32 {
    if activated > 0.0 { gradient } else { gradient * slope }
}

/// What both backward passes need of each value's channel, spread over a row.
struct Spread {
    scale: Vec<f32>,
    shift: Vec<f32>,
    mean: Vec<f32>,
    slope: f32,
}

/// Replaces the norm's input `values` by their gradient, and returns the gradients of gain and bias.
pub fn backward<V: Vector>(values: &mut [f32], gradient: &[f32], channels: Channels, spec: NormSpec) -> [Vec<f32>; 2] {
    let count = channels.gain.len();
    let (rows, pixels) = (Rows::new(count), (values.len() / count).max(1) as f64);
    let (scale, shift) = channels.folded(spec.epsilon);
    let spread = Spread {
        scale: rows.spread(&scale),
        shift: rows.spread(&shift),
        mean: rows.spread(channels.mean),
        slope: spec.slope,
    };

    let mut sums = rows.sums(values.len());
    let pieces = values.chunks(rows.piece).zip(gradient.chunks(rows.piece)).zip(sums.chunks_mut(2 * rows.length));
    threads::each::<V, _>(
        pieces,
        #[inline(always)]
        |((values, gradient), sums)| {
            let (plain, weighted) = sums.split_at_mut(rows.length);
            for (values, gradient) in values.chunks(rows.length).zip(gradient.chunks(rows.length)) {
                spread.add_sums(values, gradient, plain, weighted);
            }
        },
    );
    let ([plain, weighted], inverse) = (rows.totals(&sums), channels.inverse_deviation(spec.epsilon));

    // Statistics taken from the batch move with every value, which takes the mean and the trend out of the gradient.
    let share = if spec.from_batch { 1.0 / pixels } else { 0.0 };
    let level: Vec<f32> = (0..count).map(|c| (plain[c] * share) as f32).collect();
    let trend: Vec<f32> = (0..count).map(|c| (weighted[c] * share) as f32 * inverse[c] * inverse[c]).collect();
    let (level, trend) = (rows.spread(&level), rows.spread(&trend));
    // Last piece first: the end of the first pass is still in the cache.
    let pieces = values.chunks_mut(rows.piece).zip(gradient.chunks(rows.piece)).rev();
    threads::each::<V, _>(
        pieces,
        #[inline(always)]
        |(values, gradient)| {
            for (values, gradient) in values.chunks_mut(rows.length).zip(gradient.chunks(rows.length)) {
                spread.replace_by_gradient(values, gradient, &level, &trend);
            }
        },
    );
    [(0..count).map(|c| weighted[c] as f32 * inverse[c]).collect(), plain.iter().map(|sum| *sum as f32).collect()]
}

impl Spread {
    /// The gradient before the activation, and the distance from the mean, of each value of a row.
    #[inline(always)]
    fn terms(&self, length: usize) -> impl Fn(usize, f32, f32) -> (f32, f32) {
        let (scale, shift, mean, slope) =
            (&self.scale[..length], &self.shift[..length], &self.mean[..length], self.slope);
        #[inline(always)]
        move |i, value, gradient| (gated(gradient, value * scale[i] + shift[i], slope), value - mean[i])
    }

    #[inline(always)]
    fn add_sums(&self, values: &[f32], gradient: &[f32], plain: &mut [f32], weighted: &mut [f32]) {
        let length = values.len();
        let (terms, gradient, plain, weighted) =
            (self.terms(length), &gradient[..length], &mut plain[..length], &mut weighted[..length]);
        for i in 0..length {
            let (gradient, offset) = terms(i, values[i], gradient[i]);
            plain[i] += gradient;
            weighted[i] += gradient * offset;
        }
    }

    #[inline(always)]
    fn replace_by_gradient(&self, values: &mut [f32], gradient: &[f32], level: &[f32], trend: &[f32]) {
        let length = values.len();
        let (terms, gradient, scale) = (self.terms(length), &gradient[..length], &self.scale[..length]);
        let (level, trend) = (&level[..length], &trend[..length]);
        for i in 0..length {
            let (gradient, offset) = terms(i, values[i], gradient[i]);
            values[i] = scale[i] * (gradient - level[i] - offset * trend[i]);
        }
    }
}
