//! Convolution on a GPU: its factors are brought to a form that suits the hardware, and go to the fastest routine at hand.

use burn::backend::ops::FloatTensorOps;
use burn::tensor::DType;
use burn_cubecl::{CubeBackend, CubeDevice};

use super::pointwise::{recast, zeros};
use super::{CubeTensor, count, dims};
use crate::backend::Kernel;
use crate::{ConvSpec, Dims, Precision};

/// The three products of a convolution.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Product {
    /// Of the input and the weights.
    Forward,
    /// Of the output's gradient and the weights.
    InputGradient,
    /// Of the output's gradient and the input.
    WeightGradient,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Geometry {
    pub input: Dims,
    pub kernel: [usize; 4],
    pub stride: usize,
    pub padding: usize,
}

impl Geometry {
    fn new(input: Dims, kernel: [usize; 4], spec: ConvSpec) -> Self {
        Self { input, kernel, stride: spec.stride, padding: spec.padding }
    }

    pub fn output(self) -> Dims {
        ConvSpec { stride: self.stride, padding: self.padding, precision: Precision::F32 }
            .output(self.input, self.kernel)
    }

    pub fn result(self, product: Product) -> [usize; 4] {
        match product {
            Product::Forward => self.output().array(),
            Product::InputGradient => self.input.array(),
            Product::WeightGradient => self.kernel,
        }
    }
}

/// The input and the weights in the format of the products. Tensor cores want channels in eights, which a stem lacks.
pub fn factors(input: CubeTensor, weights: CubeTensor, spec: ConvSpec) -> (CubeTensor, CubeTensor) {
    let (channels, is_cuda) = (dims(&input).channels, matches!(input.device, CubeDevice::Cuda(_)));
    assert_eq!(channels, dims(&weights).channels, "a convolution's input and weights differ in channels");
    let dtype = if is_cuda && spec.precision == Precision::Bf16 { DType::BF16 } else { DType::F32 };
    let channels = if is_cuda { channels.next_multiple_of(16 / dtype.size()) } else { channels };
    (recast(input, channels, dtype), recast(weights, channels, dtype))
}

fn multiply(product: Product, geometry: Geometry, left: &CubeTensor, right: &CubeTensor) -> CubeTensor {
    if count(left) == 0 || count(right) == 0 || geometry.output().count() == 0 {
        return recast(zeros(left, geometry.result(product)), geometry.result(product)[3], left.dtype);
    }
    #[cfg(feature = "cuda")]
    if let Some(result) = crate::cuda::multiply(product, geometry, left, right) {
        return result;
    }
    super::product::run(product, geometry, left, right)
}

pub fn forward(input: CubeTensor, weights: CubeTensor, spec: ConvSpec) -> CubeTensor {
    let (input, weights) = factors(input, weights, spec);
    multiply(Product::Forward, Geometry::new(dims(&input), dims(&weights).array(), spec), &input, &weights)
}

/// `weights` come from [`factors`]. The result has the shape and `dtype` of the `input` that went into it, plus `earlier`.
pub fn input_gradient(
    gradient: CubeTensor,
    weights: &CubeTensor,
    spec: ConvSpec,
    (input, dtype): (Dims, DType),
    earlier: Option<CubeTensor>,
) -> CubeTensor {
    let (gradient, kernel) = (recast(gradient, dims(weights).batch, weights.dtype), dims(weights).array());
    let geometry = Geometry::new(Dims { channels: kernel[3], ..input }, kernel, spec);
    #[cfg(feature = "cuda")]
    let mut earlier = earlier;
    #[cfg(feature = "cuda")]
    if let Some(sum) = crate::cuda::add_input_gradient(geometry, [&gradient, weights], &mut earlier) {
        return sum;
    }

    let result = recast(multiply(Product::InputGradient, geometry, &gradient, weights), input.channels, dtype);
    earlier.into_iter().fold(result, CubeBackend::float_add)
}

/// `input` comes from [`factors`]. The result is f32, and has the shape of the `kernel` that went into it.
pub fn weight_gradient(gradient: CubeTensor, input: &CubeTensor, spec: ConvSpec, kernel: Kernel) -> CubeTensor {
    let [outputs, height, width, channels] = kernel.shape;
    let geometry = Geometry::new(dims(input), [outputs, height, width, dims(input).channels], spec);
    let gradient = recast(gradient, outputs, input.dtype);
    let product = || recast(multiply(Product::WeightGradient, geometry, &gradient, input), channels, DType::F32);
    #[cfg(feature = "cuda")]
    if kernel.is_leaf && count(&gradient) > 0 {
        return crate::cuda::aside::run([&gradient, input], product);
    }
    product()
}
