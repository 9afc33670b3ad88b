//! What happens when a step does not fit in the device's memory. Trials commit nothing, so they cost only time.

use surefoot_ops::devices;

use super::session::Session;
use super::stepper::StepError;
use crate::adapter::Trainee;
use crate::records::Event;
use crate::{Loader, Task, TrainError};

/// How often the samples that take the place of others may be too large as well.
const ROUNDS: usize = 4;
const TOO_LARGE: &str = "it does not fit in the device's memory, even alone";

impl<T: Task> Session<T> {
    /// Tries the next step at the task's largest shapes, in each stage that is left, so that a run fails early if at all.
    pub fn rehearse(&mut self, trainee: &mut Trainee<T>, loader: &Loader<T>) -> Result<(), TrainError> {
        let (done, task) = (self.journal.position.step, trainee.setting.task.clone());
        self.context.readers.watch.begin("preparing the device for the largest step", 0);
        let mut batches = loader.plan(self.batches_of(done..done + 1)).collect::<Vec<_>>();
        batches.iter_mut().flatten().for_each(|draw| *draw = task.largest(draw));
        // The stage that comes next is the last, so that its graph is kept.
        for stage in (self.timetable.stage(done)..self.config.stages.len().max(1)).rev() {
            self.set_stage(trainee, stage);
            if !self.fits(trainee, loader, &batches)? {
                self.fit(trainee, loader, &batches)?;
            }
        }
        Ok(())
    }

    /// Finds a way through `batches`, which have just not fitted: without graphs, in pieces, or without some samples.
    pub fn fit(
        &mut self,
        trainee: &mut Trainee<T>,
        loader: &Loader<T>,
        batches: &[Vec<T::Draw>],
    ) -> Result<(), TrainError> {
        self.context.readers.watch.begin("fitting a step into the device's memory", 0);
        let (unit, before) = (trainee.setting.task.split_unit(), self.at_once);
        let least = unit.unwrap_or(1).max(1);
        self.at_once = before.min(batches.iter().map(Vec::len).max().unwrap_or(0));
        let (whole, mut rounds) = (self.at_once, 0);
        loop {
            if self.stepper.replays.take().is_some() {
                if !devices::is_host(&self.context.device) {
                    tracing::warn!(
                        "the device is short of memory, so the run goes on without graphs, which hold some of their own"
                    );
                }
            } else if self.at_once > least {
                self.at_once = self.at_once.div_ceil(2 * least) * least;
            } else {
                rounds += 1;
                self.set_aside(trainee, loader, batches, rounds > ROUNDS)?;
                self.at_once = whole;
            }
            self.context.device.memory_cleanup();
            if self.fits(trainee, loader, batches)? {
                break;
            }
        }
        match (self.at_once, unit) {
            (at_once, _) if at_once == whole => self.at_once = before,
            (at_once, Some(_)) => tracing::warn!(
                "a batch does not fit in the device's memory, so it is worked on {at_once} samples at a time. \
                 Its gradient is the same, but for norms, which see fewer samples at once"
            ),
            (at_once, None) => {
                return Err(TrainError::Failed(format!(
                    "a batch of {whole} does not fit in the device's memory, and this task's batches cannot be split. \
                     One of {at_once} fits: start a run with `--batch {at_once}`, or free some memory"
                )));
            }
        }
        Ok(())
    }

    /// Records in the run's log that batches are split, if they are.
    pub fn log_split(&mut self) -> Result<(), TrainError> {
        match self.at_once {
            at_once if at_once == self.config.piece.or(usize::MAX) => Ok(()),
            samples_at_once => {
                self.journal.folder.log(&Event::Split { step: self.journal.position.step, samples_at_once })
            }
        }
    }

    fn fits(
        &mut self,
        trainee: &mut Trainee<T>,
        loader: &Loader<T>,
        batches: &[Vec<T::Draw>],
    ) -> Result<bool, TrainError> {
        let mut loaded = loader.pieces(batches.iter().cloned(), self.at_once);
        let pieces =
            batches.iter().map(|_| Ok(loaded.next().transpose()?.and_then(|loaded| loaded.batch).unwrap_or_default()));
        let outcome = self
            .stepper
            .step(trainee, pieces, f64::NAN, &Default::default())
            .and_then(|figures| Ok(figures.values.finish()?));
        match outcome {
            Ok(_) => Ok(true),
            Err(StepError::OutOfMemory) => Ok(false),
            Err(StepError::Other(error)) => Err(error),
        }
    }

    /// Has the loader skip the samples of `batches` that do not fit by themselves. Others then take their places.
    fn set_aside(
        &mut self,
        trainee: &mut Trainee<T>,
        loader: &Loader<T>,
        batches: &[Vec<T::Draw>],
        is_hopeless: bool,
    ) -> Result<(), TrainError> {
        let units: Vec<&[T::Draw]> = batches.iter().flat_map(|draws| draws.chunks(self.at_once.max(1))).collect();
        let mut too_large = Vec::new();
        for unit in &units {
            if !self.fits(trainee, loader, &[unit.to_vec()])? {
                too_large.push(unit.to_vec());
            }
        }
        if is_hopeless || too_large.is_empty() || too_large.len() == units.len() && units.len() > 1 {
            return Err(TrainError::Failed(format!(
                "the device runs out of memory even on {} samples at a time. Lower --image-size, choose a smaller \
                 recipe, or stop what else uses the device",
                self.at_once
            )));
        }
        for loaded in loader.pieces(too_large.into_iter(), self.at_once) {
            self.context.readers.set_aside(&loaded?.samples, TOO_LARGE);
        }
        Ok(())
    }
}
