//! The ops as a Burn backend extension: one trait, its bodies for each backend, and its gradients, wired once.
//!
//! Burn's extension macro takes no optional tensors, so an absent residual is passed as any tensor and `Join::None`.

mod autodiff;
mod flex;

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, backend_extension};

use crate::{ConvSpec, Dims, NormSpec, PixelScale, PoolSpec, UpdateSpec};

/// Ops that have a gradient. `parameters` of a norm are `[4, channels]`: gain, bias, mean and variance.
#[backend_extension(Autodiff, Flex)]
pub trait Layers: Backend {
    fn conv(input: FloatTensor<Self>, weights: FloatTensor<Self>, spec: ConvSpec) -> FloatTensor<Self>;

    fn norm(
        input: FloatTensor<Self>,
        residual: FloatTensor<Self>,
        parameters: FloatTensor<Self>,
        spec: NormSpec,
    ) -> FloatTensor<Self>;

    fn max_pool(input: FloatTensor<Self>, spec: PoolSpec) -> FloatTensor<Self>;

    fn upsample_join(coarse: FloatTensor<Self>, fine: FloatTensor<Self>) -> FloatTensor<Self>;
}

/// What a backend adds so that [`Layers`] can be differentiated on it.
pub trait LayerGradients: Layers {
    fn conv_input_gradient(
        gradient: FloatTensor<Self>,
        weights: FloatTensor<Self>,
        spec: ConvSpec,
        input: Dims,
    ) -> FloatTensor<Self>;

    fn conv_weight_gradient(
        gradient: FloatTensor<Self>,
        input: FloatTensor<Self>,
        spec: ConvSpec,
        kernel: [usize; 4],
    ) -> FloatTensor<Self>;

    /// Takes `gradient` back through an activation whose result was `output`.
    fn activation_gradient(gradient: FloatTensor<Self>, output: FloatTensor<Self>, slope: f32) -> FloatTensor<Self>;

    /// The gradients at the input and the parameters, leaving the residual aside.
    fn norm_gradients(
        gradient: FloatTensor<Self>,
        input: FloatTensor<Self>,
        parameters: FloatTensor<Self>,
        spec: NormSpec,
    ) -> (FloatTensor<Self>, FloatTensor<Self>);

    /// The pooled map, and which pixel each window chose, in a form of the backend's own.
    fn max_pool_choices(input: FloatTensor<Self>, spec: PoolSpec) -> (FloatTensor<Self>, IntTensor<Self>);

    fn max_pool_gradient(
        gradient: FloatTensor<Self>,
        choices: IntTensor<Self>,
        spec: PoolSpec,
        input: Dims,
    ) -> FloatTensor<Self>;

    fn upsample_join_gradients(gradient: FloatTensor<Self>, coarse: Dims) -> (FloatTensor<Self>, FloatTensor<Self>);
}

/// Ops without a gradient. Their tensors must be outside autodiff.
#[backend_extension(Flex)]
pub trait Untracked: Backend {
    fn conv_norm(
        input: FloatTensor<Self>,
        weights: FloatTensor<Self>,
        residual: FloatTensor<Self>,
        parameters: FloatTensor<Self>,
        conv: ConvSpec,
        norm: NormSpec,
    ) -> FloatTensor<Self>;

    fn moments(input: FloatTensor<Self>) -> (FloatTensor<Self>, FloatTensor<Self>);

    fn normalise_pixels(pixels: IntTensor<Self>, scale: PixelScale) -> FloatTensor<Self>;

    fn best_overlap(boxes: FloatTensor<Self>, truths: FloatTensor<Self>) -> FloatTensor<Self>;

    fn sum_squares(values: FloatTensor<Self>) -> FloatTensor<Self>;

    fn update(
        weights: FloatTensor<Self>,
        state: FloatTensor<Self>,
        gradient: FloatTensor<Self>,
        control: FloatTensor<Self>,
        spec: UpdateSpec,
    ) -> (FloatTensor<Self>, FloatTensor<Self>);
}
