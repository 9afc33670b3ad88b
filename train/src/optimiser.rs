//! The commit: one gated pass that updates weights, optimiser, average and running statistics in place.
//!
//! Burn's optimisers fit neither the gate nor a replayed graph. Here the decision, the counter and every scalar stay
//! on the device, and state is keyed by parameter path.

use std::collections::{BTreeMap, HashMap};

use burn::module::{Module, ParamId};
use burn::tensor::{Device, Tensor};
use surefoot_ops::archive::{Archive, ArchiveError, Entry};
use surefoot_ops::parameters::{self, Parameter};
use surefoot_ops::{self as ops, CommitSpec, Pending, Rule, UpdateSpec, Updates};

use crate::{OptimiserConfig, Terms};

const COUNTERS: &str = "optimiser/counters";

/// What the backward passes of a step left, summed over its batches.
#[derive(Default)]
pub(crate) struct Changes {
    pub batches: usize,
    pub terms: Terms,
    /// Flat.
    pub gradients: HashMap<ParamId, Tensor<1>>,
    pub pending: HashMap<ParamId, (Pending, usize)>,
}

impl Changes {
    pub fn names(&self) -> Vec<&'static str> {
        self.terms.iter().map(|(name, _)| *name).collect()
    }

    /// The loss terms as one tensor, if there are any.
    pub fn mean_terms(&self) -> Option<Tensor<1>> {
        let terms: Vec<_> = self.terms.iter().map(|(_, term)| term.clone()).collect();
        (!terms.is_empty()).then(|| scaled(Tensor::cat(terms, 0), 1.0 / self.batches as f32))
    }

    pub fn tensors(&self) -> impl Iterator<Item = &Tensor<1>> {
        let observed = self.pending.values().map(|(pending, _)| &pending.observed);
        self.terms.iter().map(|(_, term)| term).chain(self.gradients.values()).chain(observed)
    }
}

/// `values` times `factor`, which is usually 1 and then costs no pass.
pub(crate) fn scaled(values: Tensor<1>, factor: f32) -> Tensor<1> {
    if factor == 1.0 { values } else { values * factor }
}

pub(crate) struct Optimiser {
    config: OptimiserConfig,
    /// By path: how a parameter is updated, and its `[slots, values]` of moments and average.
    states: BTreeMap<String, (UpdateSpec, Tensor<2>)>,
    /// Steps committed in this stage and in the whole run. A skipped step counts in neither.
    counters: Tensor<1>,
    device: Device,
}

impl Optimiser {
    /// For a `model` under autodiff, with nothing frozen.
    pub fn new(config: &OptimiserConfig, model: &impl Module, device: &Device) -> Self {
        let state = |(parameter, values): (Parameter, Tensor<1>)| {
            let spec = spec(config, &parameter);
            (parameter.path, (spec, fresh_state(spec, values)))
        };
        let states = parameters::list(model).into_iter().map(state).collect();
        Self { config: config.clone(), states, counters: Tensor::zeros([2], device), device: device.clone() }
    }

    /// Begins a new stage from the published weights, with no moments.
    ///
    /// A part that the stage freezes would otherwise be trained against in one state and saved in another.
    pub fn restart<M: Module>(&mut self, model: M) -> M {
        let model = parameters::map(model, |parameter, weights| {
            let (spec, state) = self.states.get_mut(&parameter.path).expect("every parameter has a state");
            let weights = if spec.averaged { last_slot(state) } else { weights };
            *state = fresh_state(*spec, weights.clone());
            weights
        });
        self.counters = self.counters.clone() * Tensor::<1>::from_floats([0.0, 1.0], &self.device);
        model
    }

    /// What [`ops::decide`] goes by: the `rate`, the size of the gradients, and all else that must be finite.
    pub fn evidence(&self, model: &impl Module, changes: &Changes, terms: Tensor<1>, rate: Tensor<1>) -> Tensor<1> {
        // In the order of the model, since that of a hash map would round differently from run to run.
        let ids: Vec<ParamId> = parameters::list(model).into_iter().map(|(parameter, _)| parameter.id).collect();
        let gradients = ids.iter().filter_map(|id| changes.gradients.get(id).cloned());
        let observed = ids.iter().filter_map(|id| Some(changes.pending.get(id)?.0.observed.clone()));
        Tensor::cat(
            vec![rate, ops::sum_squares(gradients, &self.device), ops::sum_squares(observed, &self.device), terms],
            0,
        )
    }

    /// The control of a step over this many `batches`, which is counted unless its gate is closed.
    pub fn decide(&mut self, evidence: Tensor<1>, batches: usize) -> Tensor<1> {
        let OptimiserConfig { clip_norm, ema, .. } = self.config;
        let spec = CommitSpec { batches, clip_norm: clip_norm as f32, ema: ema as f32, betas: self.config.betas() };
        // Any tensor holds the place, so that the counters have one holder and change where they are.
        let counters = std::mem::replace(&mut self.counters, evidence.clone());
        let control;
        (control, self.counters) = ops::decide(evidence, counters, spec);
        control
    }

