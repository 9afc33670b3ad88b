//! Every tuned op against its portable body, in value and gradient, on each instruction set that this CPU has.

use burn::tensor::{Device, Tensor};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::check::{Case, Linking, Side, compare};
use crate::cpu::InstructionSet;

fn cpu() -> Side {
    Side::tuned(&Device::flex(), Precision::F32)
}

fn on_each_set(check: impl Fn() -> Option<String>) {
    for set in InstructionSet::available() {
        set.choose();
        assert_eq!(check(), None, "on {set}");
    }
}

fn assert_holds(case: Case, precision: Precision) {
    on_each_set(|| case.check(&Device::flex(), precision).mismatch.map(|mismatch| format!("{case:?}: {mismatch}")));
}

fn conv_case(input: [usize; 4], outputs: usize, size: usize, stride: usize) -> Case {
    Case::Conv { input, outputs, size, stride, padding: size / 2 }
}

fn conv_spec(stride: usize, padding: usize) -> ConvSpec {
    ConvSpec { stride, padding, precision: Precision::F32 }
}

fn plain_norm(channels: usize, activation: Activation, residual: Residual) -> Norm {
    Norm { gain: cpu().random([channels], 4), bias: cpu().random([channels], 5), epsilon: 1e-5, activation, residual }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn direct_convolution_matches(
        (batch, height, width, inputs, outputs) in (1..4usize, 0..12usize, 0..12usize, 1..45usize, 1..45usize),
        (size, stride, padded, bf16) in (1..8usize, 1..4usize, any::<bool>(), any::<bool>()),
    ) {
        let padding = if padded { size / 2 } else { 0 };
        let least = size - 2 * padding;
        let input = [batch, (height + least).max(1), (width + least).max(1), inputs];
        assert_holds(Case::Conv { input, outputs, size, stride, padding }, if bf16 { Precision::Bf16 } else { Precision::F32 });
    }

    #[test]
    fn winograd_convolution_matches(batch in 1..7usize, height in 1..19usize, width in 1..19usize, inputs in 1..4usize, outputs in 1..6usize) {
        assert_holds(conv_case([batch, height, width, 16 * inputs], 16 * outputs, 3, 1), Precision::F32);
    }

    #[test]
    fn sparse_convolution_matches(kind in 0..Linking::ALL.len(), points in 30..600usize, channels in [1..50usize, 1..50usize], bf16: bool) {
        let precision = if bf16 { Precision::Bf16 } else { Precision::F32 };
        assert_holds(Case::SparseConv { linking: Linking::ALL[kind], points, channels }, precision);
    }

    #[test]
    fn blends_and_maxima_match(rows in 3..200usize, channels in 1..40usize) {
        assert_holds(Case::Rows { rows, channels }, Precision::F32);
    }

    #[test]
    fn norms_match(batch in 1..4usize, height in 2..30usize, width in 3..30usize, channels in 1..70usize, finish in [0..3usize, 0..3usize]) {
        assert_holds(Case::Norm { map: [batch, height, width, channels], finish }, Precision::F32);
        assert_holds(Case::Bias { map: [batch, height, width, channels] }, Precision::F32);
    }

    #[test]
    fn folded_norm_matches(side in 1..12usize, channels in prop::sample::select(vec![5, 16, 37, 48]), size in 0..2usize, finish in [0..3usize, 0..3usize]) {
        assert_holds(Case::FoldedNorm { map: [2, side, side + 1, channels], size: 2 * size + 1, finish }, Precision::F32);
    }

    #[test]
    fn pooling_matches(height in 3..14usize, width in 3..14usize, channels in 1..40usize, kind in 0..Case::POOLS.len()) {
        assert_holds(Case::Pool { map: [2, height, width, channels], spec: Case::POOLS[kind] }, Precision::F32);
    }

    #[test]
    fn upsampling_matches(height in 1..6usize, width in 1..6usize, first in 1..20usize, fine_channels in 1..20usize) {
        assert_holds(Case::Join { coarse: [2, height, width, first], fine_channels }, Precision::F32);
    }

    #[test]
    fn commits_match(count in 1..70_000usize, rule in 0..Case::RULES.len(), averaged: bool, finite: bool) {
        assert_holds(Case::Commit { counts: vec![count, 9], rule: Case::RULES[rule], averaged, finite }, Precision::F32);
    }

    #[test]
    fn overlaps_match(count in 1..100usize, truth_count in 0..6usize) {
        let corners = |start: Tensor<3>, size: Tensor<3>, axis| Tensor::cat(vec![start.clone(), start + size.abs()], axis);
        let boxes = corners(cpu().random([3, 2, count], 1), cpu().random([3, 2, count], 2), 1);
        let truths = corners(cpu().random([3, truth_count, 2], 3), cpu().random([3, truth_count, 2], 4), 2);
        let expected = Side::values(portable::best_overlap(boxes.clone(), truths.clone()));
        let actual = || Side::values(best_overlap(boxes.clone(), truths.clone()));
        on_each_set(|| compare(&[actual()], std::slice::from_ref(&expected), 1e-5).err());
    }
}

