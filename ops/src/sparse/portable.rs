//! The sparse ops in stock Burn ops. The functions of the same names in the module above document them.
#![allow(missing_docs)]

use burn::tensor::{DType, Device, IndexingUpdateOp, Int, Tensor, TensorData};

use super::{Blend, Links, Segments};
use crate::Precision;

fn indices(rows: impl Iterator<Item = u32>, device: &Device) -> Tensor<1, Int> {
    let rows: Vec<i32> = rows.map(|row| row as i32).collect();
    let count = rows.len();
    Tensor::from_data(TensorData::new(rows, [count]), device)
}

pub fn conv(input: Tensor<2>, weights: Tensor<3>, links: &Links, precision: Precision) -> Tensor<2> {
    let (table, [outputs, _, inputs], device) = (links.table(), weights.dims(), input.device());
    let (input, weights) = match precision {
        Precision::F32 => (input, weights),
        Precision::Bf16 => (input.cast(DType::BF16).cast(DType::F32), weights.cast(DType::BF16).cast(DType::F32)),
    };
    let used = (0..table.taps).filter(|tap| table.pairs(*tap).next().is_some());
    used.fold(Tensor::zeros([table.outputs, outputs], &device), |sums, tap| {
        let [sources, targets] = [0, 1].map(|side| indices(table.pairs(tap).map(|pair| pair[side]), &device));
        let kernel = weights.clone().narrow(1, links.tap(tap), 1).reshape([outputs, inputs]).transpose();
        sums.select_assign(0, targets, input.clone().select(0, sources).matmul(kernel), IndexingUpdateOp::Add)
    })
}

pub fn blend(input: Tensor<2>, blend: &Blend) -> Tensor<2> {
    let (matrix, device) = (blend.matrix(), input.device());
    let (channels, repeats) = (input.dims()[1], blend.repeats);
    if matrix.sources.is_empty() || repeats == 0 {
        return Tensor::zeros([blend.outputs(), channels], &device);
    }
    let targets = (0..).zip(matrix.outputs.iter()).flat_map(|(output, terms)| terms.map(move |_| output));
    let weights =
        Tensor::<3>::from_data(TensorData::new(matrix.weights.clone(), [1, matrix.weights.len(), 1]), &device);
    let terms =
        input.reshape([repeats, matrix.inputs, channels]).select(1, indices(matrix.sources.iter().copied(), &device))
            * weights;
    let sums = Tensor::zeros([repeats, matrix.outputs.count(), channels], &device);
    sums.select_assign(1, indices(targets, &device), terms, IndexingUpdateOp::Add).flatten(0, 1)
}

pub fn segment_max(input: Tensor<2>, segments: &Segments) -> Tensor<2> {
    let ([rows, channels], device) = (input.dims(), input.device());
    let longest = segments.iter().map(|rows| rows.len()).max().unwrap_or(0);
    if longest == 0 {
        return Tensor::zeros([segments.count(), channels], &device);
    }
    // A short run repeats its last row, and an empty one takes a row of zeros.
    let padded = segments.iter().flat_map(|own| {
        (0..longest).map(move |slot| if own.is_empty() { rows } else { (own.start + slot).min(own.end - 1) } as u32)
    });
    let slots = Tensor::cat(vec![input, Tensor::zeros([1, channels], &device)], 0).select(0, indices(padded, &device));
    slots.reshape([segments.count(), longest, channels]).max_dim(1).reshape([segments.count(), channels])
}