    /// Applies `changes`, if the gate of `control` is open.
    pub fn commit<M: Module>(&mut self, model: M, mut changes: Changes, control: Tensor<1>) -> M {
        Updates::run(control, |updates| {
            parameters::map(model, |parameter, weights| {
                let (path, (spec, state)) =
                    self.states.remove_entry(&parameter.path).expect("every parameter has a state");
                let (weights, state) =
                    match (changes.gradients.remove(&parameter.id), changes.pending.remove(&parameter.id)) {
                        (Some(gradient), _) => updates.apply(weights, state, gradient, spec),
                        (None, Some((Pending { observed, share, .. }, count))) => {
                            let blend = UpdateSpec { rule: Rule::Blend { share }, ..spec };
                            updates.apply(weights, state, scaled(observed, 1.0 / count as f32), blend)
                        }
                        (None, None) => (weights, state),
                    };
                self.states.insert(path, (spec, state));
                weights
            })
        })
    }

    /// The model to score and to save: the moving average if one is kept, outside autodiff.
    pub fn published<M: Module>(&self, model: &M) -> M {
        parameters::map(model.valid(), |parameter, weights| match &self.states[&parameter.path] {
            (spec, state) if spec.averaged => last_slot(state),
            _ => weights,
        })
    }

    /// Values held for each value of the model, at most.
    pub fn slots(config: &OptimiserConfig) -> u64 {
        UpdateSpec { rule: config.rule(), rate_scale: 1.0, weight_decay: 0.0, averaged: config.ema > 0.0 }.slots()
            as u64
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        let states = self.states.iter().map(|(path, (_, state))| {
            let shape = state.dims();
            Entry {
                name: state_name(path),
                shape: shape.to_vec(),
                values: state.clone().reshape([shape[0] * shape[1]]),
            }
        });
        let counters = Entry { name: COUNTERS.into(), shape: vec![2], values: self.counters.clone() };
        states.filter(|entry| entry.shape[0] > 0).chain([counters])
    }

    /// Replaces all its tensors, flat and in a fixed order, with what `change` makes of them.
    pub fn change_state<E>(
        &mut self,
        change: impl FnOnce(Vec<Tensor<1>>) -> Result<Vec<Tensor<1>>, E>,
    ) -> Result<(), E> {
        let mut values = change(self.entries().map(|entry| entry.values).collect())?;
        self.counters = values.pop().expect("the counters come last");
        for ((_, state), values) in self.states.values_mut().filter(|(spec, _)| spec.slots() > 0).zip(values) {
            *state = values.reshape(state.dims());
        }
        Ok(())
    }

    /// Takes its state from `archive`, which must have every parameter's.
    pub fn restore(&mut self, archive: &Archive) -> Result<(), ArchiveError> {
        for (path, (_, state)) in self.states.iter_mut().filter(|(_, (spec, _))| spec.slots() > 0) {
            *state = archive.tensor(&state_name(path), &state.dims(), &self.device)?.reshape(state.dims());
        }
        self.counters = archive.tensor(COUNTERS, &[2], &self.device)?;
        Ok(())
    }
}

fn state_name(path: &str) -> String {
    format!("optimiser/{path}")
}

fn spec(config: &OptimiserConfig, parameter: &Parameter) -> UpdateSpec {
    let groups = || config.groups.iter().rev().filter(|group| parameter.is_in(&group.part));
    let usual_decay = if parameter.shape.len() > 1 { config.weight_decay } else { 0.0 };
    UpdateSpec {
        rule: if parameter.trainable { config.rule() } else { Rule::Blend { share: 0.0 } },
        rate_scale: groups().find_map(|group| group.lr_scale).unwrap_or(1.0) as f32,
        weight_decay: groups().find_map(|group| group.weight_decay).unwrap_or(usual_decay) as f32,
        averaged: config.ema > 0.0,
    }
}

/// Zero moments, and `average` if one is kept.
fn fresh_state(spec: UpdateSpec, average: Tensor<1>) -> Tensor<2> {
    let ([count], slots) = (average.dims(), spec.slots());
    let moments = Tensor::zeros([(slots - usize::from(spec.averaged)) * count], &average.device());
    let flat = if spec.averaged { Tensor::cat(vec![moments, average], 0) } else { moments };
    // Made flat, since a GPU would pad the rows of a matrix.
    flat.reshape([slots, count])
}

fn last_slot(state: &Tensor<2>) -> Tensor<1> {
    let [slots, count] = state.dims();
    state.clone().narrow(0, slots - 1, 1).reshape([count])
}
