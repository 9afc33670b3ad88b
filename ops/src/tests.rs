//! Every tuned op against its portable body, in value and gradient, on each instruction set that this CPU has.

use burn::tensor::TensorData;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::cpu::InstructionSet;

fn random<const D: usize>(shape: [usize; D], seed: u64) -> Tensor<D> {
    let mut generator = StdRng::seed_from_u64(seed);
    let values: Vec<f32> = (0..shape.iter().product()).map(|_: usize| generator.random_range(-1.0..1.0)).collect();
    Tensor::from_data(TensorData::new(values, shape), &Device::flex())
}

fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.into_data().try_into_vec().unwrap()
}

/// Runs `op` on each instruction set, and holds its results to within `tolerance` of the largest `expected` value.
fn assert_matches(expected: &[Vec<f32>], tolerance: f32, op: impl Fn() -> Vec<Vec<f32>>) {
    for set in InstructionSet::available() {
        set.choose();
        let actual = op();
        assert_eq!(actual.len(), expected.len());
        for (result, (actual, expected)) in actual.iter().zip(expected).enumerate() {
            assert_eq!(actual.len(), expected.len());
            let limit = tolerance * expected.iter().fold(1.0f32, |largest, value| largest.max(value.abs()));
            for (i, (actual, expected)) in actual.iter().zip(expected).enumerate() {
                assert!((actual - expected).abs() <= limit, "{set}: result {result}[{i}] is {actual}, not {expected}");
            }
        }
    }
}

/// The output of `op`, and the gradient of a random projection of it at each of `inputs`.
fn with_gradients<const N: usize>(inputs: &[Tensor<4>; N], op: impl Fn([Tensor<4>; N]) -> Tensor<4>) -> Vec<Vec<f32>> {
    let inputs = inputs.clone().map(|input| input.autodiff().require_grad());
    let output = op(inputs.clone());
    let gradients = (output.clone() * random(output.dims(), 99)).sum().backward();
    let at_inputs = inputs.iter().map(|input| input.grad(&gradients).map(values).unwrap_or_default());
    [values(output)].into_iter().chain(at_inputs).collect()
}

fn check_conv(input: [usize; 4], outputs: usize, size: usize, spec: ConvSpec) {
    let inputs = [random(input, 1), random([outputs, size, size, input[3]], 2)];
    let tolerance = if spec.precision == Precision::F32 { 2e-5 } else { 1.5e-2 };
    let expected = with_gradients(&inputs, |[x, w]| portable::conv(x, w, spec));
    assert_matches(&expected, tolerance, || with_gradients(&inputs, |[x, w]| conv(x, w, spec)));
}

fn conv_spec(stride: usize, padding: usize) -> ConvSpec {
    ConvSpec { stride, padding, precision: Precision::F32 }
}

fn norm_of([gain, bias, residual]: [Tensor<4>; 3], (activation, join): (usize, usize)) -> Norm {
    let residuals = [Residual::None, Residual::BeforeActivation(residual.clone()), Residual::AfterActivation(residual)];
    let activation = [Activation::Identity, Activation::Relu, Activation::Leaky(0.1)][activation];
    Norm {
        gain: gain.flatten(0, 3),
        bias: bias.flatten(0, 3),
        epsilon: 1e-5,
        activation,
        residual: residuals[join].clone(),
    }
}

fn norm_inputs(dims: [usize; 4]) -> [Tensor<4>; 4] {
    [random(dims, 3), random([1, 1, 1, dims[3]], 4), random([1, 1, 1, dims[3]], 5), random(dims, 6)]
}

