//! The few ops that Surefoot's models spend their time in, as Burn backend extensions.
//!
//! Maps are channels-last, `[batch, height, width, channels]`, and convolution weights are
//! `[outputs, height, width, inputs]`. Each op has a [`portable`] body in stock Burn ops, and a tuned body for the
//! CPU ([`Device::flex`]). The functions here choose by the device. Shapes that do not agree are a fault of the
//! calling code, and panic.

#![allow(unsafe_code)]

pub mod archive;
mod backend;
mod cpu;
mod norm;
pub mod parameters;
mod pass;
pub mod portable;
mod spec;
#[cfg(test)]
mod tests;

use burn::backend::Dispatch;
use burn::tensor::{DType, Device, Int, Tensor};

use backend::{Layers, Untracked};
pub use norm::{Activation, Moments, Norm, Residual};
pub use pass::{Pass, Pending};
pub use spec::{Control, ConvSpec, PixelScale, PoolSpec, Precision, Rule, UpdateSpec};
use spec::{Dims, Join, NormSpec};

fn is_tuned(device: Device) -> bool {
    device.without_autodiff() == Device::flex()
}

/// The vector instructions and threads of the CPU kernels, as in `avx2, 8 threads`.
pub fn describe_cpu() -> String {
    format!("{}, {} threads", cpu::InstructionSet::current(), cpu::threads::count())
}

impl Precision {
    /// bf16 where the hardware has it, else f32.
    pub fn best_for(device: &Device) -> Self {
        let has_bf16 = match is_tuned(device.clone()) {
            true => cpu::InstructionSet::current().has_bf16(),
            false => device.supports_dtype(DType::BF16),
        };
        if has_bf16 { Self::Bf16 } else { Self::F32 }
    }
}

/// Convolves `input` with `weights`, without a bias.
pub fn conv(input: Tensor<4>, weights: Tensor<4>, spec: ConvSpec) -> Tensor<4> {
    if !is_tuned(input.device()) {
        return portable::conv(input, weights, spec);
    }
    Tensor::from_dispatch(Dispatch::conv(input.into_dispatch(), weights.into_dispatch(), spec))
}

/// Applies `norm` with the statistics of `input` itself, and returns them too.
pub fn batch_norm(input: Tensor<4>, norm: Norm) -> (Tensor<4>, Moments) {
    if !is_tuned(input.device()) {
        return portable::batch_norm(input, norm);
    }
    let (mean, variance) = Dispatch::moments(input.clone().without_autodiff().into_dispatch());
    let moments = Moments { mean: Tensor::from_dispatch(mean), variance: Tensor::from_dispatch(variance) };
    (tuned_norm(input, norm, moments.clone(), true), moments)
}

/// Applies `norm` with the given statistics.
pub fn fixed_norm(input: Tensor<4>, norm: Norm, moments: Moments) -> Tensor<4> {
    if !is_tuned(input.device()) {
        return portable::fixed_norm(input, norm, moments);
    }
    tuned_norm(input, norm, moments, false)
}

fn tuned_norm(input: Tensor<4>, norm: Norm, moments: Moments, from_batch: bool) -> Tensor<4> {
    let (residual, parameters, spec) = norm.lower(moments, from_batch, input.dims(), &input);
    Tensor::from_dispatch(Dispatch::norm(
        input.into_dispatch(),
        residual.into_dispatch(),
        parameters.into_dispatch(),
        spec,
    ))
}

/// [`conv`] and then [`fixed_norm`]. Where no gradient is needed, the norm is folded into the convolution's one pass.
pub fn conv_norm(input: Tensor<4>, weights: Tensor<4>, spec: ConvSpec, norm: Norm, moments: Moments) -> Tensor<4> {
    if !is_tuned(input.device()) || input.is_autodiff() || weights.is_autodiff() || norm.needs_autodiff() {
        return fixed_norm(conv(input, weights, spec), norm, moments);
    }
    let dims = spec.output(input.dims().into(), weights.dims()).array();
    let (residual, parameters, norm) = norm.lower(moments, false, dims, &input);
    let [input, weights, residual] = [input, weights, residual].map(Tensor::into_dispatch);
    Tensor::from_dispatch(Dispatch::conv_norm(input, weights, residual, parameters.into_dispatch(), spec, norm))
}

