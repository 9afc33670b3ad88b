//! The training loop.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use burn::tensor::Tensor;
use surefoot_ops::parameters;

use super::journal::Journal;
use crate::adapter::Trainee;
use crate::error::panic_text;
use crate::optimiser::{Changes, Optimiser};
use crate::records::{Event, StepRecord};
use crate::schedule::Timetable;
use crate::{
    Auto, Context, Loaded, Loader, RunFolder, Runtime, SampleId, Summary, Task, Terms, TrainConfig, TrainError,
    checkpoint,
};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(300);

pub struct Session<T> {
    pub config: TrainConfig,
    pub runtime: Runtime,
    pub timetable: Timetable,
    pub optimiser: Optimiser,
    /// Which of the model's parameters take a gradient when nothing is frozen.
    pub trainable: Vec<bool>,
    pub journal: Journal<T>,
    pub context: Context,
}

/// A step whose figures are still on the device. The host reads them a step late, so that it never waits for them.
struct Receipt {
    record: StepRecord,
    samples: Vec<SampleId>,
    seconds: f64,
    /// The gate, the gradient's norm and the loss terms. An empty step has none.
    figures: Option<Tensor<1>>,
}

/// The loop's own state.
struct Progress {
    unread: Option<Receipt>,
    /// The step of the latest checkpoint of this process, and when it was written or the loop began.
    saved: (Option<u64>, Instant),
    /// The step at which the weights files were last written.
    published: Option<u64>,
}

impl<T: Task> Session<T> {
    /// Trains to the end, and saves however that turns out.
    pub fn run(&mut self, trainee: &mut Trainee<T>, loader: &Loader<T>) -> Result<Summary, TrainError> {
        let mut progress = Progress { unread: None, saved: (None, Instant::now()), published: None };
        let outcome = catch_unwind(AssertUnwindSafe(|| self.train(trainee, loader, &mut progress)));
        let mut outcome = outcome.unwrap_or_else(|panic| Err(TrainError::Failed(panic_text(&*panic))));
        // After a panic inside a commit the state is neither the old one nor the new, and must not be saved.
        if trainee.is_whole() {
            let settled = self.settle(progress.unread.take());
            let saved = self.save(trainee, &mut progress).and_then(|()| self.publish(trainee, &mut progress, false));
            outcome = match outcome {
                Ok(()) | Err(TrainError::Stopped) => settled.and(saved).and(outcome),
                Err(error) => Err(TrainError::Failed(match saved {
                    Err(unsaved) if unsaved != error => {
                        format!("{error}\nThe run could not be saved either: {unsaved}")
                    }
                    _ => error.to_string(),
                })),
            };
        }
        self.journal.close(outcome)
    }

    fn train(
        &mut self,
        trainee: &mut Trainee<T>,
        loader: &Loader<T>,
        progress: &mut Progress,
    ) -> Result<(), TrainError> {
        let (total, per_step) = (self.timetable.total, self.config.accumulate as u64);
        let steps_per_epoch = trainee.setting.task.batches_per_epoch() as u64 / per_step;
        let mut batches = loader.batches(self.journal.position.step * per_step..total * per_step);
        let mut stage = None;
        loop {
            let done = self.journal.position.step;
            if self.runtime.evaluate
                && self.timetable.evaluates(done, steps_per_epoch)
                && self.journal.summary.evaluated_step != Some(done)
            {
                self.settle(progress.unread.take())?;
                self.evaluate(trainee, progress)?;
            }
            if done == total {
                self.settle(progress.unread.take())?;
                return self.journal.check_end();
            }
            self.journal.show_progress();

            let started = Instant::now();
            let loaded = batches.by_ref().take(per_step as usize);
            let receipt = self.step(trainee, loaded, &mut stage)?;
            let receipt = Receipt { seconds: started.elapsed().as_secs_f64(), ..receipt };
            self.settle(progress.unread.replace(receipt))?;

            let due = match self.runtime.checkpoint_every {
                Auto::Given(steps) => (done + 1).is_multiple_of(steps),
                Auto::Auto => progress.saved.1.elapsed() > CHECKPOINT_INTERVAL,
            };
            if due {
                self.settle(progress.unread.take())?;
                self.save(trainee, progress)?;
            }
        }
    }

