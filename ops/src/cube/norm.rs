//! Batch norm, activation and residual: two passes over the map each way.

use burn::tensor::DType;
use cubecl::prelude::*;

use super::tiles::{AHEAD, Share, Tiles, block_sums, down_parts, share, sum_parts, totals};
use super::{CubeTensor, arg, block, count, dims, element, empty, lanes};
use crate::backend::{Channels, NormGradients};
use crate::{Join, NormSpec};

/// The tiles of `map`, and the lanes of their vectors.
fn cover(map: &CubeTensor, widest: DType) -> (Tiles, usize) {
    let dims = dims(map);
    let lanes = lanes(widest, dims.channels);
    (Tiles::cover(dims.pixels(), dims.channels / lanes), lanes)
}

/// A thread's next [`AHEAD`] vectors from `row` on. Those past its end repeat its last row.
#[cube]
fn load<F: Float, N: Size>(map: &[Vector<F, N>], tiles: &Tiles, own: &Share, row: usize) -> Array<Vector<F, N>> {
    let mut loaded = Array::<Vector<F, N>>::new(AHEAD);
    #[unroll]
    for ahead in 0..AHEAD {
        loaded[ahead] = map[min(row + ahead * own.step, own.end - 1) * tiles.width + own.column];
    }
    loaded
}

#[cube]
fn leave_parts<N: Size>(
    parts: &mut [Vector<f32, N>],
    first: Vector<f32, N>,
    second: Vector<f32, N>,
    tiles: &Tiles,
    own: &Share,
) {
    let (first, second) = block_sums(first, second, tiles.columns);
    if own.leads {
        parts[2 * own.run * tiles.width + own.column] = first;
        parts[(2 * own.run + 1) * tiles.width + own.column] = second;
    }
}

/// Values are taken relative to the first pixel's, which keeps a large mean from swallowing the variance.
#[cube(launch_unchecked)]
fn moment_parts<F: Float, N: Size>(
    input: &[Vector<F, N>],
    origins: &mut [Vector<f32, N>],
    parts: &mut [Vector<f32, N>],
    tiles: &Tiles,
    #[define(F)] _element: ElemType,
) {
    let own = share(tiles, true);
    let origin = Vector::<f32, N>::cast_from(input[own.column]);
    let mut sum = Vector::<f32, N>::new(0f32);
    let mut squares = Vector::<f32, N>::new(0f32);
    for row in range_stepped(own.first, own.end, AHEAD * own.step) {
        let values = load(input, tiles, &own, row);
        #[unroll]
        for ahead in 0..AHEAD {
            if row + ahead * own.step < own.end {
                let value = Vector::<f32, N>::cast_from(values[ahead]) - origin;
                sum += value;
                squares += value * value;
            }
        }
    }
    leave_parts(parts, sum, squares, tiles, &own);
    if own.leads && own.run == 0 {
        origins[own.column] = origin;
    }
}

/// `means` come in as the origins of the parts.
#[cube(launch_unchecked)]
fn moment_totals<N: Size>(
    parts: &[Vector<f32, N>],
    means: &mut [Vector<f32, N>],
    variances: &mut [Vector<f32, N>],
    unbiased: &mut [Vector<f32, N>],
    tiles: &Tiles,
    pixels: f32,
) {
    let own = share(tiles, false);
    let (sum, squares) = sum_parts(parts, tiles, &own);
    if own.leads {
        let offset = sum / Vector::new(pixels);
        let spread = squares / Vector::new(pixels) - offset * offset;
        // Not `max`, which would hide a NaN.
        let variance = select_many(spread.less_than(&Vector::new(0f32)), Vector::new(0f32), spread);
        means[own.column] += offset;
        variances[own.column] = variance;
        unbiased[own.column] = variance * Vector::new(pixels / max(pixels - 1f32, 1f32));
    }
}

/// The mean, the variance and the unbiased variance of each channel.
pub fn moments(input: &CubeTensor) -> [CubeTensor; 3] {
    let (channels, (tiles, lanes)) = (dims(input).channels, cover(input, input.dtype));
    if count(input) == 0 {
        return [(); 3].map(|()| super::pointwise::zeros(input, [channels]));
    }
    let parts = empty(input, [tiles.runs, 2, channels], DType::F32);
    let [mean, variance, unbiased] = [(); 3].map(|()| empty(input, [channels], DType::F32));
    let (client, down) = (&input.client, down_parts(tiles.runs, channels));
    // SAFETY: see the module above.
    unsafe {
        let [values, origins, sums] = [input, &mean, &parts].map(arg);
        let (grid, element) = (tiles.grid(), element(input));
        moment_parts::launch_unchecked(client, grid, block(), lanes, values, origins, sums, tiles.arg(), element);
        let [sums, means, variances, unbiased] = [&parts, &mean, &variance, &unbiased].map(arg);
        let (grid, pixels) = (down.grid(), tiles.rows as f32);
        moment_totals::launch_unchecked(client, grid, block(), 1, sums, means, variances, unbiased, down.arg(), pixels);
    }
    [mean, variance, unbiased]
}

