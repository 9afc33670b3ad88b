//! The layers that all convolutional networks here are made of.

use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor, TensorData};
use rand::RngExt;
use rayon::prelude::*;
use surefoot_data::{Size, random};
use surefoot_ops::parameters::{self, Parameter};
use surefoot_ops::{self as ops, Activation, ConvSpec, Moments, Norm, Pass, Pending, Precision, Residual};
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
        let weight = self.weight.val();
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
        }
    }

    /// The same weights at a stride of 1.
    pub(crate) fn unstride(&mut self) {
        self.stride = 1;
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

/// A batch norm's parameters, in whichever layer they lie.
struct NormView<'a> {
    gain: &'a Param<Tensor<1>>,
    bias: &'a Param<Tensor<1>>,
    mean: &'a Param<Tensor<1>>,
    variance: &'a Param<Tensor<1>>,
    activation: Activation,
}

impl NormView<'_> {
    fn arguments(&self, residual: Residual) -> Norm {
        Norm { gain: self.gain.val(), bias: self.bias.val(), epsilon: EPSILON, activation: self.activation, residual }
    }

    /// The running statistics, if they serve: a frozen norm keeps them, and a single pixel has none of its own.
    fn fixed_moments(&self, pixels: usize, pass: &Pass) -> Option<Moments> {
        let is_fixed = !pass.is_training() || !self.gain.val().is_require_grad() || pixels < 2;
        is_fixed.then(|| Moments { mean: self.mean.val(), variance: self.variance.val() })
    }

    fn forward(&self, input: Tensor<4>, residual: Residual, pass: &mut Pass) -> Tensor<4> {
        if let Some(moments) = self.fixed_moments(input.dims()[..3].iter().product(), pass) {
            return ops::fixed_norm(input, self.arguments(residual), moments);
        }
        let (output, observed) = ops::batch_norm(input, self.arguments(residual));
        pass.defer(Pending { id: self.mean.id, observed: observed.mean, share: MOMENTUM });
        pass.defer(Pending { id: self.variance.id, observed: observed.unbiased_variance, share: MOMENTUM });
        output
    }
}

/// A batch norm of rows of features.
#[derive(Module, Debug)]
pub struct RowNorm {
    gain: Param<Tensor<1>>,
    bias: Param<Tensor<1>>,
    mean: Param<Tensor<1>>,
    variance: Param<Tensor<1>>,
}

impl RowNorm {
    /// Unless it `shifts`, its bias stays zero.
    pub fn new(width: usize, shifts: bool, device: &Device) -> Self {
        let filled =
            |value: f32, trained| Param::from_tensor(Tensor::full([width], value, device)).set_require_grad(trained);
        Self {
            gain: filled(1.0, true),
            bias: filled(0.0, shifts),
            mean: filled(0.0, false),
            variance: filled(1.0, false),
        }
    }

    /// `[rows, width]` to the same.
    pub fn forward(&self, rows: Tensor<2>, pass: &mut Pass) -> Tensor<2> {
        let Self { gain, bias, mean, variance } = self;
        let norm = NormView { gain, bias, mean, variance, activation: Activation::Identity };
        norm.forward(as_map(rows), Residual::None, pass).flatten(1, 3)
    }
}

fn as_map(rows: Tensor<2>) -> Tensor<4> {
    rows.unsqueeze_dims(&[1, 2])
}

/// The dot product of each of `rows`, `[m, width]`, with each of `others`, `[n, width]`: `[m, n]`, at full precision.
pub fn products(rows: Tensor<2>, others: Tensor<2>) -> Tensor<2> {
    ops::conv(as_map(rows), as_map(others), ConvSpec { stride: 1, padding: 0, precision: Precision::F32 }).flatten(1, 3)
}

/// A fully connected layer. Its weights are zero until they are loaded or drawn.
#[derive(Module, Debug)]
pub struct Linear {
    /// `[outputs, inputs]`.
    weight: Param<Tensor<2>>,
    bias: Option<Param<Tensor<1>>>,
}

impl Linear {
    /// With or without a bias.
    pub fn new([inputs, outputs]: [usize; 2], biased: bool, device: &Device) -> Self {
        let bias = biased.then(|| Param::from_tensor(Tensor::zeros([outputs], device)));
        Self { weight: Param::from_tensor(Tensor::zeros([outputs, inputs], device)), bias }
    }

    /// `[rows, inputs]` to `[rows, outputs]`.
    pub fn forward(&self, rows: Tensor<2>) -> Tensor<2> {
        let products = products(rows, self.weight.val());
        match &self.bias {
            Some(bias) => ops::add_bias(as_map(products), bias.val()).flatten(1, 3),
            None => products,
        }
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
    draw(module, seed, |parameter, random| {
        let bound = (parameter.shape[0] as f32 / parameter.count() as f32).sqrt();
        (parameter.shape.len() > 1)
            .then(|| (0..parameter.count()).map(|_| (2.0 * random.random::<f32>() - 1.0) * bound).collect())
    })
}

/// Gives each parameter the `values` that are drawn for it, if any, from numbers that depend on `seed` and its path.
pub fn draw<M: Module>(
    module: M,
    seed: u64,
    values: impl Fn(&Parameter, &mut random::Random) -> Option<Vec<f32>> + Sync,
) -> M {
    let all: Vec<Parameter> = parameters::list(&module).into_iter().map(|(parameter, _)| parameter).collect();
    let drawn = all
        .par_iter()
        .map(|parameter| values(parameter, &mut random::keyed(&[seed, xxh3_64(parameter.path.as_bytes())])));
    let mut drawn = drawn.collect::<Vec<_>>().into_iter();
    parameters::map(module, |parameter, old| match drawn.next().flatten() {
        Some(values) => Tensor::from_data(TensorData::new(values, [parameter.count()]), &old.device()),
        None => old,
    })
}
