//! The CPU's sparse kernels, bound to Burn's flex tensors.

use burn::backend::{Flex, TensorMetadata};
use burn::tensor::DType;
use burn_flex::FlexTensor;

use super::flex::{Dense, tensor};
use super::{Channels, RowGradients, Rows};
use crate::cpu::conv::{Filters, Finish};
use crate::cpu::simd::with_vectors;
use crate::cpu::sparse;
use crate::sparse::{Blend, Links, Segments};
use crate::{NormSpec, Precision};

fn width(rows: &FlexTensor) -> usize {
    rows.shape().dims::<2>()[1]
}

/// The shape of a sparse kernel as that of a dense one with a single row.
fn kernel(weights: &FlexTensor) -> [usize; 4] {
    let [outputs, taps, inputs] = weights.shape().dims();
    [outputs, 1, taps, inputs]
}

fn convolve(source: FlexTensor, filters: &Filters, links: &Links, precision: Precision, finish: &Finish) -> FlexTensor {
    let source = Dense::new(source);
    let output = with_vectors!(V => sparse::convolve::<V>(source.values(), filters, links, precision, finish));
    tensor(output, [links.outputs(), filters.outputs])
}

impl Rows for Flex {
    fn sparse_conv(input: FlexTensor, weights: FlexTensor, links: Links, precision: Precision) -> FlexTensor {
        let (kernel, weights) = (kernel(&weights), Dense::new(weights));
        convolve(input, &Filters::forward(weights.values(), kernel), &links, precision, &Finish::NONE)
    }

    fn blend(input: FlexTensor, blend: Blend) -> FlexTensor {
        let (width, input) = (width(&input), Dense::new(input));
        tensor(with_vectors!(V => sparse::blend::<V>(input.values(), width, &blend)), [blend.outputs(), width])
    }

    fn segment_max(input: FlexTensor, segments: Segments) -> FlexTensor {
        let (width, input) = (width(&input), Dense::new(input));
        tensor(
            with_vectors!(V => sparse::segment_max::<V>(input.values(), width, &segments)),
            [segments.count(), width],
        )
    }
}

impl RowGradients for Flex {
    fn sparse_input_gradient(
        gradient: FlexTensor,
        weights: FlexTensor,
        links: &Links,
        precision: Precision,
        _: DType,
    ) -> FlexTensor {
        let (kernel, weights) = (kernel(&weights), Dense::new(weights));
        let filters = Filters::backward(weights.values(), kernel, [&[0], &Vec::from_iter(0..kernel[2])]);
        convolve(gradient, &filters, &links.reversed(), precision, &Finish::NONE)
    }

    fn sparse_weight_gradient(gradient: FlexTensor, input: FlexTensor, links: &Links, _: Precision) -> FlexTensor {
        let kernel = [width(&gradient), links.table().taps, width(&input)];
        let [gradient, input] = [gradient, input].map(Dense::new);
        tensor(
            with_vectors!(V => sparse::weight_gradient::<V>(input.values(), gradient.values(), links, kernel)),
            kernel,
        )
    }

    fn segment_max_gradient(
        gradient: FlexTensor,
        input: FlexTensor,
        output: FlexTensor,
        segments: &Segments,
    ) -> FlexTensor {
        let [gradient, mut input, output] = [gradient, input, output].map(Dense::new);
        with_vectors!(V => sparse::segment_max_backward::<V>(input.values_mut(), output.values(), gradient.values(), segments));
        input.0
    }
}

pub fn sparse_conv_norm(
    [input, weights, residual]: [FlexTensor; 3],
    channels: Channels<FlexTensor>,
    links: &Links,
    precision: Precision,
    norm: NormSpec,
) -> FlexTensor {
    let (kernel, [weights, residual]) = (kernel(&weights), [weights, residual].map(Dense::new));
    let (scale, shift) = channels.map(Dense::new).values().folded(norm.epsilon);
    let finish =
        Finish { affine: Some((&scale, &shift)), slope: norm.slope, join: norm.join, residual: residual.values() };
    convolve(input, &Filters::forward(weights.values(), kernel), links, precision, &finish)
}
