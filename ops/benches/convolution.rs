//! The speed of the CPU convolution on YOLOv3's layers at batch 4 and 416 px. Run with `cargo bench -p surefoot-ops`.
//!
//! Rates count the multiplications of a direct convolution, so Winograd layers can exceed the hardware's peak.

use std::time::Instant;

use burn::tensor::{Device, Distribution, Tensor};
use surefoot_ops::{ConvSpec, Precision, conv, describe_cpu};

const BATCH: usize = 4;
/// The input's side, channels in and out, the kernel's side, and the stride.
const LAYERS: [[usize; 5]; 9] = [
    [416, 3, 32, 3, 1],
    [208, 64, 128, 3, 2],
    [52, 256, 512, 3, 2],
    [52, 256, 128, 1, 1],
    [13, 1024, 512, 1, 1],
    [208, 32, 64, 3, 1],
    [52, 128, 256, 3, 1],
    [26, 256, 512, 3, 1],
    [13, 512, 1024, 3, 1],
];

fn fastest<T>(run: impl Fn() -> T) -> f64 {
    let once = |_| {
        let start = Instant::now();
        std::hint::black_box(run());
        start.elapsed().as_secs_f64()
    };
    (0..10).map(once).fold(f64::INFINITY, f64::min)
}

fn main() {
    let (device, precision) = (Device::flex(), Precision::best_for(&Device::flex()));
    println!("{}, {precision:?}\n\n| Input | Layer | Forward, ms | GFLOP/s |\n|---|---|---|---|", describe_cpu());
    for [side, inputs, outputs, size, stride] in LAYERS {
        let [input, weights] = [[BATCH, side, side, inputs], [outputs, size, size, inputs]]
            .map(|shape| Tensor::random(shape, Distribution::Default, &device));
        let seconds =
            fastest(|| conv(input.clone(), weights.clone(), ConvSpec { stride, padding: size / 2, precision }));
        let operations = 2 * BATCH * (side / stride).pow(2) * outputs * size * size * inputs;
        let layer = format!("{size}×{size}/{stride}, {inputs} to {outputs}");
        println!("| {side}×{side} | {layer} | {:.1} | {:.0} |", 1e3 * seconds, operations as f64 / seconds / 1e9);
    }
}
