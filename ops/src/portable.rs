//! Each op in stock Burn ops, with the gradient that Burn derives.
//!
//! These serve any backend without tuned bodies, and are the oracle that tuned bodies are tested against. The
//! functions of the same names at the crate's root document them.
#![allow(missing_docs)]

use burn::tensor::activation::leaky_relu;
use burn::tensor::module::{conv2d, max_pool2d};
use burn::tensor::ops::{ConvOptions, MaxPoolOptions};
use burn::tensor::{DType, Device, Int, Tensor};

pub use crate::slots::portable as slot_loss;

use crate::{
    CommitSpec, Control, ConvSpec, Dims, Moments, Norm, Observed, PixelScale, PoolSpec, Precision, Residual, Rule,
    UpdateSpec,
};

fn channels_first(map: Tensor<4>) -> Tensor<4> {
    map.permute([0, 3, 1, 2])
}

fn channels_last(map: Tensor<4>) -> Tensor<4> {
    map.permute([0, 2, 3, 1])
}

pub fn conv(input: Tensor<4>, weights: Tensor<4>, spec: ConvSpec) -> Tensor<4> {
    let [input, weights] = [input, weights].map(|factor| match spec.precision {
        Precision::F32 => channels_first(factor),
        Precision::Bf16 => channels_first(factor.cast(DType::BF16).cast(DType::F32)),
    });
    channels_last(conv2d(input, weights, None, ConvOptions::new([spec.stride; 2], [spec.padding; 2], [1; 2], 1)))
}

pub fn depthwise(input: Tensor<4>, weights: Tensor<4>, stride: usize) -> Tensor<4> {
    let options = ConvOptions::new([stride; 2], [1; 2], [1; 2], input.dims()[3]);
    channels_last(conv2d(channels_first(input), channels_first(weights), None, options))
}

pub fn batch_norm(input: Tensor<4>, norm: Norm) -> (Tensor<4>, Observed) {
    let [batch, height, width, channels] = input.dims();
    let rows = input.clone().reshape([batch * height * width, channels]);
    let mean = rows.clone().mean_dim(0);
    let variance = (rows - mean.clone()).square().mean_dim(0).reshape([channels]);
    let mean = mean.reshape([channels]);
    let unbiased_variance = variance.clone().without_autodiff() * Dims::from(input.dims()).unbiasing();
    let observed = Observed { mean: mean.clone().without_autodiff(), unbiased_variance };
    (normalise(input, norm, mean, variance), observed)
}

pub fn fixed_norm(input: Tensor<4>, norm: Norm, moments: Moments) -> Tensor<4> {
    normalise(input, norm, moments.mean.detach(), moments.variance.detach())
}

pub fn add_bias(input: Tensor<4>, bias: Tensor<1>) -> Tensor<4> {
    input + bias.unsqueeze()
}

fn normalise(input: Tensor<4>, norm: Norm, mean: Tensor<1>, variance: Tensor<1>) -> Tensor<4> {
    let slope = f64::from(norm.slope());
    let scale = norm.gain / (variance + norm.epsilon).sqrt();
    let normed = (input - mean.unsqueeze()) * scale.unsqueeze() + norm.bias.unsqueeze();
    match norm.residual {
        Residual::None => leaky_relu(normed, slope),
        Residual::BeforeActivation(residual) => leaky_relu(normed + residual, slope),
        Residual::AfterActivation(residual) => leaky_relu(normed, slope) + residual,
    }
}

pub fn max_pool(input: Tensor<4>, spec: PoolSpec) -> Tensor<4> {
    let (kernel_size, stride, padding) = ([spec.size; 2], [spec.stride; 2], [spec.padding.into(); 2]);
    let options = MaxPoolOptions { kernel_size, stride, padding, dilation: [1; 2], ceil_mode: false };
    channels_last(max_pool2d(channels_first(input), options))
}

pub fn upsample_join(coarse: Tensor<4>, fine: Tensor<4>) -> Tensor<4> {
    let [batch, height, width, channels] = coarse.dims();
    let doubled =
        coarse.reshape([batch * height, 1, width, 1, channels]).expand([batch * height, 2, width, 2, channels]);
    Tensor::cat(vec![doubled.reshape([batch, 2 * height, 2 * width, channels]), fine], 3)
}

pub fn normalise_pixels(pixels: Tensor<4, Int>, scale: PixelScale) -> Tensor<4> {
    let (device, (factor, shift)) = (pixels.device(), scale.affine());
    let [factor, shift] = [factor, shift].map(|values| Tensor::<1>::from_floats(values, &device).unsqueeze());
    pixels.float() * factor + shift
}