#[test]
fn the_standard_cases_hold() {
    for (case, precision) in check::all(&Device::flex()) {
        // Other tests switch the instruction set meanwhile, which an exact comparison would notice.
        if !matches!(case, Case::Replay) {
            assert_holds(case, precision);
        }
    }
}

#[cfg(feature = "wgpu")]
#[test]
#[ignore = "needs an adapter, such as Mesa's software Vulkan"]
fn the_standard_cases_hold_on_wgpu() {
    let device = devices::open("wgpu").unwrap();
    let checked = check::all(&device).into_iter().map(|(case, precision)| case.check(&device, precision));
    let wrong: Vec<_> = checked.filter(|checked| checked.mismatch.is_some()).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_wrong_value_is_a_mismatch() {
    assert_eq!(compare(&[vec![1.0, 2.0]], &[vec![1.0, 2.00001]], 1e-4), Ok(()));
    for wrong in [vec![1.0, 2.001], vec![1.0, f32::NAN], vec![1.0]] {
        assert!(compare(&[wrong], &[vec![1.0, 2.0]], 1e-4).is_err());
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
        assert_holds(conv_case(input, outputs, size, stride), Precision::F32);
    }
    assert_holds(conv_case([2, 15, 15, 601], 155, 1, 1), Precision::Bf16);
}

#[test]
fn bf16_rounds_the_factors_and_nothing_else() {
    let (x, w) = (cpu().random([2, 9, 9, 35], 1), cpu().random([21, 3, 3, 35], 2));
    let spec = ConvSpec { precision: Precision::Bf16, ..conv_spec(2, 1) };
    let expected = [Side::values(portable::conv(x.clone(), w.clone(), spec))];
    on_each_set(|| compare(&[Side::values(conv(x.clone(), w.clone(), spec))], &expected, 1e-5).err());
}

#[test]
fn a_layer_s_gradient_matches_finite_differences() {
    let inputs = [cpu().random([2, 6, 6, 16], 1), cpu().random([16, 3, 3, 16], 2)];
    let layer = |[x, w]: [Tensor<4>; 2]| {
        let norm = plain_norm(16, Activation::Identity, Residual::AfterActivation(x.clone()));
        batch_norm(conv(x, w, conv_spec(1, 1)), norm).0
    };
    let gradients = cpu().with_gradients(inputs.clone(), layer);
    for which in 0..2 {
        let direction = cpu().random(inputs[which].dims(), 20);
        let loss = |distance: f32| {
            let mut moved = inputs.clone();
            moved[which] = moved[which].clone() + direction.clone() * distance;
            Side::values((layer(moved) * cpu().random([2, 6, 6, 16], 99)).sum())[0]
        };
        let measured = (loss(0.01) - loss(-0.01)) / 0.02;
        let derived: f32 = gradients[1 + which].iter().zip(Side::values(direction)).map(|(a, b)| a * b).sum();
        assert!((measured - derived).abs() < 5e-3 * derived.abs().max(1.0), "{measured} against {derived}");
    }
}

#[test]
fn an_empty_batch_gives_empty_maps_and_zero_gradients() {
    for size in [1, 3] {
        let inputs = [cpu().random([0, 8, 8, 16], 1), cpu().random([16, size, size, 16], 2)];
        let layers = |[x, w]: [Tensor<4>; 2]| {
            let norm = plain_norm(16, Activation::Relu, Residual::BeforeActivation(cpu().random([0, 8, 8, 16], 6)));
            let normed = batch_norm(conv(x, w, conv_spec(1, size / 2)), norm).0;
            upsample_join(max_pool(normed.clone(), Case::POOLS[0]), normed)
        };
        let expected = [vec![], vec![], vec![0.0; 256 * size * size]];
        on_each_set(|| compare(&cpu().with_gradients(inputs.clone(), layers), &expected, 0.0).err());
    }
}

#[test]
fn pixels_are_normalised() {
    let pixels = Case::Pixels { size: [1, 1, 1] }.results(&cpu());
    assert!((pixels[0][1] - (37.0 / 255.0 - 0.456) / 0.224).abs() < 1e-6);
}

#[test]
fn each_backend_s_lack_of_memory_is_recognised() {
    for message in [
        "An IO error happened\nCaused by:\n  out of device memory allocating 512 bytes",
        "CUDA out of memory. Tried to allocate 2.00 GiB",
        "no working memory: DriverError(CUDA_ERROR_OUT_OF_MEMORY, \"out of memory\")",
        "cuDNN failed: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
    ] {
        assert_eq!(DeviceError::from_message(message), DeviceError::OutOfMemory);
    }
    assert_eq!(DeviceError::from_message("illegal\n  address"), DeviceError::Failed("illegal address".into()));
}
