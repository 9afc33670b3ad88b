//! What a forward pass is told, and what it leaves for the commit.

use burn::module::ParamId;
use burn::tensor::Tensor;

use crate::Precision;

/// A value that a parameter outside the optimiser, such as a running mean, should move towards.
#[derive(Clone, Debug)]
pub struct Pending {
    /// The parameter.
    pub id: ParamId,
    /// What this batch showed, flattened.
    pub observed: Tensor<1>,
    /// How far the parameter moves: 1 replaces it.
    pub share: f32,
}

/// Goes through a model with its input. A forward pass changes nothing, so that a bad step can be dropped whole.
#[derive(Debug)]
pub struct Pass {
    /// The format of convolutions.
    pub precision: Precision,
    pending: Option<Vec<Pending>>,
    has_frozen_norms: bool,
}

impl Pass {
    /// Norms use the batch's statistics, and leave them pending.
    pub fn training(precision: Precision) -> Self {
        Self { precision, pending: Some(Vec::new()), has_frozen_norms: false }
    }

    /// Norms use their running statistics.
    pub fn inference(precision: Precision) -> Self {
        Self { precision, pending: None, has_frozen_norms: true }
    }

    /// The same with norms that keep to their running statistics, if they are `frozen`. Their gains and biases still learn.
    pub fn with_frozen_norms(self, frozen: bool) -> Self {
        Self { has_frozen_norms: self.has_frozen_norms || frozen, ..self }
    }

    /// Whether norms use their running statistics.
    pub fn has_frozen_norms(&self) -> bool {
        self.has_frozen_norms
    }

    /// Whether this is a training pass.
    pub fn is_training(&self) -> bool {
        self.pending.is_some()
    }

    /// Leaves a change for the commit. An inference pass drops it.
    pub fn defer(&mut self, change: Pending) {
        if let Some(pending) = &mut self.pending {
            pending.push(change);
        }
    }

    /// Raises the share of each change so far to at least `least`.
    pub fn hasten(&mut self, least: f32) {
        self.pending.iter_mut().flatten().for_each(|change| change.share = change.share.max(least));
    }

    /// The changes that were left.
    pub fn into_pending(self) -> Vec<Pending> {
        self.pending.unwrap_or_default()
    }
}
