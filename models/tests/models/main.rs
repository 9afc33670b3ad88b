//! The models against the outputs of their originals, and the properties of their plain-Rust parts.

mod fill;
mod formats;
mod heads;
mod lidar;
mod networks;
mod properties;
mod reid;
mod sampled;
mod softgroup;
mod sparse;
mod track;
mod weights;

use std::path::{Path, PathBuf};

use burn::tensor::Tensor;
use safetensors::Dtype;
use surefoot_models::trunk::TrunkKind;
use surefoot_models::yolo::YoloConfig;
use surefoot_ops::archive::Archive;

fn goldens() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/goldens")
}

/// A tensor of a golden file, with integers as floats.
fn golden(file: &str, name: &str) -> Vec<f32> {
    let archive = Archive::open(&goldens().join(format!("{file}.safetensors"))).unwrap();
    let (dtype, _, bytes) = archive.raw(name).unwrap();
    match dtype {
        Dtype::I8 => bytes.iter().map(|byte| byte.cast_signed().into()).collect(),
        Dtype::I16 => bytes.as_chunks().0.iter().map(|word| i16::from_le_bytes(*word).into()).collect(),
        Dtype::I32 => bytes.as_chunks().0.iter().map(|word| i32::from_le_bytes(*word) as f32).collect(),
        _ => bytes.as_chunks().0.iter().map(|word| f32::from_le_bytes(*word)).collect(),
    }
}

fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.into_data().try_into_vec().unwrap()
}

#[track_caller]
fn assert_close(what: &str, actual: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(actual.len(), expected.len(), "{what}");
    for (i, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!((actual - expected).abs() <= tolerance, "{what}[{i}] is {actual}, not {expected}");
    }
}

fn config(trunk: TrunkKind, classes: usize) -> YoloConfig {
    YoloConfig::new(trunk, (0..classes).map(|class| format!("class {class}")).collect())
}

/// The levels of `slots` (`[images, slots, fields]`) in Paddle's layout, `[images, anchors, fields, rows, columns]`.
fn by_level(slots: Tensor<3>, [height, width]: [usize; 2]) -> [Vec<f32>; 3] {
    let ([images, _, fields], mut start) = (slots.dims(), 0);
    [32, 16, 8].map(|stride| {
        let cells = height / stride * (width / stride);
        let level = slots.clone().narrow(1, start, 3 * cells).reshape([images, cells, 3 * fields]);
        start += 3 * cells;
        values(level.swap_dims(1, 2))
    })
}
