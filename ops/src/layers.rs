//! The ops of a network, each of which chooses its body by the device.

use burn::backend::Dispatch;
use burn::tensor::{DType, Device, Int, Tensor};

use crate::backend::{self, Channels, Layers, Untracked, from_flex, to_flex};
use crate::{Activation, ConvSpec, Moments, Norm, NormSpec, Observed, PixelScale, PoolSpec, Residual, Route, portable};

fn is_tuned(device: Device) -> bool {
    Route::of(&device) != Route::Portable
}

/// Convolves `input` with `weights`, without a bias.
pub fn conv(input: Tensor<4>, weights: Tensor<4>, spec: ConvSpec) -> Tensor<4> {
    if !is_tuned(input.device()) {
        return portable::conv(input, weights, spec);
    }
    Tensor::from_dispatch(Dispatch::conv(input.into_dispatch(), weights.into_dispatch(), spec))
}

/// Convolves each channel of `input` with its own 3×3 kernel, of `weights` `[channels, 3, 3, 1]`. The map keeps its format.
pub fn depthwise(input: Tensor<4>, weights: Tensor<4>, stride: usize) -> Tensor<4> {
    let channels = input.dims()[3];
    assert_eq!(weights.dims(), [channels, 3, 3, 1], "a depthwise convolution has a 3×3 kernel for each channel");
    if !is_tuned(input.device()) {
        return portable::depthwise(input, weights, stride);
    }
    let taps = weights.reshape([channels, 9]).transpose();
    Tensor::from_dispatch(Dispatch::depthwise(input.into_dispatch(), taps.into_dispatch(), stride))
}

/// Applies `norm` with the statistics of `input` itself, and returns them too.
pub fn batch_norm(input: Tensor<4>, norm: Norm) -> (Tensor<4>, Observed) {
    if !is_tuned(input.device()) {
        return portable::batch_norm(input, norm);
    }
    let moments: [_; 3] = Dispatch::moments(input.clone().without_autodiff().into_dispatch()).into();
    let [mean, variance, unbiased_variance] = moments.map(Tensor::from_dispatch);
    let lowered = norm.lower(Moments { mean: mean.clone(), variance }, true, input.dims(), &input);
    (tuned_norm(input, lowered), Observed { mean, unbiased_variance })
}

/// Applies `norm` with the given statistics.
pub fn fixed_norm(input: Tensor<4>, norm: Norm, moments: Moments) -> Tensor<4> {
    if !is_tuned(input.device()) {
        return portable::fixed_norm(input, norm, moments);
    }
    let lowered = norm.lower(moments, false, input.dims(), &input);
    tuned_norm(input, lowered)
}

/// Adds a `bias` to each channel. The result is f32, whatever the input is.
pub fn add_bias(input: Tensor<4>, bias: Tensor<1>) -> Tensor<4> {
    if !is_tuned(input.device()) {
        return portable::add_bias(input, bias);
    }
    let device = input.device().without_autodiff();
    let (zeros, ones) = (Tensor::zeros(bias.dims(), &device), Tensor::ones(bias.dims(), &device));
    let norm =
        Norm { gain: ones.clone(), bias, epsilon: 0.0, activation: Activation::Identity, residual: Residual::None };
    let (residual, channels, spec) = norm.lower(Moments { mean: zeros, variance: ones }, false, input.dims(), &input);
    tuned_norm(input, (residual, channels, NormSpec { widens: true, ..spec }))
}

fn tuned_norm(input: Tensor<4>, (residual, channels, spec): (Tensor<4>, Channels<Tensor<1>>, NormSpec)) -> Tensor<4> {
    let residual = residual.cast(input.dtype()).into_dispatch();
    let Channels { gain, bias, mean, variance } = channels.map(Tensor::into_dispatch);
    Tensor::from_dispatch(Dispatch::norm(input.into_dispatch(), residual, gain, bias, mean, variance, spec))
}

/// [`conv`] and then [`fixed_norm`]. On the CPU, where no gradient is needed, the norm is folded into the convolution's one pass.
pub fn conv_norm(input: Tensor<4>, weights: Tensor<4>, spec: ConvSpec, norm: Norm, moments: Moments) -> Tensor<4> {
    let tracked = input.is_tracked() || weights.is_tracked() || norm.needs_autodiff();
    if tracked || Route::of(&input.device()) != Route::Cpu {
        return fixed_norm(conv(input, weights, spec), norm, moments);
    }
    let dims = spec.output(input.dims().into(), weights.dims()).array();
    let (residual, channels, norm) = norm.lower(moments, false, dims, &input);
    let channels = channels.map(|values| to_flex(values.without_autodiff()));
    from_flex(backend::conv_norm(
        [input, weights, residual].map(|map| to_flex(map.without_autodiff())),
        channels,
        spec,
        norm,
    ))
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
    Tensor::from_dispatch(Dispatch::upsample_join(coarse.cast(fine.dtype()).into_dispatch(), fine.into_dispatch()))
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
    if Route::of(&boxes.device()) != Route::Cpu {
        return portable::best_overlap(boxes, truths);
    }
    from_flex(backend::best_overlap(to_flex(boxes), to_flex(truths)))
}
