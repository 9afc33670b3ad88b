//! Batch norm, whose running statistics wait in a [`Pass`].

use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor};
use surefoot_ops::sparse::{as_map, as_rows};
use surefoot_ops::{self as ops, Activation, Moments, Norm, Pass, Pending, Residual};

use crate::export::{RowStep, Statistics, values};

/// A batch norm's constants.
#[derive(Clone, Copy, Debug)]
pub struct NormTuning {
    /// Added to the variance.
    pub epsilon: f32,
    /// The share of each batch in the running statistics.
    pub momentum: f32,
}

impl NormTuning {
    /// PyTorch's defaults.
    pub const USUAL: Self = Self { epsilon: 1e-5, momentum: 0.1 };
}

/// A batch norm's parameters, in whichever layer they lie.
pub(super) struct NormView<'a> {
    pub gain: &'a Param<Tensor<1>>,
    pub bias: &'a Param<Tensor<1>>,
    pub mean: &'a Param<Tensor<1>>,
    pub variance: &'a Param<Tensor<1>>,
    pub activation: Activation,
    pub tuning: NormTuning,
}

impl NormView<'_> {
    pub fn arguments(&self, residual: Residual) -> Norm {
        Norm {
            gain: self.gain.val(),
            bias: self.bias.val(),
            epsilon: self.tuning.epsilon,
            activation: self.activation,
            residual,
        }
    }

    pub fn statistics(&self) -> Statistics {
        Statistics {
            gain: values(self.gain.val()),
            mean: values(self.mean.val()),
            variance: values(self.variance.val() + self.tuning.epsilon),
        }
    }

    /// The running statistics, if they serve: a frozen norm keeps them, and a single pixel has none of its own.
    pub fn fixed_moments(&self, pixels: usize, pass: &Pass) -> Option<Moments> {
        let is_fixed = pass.has_frozen_norms() || !self.gain.val().is_require_grad() || pixels < 2;
        is_fixed.then(|| Moments { mean: self.mean.val(), variance: self.variance.val() })
    }

    pub fn forward(&self, input: Tensor<4>, residual: Residual, pass: &mut Pass) -> Tensor<4> {
        if let Some(moments) = self.fixed_moments(input.dims()[..3].iter().product(), pass) {
            return ops::fixed_norm(input, self.arguments(residual), moments);
        }
        let (output, observed) = ops::batch_norm(input, self.arguments(residual));
        pass.defer(Pending { id: self.mean.id, observed: observed.mean, share: self.tuning.momentum });
        pass.defer(Pending { id: self.variance.id, observed: observed.unbiased_variance, share: self.tuning.momentum });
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
    #[module(skip)]
    activation: Activation,
    #[module(skip)]
    tuning: NormTuning,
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
            activation: Activation::Identity,
            tuning: NormTuning::USUAL,
        }
    }

    /// One that a ReLU follows.
    pub fn with_relu(width: usize, tuning: NormTuning, device: &Device) -> Self {
        Self { activation: Activation::Relu, tuning, ..Self::new(width, true, device) }
    }

    pub(super) fn view(&self) -> NormView<'_> {
        let Self { gain, bias, mean, variance, activation, tuning } = self;
        NormView { gain, bias, mean, variance, activation: *activation, tuning: *tuning }
    }

    pub(crate) fn describe(&self) -> RowStep {
        RowStep::Scale(self.view().statistics().folded(&values(self.bias.val())))
    }

    /// How its result changes with each input on the running statistics, before the activation.
    pub(crate) fn fixed_gain(&self) -> Tensor<1> {
        self.gain.val() / (self.variance.val() + self.tuning.epsilon).sqrt()
    }

    /// `[rows, width]` to the same.
    pub fn forward(&self, rows: Tensor<2>, pass: &mut Pass) -> Tensor<2> {
        as_rows(self.view().forward(as_map(rows), Residual::None, pass))
    }
}