fn some_moments(channels: usize) -> Moments {
    Moments { mean: random([channels], 7), variance: random([channels], 8) + 1.5 }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn direct_convolution_matches(
        (batch, height, width, inputs, outputs) in (1..4usize, 0..12usize, 0..12usize, 1..45usize, 1..45usize),
        (size, stride, padded, bf16) in (1..8usize, 1..4usize, any::<bool>(), any::<bool>()),
    ) {
        let precision = if bf16 { Precision::Bf16 } else { Precision::F32 };
        let spec = ConvSpec { stride, padding: if padded { size / 2 } else { 0 }, precision };
        let least = size - 2 * spec.padding;
        check_conv([batch, (height + least).max(1), (width + least).max(1), inputs], outputs, size, spec);
    }

    #[test]
    fn winograd_convolution_matches(batch in 1..7usize, height in 1..19usize, width in 1..19usize, inputs in 1..4usize, outputs in 1..6usize) {
        check_conv([batch, height, width, 16 * inputs], 16 * outputs, 3, conv_spec(1, 1));
    }

    #[test]
    fn norms_match(batch in 1..4usize, height in 2..30usize, width in 3..30usize, channels in 1..70usize, kind in (0..3usize, 0..3usize)) {
        let inputs = norm_inputs([batch, height, width, channels]);
        let expected = with_gradients(&inputs, |[x, rest @ ..]| portable::batch_norm(x, norm_of(rest, kind)).0);
        assert_matches(&expected, 1e-4, || with_gradients(&inputs, |[x, rest @ ..]| batch_norm(x, norm_of(rest, kind)).0));
        let expected = with_gradients(&inputs, |[x, rest @ ..]| portable::fixed_norm(x, norm_of(rest, kind), some_moments(channels)));
        assert_matches(&expected, 1e-4, || with_gradients(&inputs, |[x, rest @ ..]| fixed_norm(x, norm_of(rest, kind), some_moments(channels))));
    }

    #[test]
    fn folded_norm_matches(side in 1..12usize, channels in prop::sample::select(vec![5, 16, 37, 48]), size in 0..2usize, kind in (0..3usize, 0..3usize)) {
        let [x, rest @ ..] = norm_inputs([2, side, side + 1, channels]);
        let (w, spec) = (random([channels, 2 * size + 1, 2 * size + 1, channels], 9), conv_spec(1, size));
        let norm = norm_of(rest, kind);
        let expected = portable::fixed_norm(portable::conv(x.clone(), w.clone(), spec), norm.clone(), some_moments(channels));
        assert_matches(&[values(expected)], 2e-5, || vec![values(conv_norm(x.clone(), w.clone(), spec, norm.clone(), some_moments(channels)))]);
    }

    #[test]
    fn pooling_matches(height in 3..14usize, width in 3..14usize, channels in 1..40usize, kind in 0..4usize) {
        let (size, stride, padding) = [(2, 2, [0, 0]), (2, 1, [0, 1]), (3, 2, [1, 1]), (2, 3, [0, 0])][kind];
        let (spec, inputs) = (PoolSpec { size, stride, padding }, [random([2, height, width, channels], 1)]);
        let expected = with_gradients(&inputs, |[x]| portable::max_pool(x, spec));
        assert_matches(&expected, 1e-6, || with_gradients(&inputs, |[x]| max_pool(x, spec)));
    }

    #[test]
    fn upsampling_matches(height in 1..6usize, width in 1..6usize, first in 1..20usize, second in 1..20usize) {
        let inputs = [random([2, height, width, first], 1), random([2, 2 * height, 2 * width, second], 2)];
        let expected = with_gradients(&inputs, |[coarse, fine]| portable::upsample_join(coarse, fine));
        assert_matches(&expected, 1e-6, || with_gradients(&inputs, |[coarse, fine]| upsample_join(coarse, fine)));
    }

    #[test]
    fn updates_match(count in 1..70_000usize, rule in 0..4usize, averaged: bool, open: bool) {
        let adam = |decoupled| Rule::Adam { betas: [0.9, 0.99], epsilon: 1e-8, decoupled };
        let rule = [Rule::Blend { share: 0.1 }, Rule::Sgd { momentum: 0.9 }, adam(false), adam(true)][rule];
        let spec = UpdateSpec { rule, rate_scale: 0.5, weight_decay: 0.1, averaged };
        let control = Tensor::<1>::from_floats([f32::from(open), 0.2, 0.7, 0.3, 1.5, 2.5], &Device::flex());
        // A closed gate must keep out a gradient that is not finite.
        let gradient = if open { random([count], 2) } else { random([count], 2) * f32::NAN };
        let run = |op: fn(_, _, _, _, _) -> (Tensor<1>, Tensor<2>)| {
            let (weights, state) = op(random([count], 1), random([spec.slots(), count], 3).abs(), gradient.clone(), control.clone(), spec);
            vec![values(weights), values(state)]
        };
        assert_matches(&run(portable::update), 1e-5, || run(update));
        let squares = values(portable::sum_squares(random([count], 4)));
        assert_matches(&[squares], 1e-4, || vec![values(sum_squares(random([count], 4)))]);
    }

    #[test]
    fn overlaps_match(count in 1..100usize, truth_count in 0..6usize) {
        let corners = |start: Tensor<3>, size: Tensor<3>, axis| Tensor::cat(vec![start.clone(), start + size.abs()], axis);
        let boxes = corners(random([3, 2, count], 1), random([3, 2, count], 2), 1);
        let truths = corners(random([3, truth_count, 2], 3), random([3, truth_count, 2], 4), 2);
        let expected = values(portable::best_overlap(boxes.clone(), truths.clone()));
        assert_matches(&[expected], 1e-5, || vec![values(best_overlap(boxes.clone(), truths.clone()))]);
    }
}

