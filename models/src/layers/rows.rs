//! Layers over rows of features.

use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor};
use surefoot_ops::sparse::{self, Links, as_map, as_rows};
use surefoot_ops::{self as ops, ConvSpec, Pass, Precision, Residual};

use super::{NormTuning, RowNorm};
use crate::export::{RowStep, values};

fn pointwise(precision: Precision) -> ConvSpec {
    ConvSpec { stride: 1, padding: 0, precision }
}

fn as_kernel(rows: Tensor<2>) -> Tensor<4> {
    let [outputs, inputs] = rows.dims();
    rows.reshape([outputs, 1, 1, inputs])
}

/// The dot product of each of `rows`, `[m, width]`, with each of `others`, `[n, width]`: `[m, n]`, at full precision.
pub fn products(rows: Tensor<2>, others: Tensor<2>) -> Tensor<2> {
    as_rows(ops::conv(as_map(rows), as_kernel(others), pointwise(Precision::F32)))
}

/// A fully connected layer. Its weights are zero until they are loaded or drawn.
#[derive(Module, Debug)]
pub struct Linear {
    /// `[outputs, inputs]`.
    pub(crate) weight: Param<Tensor<2>>,
    bias: Option<Param<Tensor<1>>>,
}

impl Linear {
    /// With or without a bias.
    pub fn new([inputs, outputs]: [usize; 2], biased: bool, device: &Device) -> Self {
        let bias = biased.then(|| Param::from_tensor(Tensor::zeros([outputs], device)));
        Self { weight: Param::from_tensor(Tensor::zeros([outputs, inputs], device)), bias }
    }

    pub(crate) fn describe(&self) -> RowStep {
        let shape = self.weight.dims();
        RowStep::Linear(
            shape,
            values(self.weight.val()),
            self.bias.as_ref().map_or(vec![0.0; shape[0]], |bias| values(bias.val())),
        )
    }

    /// `[rows, inputs]` to `[rows, outputs]`.
    pub fn forward(&self, rows: Tensor<2>) -> Tensor<2> {
        let products = products(rows, self.weight.val());
        match &self.bias {
            Some(bias) => as_rows(ops::add_bias(as_map(products), bias.val())),
            None => products,
        }
    }
}

/// A fully connected layer without a bias, a batch norm and a ReLU. Its result is in the format of a convolution's.
#[derive(Module, Debug)]
pub struct LinearNorm {
    /// `[outputs, inputs]`.
    pub(crate) weight: Param<Tensor<2>>,
    pub(crate) norm: RowNorm,
}

impl LinearNorm {
    /// Its weights are zero until they are loaded or drawn.
    pub fn new([inputs, outputs]: [usize; 2], device: &Device) -> Self {
        let weight = Param::from_tensor(Tensor::zeros([outputs, inputs], device));
        Self { weight, norm: RowNorm::with_relu(outputs, NormTuning::USUAL, device) }
    }

    /// `[rows, inputs]` to `[rows, outputs]`.
    pub fn forward(&self, rows: Tensor<2>, pass: &mut Pass) -> Tensor<2> {
        let (norm, kernel, spec) = (self.norm.view(), as_kernel(self.weight.val()), pointwise(pass.precision));
        as_rows(match norm.fixed_moments(rows.dims()[0], pass) {
            Some(moments) => ops::conv_norm(as_map(rows), kernel, spec, norm.arguments(Residual::None), moments),
            None => norm.forward(ops::conv(as_map(rows), kernel, spec), Residual::None, pass),
        })
    }
}

/// A sparse convolution without a bias.
#[derive(Module, Debug)]
pub struct SparseConv {
    /// `[outputs, taps, inputs]`.
    weight: Param<Tensor<3>>,
}

impl SparseConv {
    /// Its kernel is zero until it is loaded or drawn.
    pub fn new([inputs, outputs]: [usize; 2], taps: usize, device: &Device) -> Self {
        Self { weight: Param::from_tensor(Tensor::zeros([outputs, taps, inputs], device)) }
    }

    /// `[links.inputs(), inputs]` to `[links.outputs(), outputs]`.
    pub fn forward(&self, rows: Tensor<2>, links: &Links, pass: &Pass) -> Tensor<2> {
        sparse::conv(rows, self.weight.val(), links, pass.precision)
    }

    /// [`forward`](Self::forward) and then `norm`, with a `residual` added before its activation.
    pub fn forward_normed(
        &self,
        rows: Tensor<2>,
        links: &Links,
        norm: &RowNorm,
        residual: Option<Tensor<2>>,
        pass: &mut Pass,
    ) -> Tensor<2> {
        let (norm, residual) = (norm.view(), residual.map(as_map).map_or(Residual::None, Residual::BeforeActivation));
        match norm.fixed_moments(links.outputs(), pass) {
            Some(moments) => {
                sparse::conv_norm(rows, self.weight.val(), links, pass.precision, norm.arguments(residual), moments)
            }
            None => as_rows(norm.forward(as_map(self.forward(rows, links, pass)), residual, pass)),
        }
    }
}