#[derive(CubeLaunch, CubeType)]
struct Settings<N: Size> {
    gain: Box<[Vector<f32, N>]>,
    bias: Box<[Vector<f32, N>]>,
    mean: Box<[Vector<f32, N>]>,
    variance: Box<[Vector<f32, N>]>,
    epsilon: f32,
    slope: f32,
}

fn settings<N: Size>(channels: &Channels<CubeTensor>, spec: NormSpec) -> SettingsLaunch<N> {
    let Channels { gain, bias, mean, variance } = channels;
    SettingsLaunch::new(arg(gain), arg(bias), arg(mean), arg(variance), spec.epsilon, spec.slope)
}

/// One column's norm: `(x − mean) × scale + bias`.
#[derive(CubeType)]
struct Affine<N: Size> {
    mean: Vector<f32, N>,
    inverse_deviation: Vector<f32, N>,
    scale: Vector<f32, N>,
    bias: Vector<f32, N>,
}

#[cube]
fn affine<N: Size>(layer: &Settings<N>, column: usize) -> Affine<N> {
    let inverse_deviation = (layer.variance[column] + Vector::new(layer.epsilon)).inverse_sqrt();
    Affine::<N> {
        mean: layer.mean[column],
        inverse_deviation,
        scale: layer.gain[column] * inverse_deviation,
        bias: layer.bias[column],
    }
}

/// `value` where `level` is above zero, and `slope` times it elsewhere.
#[cube]
fn leak<N: Size>(value: Vector<f32, N>, level: Vector<f32, N>, slope: f32) -> Vector<f32, N> {
    select_many(level.greater_than(&Vector::new(0f32)), value, value * Vector::new(slope))
}

#[cube(launch_unchecked)]
fn apply<X: Float, Y: Float, N: Size>(
    input: &[Vector<X, N>],
    residual: &[Vector<X, N>],
    output: &mut [Vector<Y, N>],
    layer: &Settings<N>,
    tiles: &Tiles,
    #[comptime] join: Join,
    #[define(X, Y)] _elements: [ElemType; 2],
) {
    let own = share(tiles, false);
    let norm = affine(layer, own.column);
    for row in range_stepped(own.first, own.end, AHEAD * own.step) {
        let values = load(input, tiles, &own, row);
        // Without a residual these are never read, and the compiler drops their loads.
        let added = load(residual, tiles, &own, row);
        #[unroll]
        for ahead in 0..AHEAD {
            let mut value = (Vector::<f32, N>::cast_from(values[ahead]) - norm.mean) * norm.scale + norm.bias;
            if comptime![join == Join::BeforeActivation] {
                value += Vector::cast_from(added[ahead]);
            }
            value = leak(value, value, layer.slope);
            if comptime![join == Join::AfterActivation] {
                value += Vector::cast_from(added[ahead]);
            }
            if row + ahead * own.step < own.end {
                output[(row + ahead * own.step) * tiles.width + own.column] = Vector::cast_from(value);
            }
        }
    }
}

/// `residual` has the format of `input`.
pub fn forward(
    input: &CubeTensor,
    residual: &CubeTensor,
    channels: &Channels<CubeTensor>,
    spec: NormSpec,
) -> CubeTensor {
    let output = empty(input, dims(input).array(), if spec.widens { DType::F32 } else { input.dtype });
    let (tiles, lanes) = cover(input, output.dtype);
    if count(input) > 0 {
        // SAFETY: see the module above.
        unsafe {
            apply::launch_unchecked(
                &input.client,
                tiles.grid(),
                block(),
                lanes,
                arg(input),
                arg(residual),
                arg(&output),
                settings(channels, spec),
                tiles.arg(),
                spec.join,
                [input, &output].map(element),
            );
        }
    }
    output
}

