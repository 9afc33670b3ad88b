//! The training loop.

use std::cell::RefCell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use surefoot_ops::{Control, Readback, parameters};

use super::journal::Journal;
use super::reduction::{News, are_identical, take_from_leader};
use super::stepper::{Figures, StepError, Stepper};
use crate::adapter::Trainee;
use crate::error::panic_text;
use crate::loader::Pieces;
use crate::records::{Event, StepRecord};
use crate::schedule::Timetable;
use crate::{
    Auto, Context, Loaded, Loader, RunFolder, Runtime, SampleId, Stage, Summary, Task, TrainConfig, TrainError,
    checkpoint,
};

/// Graphs give way to an evaluation if less than this share of the device's memory is free.
const ROOM_TO_EVALUATE: f64 = 0.25;
/// Samples are drawn for the report only once the run is seen to move.
const STEPS_BEFORE_SAMPLES: u64 = 20;
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(300);

pub struct Session<T> {
    pub config: TrainConfig,
    pub runtime: Runtime,
    pub timetable: Timetable,
    pub stepper: Stepper,
    /// The most samples that the device works on at once.
    pub at_once: usize,
    /// The stage that the model is set up for.
    pub stage: Option<usize>,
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
    figures: Readback,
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
        let watch = &self.context.readers.watch;
        if watch.ranks().is_joined() {
            // A rank can be lost at a checkpoint or in an evaluation as well as inside a step.
            let step = (self.journal.position.step + 1).min(self.timetable.total);
            outcome = outcome.map_err(|error| error.after(&format!("at step {step}")));
        }
        let mut outcome = watch.ranks().conclude(outcome, watch);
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
        let from_here = |session: &Self| {
            loader.pieces(loader.plan(session.batches_of(session.journal.position.step..total)), session.at_once)
        };
        let mut batches = from_here(self);
        let mut stage = None;
        loop {
            let done = self.journal.position.step;
            if done >= total.min(STEPS_BEFORE_SAMPLES)
                && self.journal.report.samples.is_none()
                && self.journal.folder.is_written()
            {
                self.journal.report.samples = match loader.exhibit() {
                    // Pictures are no reason to call a run interrupted whose steps are all done.
                    Err(TrainError::Stopped) => None,
                    exhibit => Some(exhibit?),
                };
            }
            if self.runtime.evaluate
                && self.timetable.evaluates(done, steps_per_epoch)
                && self.journal.summary.evaluated_step != Some(done)
            {
                self.settle(progress.unread.take())?;
                self.evaluate(trainee, progress)?;
            }
            if done == total {
                self.settle(progress.unread.take())?;
                self.compare_ranks(trainee)?;
                return self.journal.check_end();
            }
            self.journal.show_progress();

            let started = Instant::now();
            if stage.replace(self.timetable.stage(done)) != stage {
                self.enter_stage(trainee, done)?;
            }
            let news =
                RefCell::new(News { is_save_due: progress.saved.1.elapsed() > CHECKPOINT_INTERVAL, ..News::default() });
            let receipt = match self.step(trainee, &mut batches, &news) {
                Ok(receipt) => receipt,
                Err(StepError::Other(error)) => return Err(error),
                Err(StepError::OutOfMemory) => {
                    self.settle(progress.unread.take())?;
                    self.fit(trainee, loader, &loader.plan(self.batches_of(done..done + 1)).collect::<Vec<_>>())?;
                    self.log_split()?;
                    batches = from_here(self);
                    continue;
                }
            };
            let receipt = Receipt { seconds: started.elapsed().as_secs_f64(), ..receipt };
            self.settle(progress.unread.replace(receipt))?;
            let News { samples, lost, is_save_due } = news.into_inner();
            self.journal.position.ledger.count_read(&samples);
            self.journal.lose(&lost)?;

            let due = match self.runtime.checkpoint_every {
                Auto::Given(steps) => (done + 1).is_multiple_of(steps),
                Auto::Auto => is_save_due,
            };
            if due {
                self.settle(progress.unread.take())?;
                self.compare_ranks(trainee)?;
                self.save(trainee, progress)?;
            }
        }
    }

    /// Ranks get the same sums, but unlike processors may round a commit differently. Then all take rank 0's state.
    fn compare_ranks(&mut self, trainee: &mut Trainee<T>) -> Result<(), TrainError> {
        let watch = &self.context.readers.watch;
        if !watch.ranks().is_joined() {
            return Ok(());
        }
        let identical = are_identical(trainee.model(), watch)?;
        if !identical {
            tracing::warn!(
                "the ranks' weights have drifted apart, as on unlike processors, so all take those of rank 0"
            );
            let model = take_from_leader(trainee.model().clone(), &mut self.stepper.optimiser, watch)?;
            trainee.change_model(|_| model);
        }
        self.journal.folder.log(&Event::Ranks {
            step: self.journal.position.step,
            ranks: watch.ranks().count(),
            identical,
        })
    }

    /// The numbers of the batches of these `steps`.
    pub fn batches_of(&self, steps: Range<u64>) -> Range<u64> {
        let per_step = self.config.accumulate as u64;
        steps.start * per_step..steps.end * per_step
    }

    /// One step. Until its commit nothing has changed, so an error before that leaves the last step's state whole.
    fn step(
        &mut self,
        trainee: &mut Trainee<T>,
        batches: &mut impl Iterator<Item = Result<Loaded<Pieces<T::Batch>>, TrainError>>,
        news: &RefCell<News>,
    ) -> Result<Receipt, StepError> {
        let (done, mut data_wait) = (self.journal.position.step, 0.0);
        let next = |_| {
            let waiting = Instant::now();
            let Some(loaded) = batches.next().transpose()? else { return Ok(Vec::new()) };
            data_wait += waiting.elapsed().as_secs_f64();
            news.borrow_mut().lost.extend(loaded.lost);
            news.borrow_mut().samples.extend(loaded.samples);
            Ok(loaded.batch.unwrap_or_default())
        };
        let lr = self.timetable.rate(done);
        let Figures { names, values: figures } =
            self.stepper.step(trainee, (0..self.config.accumulate).map(next), lr, news)?;
        let samples = news.borrow().samples.clone();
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
        let Some(Stage { name, .. }) = self.config.stages.get(index).cloned() else { return Ok(()) };
        tracing::info!("stage {} of {}: {name}", index + 1, self.config.stages.len());
        if done > 0 && self.timetable.stage(done - 1) != index {
            self.stepper.forget();
            trainee.change_model(|model| self.stepper.optimiser.restart(model));
        }
        self.set_stage(trainee, index);
        self.journal.folder.log(&Event::Stage { step: done, name: &name })
    }

    /// Has the model train what the stage with this `index` trains.
    pub fn set_stage(&mut self, trainee: &mut Trainee<T>, index: usize) {
        let Some(stage) = self.config.stages.get(index).filter(|_| self.stage != Some(index)) else { return };
        self.stepper.forget();
        (self.stage, trainee.setting.stage) = (Some(index), index);
        let mut trainable = self.trainable.iter();
        trainee.change_model(|model| {
            parameters::set_trainable(model, |parameter| {
                trainable.next() == Some(&true) && !stage.freeze.iter().any(|part| parameter.is_in(part))
            })
        });
    }

    /// Reads a step's figures and records it.
    fn settle(&mut self, receipt: Option<Receipt>) -> Result<(), TrainError> {
        let Some(Receipt { mut record, samples, seconds, figures }) = receipt else { return Ok(()) };
        let figures =
            figures.finish().map_err(|cause| TrainError::Failed(format!("at step {}, {cause}", record.step)))?;
        let (control, terms) = (Control::from_fn(|field| figures[field]), &figures[Control::FIELDS..]);
        if !terms.is_empty() {
            record.terms.iter_mut().zip(terms).for_each(|((_, term), value)| *term = *value);
            (record.skipped, record.grad_norm, record.loss) =
                (control.gate == 0.0, control.gradient_norm, record.losses().map(|(_, value)| value).sum());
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
        checkpoint::save(&self.journal.folder, &self.journal.position, trainee.model(), &self.stepper.optimiser)?;
        progress.saved = (Some(step), Instant::now());
        self.journal.folder.log(&Event::Checkpoint { step, time: self.journal.time() })
    }

    /// Writes the last weights, and the same as the best if they are, or if there is no score to choose by.
    fn publish(&mut self, trainee: &Trainee<T>, progress: &mut Progress, is_best: bool) -> Result<(), TrainError> {
        if !self.journal.folder.is_written()
            || progress.published.replace(self.journal.position.step) == progress.published
        {
            return Ok(());
        }
        self.context.readers.watch.begin("saving weights", 0);
        let model = self.stepper.optimiser.published(trainee.model());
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
        self.stepper.replays.iter_mut().for_each(|replays| replays.make_room(ROOM_TO_EVALUATE));
        let Some(evaluation) =
            trainee.setting.task.evaluate(&self.stepper.optimiser.published(trainee.model()), &self.context)?
        else {
            return Ok(());
        };
        self.journal.lose(&evaluation.unreadable)?;
        self.publish(trainee, progress, self.journal.is_best(evaluation.score))?;
        self.journal.evaluated(evaluation)
    }
}
