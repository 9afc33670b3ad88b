//! The Learner's settings. The built-in recipes explain each.

use serde::{Deserialize, Serialize};
use surefoot_ops::Rule;

use crate::Schedule;

/// A setting that is given, or left to be worked out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", expecting = "expected \"auto\" or a value of this setting's type")]
pub enum Auto<T> {
    /// Written `"auto"`.
    #[default]
    Auto,
    /// Written as the value itself.
    #[serde(untagged)]
    Given(T),
}

impl<T> Auto<T> {
    /// The given value, or else `automatic`.
    pub fn or(self, automatic: T) -> T {
        match self {
            Self::Auto => automatic,
            Self::Given(value) => value,
        }
    }
}

/// Everything that decides a run's result, apart from its task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrainConfig {
    /// Decides the first weights, the order and the augmentation.
    pub seed: u64,
    /// The length, unless `steps` is given.
    pub epochs: u64,
    /// The length, in optimiser steps.
    pub steps: Auto<u64>,
    /// Samples in a batch.
    pub batch: usize,
    /// Batches in a step.
    pub accumulate: usize,
    /// The most samples that are worked on together. Given, it makes the result the same at any number of ranks.
    #[serde(default)]
    pub piece: Auto<usize>,
    /// Whether norms keep their running statistics.
    #[serde(default)]
    pub frozen_norms: bool,
    /// How many times the model is scored, evenly spread. The last is at the end.
    pub evaluations: u64,
    /// The parts of the run, in order. None means one that trains everything.
    pub stages: Vec<Stage>,
    /// How weights follow gradients.
    pub optimiser: OptimiserConfig,
    /// How the learning rate moves within each stage.
    pub schedule: Schedule,
}

/// A part of a run, with a schedule of its own and a fresh optimiser.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stage {
    /// For messages.
    pub name: String,
    /// Its length, relative to the other stages'.
    pub share: f64,
    /// Parts of the model that stay as they are, such as `trunk`.
    #[serde(default)]
    pub freeze: Vec<String>,
}

/// The update rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OptimiserKind {
    /// With momentum, without dampening.
    Sgd,
    /// SGD with Nesterov's momentum.
    Nesterov,
    /// With the weight decay added to the gradient.
    Adam,
    /// With the weight decay applied directly.
    AdamW,
}

/// The optimiser's settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OptimiserConfig {
    /// The update rule.
    pub kind: OptimiserKind,
    /// The peak learning rate. By default it is `base_lr`, scaled to the batch.
    pub lr: Auto<f64>,
    /// The peak rate for `base_batch` samples in a step.
    pub base_lr: f64,
    /// See `base_lr`.
    pub base_batch: usize,
    /// SGD's momentum, or Adam's β₁.
    pub momentum: f64,
    /// Adam's β₂.
    pub beta2: f64,
    /// Adam's ε.
    pub epsilon: f64,
    /// For kernels. Norms and biases have none unless a group says so.
    pub weight_decay: f64,
    /// The largest norm of all gradients together. 0 turns clipping off.
    pub clip_norm: f64,
    /// The decay of the moving average of weights that is scored and saved. 0 turns it off.
    pub ema: f64,
    /// Parts of the model with settings of their own. The last that matches holds.
    pub groups: Vec<Group>,
}

/// Settings for one part of a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    /// The start of its parameters' paths, such as `trunk`.
    pub part: String,
    /// Multiplies the learning rate.
    pub lr_scale: Option<f64>,
    /// Replaces the weight decay.
    pub weight_decay: Option<f64>,
}

/// How a run is carried out. These may change when it resumes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Runtime {
    /// The loader's threads.
    pub workers: Auto<usize>,
    /// Whether the model is scored at all.
    pub evaluate: bool,
    /// Steps between checkpoints. By default they are a few minutes apart.
    pub checkpoint_every: Auto<u64>,
    /// Seconds after which a sample that does not arrive is skipped.
    pub read_deadline: f64,
    /// The least number of seconds without progress that counts as a stall.
    pub stall_deadline: f64,
    /// Seconds after which a rank that does not answer counts as dead.
    pub rank_deadline: f64,
    /// Megabytes of memory that the run may use. By default, all that the machine or container has.
    pub memory_limit: Auto<u64>,
    /// Whether a step is replayed as a graph on CUDA, if it is one batch of [`Arrays`](surefoot_ops::Arrays).
    pub graphs: bool,
}

