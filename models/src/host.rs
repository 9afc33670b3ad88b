//! Values on their way between plain Rust and a device.

use burn::tensor::{DType, Device, Int, Tensor, TensorData};
use surefoot_ops::{Arrays, DeviceError, Readback};

/// `values` as rows of this `width`.
pub fn rows(values: Vec<f32>, width: usize, device: &Device) -> Tensor<2> {
    let shape = [values.len() / width, width];
    Arrays::new([TensorData::new(values, shape)]).float(0, device)
}

/// `values` in f32, as a convolution on CUDA may not have left them.
pub fn widened<const D: usize>(values: Tensor<D>) -> Tensor<D> {
    values.cast(DType::F32)
}

/// The value of each row of `table` in the column given for it, as `[rows, 1]`.
pub fn pick(table: Tensor<2>, columns: impl Iterator<Item = usize>) -> Tensor<2> {
    let columns = TensorData::new(columns.map(|column| column as i32).collect(), [table.dims()[0], 1]);
    let columns: Tensor<2, Int> = Arrays::new([columns]).int(0, &table.device().without_autodiff());
    table.gather(1, columns)
}

/// The sum of `values`, `[rows, 1]`, each times its weight.
pub fn weighted_sum(values: Tensor<2>, weights: Vec<f32>) -> Tensor<1> {
    let weights = rows(weights, 1, &values.device().without_autodiff());
    (values * weights).sum()
}

/// Weights that average the values which `count`, as if there were `extra` more.
pub fn averaging(counts: impl Iterator<Item = bool> + Clone, extra: usize) -> Vec<f32> {
    let share = 1.0 / (counts.clone().filter(|counts| *counts).count() + extra).max(1) as f32;
    counts.map(|counts| if counts { share } else { 0.0 }).collect()
}

/// A few `rows` of a long `table`.
pub fn select(table: Tensor<2>, rows: impl Iterator<Item = u32>) -> Tensor<2> {
    let rows: Vec<i32> = rows.map(u32::cast_signed).collect();
    let rows = Arrays::new([TensorData::from(&rows[..])]).int(0, &table.device().without_autodiff());
    table.select(0, rows)
}

pub fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

/// Waits for the values of `tensor`.
pub fn read<const D: usize>(tensor: Tensor<D>) -> Result<Vec<f32>, DeviceError> {
    match tensor.shape().num_elements() {
        0 => Ok(Vec::new()),
        count => Readback::start(tensor.without_autodiff().cast(DType::F32).reshape([count])).finish(),
    }
}

/// Turns each row of `logits` into its softmax.
pub fn softmax(logits: &mut [f32], width: usize) {
    use rayon::prelude::*;
    logits.par_chunks_mut(width).with_min_len(4096).for_each(|row| {
        let largest = row.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        row.iter_mut().for_each(|value| *value = (*value - largest).exp());
        let total: f32 = row.iter().sum();
        row.iter_mut().for_each(|value| *value /= total);
    });
}

/// The place of the largest value, the first of equals.
pub fn argmax<T: PartialOrd>(values: &[T]) -> usize {
    (0..values.len()).fold(0, |best, place| if values[place] > values[best] { place } else { best })
}
