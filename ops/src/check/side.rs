//! One side of a comparison, and its inputs.

use burn::tensor::{DType, Device, Tensor, TensorData, bf16};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::{Arrays, Precision, devices};

pub struct Side {
    pub device: Device,
    /// The device that is being checked, which is this side's own if it is the tuned one.
    pub subject: Device,
    pub is_tuned: bool,
    pub precision: Precision,
}

impl Side {
    pub fn tuned(device: &Device, precision: Precision) -> Self {
        Self { device: device.clone(), subject: device.clone(), is_tuned: true, precision }
    }

    pub fn portable(subject: &Device, precision: Precision) -> Self {
        Self { device: Device::flex(), subject: subject.clone(), is_tuned: false, precision }
    }

    pub fn pick<T>(&self, tuned: T, portable: T) -> T {
        if self.is_tuned { tuned } else { portable }
    }

    pub fn tensor<const D: usize>(&self, values: Vec<f32>, shape: [usize; D]) -> Tensor<D> {
        Arrays::new([TensorData::new(values, shape)]).float(0, &self.device)
    }

    /// From −1 to 1. For a GPU they are exact in bf16 and TF32, so that both sides start from the same numbers.
    pub fn numbers(&self, count: usize, seed: u64) -> Vec<f32> {
        let (mut generator, exact) = (StdRng::seed_from_u64(seed), !devices::is_host(&self.subject));
        let round = |value: f32| if exact { bf16::from_f32(value).to_f32() } else { value };
        (0..count).map(|_| round(generator.random_range(-1.0..1.0))).collect()
    }

    pub fn random<const D: usize>(&self, shape: [usize; D], seed: u64) -> Tensor<D> {
        self.tensor(self.numbers(shape.iter().product(), seed), shape)
    }

    /// `map` in the format that a convolution would have left it in.
    pub fn as_map(&self, map: Tensor<4>) -> Tensor<4> {
        let is_narrow = self.is_tuned && self.precision == Precision::Bf16 && !devices::is_host(&self.device);
        if is_narrow { map.cast(DType::BF16) } else { map }
    }

    pub fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
        if tensor.shape().num_elements() == 0 { Vec::new() } else { tensor.into_data().iter().collect() }
    }

    /// The output of `op`, and the gradient of a random projection of it at each of `inputs`.
    pub fn with_gradients<const N: usize, const D: usize, const E: usize>(
        &self,
        inputs: [Tensor<D>; N],
        op: impl Fn([Tensor<D>; N]) -> Tensor<E>,
    ) -> Vec<Vec<f32>> {
        let inputs = inputs.map(|input| input.autodiff().require_grad());
        let output = op(inputs.clone()).cast(DType::F32);
        let count = output.shape().num_elements();
        // A backward pass begins with ones, so the products need not be summed.
        let gradients = (output.clone().reshape([count]) * self.random([count], 99)).backward();
        let at_inputs = inputs.iter().map(|input| input.grad(&gradients).map(Self::values).unwrap_or_default());
        [Self::values(output)].into_iter().chain(at_inputs).collect()
    }
}
