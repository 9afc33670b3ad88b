//! A run from its checks to its end.

mod fitting;
mod journal;
mod meter;
mod reduction;
mod report;
mod session;
mod setup;
mod stepper;
mod strategy;

use std::sync::Arc;

use burn::tensor::Device;
use surefoot_ops::Precision;

use crate::{RunFolder, Runtime, Status, Summary, Task, TrainConfig, TrainError, Watch};

/// A run that is ready to start or resume.
pub struct Training<T: Task> {
    /// The job.
    pub task: Arc<T>,
    /// What decides the result. A folder must be resumed with the settings and task it began with, but for the length.
    pub config: TrainConfig,
    /// How it is carried out.
    pub runtime: Runtime,
    /// Where the model lives.
    pub device: Device,
    /// The format of its convolutions.
    pub precision: Precision,
    /// Where everything is written.
    pub folder: RunFolder,
    /// Files that describe the run, by name. They are written once it has passed its checks.
    pub papers: Vec<(String, Vec<u8>)>,
    /// The caller's handle.
    pub watch: Watch,
}

impl<T: Task> Training<T> {
    /// Checks the setup, then trains from the newest checkpoint, if there is one, to the end.
    ///
    /// `Ok` means that every step is done and the weights are saved. After [`TrainError::Stopped`] or
    /// [`TrainError::Failed`] the same call resumes.
    pub fn run(self) -> Result<Summary, TrainError> {
        let watch = self.watch.clone();
        watch.ranks().conclude(self.run_own_part(), &watch)
    }

    fn run_own_part(self) -> Result<Summary, TrainError> {
        self.config.validate().and_then(|()| self.runtime.validate()).map_err(TrainError::Refused)?;
        let total = self.config.total_steps(self.task.batches_per_epoch());
        let has_weights = [RunFolder::LAST, RunFolder::BEST].iter().all(|name| self.folder.path().join(name).exists());
        let is_finished =
            |summary: &Summary| summary.status == Status::Finished && summary.step == total && has_weights;
        if let Some(summary) = self.watch.ranks().hear_leader(self.folder.summary().filter(is_finished), &self.watch)? {
            tracing::info!("{} is already finished, at step {total}", self.folder.path().display());
            return Ok(summary);
        }
        let (session, trainee, loader) = setup::prepare(self, total).map_err(TrainError::before_start)?;
        strategy::launch(session, trainee, loader)
    }
}
