//! The layers that all convolutional networks here are made of.

use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor, TensorData};
use rand::RngExt;
use surefoot_data::{Size, random};
use surefoot_ops::{self as ops, Activation, ConvSpec, Moments, Norm, Pass, Pending, Residual, parameters};
use xxhash_rust::xxh3::xxh3_64;

const EPSILON: f32 = 1e-5;
/// The share of each batch in the running statistics.
const MOMENTUM: f32 = 0.1;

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

    /// With a norm and an activation. The kernel is zero until it is loaded or given to [`randomise`].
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
        }
    }

    /// With the given `bias`. The kernel is zero until it is loaded or given to [`randomise`].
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
}

impl ConvNorm {
    /// `[batch, height, width, inputs]` to `[batch, height / stride, width / stride, outputs]`.
    pub fn forward(&self, input: Tensor<4>, pass: &mut Pass) -> Tensor<4> {
        self.forward_adding(input, Residual::None, pass)
    }

    /// [`forward`](Self::forward), with a residual added in the same pass over memory.
    pub fn forward_adding(&self, input: Tensor<4>, residual: Residual, pass: &mut Pass) -> Tensor<4> {
        let (weight, [batch, height, width, _]) = (self.weight.val(), input.dims());
        let spec = spec(&weight, self.stride, pass);
        let norm = Norm {
            gain: self.gain.val(),
            bias: self.bias.val(),
            epsilon: EPSILON,
            activation: self.activation,
            residual,
        };
        let count = batch * height.div_ceil(self.stride) * width.div_ceil(self.stride);
        // A frozen norm keeps its statistics, and a single value has none of its own.
        if !pass.is_training() || !norm.gain.is_require_grad() || count < 2 {
            return ops::conv_norm(
                input,
                weight,
                spec,
                norm,
                Moments { mean: self.mean.val(), variance: self.variance.val() },
            );
        }
        let (output, observed) = ops::batch_norm(ops::conv(input, weight, spec), norm);

        pass.defer(Pending { id: self.mean.id, observed: observed.mean, share: MOMENTUM });
        pass.defer(Pending { id: self.variance.id, observed: observed.unbiased_variance, share: MOMENTUM });
        output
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

/// Draws every kernel uniformly within ±1/√fan-in. A kernel depends only on `seed` and its path, on any device.
pub fn randomise<M: Module>(module: M, seed: u64) -> M {
    parameters::map(module, |parameter, values| {
        if parameter.shape.len() < 2 {
            return values;
        }
        let (count, mut random) = (parameter.count(), random::keyed(&[seed, xxh3_64(parameter.path.as_bytes())]));
        let bound = (parameter.shape[0] as f32 / count as f32).sqrt();
        let drawn: Vec<f32> = (0..count).map(|_| (2.0 * random.random::<f32>() - 1.0) * bound).collect();
        Tensor::from_data(TensorData::new(drawn, [count]), &values.device())
    })
}
