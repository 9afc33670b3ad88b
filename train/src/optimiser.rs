//! The commit: one gated pass that updates weights, optimiser, average and running statistics in place.
//!
//! Burn's optimisers fit neither the gate nor a replayed graph. Here the decision, the counter and every scalar stay
//! on the device, and state is keyed by parameter path.

use std::collections::{BTreeMap, HashMap};

use burn::module::{Module, ParamId};
use burn::tensor::{Device, Tensor};
use surefoot_ops::archive::{Archive, ArchiveError, Entry};
use surefoot_ops::parameters::{self, Parameter};
use surefoot_ops::{self as ops, Control, Pending, Rule, UpdateSpec};

use crate::OptimiserConfig;

const COUNTERS: &str = "optimiser/counters";

/// What the backward passes of a step left, summed over its batches.
#[derive(Default)]
pub(crate) struct Changes {
    pub batches: usize,
    /// Flat.
    pub gradients: HashMap<ParamId, Tensor<1>>,
    pub pending: HashMap<ParamId, (Pending, usize)>,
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

    /// Applies `changes` unless they or the `loss` are not finite. Returns the gate (1 or 0) and the gradient's norm.
    pub fn commit<M: Module>(
        &mut self,
        model: M,
        mut changes: Changes,
        loss: Tensor<1>,
        rate: f64,
    ) -> (M, [Tensor<1>; 2]) {
        // In the order of the model, since that of a hash map would round differently from run to run.
        let ids: Vec<ParamId> = parameters::list(&model).into_iter().map(|(parameter, _)| parameter.id).collect();
        let squares = |tensors: Vec<&Tensor<1>>| {
            let sums = tensors.into_iter().map(|tensor| ops::sum_squares(tensor.clone()));
            Tensor::cat(sums.chain([Tensor::zeros([1], &self.device)]).collect(), 0).sum()
        };
        let norm =
            squares(ids.iter().filter_map(|id| changes.gradients.get(id)).collect()).sqrt() / changes.batches as f32;
        let observed = squares(ids.iter().filter_map(|id| Some(&changes.pending.get(id)?.0.observed)).collect());
        let gate = (norm.clone() + observed + loss).is_finite().float();
        self.counters = self.counters.clone() + gate.clone();
        let control = self.control(gate.clone(), norm.clone(), rate, changes.batches);

        let model = parameters::map(model, |parameter, weights| {
            let (path, (spec, state)) = self.states.remove_entry(&parameter.path).expect("every parameter has a state");
            let change = match (changes.gradients.remove(&parameter.id), changes.pending.remove(&parameter.id)) {
                (Some(gradient), _) => Some((gradient, spec)),
                (None, Some((Pending { observed, share, .. }, count))) => {
                    Some((observed / count as f32, UpdateSpec { rule: Rule::Blend { share }, ..spec }))
                }
                (None, None) => None,
            };
            let (weights, state) = match change {
                Some((change, spec)) => ops::update(weights, state, change, control.clone(), spec),
                None => (weights, state),
            };
            self.states.insert(path, (spec, state));
            weights
        });
        (model, [gate, norm])
    }

    fn control(&self, gate: Tensor<1>, norm: Tensor<1>, rate: f64, batches: usize) -> Tensor<1> {
        let scalar = |value: f32| Tensor::<1>::from_floats([value], &self.device);
        let [in_stage, in_run] = [0, 1].map(|which| self.counters.clone().narrow(0, which, 1));
        let clip = match self.config.clip_norm {
            0.0 => scalar(1.0),
            limit => (scalar(limit as f32) / (norm + 1e-6)).clamp_max(1.0),
        };
        // The average starts short, or it would cling to the first weights for thousands of steps.
        let decay = (in_run.clone() / (in_run + 9.0)).clamp_max(self.config.ema);
        let [first_correction, second_correction] =
            self.config.betas().map(|beta| (1.0f32 - scalar(beta).powf(in_stage.clone())).recip());
        let (rate, gradient_scale, average_share) = (scalar(rate as f32), clip / batches as f32, 1.0f32 - decay);
        Control { gate, rate, gradient_scale, average_share, first_correction, second_correction }.pack()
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
    let state = Tensor::zeros([slots, count], &average.device());
    if spec.averaged { state.slice_assign([slots - 1..slots, 0..count], average.unsqueeze()) } else { state }
}

fn last_slot(state: &Tensor<2>) -> Tensor<1> {
    let [slots, count] = state.dims();
    state.clone().narrow(0, slots - 1, 1).reshape([count])
}
