//! The losses that several heads share.

use burn::tensor::Tensor;
use burn::tensor::activation::{log_sigmoid, sigmoid};
use surefoot_ops::sparse::{self, Blend};

use crate::host::{self, weighted_sum};

/// The focal loss's weight of a positive against a negative.
pub const ALPHA: f32 = 0.25;

/// The weights of a focal loss with γ = 2.
#[derive(Clone, Debug, Default)]
pub struct Focal {
    /// For every logit, its weight as a negative.
    pub negatives: Vec<f32>,
    /// The places of the positives, with their weights.
    pub positives: Vec<(u32, f32)>,
}

impl Focal {
    /// Makes the logit at `place` a positive.
    pub fn affirm(&mut self, place: usize, weight: f32) {
        self.negatives[place] = 0.0;
        self.positives.push((place as u32, weight));
    }

    pub fn loss(&self, logits: Tensor<2>) -> Tensor<1> {
        let as_negative = |logits: Tensor<2>| sigmoid(logits.clone()).square() * log_sigmoid(-logits);
        let logits = logits.reshape([self.negatives.len(), 1]);
        let mut sum = weighted_sum(as_negative(logits.clone()), self.negatives.clone());
        if !self.positives.is_empty() {
            let (places, weights): (Vec<_>, _) = self.positives.iter().copied().unzip();
            sum = sum + weighted_sum(as_negative(-host::select(logits, places.into_iter())), weights);
        }
        -sum
    }
}

/// Quadratic within `beta` of zero, and the absolute value beyond.
pub fn smooth_l1(errors: Tensor<2>, beta: f32) -> Tensor<2> {
    let size = errors.abs();
    let near = size.clone().clamp_max(beta);
    near.clone().square() * (0.5 / beta) + size - near
}

/// These `rows` of `table`.
pub fn gather(table: Tensor<2>, rows: impl IntoIterator<Item = u32>) -> Tensor<2> {
    let gathering = Blend::gather(table.dims()[0], rows);
    sparse::blend(table, &gathering)
}

/// `values` as rows of `N` beside `like`.
pub fn constant<const N: usize>(values: impl Iterator<Item = [f32; N]>, like: &Tensor<2>) -> Tensor<2> {
    host::rows(values.flatten().collect(), N, &like.device().without_autodiff())
}

pub fn nothing(like: &Tensor<2>) -> Tensor<1> {
    Tensor::zeros([1], &like.device().without_autodiff())
}
