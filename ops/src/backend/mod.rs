//! The ops as a Burn backend extension: one trait, its bodies for each backend, and its gradients, wired once.
//!
//! Burn's extension macro takes no optional tensors, so an absent residual is passed as any tensor and `Join::None`.

mod autodiff;
#[cfg(feature = "cube")]
mod cube;
#[cfg(feature = "cube")]
mod cube_rows;
mod flex;
mod flex_rows;
#[cfg(feature = "cube")]
mod losses;
mod rows;

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, backend_extension};

use burn::tensor::DType;
pub use flex::{best_overlap, conv_norm, from_flex, sum_squares, to_flex, update};

pub use flex_rows::sparse_conv_norm;

use crate::sparse::{Blend, Links, Segments};
use crate::{ConvSpec, Dims, NormSpec, PixelScale, PoolSpec, Precision};

/// What a norm has for each channel.
#[derive(Clone, Debug)]
pub struct Channels<T> {
    pub gain: T,
    pub bias: T,
    pub mean: T,
    pub variance: T,
}

impl<T> Channels<T> {
    pub fn map<U>(self, change: impl FnMut(T) -> U) -> Channels<U> {
        let [gain, bias, mean, variance] = [self.gain, self.bias, self.mean, self.variance].map(change);
        Channels { gain, bias, mean, variance }
    }
}

/// The weights that a convolution was given.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    pub shape: [usize; 4],
    /// Whether they are a parameter, so that the backward pass has no further use for their gradient.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    pub is_leaf: bool,
}

pub struct NormGradients<T> {
    pub input: T,
    pub residual: T,
    pub gain: T,
    pub bias: T,
}

/// Ops that have a gradient.
#[backend_extension(Autodiff, Flex, Cube: cfg(feature = "cube"))]
pub trait Layers: Backend {
    fn conv(input: FloatTensor<Self>, weights: FloatTensor<Self>, spec: ConvSpec) -> FloatTensor<Self>;

    fn norm(
        input: FloatTensor<Self>,
        residual: FloatTensor<Self>,
        gain: FloatTensor<Self>,
        bias: FloatTensor<Self>,
        mean: FloatTensor<Self>,
        variance: FloatTensor<Self>,
        spec: NormSpec,
    ) -> FloatTensor<Self>;

    /// `weights` are `[9, channels]`.
    fn depthwise(input: FloatTensor<Self>, weights: FloatTensor<Self>, stride: usize) -> FloatTensor<Self>;

    fn max_pool(input: FloatTensor<Self>, spec: PoolSpec) -> FloatTensor<Self>;

    fn upsample_join(coarse: FloatTensor<Self>, fine: FloatTensor<Self>) -> FloatTensor<Self>;
}

/// What a backend adds so that [`Layers`] can be differentiated on it.
pub trait LayerGradients: Layers {
    /// The input and the weights as the convolution and its gradients take them, so that they are converted once.
    fn conv_factors(
        input: FloatTensor<Self>,
        weights: FloatTensor<Self>,
        _: ConvSpec,
    ) -> (FloatTensor<Self>, FloatTensor<Self>) {
        (input, weights)
    }

    /// The gradient at an `input` of this shape and format, added to the `earlier` one that it has from elsewhere.
    fn conv_input_gradient(
        gradient: FloatTensor<Self>,
        weights: FloatTensor<Self>,
        spec: ConvSpec,
        input: (Dims, DType),
        earlier: Option<FloatTensor<Self>>,
    ) -> FloatTensor<Self>;

    fn conv_weight_gradient(
        gradient: FloatTensor<Self>,
        input: FloatTensor<Self>,
        spec: ConvSpec,
        kernel: Kernel,
    ) -> FloatTensor<Self>;

    /// The `output` is given if a residual came before the activation, for then the input does not tell what passed it.
    fn norm_gradients(
        gradient: FloatTensor<Self>,
        input: FloatTensor<Self>,
        output: Option<FloatTensor<Self>>,
        channels: Channels<FloatTensor<Self>>,
        spec: NormSpec,
    ) -> NormGradients<FloatTensor<Self>>;

    /// At the input and at the weights.
    fn depthwise_gradients(
        gradient: FloatTensor<Self>,
        factors: [FloatTensor<Self>; 2],
        stride: usize,
    ) -> [FloatTensor<Self>; 2];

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

/// Ops on rows of features that have a gradient.
#[backend_extension(Autodiff, Flex, Cube: cfg(feature = "cube"))]
pub trait Rows: Backend {
    fn sparse_conv(
        input: FloatTensor<Self>,
        weights: FloatTensor<Self>,
        links: Links,
        precision: Precision,
    ) -> FloatTensor<Self>;

    fn blend(input: FloatTensor<Self>, blend: Blend) -> FloatTensor<Self>;

    fn segment_max(input: FloatTensor<Self>, segments: Segments) -> FloatTensor<Self>;
}

/// What a backend adds so that [`Rows`] can be differentiated on it.
pub trait RowGradients: Rows {
    /// The gradient at an input of this `dtype`.
    fn sparse_input_gradient(
        gradient: FloatTensor<Self>,
        weights: FloatTensor<Self>,
        links: &Links,
        precision: Precision,
        dtype: DType,
    ) -> FloatTensor<Self>;

    fn sparse_weight_gradient(
        gradient: FloatTensor<Self>,
        input: FloatTensor<Self>,
        links: &Links,
        precision: Precision,
    ) -> FloatTensor<Self>;

    fn segment_max_gradient(
        gradient: FloatTensor<Self>,
        input: FloatTensor<Self>,
        output: FloatTensor<Self>,
        segments: &Segments,
    ) -> FloatTensor<Self>;
}

/// Ops without a gradient. Their tensors must be outside autodiff.
#[backend_extension(Flex, Cube: cfg(feature = "cube"))]
pub trait Untracked: Backend {
    /// The mean, the variance and the unbiased variance.
    fn moments(input: FloatTensor<Self>) -> (FloatTensor<Self>, FloatTensor<Self>, FloatTensor<Self>);

    fn normalise_pixels(pixels: IntTensor<Self>, scale: PixelScale) -> FloatTensor<Self>;
}

/// Losses that are worth fusing on a GPU, where each of their many small steps would be a launch.
#[cfg(feature = "cube")]
#[backend_extension(Autodiff, Cube)]
pub trait Losses: Backend {
    fn slot_loss(
        logits: FloatTensor<Self>,
        layout: FloatTensor<Self>,
        positives: FloatTensor<Self>,
        truths: FloatTensor<Self>,
        ignore_iou: f32,
    ) -> FloatTensor<Self>;
}

/// What a backend adds so that [`Losses`] can be differentiated on it.
#[cfg(feature = "cube")]
pub trait LossGradients: Losses {
    fn slot_loss_gradient(
        gradient: FloatTensor<Self>,
        arguments: [FloatTensor<Self>; 4],
        ignore_iou: f32,
    ) -> FloatTensor<Self>;
}