impl Default for Runtime {
    fn default() -> Self {
        let (workers, checkpoint_every, memory_limit) = Default::default();
        Self {
            workers,
            evaluate: true,
            checkpoint_every,
            read_deadline: 30.0,
            stall_deadline: 600.0,
            rank_deadline: 60.0,
            memory_limit,
            graphs: true,
        }
    }
}

/// Names `setting` unless `value` lies in `range`.
pub fn within(setting: &str, value: f64, range: std::ops::RangeInclusive<f64>) -> Result<(), String> {
    match range.contains(&value) {
        true => Ok(()),
        false => Err(format!("`{setting}` is {value}; set it from {} to {}", range.start(), range.end())),
    }
}

impl Runtime {
    /// Says which setting is out of range, if any.
    pub fn validate(&self) -> Result<(), String> {
        within("runtime.workers", self.workers.or(1) as f64, 0.0..=1024.0)?;
        within("runtime.checkpoint_every", self.checkpoint_every.or(1) as f64, 1.0..=1e12)?;
        within("runtime.read_deadline", self.read_deadline, 0.1..=1e6)?;
        within("runtime.stall_deadline", self.stall_deadline, 1.0..=1e9)?;
        within("runtime.rank_deadline", self.rank_deadline, 2.0..=1e6)?;
        within("runtime.memory_limit", self.memory_limit.or(1) as f64, 1.0..=1e12)
    }
}

impl TrainConfig {
    /// Says which setting is out of range, if any.
    pub fn validate(&self) -> Result<(), String> {
        within("train.epochs", self.epochs as f64, 1.0..=1e6)?;
        within("train.steps", self.steps.or(1) as f64, 1.0..=1e12)?;
        within("train.batch", self.batch as f64, 1.0..=65_536.0)?;
        within("train.accumulate", self.accumulate as f64, 1.0..=4096.0)?;
        within("train.piece", self.piece.or(1) as f64, 1.0..=65_536.0)?;
        within("train.evaluations", self.evaluations as f64, 1.0..=1e6)?;
        self.stages.iter().try_for_each(|stage| within("train.stages.share", stage.share, 1e-6..=1e6))?;
        self.optimiser.validate()?;
        self.schedule.validate()
    }

    /// The run's length for a task with this many batches in an epoch.
    pub fn total_steps(&self, batches_per_epoch: usize) -> u64 {
        self.steps.or((self.epochs * batches_per_epoch as u64).div_ceil(self.accumulate as u64))
    }

    /// The peak learning rate. It grows with the samples in a step: in proportion for SGD, as the root for Adam.
    pub fn peak_rate(&self) -> f64 {
        let OptimiserConfig { kind, lr, base_lr, base_batch, .. } = self.optimiser;
        let ratio = (self.batch * self.accumulate) as f64 / base_batch as f64;
        lr.or(base_lr * if matches!(kind, OptimiserKind::Sgd | OptimiserKind::Nesterov) { ratio } else { ratio.sqrt() })
    }
}

impl OptimiserConfig {
    fn validate(&self) -> Result<(), String> {
        let check = |setting, value, range| within(&format!("train.optimiser.{setting}"), value, range);
        check("lr", self.lr.or(1.0), 0.0..=1e3)?;
        check("base_lr", self.base_lr, 0.0..=1e3)?;
        check("base_batch", self.base_batch as f64, 1.0..=1e9)?;
        check("momentum", self.momentum, 0.0..=0.9999)?;
        check("beta2", self.beta2, 0.0..=0.99999)?;
        check("epsilon", self.epsilon, 1e-20..=1.0)?;
        check("weight_decay", self.weight_decay, 0.0..=100.0)?;
        check("clip_norm", self.clip_norm, 0.0..=1e12)?;
        check("ema", self.ema, 0.0..=0.999999)?;
        self.groups.iter().try_for_each(|group| {
            check("groups.lr_scale", group.lr_scale.unwrap_or(1.0), 0.0..=1e6)?;
            check("groups.weight_decay", group.weight_decay.unwrap_or(0.0), 0.0..=100.0)
        })
    }

    pub(crate) fn betas(&self) -> [f32; 2] {
        [self.momentum as f32, self.beta2 as f32]
    }

    pub(crate) fn rule(&self) -> Rule {
        match self.kind {
            OptimiserKind::Sgd => Rule::Sgd { momentum: self.momentum as f32 },
            OptimiserKind::Nesterov => Rule::Nesterov { momentum: self.momentum as f32 },
            kind => Rule::Adam {
                betas: self.betas(),
                epsilon: self.epsilon as f32,
                decoupled: kind == OptimiserKind::AdamW,
            },
        }
    }
}