    /// One step. Until its commit nothing has changed, so an error before that leaves the last step's state whole.
    fn step(
        &mut self,
        trainee: &mut Trainee<T>,
        mut batches: impl Iterator<Item = Result<Loaded<T::Batch>, TrainError>>,
        stage: &mut Option<usize>,
    ) -> Result<Receipt, TrainError> {
        let done = self.journal.position.step;
        if stage.replace(self.timetable.stage(done)) != *stage {
            self.enter_stage(trainee, done)?;
        }
        let (mut changes, mut terms, mut samples, mut data_wait) = (Changes::default(), Terms::new(), Vec::new(), 0.0);
        while let (waiting, Some(loaded)) = (Instant::now(), batches.next()) {
            data_wait += waiting.elapsed().as_secs_f64();
            let loaded = loaded?;
            self.journal.position.ledger.count_read(&loaded.samples);
            self.journal.lose(&loaded.lost)?;
            samples.extend(loaded.samples);
            for (name, value) in loaded.batch.map(|batch| trainee.accumulate(batch, &mut changes)).unwrap_or_default() {
                match terms.iter_mut().find(|(known, _)| *known == name) {
                    Some((_, sum)) => *sum = sum.clone() + value,
                    None => terms.push((name, value)),
                }
            }
        }

        let (lr, (names, values)): (_, (Vec<_>, Vec<_>)) = (self.timetable.rate(done), terms.into_iter().unzip());
        let figures = (!values.is_empty()).then(|| {
            let values = Tensor::cat(values, 0) / changes.batches as f32;
            let mut verdict = Vec::new();
            trainee.change_model(|model| {
                let (model, figures) = self.optimiser.commit(model, changes, values.clone().sum(), lr);
                verdict.extend(figures);
                model
            });
            Tensor::cat(verdict.into_iter().chain([values]).collect(), 0)
        });
        self.journal.position.step += 1;
        let record = StepRecord {
            step: done + 1,
            time: self.journal.time(),
            loss: f32::NAN,
            lr,
            terms: names.into_iter().map(|name| (name, f32::NAN)).collect(),
            grad_norm: f32::NAN,
            epoch: done * self.config.accumulate as u64 / trainee.setting.task.batches_per_epoch() as u64 + 1,
            samples: samples.len(),
            data_wait,
            skipped: true,
        };
        Ok(Receipt { record, samples, seconds: 0.0, figures })
    }

    /// Sets the model up for the stage of the step after `done`, at its start or on a resume inside it.
    fn enter_stage(&mut self, trainee: &mut Trainee<T>, done: u64) -> Result<(), TrainError> {
        let index = self.timetable.stage(done);
        let Some(stage) = self.config.stages.get(index) else { return Ok(()) };
        tracing::info!("stage {} of {}: {}", index + 1, self.config.stages.len(), stage.name);
        if done > 0 && self.timetable.stage(done - 1) != index {
            trainee.change_model(|model| self.optimiser.restart(model));
        }
        trainee.setting.stage = index;
        let mut trainable = self.trainable.iter();
        trainee.change_model(|model| {
            parameters::set_trainable(model, |parameter| {
                trainable.next() == Some(&true) && !stage.freeze.iter().any(|part| parameter.is_in(part))
            })
        });
        self.journal.folder.log(&Event::Stage { step: done, name: &stage.name })
    }

    /// Reads a step's figures and records it.
    fn settle(&mut self, receipt: Option<Receipt>) -> Result<(), TrainError> {
        let Some(Receipt { mut record, samples, seconds, figures }) = receipt else { return Ok(()) };
        if let Some(figures) = figures {
            let data = figures
                .try_into_data()
                .map_err(|cause| TrainError::Failed(format!("the device failed at step {}: {cause}", record.step)))?;
            let figures: Vec<f32> = data.iter().collect();
            record.terms.iter_mut().zip(&figures[2..]).for_each(|((_, term), value)| *term = *value);
            (record.skipped, record.grad_norm, record.loss) =
                (figures[0] == 0.0, figures[1], figures[2..].iter().sum());
        }
        self.journal.step(&record, &samples, seconds)
    }

    fn save(&mut self, trainee: &Trainee<T>, progress: &mut Progress) -> Result<(), TrainError> {
        let step = self.journal.position.step;
        if progress.saved.0 == Some(step) {
            return Ok(());
        }
        self.context.readers.watch.begin("saving a checkpoint", 0);
        self.journal.position.time = self.journal.time();
        checkpoint::save(&self.journal.folder, &self.journal.position, trainee.model(), &self.optimiser)?;
        progress.saved = (Some(step), Instant::now());
        self.journal.folder.log(&Event::Checkpoint { step, time: self.journal.time() })
    }

    /// Writes the last weights, and the same as the best if they are, or if there is no score to choose by.
    fn publish(&mut self, trainee: &Trainee<T>, progress: &mut Progress, is_best: bool) -> Result<(), TrainError> {
        if progress.published.replace(self.journal.position.step) == progress.published {
            return Ok(());
        }
        self.context.readers.watch.begin("saving weights", 0);
        let model = self.optimiser.published(trainee.model());
        let best = (is_best || self.journal.position.best.is_none()).then_some(RunFolder::BEST);
        [RunFolder::LAST]
            .into_iter()
            .chain(best)
            .try_for_each(|name| self.journal.folder.write(name, |writer| trainee.setting.task.export(&model, writer)))
    }

    fn evaluate(&mut self, trainee: &Trainee<T>, progress: &mut Progress) -> Result<(), TrainError> {
        self.save(trainee, progress)?;
        self.context.readers.watch.begin("evaluating", 0);
        self.journal.refresh()?;
        let Some(evaluation) =
            trainee.setting.task.evaluate(&self.optimiser.published(trainee.model()), &self.context)?
        else {
            return Ok(());
        };
        self.journal.lose(&evaluation.unreadable)?;
        self.publish(trainee, progress, self.journal.is_best(evaluation.score))?;
        self.journal.evaluated(evaluation)
    }
}
