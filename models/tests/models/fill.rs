//! The rule that gives every weight and input of the goldens.

use std::path::Path;

use burn::tensor::{Device, Tensor, TensorData};
use safetensors::Dtype;
use safetensors::tensor::TensorView;

/// Values in [0, 1): FNV-1a of the name, plus the index, through MurmurHash3's finaliser.
fn uniform(name: &str, count: usize) -> impl Iterator<Item = f64> + use<> {
    let seed = name.bytes().fold(0x811C_9DC5u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    (0..count as u32).map(move |index| {
        let x = index.wrapping_add(seed);
        let x = (x ^ x >> 16).wrapping_mul(0x85EB_CA6B);
        let x = (x ^ x >> 13).wrapping_mul(0xC2B2_AE35);
        f64::from((x ^ x >> 16) >> 8) / f64::from(1 << 24)
    })
}

/// An input in [−1, 1).
pub fn signal<const D: usize>(name: &str, shape: [usize; D]) -> Tensor<D> {
    let values: Vec<f32> = uniform(name, shape.iter().product()).map(|u| (2.0 * u - 1.0) as f32).collect();
    Tensor::from_data(TensorData::new(values, shape), &Device::flex())
}

pub fn weight(name: &str, shape: &[usize]) -> impl Iterator<Item = f32> + use<> {
    let count: usize = shape.iter().product();
    let (scale, shift) = match shape {
        [outputs, _, ..] => {
            let bound = (4.5 * *outputs as f64 / count as f64).sqrt();
            (2.0 * bound, -bound)
        }
        _ if ["weight", "running_var", "_variance"].iter().any(|end| name.ends_with(end)) => (1.0, 0.5),
        _ => (0.2, -0.1),
    };
    uniform(name, count).map(move |u| (u * scale + shift) as f32)
}

/// The names and shapes of an original's checkpoint.
pub fn keys(model: &str) -> Vec<(String, Vec<usize>)> {
    let text = std::fs::read_to_string(crate::goldens().join(format!("{model}.keys.tsv"))).unwrap();
    let rows = text.lines().map(|line| line.split_once('\t').unwrap());
    rows.map(|(name, shape)| (name.to_owned(), shape.split_terminator(',').map(|side| side.parse().unwrap()).collect()))
        .collect()
}

/// Writes a checkpoint with these `keys`. The last norm of each residual branch is damped, to keep activations near 1.
pub fn write_checkpoint(path: &Path, keys: &[(String, Vec<usize>)]) {
    let is_damped = |name: &str| {
        name.starts_with("backbone.")
            && [".conv2.batch_norm.weight", ".branch2b.norm.weight"].iter().any(|end| name.ends_with(end))
            || name.ends_with(".bn3.weight")
    };
    let plain = |name: &str| if name.ends_with("._depthwise_conv._conv.weight") { 1.375 } else { 1.0 };
    write_scaled(path, keys, |name, _| if is_damped(name) { 0.25 } else { plain(name) });
}

/// Writes a checkpoint with these `keys`, each tensor times its `factor`.
pub fn write_scaled(path: &Path, keys: &[(String, Vec<usize>)], factor: impl Fn(&str, &[usize]) -> f32) {
    let values = |(name, shape): &(String, Vec<usize>)| {
        let factor = factor(name, shape);
        weight(name, shape).map(|value| value * factor).collect()
    };
    write_values(path, keys, keys.iter().map(values));
}

pub fn write_values(path: &Path, keys: &[(String, Vec<usize>)], values: impl Iterator<Item = Vec<f32>>) {
    let bytes: Vec<Vec<u8>> = values.map(|values| values.into_iter().flat_map(f32::to_le_bytes).collect()).collect();
    let views = keys
        .iter()
        .zip(&bytes)
        .map(|((name, shape), bytes)| (name, TensorView::new(Dtype::F32, shape.clone(), bytes).unwrap()));
    safetensors::serialize_to_file(views, None, path).unwrap();
}
