//! Dense convolutions.

use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor, TensorData};
use surefoot_data::Size;
use surefoot_ops::{self as ops, Activation, ConvSpec, Moments, Norm, Pass, Residual};

use super::norm::{NormTuning, NormView};
use crate::export::{Convolution, Layer, Map, Plan};

/// The shape of a convolution. It is padded so that a stride of 1 keeps the size.
#[derive(Clone, Copy, Debug)]
pub struct ConvConfig {
    /// Input channels.
    pub inputs: usize,
    /// Output channels.
    pub outputs: usize,
    /// The kernel's side, which is odd.
    pub size: usize,
    /// Pixels between windows.
    pub stride: usize,
}

impl ConvConfig {
    /// A convolution of stride 1.
    pub fn new([inputs, outputs]: [usize; 2], size: usize) -> Self {
        Self { inputs, outputs, size, stride: 1 }
    }

    /// The same with another stride.
    pub fn with_stride(self, stride: usize) -> Self {
        Self { stride, ..self }
    }

    fn kernel(self, device: &Device) -> Param<Tensor<4>> {
        Param::from_tensor(Tensor::zeros([self.outputs, self.size, self.size, self.inputs], device))
    }

    /// With a norm and an activation. The kernel is zero until it is loaded or given to [`randomise`](super::randomise).
    pub fn init_with_norm(self, activation: Activation, device: &Device) -> ConvNorm {
        let filled = |value: f32| Param::from_tensor(Tensor::full([self.outputs], value, device));
        ConvNorm {
            weight: self.kernel(device),
            gain: filled(1.0),
            bias: filled(0.0),
            mean: filled(0.0).set_require_grad(false),
            variance: filled(1.0).set_require_grad(false),
            stride: self.stride,
            activation,
            tuning: NormTuning::USUAL,
            is_depthwise: false,
        }
    }

    /// With an activation and no norm. The kernel is zero until it is loaded or drawn, and so is any bias.
    pub fn init_plain(self, biased: bool, activation: Activation, device: &Device) -> PlainConv {
        let bias = biased.then(|| Param::from_tensor(Tensor::zeros([self.outputs], device)));
        PlainConv { weight: self.kernel(device), bias, stride: self.stride, activation }
    }

    /// With the given `bias`. The kernel is zero until it is loaded or given to [`randomise`](super::randomise).
    pub fn init_with_bias(self, bias: &[f32], device: &Device) -> Conv {
        Conv { weight: self.kernel(device), bias: Param::from_data(bias, device), stride: self.stride }
    }
}

fn spec(weight: &Tensor<4>, stride: usize, pass: &Pass) -> ConvSpec {
    ConvSpec { stride, padding: weight.dims()[1] / 2, precision: pass.precision }
}

/// A convolution with a bias. Its result is f32 on every device.
#[derive(Module, Debug)]
pub struct Conv {
    weight: Param<Tensor<4>>,
    bias: Param<Tensor<1>>,
    stride: usize,
}

impl Conv {
    /// `[batch, height, width, inputs]` to `[batch, height / stride, width / stride, outputs]`.
    pub fn forward(&self, input: Tensor<4>, pass: &Pass) -> Tensor<4> {
        let weight = self.weight.val();
        let spec = spec(&weight, self.stride, pass);
        ops::add_bias(ops::conv(input, weight, spec), self.bias.val())
    }

    pub(crate) fn describe(&self, input: Map, plan: &mut Plan) -> Map {
        plan.add(Layer::Conv(
            input,
            Convolution::new(self.weight.val(), self.bias.val(), self.stride),
            Activation::Identity,
        ))
    }
}

/// A convolution, perhaps a bias, and an activation. Its result keeps the convolution's format.
#[derive(Module, Debug)]
pub struct PlainConv {
    weight: Param<Tensor<4>>,
    bias: Option<Param<Tensor<1>>>,
    stride: usize,
    #[module(skip)]
    activation: Activation,
}

impl PlainConv {
    /// `[batch, height, width, inputs]` to `[batch, height / stride, width / stride, outputs]`.
    pub fn forward(&self, input: Tensor<4>, pass: &Pass) -> Tensor<4> {
        self.forward_adding(input, Residual::None, pass)
    }

    /// [`forward`](Self::forward), with a residual added in the same pass over memory.
    pub fn forward_adding(&self, input: Tensor<4>, residual: Residual, pass: &Pass) -> Tensor<4> {
        let (weight, activation) = (self.weight.val(), self.activation);
        let spec = spec(&weight, self.stride, pass);
        if self.bias.is_none() && activation == Activation::Identity && matches!(residual, Residual::None) {
            return ops::conv(input, weight, spec);
        }
        // A norm that scales nothing is the fused bias and activation.
        let [zeros, ones] =
            [0.0, 1.0].map(|value| Tensor::full([weight.dims()[0]], value, &input.device().without_autodiff()));
        let bias = self.bias.as_ref().map_or_else(|| zeros.clone(), Param::val);
        let norm = Norm { gain: ones.clone(), bias, epsilon: 0.0, activation, residual };
        ops::conv_norm(input, weight, spec, norm, Moments { mean: zeros, variance: ones })
    }
}