/// The largest value of each window.
pub fn max_pool(input: Tensor<4>, spec: PoolSpec) -> Tensor<4> {
    if !is_tuned(input.device()) {
        return portable::max_pool(input, spec);
    }
    Tensor::from_dispatch(Dispatch::max_pool(input.into_dispatch(), spec))
}

/// Doubles `coarse` in height and width by repeating pixels, and appends the channels of `fine`.
pub fn upsample_join(coarse: Tensor<4>, fine: Tensor<4>) -> Tensor<4> {
    let [batch, height, width, _] = coarse.dims();
    assert_eq!(
        fine.dims()[..3],
        [batch, 2 * height, 2 * width],
        "the fine map is not twice the size of the coarse one"
    );
    if !is_tuned(coarse.device()) {
        return portable::upsample_join(coarse, fine);
    }
    Tensor::from_dispatch(Dispatch::upsample_join(coarse.into_dispatch(), fine.into_dispatch()))
}

/// RGB bytes, `[batch, height, width, 3]`, as a network's input.
pub fn normalise_pixels(pixels: Tensor<4, Int>, scale: PixelScale) -> Tensor<4> {
    assert_eq!(pixels.dims()[3], 3, "pixels must be RGB");
    if !is_tuned(pixels.device()) || pixels.dtype() != DType::U8 {
        return portable::normalise_pixels(pixels, scale);
    }
    Tensor::from_dispatch(Dispatch::normalise_pixels(pixels.without_autodiff().into_dispatch(), scale))
}

/// For each of `boxes` (`[images, 4, count]`), its best IoU with that image's `truths` (`[images, any, 4]`).
///
/// Boxes are x1, y1, x2, y2, and those of no area overlap nothing. The result is `[images, count]`, without a gradient.
pub fn best_overlap(boxes: Tensor<3>, truths: Tensor<3>) -> Tensor<2> {
    let (boxes, truths) = (boxes.without_autodiff(), truths.without_autodiff());
    if !is_tuned(boxes.device()) {
        return portable::best_overlap(boxes, truths);
    }
    Tensor::from_dispatch(Dispatch::best_overlap(boxes.into_dispatch(), truths.into_dispatch()))
}

/// The sum of squares, `[1]`, without a gradient.
pub fn sum_squares(values: Tensor<1>) -> Tensor<1> {
    let values = values.without_autodiff();
    if !is_tuned(values.device()) {
        return portable::sum_squares(values);
    }
    Tensor::from_dispatch(Dispatch::sum_squares(values.into_dispatch()))
}

impl Control<Tensor<1>> {
    /// The fields, each `[1]`, as the one tensor that [`update`] takes.
    pub fn pack(self) -> Tensor<1> {
        Tensor::cat(self.into_array().into(), 0)
    }
}

/// One gated pass of clipping, optimiser and moving average over flat `weights` and their `state` (`[slots, count]`).
///
/// All tensors must be outside autodiff. Those that nobody else holds are changed in place.
pub fn update(
    weights: Tensor<1>,
    state: Tensor<2>,
    gradient: Tensor<1>,
    control: Tensor<1>,
    spec: UpdateSpec,
) -> (Tensor<1>, Tensor<2>) {
    let [count] = weights.dims();
    assert_eq!((state.dims(), gradient.dims()), ([spec.slots(), count], [count]), "the state or gradient does not fit");
    if !is_tuned(weights.device()) {
        return portable::update(weights, state, gradient, control, spec);
    }
    let [weights, gradient, control] = [weights, gradient, control].map(Tensor::into_dispatch);
    let (weights, state) = Dispatch::update(weights, state.into_dispatch(), gradient, control, spec);
    (Tensor::from_dispatch(weights), Tensor::from_dispatch(state))
}
