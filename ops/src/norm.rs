//! The arguments of a fused norm.

use burn::tensor::Tensor;

use crate::backend::Channels;
use crate::{Join, NormSpec};

/// What follows a norm.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activation {
    /// Nothing.
    Identity,
    /// `max(x, 0)`.
    Relu,
    /// `max(x, slope × x)`, with a slope from 0 to 1.
    Leaky(f32),
}

/// A map to add to a norm's result.
#[derive(Clone, Debug)]
pub enum Residual {
    /// Nothing is added.
    None,
    /// As in ResNet.
    BeforeActivation(Tensor<4>),
    /// As in Darknet.
    AfterActivation(Tensor<4>),
}

/// The statistics that a norm applies to each channel. No gradient is given to either.
#[derive(Clone, Debug)]
pub struct Moments {
    /// `[channels]`.
    pub mean: Tensor<1>,
    /// `[channels]`.
    pub variance: Tensor<1>,
}

/// What a batch showed of each channel, as running statistics take it in.
#[derive(Clone, Debug)]
pub struct Observed {
    /// `[channels]`.
    pub mean: Tensor<1>,
    /// `[channels]`.
    pub unbiased_variance: Tensor<1>,
}

/// `activation(gain × (x − mean) / √(variance + epsilon) + bias)`, with a residual.
#[derive(Clone, Debug)]
pub struct Norm {
    /// `[channels]`.
    pub gain: Tensor<1>,
    /// `[channels]`.
    pub bias: Tensor<1>,
    /// Added to the variance.
    pub epsilon: f32,
    /// Applied to the result.
    pub activation: Activation,
    /// Shaped like the result.
    pub residual: Residual,
}

impl Norm {
    pub(crate) fn slope(&self) -> f32 {
        match self.activation {
            Activation::Identity => 1.0,
            Activation::Relu => 0.0,
            Activation::Leaky(slope) => slope,
        }
    }

    pub(crate) fn needs_autodiff(&self) -> bool {
        let residual = matches!(&self.residual, Residual::BeforeActivation(map) | Residual::AfterActivation(map) if map.is_tracked());
        residual || self.gain.is_tracked() || self.bias.is_tracked()
    }

    /// The arguments of the backend's op, for a result of shape `dims`. `stand_in` takes an absent residual's place.
    pub(crate) fn lower(
        self,
        moments: Moments,
        from_batch: bool,
        dims: [usize; 4],
        stand_in: &Tensor<4>,
    ) -> (Tensor<4>, Channels<Tensor<1>>, NormSpec) {
        let (epsilon, slope) = (self.epsilon, self.slope());
        let (join, residual) = match self.residual {
            Residual::None => (Join::None, stand_in.clone()),
            Residual::BeforeActivation(residual) => (Join::BeforeActivation, residual),
            Residual::AfterActivation(residual) => (Join::AfterActivation, residual),
        };
        let channels = Channels { gain: self.gain, bias: self.bias, mean: moments.mean, variance: moments.variance };
        let channels = channels.map(|values| {
            assert_eq!(values.dims(), [dims[3]], "a norm's parameters differ from its input in channels");
            values
        });
        assert!(join == Join::None || residual.dims() == dims, "a residual differs in shape from what it is added to");
        (residual, channels, NormSpec { epsilon, slope, join, from_batch, widens: false })
    }
}
