//! Any [`Task`] as a model that Burn's `Learner` can train: the first phase of a step.

use std::fmt;
use std::sync::Arc;

use burn::module::{Devices, Module, ModuleMapper, ModuleVisitor, Param};
use burn::optim::GradientsParams;
use burn::tensor::{Device, ExecutionError, Tensor};
use burn::train::{InferenceStep, ItemLazy, TrainOutput, TrainStep};
use surefoot_ops::{Pass, Pending, Precision};

use crate::optimiser::{Changes, scaled};
use crate::task::is_loss;
use crate::{Task, Terms};

pub(crate) struct Trainee<T: Task> {
    /// Absent only while it is being changed, or after a panic in that.
    model: Option<T::Model>,
    pub setting: Setting<T>,
}

/// What a forward pass needs besides the model.
pub(crate) struct Setting<T> {
    pub task: Arc<T>,
    pub device: Device,
    pub precision: Precision,
    pub stage: usize,
    pub frozen_norms: bool,
}

/// What a forward pass leaves besides the gradients, outside autodiff.
pub(crate) struct Forward {
    pub terms: Terms,
    pending: Vec<Pending>,
}

impl ItemLazy for Forward {
    fn sync(self) -> Result<Self, ExecutionError> {
        Ok(self)
    }
}

impl<T: Task> Trainee<T> {
    pub fn new(model: T::Model, setting: Setting<T>) -> Self {
        Self { model: Some(model), setting }
    }

    pub fn model(&self) -> &T::Model {
        self.model.as_ref().expect("the model is not used after a failed change")
    }

    pub fn is_whole(&self) -> bool {
        self.model.is_some()
    }

    /// Hands the model over without a clone, so that `change` can work in place.
    pub fn change_model(&mut self, change: impl FnOnce(T::Model) -> T::Model) {
        self.model = self.model.take().map(change);
    }

    fn forward(&self, batch: T::Batch, mut pass: Pass) -> (Option<Tensor<1>>, Forward) {
        let Setting { task, device, stage, .. } = &self.setting;
        pass = pass.with_frozen_norms(self.setting.frozen_norms);
        let terms = task.forward(self.model(), batch, *stage, &mut pass, device);
        let loss =
            terms.iter().filter(|(name, _)| is_loss(name)).map(|(_, term)| term.clone()).reduce(|sum, term| sum + term);
        let terms = terms.into_iter().map(|(name, term)| (name, term.without_autodiff())).collect();
        (loss, Forward { terms, pending: pass.into_pending() })
    }

    /// Adds the loss terms, gradients and pending state of `batch`, which is this `share` of a whole one, to `changes`.
    pub fn accumulate(&self, batch: T::Batch, share: f32, changes: &mut Changes) {
        let TrainOutput { grads, item } = TrainStep::step(self, batch);
        self.model().visit(&mut Collect { found: grads, share, changes });
        for new in item.pending {
            let sum = match changes.pending.remove(&new.id) {
                Some((sum, count)) => (Pending { observed: sum.observed + new.observed, ..sum }, count + 1),
                None => (new, 1),
            };
            changes.pending.insert(sum.0.id, sum);
        }
        for (name, value) in item.terms {
            match changes.terms.iter_mut().find(|(known, _)| *known == name) {
                Some((_, sum)) => *sum = sum.clone() + scaled(value, share),
                None => changes.terms.push((name, scaled(value, share))),
            }
        }
    }

    fn with_model(mut self, change: impl FnOnce(T::Model) -> T::Model) -> Self {
        self.change_model(change);
        self
    }
}

struct Collect<'a> {
    found: GradientsParams,
    share: f32,
    changes: &'a mut Changes,
}

impl ModuleVisitor for Collect<'_> {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        if let Some(gradient) = self.found.remove::<D>(param.id) {
            let count = gradient.shape().num_elements();
            let sum = self
                .changes
                .gradients
                .remove(&param.id)
                .into_iter()
                .fold(scaled(gradient.reshape([count]), self.share), Tensor::add);
            self.changes.gradients.insert(param.id, sum);
        }
    }
}

impl<T: Task> TrainStep for Trainee<T> {
    type Input = T::Batch;
    type Output = Forward;

    fn step(&self, batch: T::Batch) -> TrainOutput<Forward> {
        let (loss, item) = self.forward(batch, Pass::training(self.setting.precision));
        // A loss that depends on no parameter, as when a stage has no proposals, has no gradient.
        match loss.filter(Tensor::is_tracked) {
            Some(loss) => TrainOutput::new(self.model(), loss.backward(), item),
            None => TrainOutput { grads: GradientsParams::new(), item },
        }
    }
}

impl<T: Task> InferenceStep for Trainee<T> {
    type Input = T::Batch;
    type Output = Forward;

    fn step(&self, batch: T::Batch) -> Forward {
        self.forward(batch, Pass::inference(self.setting.precision)).1
    }
}

impl<T: Task> Module for Trainee<T> {
    fn collect_devices(&self, devices: Devices) -> Devices {
        self.model().collect_devices(devices)
    }

    fn fork(mut self, device: &Device) -> Self {
        self.setting.device = device.clone().without_autodiff();
        self.with_model(|model| model.fork(device))
    }

    fn to_device(mut self, device: &Device) -> Self {
        self.setting.device = device.clone().without_autodiff();
        self.with_model(|model| model.to_device(device))
    }

    fn train(self) -> Self {
        self.with_model(Module::train)
    }

    fn valid(&self) -> Self {
        self.clone().with_model(|model| model.valid())
    }

    fn materialize(self) -> Self {
        self.with_model(Module::materialize)
    }

    fn visit<V: ModuleVisitor>(&self, visitor: &mut V) {
        self.model().visit(visitor)
    }

    fn map<M: ModuleMapper>(self, mapper: &mut M) -> Self {
        self.with_model(|model| model.map(mapper))
    }
}

impl<T> Clone for Setting<T> {
    fn clone(&self) -> Self {
        Self { task: self.task.clone(), device: self.device.clone(), ..*self }
    }
}

impl<T: Task> Clone for Trainee<T> {
    fn clone(&self) -> Self {
        Self { model: self.model.clone(), setting: self.setting.clone() }
    }
}

impl<T: Task> fmt::Debug for Trainee<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.model.fmt(f)
    }
}

impl<T: Task> fmt::Display for Trainee<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(std::any::type_name::<T::Model>())
    }
}