/// Sums the gradient at the bias and at the gain. With `from_output`, the `output` tells what the activation let through,
/// and the gradient before the activation is left in `passed`.
#[cube(launch_unchecked)]
fn gradient_parts<X: Float, Y: Float, N: Size>(
    input: &[Vector<X, N>],
    gradient: &[Vector<Y, N>],
    output: &[Vector<Y, N>],
    passed: &mut [Vector<Y, N>],
    parts: &mut [Vector<f32, N>],
    layer: &Settings<N>,
    tiles: &Tiles,
    #[comptime] from_output: bool,
    #[define(X, Y)] _elements: [ElemType; 2],
) {
    let own = share(tiles, true);
    let norm = affine(layer, own.column);
    let mut at_bias = Vector::<f32, N>::new(0f32);
    let mut at_gain = Vector::<f32, N>::new(0f32);
    for row in range_stepped(own.first, own.end, AHEAD * own.step) {
        let values = load(input, tiles, &own, row);
        let gradients = load(gradient, tiles, &own, row);
        let outputs = load(output, tiles, &own, row);
        #[unroll]
        for ahead in 0..AHEAD {
            if row + ahead * own.step < own.end {
                let centred = Vector::<f32, N>::cast_from(values[ahead]) - norm.mean;
                let mut change = Vector::<f32, N>::cast_from(gradients[ahead]);
                if from_output {
                    change = leak(change, Vector::cast_from(outputs[ahead]), layer.slope);
                    passed[(row + ahead * own.step) * tiles.width + own.column] = Vector::cast_from(change);
                } else {
                    change = leak(change, centred * norm.scale + norm.bias, layer.slope);
                }
                at_bias += change;
                at_gain += change * centred;
            }
        }
    }
    leave_parts(parts, at_bias, at_gain * norm.inverse_deviation, tiles, &own);
}

/// `pixel_share` is one over the pixels that the statistics came from, or zero if they are fixed.
#[cube(launch_unchecked)]
fn input_gradient<X: Float, Y: Float, N: Size>(
    input: &[Vector<X, N>],
    gradient: &[Vector<Y, N>],
    at_bias: &[Vector<f32, N>],
    at_gain: &[Vector<f32, N>],
    result: &mut [Vector<X, N>],
    layer: &Settings<N>,
    tiles: &Tiles,
    pixel_share: f32,
    #[define(X, Y)] _elements: [ElemType; 2],
) {
    let own = share(tiles, false);
    let norm = affine(layer, own.column);
    let through_mean = at_bias[own.column] * Vector::new(pixel_share);
    let through_variance = at_gain[own.column] * norm.inverse_deviation * Vector::new(pixel_share);
    for row in range_stepped(own.first, own.end, AHEAD * own.step) {
        let values = load(input, tiles, &own, row);
        let gradients = load(gradient, tiles, &own, row);
        #[unroll]
        for ahead in 0..AHEAD {
            let centred = Vector::<f32, N>::cast_from(values[ahead]) - norm.mean;
            let change = leak(Vector::cast_from(gradients[ahead]), centred * norm.scale + norm.bias, layer.slope);
            if row + ahead * own.step < own.end {
                result[(row + ahead * own.step) * tiles.width + own.column] =
                    Vector::cast_from((change - through_mean - centred * through_variance) * norm.scale);
            }
        }
    }
}

pub fn backward(
    gradient: CubeTensor,
    input: &CubeTensor,
    output: Option<CubeTensor>,
    channels: &Channels<CubeTensor>,
    spec: NormSpec,
) -> NormGradients<CubeTensor> {
    let (dims, (tiles, lanes)) = (dims(input), cover(input, gradient.dtype));
    if dims.count() == 0 {
        let [gain, bias] = [(); 2].map(|()| super::pointwise::zeros(input, [dims.channels]));
        return NormGradients { input: input.clone(), residual: gradient, gain, bias };
    }
    let (client, elements) = (&input.client, [input, &gradient].map(element));
    let parts = empty(input, [tiles.runs, 2, dims.channels], DType::F32);
    let at_input = empty(input, dims.array(), input.dtype);
    let passed = output.as_ref().map(|_| empty(input, dims.array(), gradient.dtype));
    // SAFETY: see the module above.
    unsafe {
        gradient_parts::launch_unchecked(
            client,
            tiles.grid(),
            block(),
            lanes,
            arg(input),
            arg(&gradient),
            arg(output.as_ref().unwrap_or(&gradient)),
            arg(passed.as_ref().unwrap_or(&at_input)),
            arg(&parts),
            settings(channels, spec),
            tiles.arg(),
            passed.is_some(),
            elements,
        );
    }
    let [bias, gain] = totals(&parts);
    let (gradient, slope) = passed.map_or((gradient, spec.slope), |passed| (passed, 1.0));
    // SAFETY: see the module above.
    unsafe {
        input_gradient::launch_unchecked(
            client,
            tiles.grid(),
            block(),
            lanes,
            arg(input),
            arg(&gradient),
            arg(&bias),
            arg(&gain),
            arg(&at_input),
            settings(channels, NormSpec { slope, ..spec }),
            tiles.arg(),
            if spec.from_batch { 1.0 / tiles.rows as f32 } else { 0.0 },
            elements,
        );
    }
    NormGradients { input: at_input, residual: gradient, gain, bias }
}