pub fn best_overlap(boxes: Tensor<3>, truths: Tensor<3>) -> Tensor<2> {
    let ([images, _, count], [_, truth_count, _]) = (boxes.dims(), truths.dims());
    if truth_count == 0 {
        return Tensor::zeros([images, count], &boxes.device());
    }
    let shape = [images, truth_count, count];
    let [x1, y1, x2, y2] = [0, 1, 2, 3].map(|corner| boxes.clone().narrow(1, corner, 1).expand(shape));
    let [left, top, right, bottom] = [0, 1, 2, 3].map(|corner| truths.clone().narrow(2, corner, 1).expand(shape));
    let areas = (x2.clone() - x1.clone()) * (y2.clone() - y1.clone())
        + (right.clone() - left.clone()) * (bottom.clone() - top.clone());
    let shared = (x2.min_pair(right) - x1.max_pair(left)).clamp_min(0.0)
        * (y2.min_pair(bottom) - y1.max_pair(top)).clamp_min(0.0);
    (shared.clone() / (areas - shared).clamp_min(f32::MIN_POSITIVE)).max_dim(1).reshape([images, count])
}

pub fn sum_squares(tensors: Vec<Tensor<1>>, device: &Device) -> Tensor<1> {
    tensors.into_iter().fold(Tensor::zeros([1], device), |total, values| total + values.square().sum())
}

pub fn decide(evidence: Tensor<1>, counters: Tensor<1>, spec: CommitSpec) -> (Tensor<1>, Tensor<1>) {
    let scalar = |value: f32| Tensor::<1>::full([1], value, &evidence.device());
    let [rate, squares] = [0, 1].map(|which| evidence.clone().narrow(0, which, 1));
    let (gradient_norm, gate) = (squares.sqrt() / spec.batches as f32, evidence.clone().sum().is_finite().float());
    let counters = counters + gate.clone();
    let [in_stage, in_run] = [0, 1].map(|which| counters.clone().narrow(0, which, 1));
    let clip = match spec.clip_norm {
        0.0 => scalar(1.0),
        limit => (scalar(limit) / (gradient_norm.clone() + 1e-6)).clamp_max(1.0),
    };
    // The average starts short, or it would cling to the first weights for thousands of steps.
    let decay = (in_run.clone() / (in_run + 9.0)).clamp_max(spec.ema);
    let [first_correction, second_correction] =
        spec.betas.map(|beta| (1.0f32 - scalar(beta).powf(in_stage.clone())).recip());
    let (gradient_scale, average_share) = (clip / spec.batches as f32, 1.0f32 - decay);
    let control =
        Control { gate, rate, gradient_scale, average_share, first_correction, second_correction, gradient_norm };
    (Tensor::cat(control.into_array().into(), 0), counters)
}

pub fn update(
    weights: Tensor<1>,
    state: Tensor<2>,
    gradient: Tensor<1>,
    control: Tensor<1>,
    spec: UpdateSpec,
) -> (Tensor<1>, Tensor<2>) {
    let (control, [count]) = (Control::from_fn(|field| control.clone().narrow(0, field, 1)), weights.dims());
    let slot = |index: usize| state.clone().narrow(0, index, 1).reshape([count]);
    let (old, rate, decay) = (weights.clone(), control.rate * spec.rate_scale, spec.weight_decay);
    let (new, mut slots) = match spec.rule {
        Rule::Blend { share } => (weights.clone() + (gradient - weights) * share, vec![]),
        Rule::Sgd { momentum } | Rule::Nesterov { momentum } => {
            let gradient = gradient * control.gradient_scale + weights.clone() * decay;
            let (velocity, [of_velocity, of_gradient]) =
                (slot(0) * momentum + gradient.clone(), spec.rule.step_shares());
            (weights - rate * (velocity.clone() * of_velocity + gradient * of_gradient), vec![velocity])
        }
        Rule::Adam { betas, epsilon, decoupled } => {
            let (coupled, direct) = if decoupled { (0.0, decay) } else { (decay, 0.0) };
            let gradient = gradient * control.gradient_scale + weights.clone() * coupled;
            let mean = slot(0) * betas[0] + gradient.clone() * (1.0 - betas[0]);
            let square = slot(1) * betas[1] + gradient.square() * (1.0 - betas[1]);
            let direction = mean.clone() * control.first_correction
                / ((square.clone() * control.second_correction).sqrt() + epsilon);
            (weights.clone() - rate * (direction + weights * direct), vec![mean, square])
        }
    };
    if spec.averaged {
        let average = slot(slots.len());
        slots.push(average.clone() + (new.clone() - average) * control.average_share);
    }
    // Chosen, not multiplied by the gate: zero times NaN is NaN.
    let closed = control.gate.equal_elem(0.0).expand([count]);
    let state = match slots.len() {
        0 => state,
        rows => Tensor::stack(slots, 0).mask_where(closed.clone().unsqueeze::<2>().expand([rows, count]), state),
    };
    (new.mask_where(closed, old), state)
}