#[test]
fn convolutions_match_at_sizes_that_are_cut_into_blocks() {
    for (input, outputs, size, stride) in [
        ([2, 13, 13, 272], 528, 3, 1),
        ([1, 62, 60, 144], 272, 3, 1),
        ([3, 70, 66, 16], 32, 3, 1),
        ([2, 61, 64, 3], 32, 7, 2),
        ([2, 21, 20, 80], 150, 3, 2),
        ([2, 15, 15, 601], 555, 1, 1),
    ] {
        check_conv(input, outputs, size, conv_spec(stride, size / 2));
    }
    check_conv([2, 15, 15, 601], 155, 1, ConvSpec { precision: Precision::Bf16, ..conv_spec(1, 0) });
}

#[test]
fn bf16_rounds_the_factors_and_nothing_else() {
    let (x, w) = (random([2, 9, 9, 35], 1), random([21, 3, 3, 35], 2));
    let spec = ConvSpec { precision: Precision::Bf16, ..conv_spec(2, 1) };
    let expected = values(portable::conv(x.clone(), w.clone(), spec));
    assert_matches(&[expected], 1e-5, || vec![values(conv(x.clone(), w.clone(), spec))]);
}

#[test]
fn a_layer_s_gradient_matches_finite_differences() {
    let inputs = [random([2, 6, 6, 16], 1), random([16, 3, 3, 16], 2)];
    let layer = |[x, w]: [Tensor<4>; 2]| {
        let [_, rest @ ..] = norm_inputs([2, 6, 6, 16]);
        batch_norm(conv(x, w, conv_spec(1, 1)), norm_of(rest, (0, 2))).0
    };
    let gradients = with_gradients(&inputs, layer);
    for which in 0..2 {
        let direction = random(inputs[which].dims(), 20);
        let loss = |distance: f32| {
            let mut moved = inputs.clone();
            moved[which] = moved[which].clone() + direction.clone() * distance;
            values((layer(moved) * random([2, 6, 6, 16], 99)).sum())[0]
        };
        let measured = (loss(0.01) - loss(-0.01)) / 0.02;
        let derived: f32 = gradients[1 + which].iter().zip(values(direction)).map(|(a, b)| a * b).sum();
        assert!((measured - derived).abs() < 5e-3 * derived.abs().max(1.0), "{measured} against {derived}");
    }
}

#[test]
fn an_empty_batch_gives_empty_maps_and_zero_gradients() {
    for size in [1, 3] {
        let inputs = [random([0, 8, 8, 16], 1), random([16, size, size, 16], 2)];
        let expected = [vec![], vec![], vec![0.0; 256 * size * size]];
        assert_matches(&expected, 0.0, || {
            with_gradients(&inputs, |[x, w]| {
                let [_, rest @ ..] = norm_inputs([0, 8, 8, 16]);
                let normed = batch_norm(conv(x, w, conv_spec(1, size / 2)), norm_of(rest, (1, 1))).0;
                upsample_join(max_pool(normed.clone(), PoolSpec { size: 2, stride: 2, padding: [0, 0] }), normed)
            })
        });
    }
}

#[test]
fn moments_survive_a_large_mean() {
    let [x, rest @ ..] = norm_inputs([4, 40, 40, 3]);
    let variance = |op: fn(_, _) -> (_, Moments), x| vec![values(op(x, norm_of(rest.clone(), (0, 0))).1.variance)];
    assert_matches(&variance(portable::batch_norm, x.clone()), 1e-3, || variance(batch_norm, x.clone() + 3000.0));
}

#[test]
fn pixels_are_normalised() {
    let bytes: Vec<u8> = (0..2 * 101 * 93 * 3).map(|i: usize| (i * 37) as u8).collect();
    let pixels = Tensor::<4, Int>::from_data(TensorData::new(bytes, [2, 101, 93, 3]), (&Device::flex(), DType::U8));
    let expected = values(portable::normalise_pixels(pixels.clone(), PixelScale::IMAGENET));
    assert!((expected[1] - (37.0 / 255.0 - 0.456) / 0.224).abs() < 1e-6);
    assert_matches(&[expected], 1e-6, || vec![values(normalise_pixels(pixels.clone(), PixelScale::IMAGENET))]);
}
