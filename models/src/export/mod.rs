//! Trained networks in other programs' formats. A model describes itself as a [`Plan`], and each format writes that.

mod darknet;
mod onnx;
mod protobuf;

use burn::tensor::Tensor;
use surefoot_ops::{Activation, PoolSpec};

pub use darknet::Darknet;

/// The place in a [`Plan`] of the layer that makes a map.
pub(crate) type Map = usize;

/// A batch norm on its running statistics. The variance includes epsilon.
pub(crate) struct Statistics {
    pub gain: Vec<f32>,
    pub mean: Vec<f32>,
    pub variance: Vec<f32>,
}

impl Statistics {
    /// The factor and the shift of each channel, with this `bias` after it.
    pub fn folded(&self, bias: &[f32]) -> [Vec<f32>; 2] {
        let factors: Vec<f32> =
            self.gain.iter().zip(&self.variance).map(|(gain, variance)| gain / variance.sqrt()).collect();
        let shifts =
            bias.iter().zip(&self.mean).zip(&factors).map(|((bias, mean), factor)| bias - mean * factor).collect();
        [factors, shifts]
    }
}

/// A convolution that is padded to keep its size at a stride of 1.
pub(crate) struct Convolution {
    /// `[outputs, inputs of a group, height, width]`, as other programs have it.
    pub shape: [usize; 4],
    pub kernel: Vec<f32>,
    pub stride: usize,
    pub groups: usize,
    pub norm: Option<Statistics>,
    pub bias: Vec<f32>,
}

impl Convolution {
    /// Of one group and without a norm, from `weights` in our layout.
    pub fn new(weights: Tensor<4>, bias: Tensor<1>, stride: usize) -> Self {
        let kernel = weights.permute([0, 3, 1, 2]);
        Self { shape: kernel.dims(), kernel: values(kernel), stride, groups: 1, norm: None, bias: values(bias) }
    }
}

pub(crate) enum Layer {
    /// The normalised picture.
    Input,
    Conv(Map, Convolution, Activation),
    Sum([Map; 2], Activation),
    Pool(Map, PoolSpec),
    /// The mean of each 3×3 window, in which pixels past the edge count as zeros.
    Smooth(Map),
    /// Twice the height and width, by repeating pixels.
    Upsample(Map),
    /// Along the channels.
    Join(Vec<Map>),
    /// The logits of one level of a detector.
    Head(Map),
}

/// What follows the trunk of a model that gives a row for each picture.
pub(crate) enum RowStep {
    /// The generalised mean of the pixels with this exponent, if any, or else the plain one.
    Pool(Option<f32>),
    /// `[outputs, inputs]`, and a bias.
    Linear([usize; 2], Vec<f32>, Vec<f32>),
    /// A factor and a shift for each value.
    Scale([Vec<f32>; 2]),
    Relu,
    UnitLength,
}

/// Layers in the order in which they run.
pub(crate) struct Plan(pub Vec<Layer>);

impl Plan {
    pub const INPUT: Map = 0;

    pub fn new() -> Self {
        Self(vec![Layer::Input])
    }

    pub fn add(&mut self, layer: Layer) -> Map {
        self.0.push(layer);
        self.0.len() - 1
    }
}

pub(crate) fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.into_data().iter().collect()
}
