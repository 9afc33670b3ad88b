//! The content of `summary.json` and `events.jsonl`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Scores by name.
pub type Metrics = BTreeMap<String, f64>;

/// Where a run stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It is going on, or it was killed.
    #[default]
    Running,
    /// Every step is done, and the weights are saved.
    Finished,
    /// It was asked to stop, and saved.
    Interrupted,
    /// It could not go on.
    Failed,
}

/// The best evaluation so far.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Best {
    /// After how many steps.
    pub step: u64,
    /// The figure that it was chosen by.
    pub score: f64,
    /// All its figures.
    pub metrics: Metrics,
}

/// A run in brief.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The version of the run folder's format.
    pub format_version: u32,
    /// Where the run stands.
    pub status: Status,
    /// Steps done.
    pub step: u64,
    /// Steps in all.
    pub steps: u64,
    /// Seconds that the run has taken, over all its restarts.
    pub time: f64,
    /// The last evaluation's figures.
    pub metrics: Metrics,
    /// The step of the last evaluation.
    pub evaluated_step: Option<u64>,
    /// Whether that could read every sample.
    pub complete: Option<bool>,
    /// The evaluation that `best.safetensors` comes from.
    pub best: Option<Best>,
    /// Samples that could not be used, each counted once.
    pub skipped_samples: usize,
    /// Steps that changed nothing.
    pub skipped_steps: u64,
    /// Why the run failed.
    pub error: Option<String>,
    /// What it was last seen doing.
    pub activity: String,
    /// The most memory that it was seen to hold, in megabytes.
    pub peak_memory_mb: u64,
}

/// A line of the event log. Figures that are not finite are written as `null`.
#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum Event<'a> {
    Start {
        steps: u64,
    },
    /// Supersedes the steps after `step` that came before it.
    Resume {
        step: u64,
        time: f64,
        steps: u64,
    },
    Stage {
        step: u64,
        name: &'a str,
    },
    /// From `step` on, this process works on a batch in pieces, since the device cannot hold it whole.
    Split {
        step: u64,
        samples_at_once: usize,
    },
    /// Whether the ranks held the same weights.
    Ranks {
        step: u64,
        ranks: usize,
        identical: bool,
    },
    Step(&'a StepRecord),
    Skip {
        step: u64,
        sample: &'a str,
        reason: &'a str,
    },
    SkipStep {
        step: u64,
        reason: &'a str,
        samples: &'a [String],
    },
    Eval {
        step: u64,
        time: f64,
        metrics: &'a Metrics,
        complete: bool,
    },
    Checkpoint {
        step: u64,
        time: f64,
    },
    End {
        step: u64,
        time: f64,
        status: Status,
        error: Option<&'a str>,
    },
}

#[derive(Serialize)]
pub(crate) struct StepRecord {
    pub step: u64,
    pub time: f64,
    pub loss: f32,
    pub lr: f64,
    #[serde(flatten, serialize_with = "as_map")]
    pub terms: Vec<(&'static str, f32)>,
    pub grad_norm: f32,
    pub epoch: u64,
    pub samples: usize,
    /// Seconds spent waiting for the loader.
    pub data_wait: f64,
    pub skipped: bool,
}

impl StepRecord {
    /// The terms that make up the loss.
    pub(crate) fn losses(&self) -> impl Iterator<Item = (&'static str, f32)> {
        self.terms.iter().copied().filter(|(name, _)| crate::task::is_loss(name))
    }
}

fn as_map<S: serde::Serializer>(terms: &[(&'static str, f32)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(terms.iter().copied())
}