/// A convolution, a batch norm and an activation.
#[derive(Module, Debug)]
pub struct ConvNorm {
    weight: Param<Tensor<4>>,
    gain: Param<Tensor<1>>,
    bias: Param<Tensor<1>>,
    mean: Param<Tensor<1>>,
    variance: Param<Tensor<1>>,
    stride: usize,
    #[module(skip)]
    activation: Activation,
    #[module(skip)]
    tuning: NormTuning,
    is_depthwise: bool,
}

impl ConvNorm {
    /// `[batch, height, width, inputs]` to `[batch, height / stride, width / stride, outputs]`.
    pub fn forward(&self, input: Tensor<4>, pass: &mut Pass) -> Tensor<4> {
        self.forward_adding(input, Residual::None, pass)
    }

    /// [`forward`](Self::forward), with a residual added in the same pass over memory.
    pub fn forward_adding(&self, input: Tensor<4>, residual: Residual, pass: &mut Pass) -> Tensor<4> {
        let weight = self.weight.val();
        if self.is_depthwise {
            return self.norm().forward(ops::depthwise(input, weight, self.stride), residual, pass);
        }
        let (spec, [batch, height, width, _]) = (spec(&weight, self.stride, pass), input.dims());
        match self.norm().fixed_moments(batch * height.div_ceil(self.stride) * width.div_ceil(self.stride), pass) {
            Some(moments) => ops::conv_norm(input, weight, spec, self.norm().arguments(residual), moments),
            None => self.norm().forward(ops::conv(input, weight, spec), residual, pass),
        }
    }

    /// [`forward`](Self::forward), with `between` applied to the convolution's result before the norm.
    pub fn forward_through(
        &self,
        input: Tensor<4>,
        between: impl FnOnce(Tensor<4>) -> Tensor<4>,
        pass: &mut Pass,
    ) -> Tensor<4> {
        let weight = self.weight.val();
        let spec = spec(&weight, self.stride, pass);
        self.norm().forward(between(ops::conv(input, weight, spec)), Residual::None, pass)
    }

    fn norm(&self) -> NormView<'_> {
        NormView {
            gain: &self.gain,
            bias: &self.bias,
            mean: &self.mean,
            variance: &self.variance,
            activation: self.activation,
            tuning: self.tuning,
        }
    }

    /// With a 3×3 kernel of one input, each channel is convolved by itself.
    pub(crate) fn depthwise(self) -> Self {
        Self { is_depthwise: true, ..self }
    }

    /// Adds itself to `plan`, after the map `input`. With a map to add `before` its activation, that comes after the sum.
    pub(crate) fn describe(&self, input: Map, before: Option<Map>, plan: &mut Plan) -> Map {
        let (groups, norm) = (if self.is_depthwise { self.outputs() } else { 1 }, Some(self.norm().statistics()));
        let conv = Convolution { groups, norm, ..Convolution::new(self.weight.val(), self.bias.val(), self.stride) };
        let own =
            plan.add(Layer::Conv(input, conv, if before.is_some() { Activation::Identity } else { self.activation }));
        before.map_or(own, |other| plan.add(Layer::Sum([own, other], self.activation)))
    }

    /// The same with other constants for its norm.
    pub fn tuned(self, tuning: NormTuning) -> Self {
        Self { tuning, ..self }
    }

    /// The same weights at another stride.
    pub(crate) fn set_stride(&mut self, stride: usize) {
        self.stride = stride;
    }

    /// Output channels.
    pub fn outputs(&self) -> usize {
        self.gain.dims()[0]
    }

    /// Pixels between windows.
    pub fn stride(&self) -> usize {
        self.stride
    }
}

/// The RGB bytes of images of one `size`, back to back, as `[batch, height, width, 3]`.
pub fn pixel_array(pixels: Vec<u8>, size: Size) -> TensorData {
    let (height, width) = (size.height as usize, size.width as usize);
    let shape = [pixels.len() / (height * width * 3), height, width, 3];
    TensorData::new(pixels, shape)
}

/// Runs `layers` one after another.
pub fn chain(layers: &[ConvNorm], input: Tensor<4>, pass: &mut Pass) -> Tensor<4> {
    layers.iter().fold(input, |map, layer| layer.forward(map, pass))
}
