//! A subject's dataset in a scratch folder, with the command lines that train on it.

use super::Subject;
use crate::support::datasets::Samples;
use crate::support::{LIGHT, Process, Run, Scratch};

pub const BATCH: usize = 4;

/// The dataset is `data`, and the run folder `run`.
pub struct Trial {
    pub subject: Subject,
    pub scratch: Scratch,
    pub samples: Samples,
    pub run: Run,
}

impl Trial {
    /// With this many training samples, and eight to validate on.
    pub fn new(subject: Subject, samples: usize) -> Self {
        let scratch = Scratch::new();
        let (samples, run) = ((subject.write_data)(&scratch.path("data"), samples, 8), scratch.run_folder("run"));
        Self { subject, scratch, samples, run }
    }

    /// Trains with the recipe's own optimiser.
    pub fn line(&self, flags: &str) -> String {
        format!("train {} data --out run --batch {BATCH} {} {flags}", self.subject.recipe, self.subject.small)
    }

    /// Trains with the optimiser whose checkpoints are smallest.
    pub fn light(&self, flags: &str) -> String {
        self.line(&format!("{LIGHT} {flags}"))
    }

    /// A run that goes on until it is stopped.
    pub fn endless(&self) -> String {
        self.light("--steps 1000000 --no-eval")
    }

    /// Starts `line`, and returns once it has done `step`.
    #[track_caller]
    pub fn start_until(&self, line: &str, step: u64) -> Process {
        let mut process = self.scratch.start(line);
        process.wait_for(&format!("step {step}"), |_| self.run.has_logged_step(step));
        process
    }
}
