//! A run's bookkeeping: what it logs, what it counts, and what its summary says.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::meter::Meter;
use super::report::Report;
use crate::checkpoint::Position;
use crate::records::{Event, StepRecord};
use crate::{Best, Evaluation, Readers, RunFolder, SampleId, Status, Summary, Task, TrainError, Watch, memory};

/// How often the summary is brought up to date between other events.
const REFRESH: Duration = Duration::from_secs(5);
const TRAINING: &str = "training";

pub struct Journal<T> {
    pub folder: RunFolder,
    pub position: Position,
    pub summary: Summary,
    pub report: Report,
    task: Arc<T>,
    watch: Watch,
    meter: Meter,
    /// The figures of the latest step.
    note: String,
    /// When this process took the run up, and the seconds that others had spent on it.
    clock: (Instant, f64),
    refreshed: Instant,
    losses_checked: usize,
}

impl<T: Task> Journal<T> {
    pub fn new(folder: RunFolder, task: Arc<T>, watch: Watch, steps: u64) -> Self {
        let summary = Summary {
            format_version: RunFolder::FORMAT_VERSION,
            status: Status::Running,
            steps,
            error: None,
            ..folder.summary().unwrap_or_default()
        };
        let now = Instant::now();
        Self {
            folder,
            position: Position::default(),
            summary,
            task,
            watch,
            meter: Meter::default(),
            report: Report::default(),
            note: String::new(),
            clock: (now, 0.0),
            refreshed: now,
            losses_checked: 0,
        }
    }

    /// Seconds on the run's clock.
    pub fn time(&self) -> f64 {
        self.clock.1 + self.clock.0.elapsed().as_secs_f64()
    }

    /// Goes on from `position`. The samples that it had lost are tried again, since they may have been mended.
    pub fn take_up(&mut self, position: Position, readers: &Readers) -> Result<(), TrainError> {
        self.clock.1 = position.time.max(self.summary.time);
        self.position = position;
        // A score from after the checkpoint belongs to weights that are given up.
        if self.summary.evaluated_step > Some(self.position.step) {
            (self.summary.metrics, self.summary.evaluated_step, self.summary.complete) = Default::default();
        }
        // The best weights are written after the checkpoint of their step, so the summary may know of better ones.
        if let Some(best) = self.summary.best.clone().filter(|best| self.is_best(best.score)) {
            self.position.best = Some(best);
        }
        if !self.folder.path().join(RunFolder::BEST).exists() {
            (self.position.best, self.summary.evaluated_step) = (None, None);
        }
        let (lost, task) = (self.position.ledger.lost(), self.task.clone());
        self.watch.begin("trying lost samples again", lost.len() as u64);
        let probes =
            readers.prefetch(lost.iter().copied(), move |id, access| access.read(id, || task.probe(id)).is_ok());
        for (done, (id, sound)) in (1..).zip(lost.iter().zip(probes)) {
            if sound? {
                self.position.ledger.forgive(*id);
            }
            self.watch.advance(done);
        }
        let leaders =
            self.watch.ranks().hear_leader(Some((self.position.clone(), self.summary.clone())), &self.watch)?;
        (self.position, self.summary) = leaders.unwrap_or_default();
        self.check_losses(true)
    }

    /// Applies the limits on lost samples. The task's own test may scan all its labels, so unless this is `thorough`
    /// it waits until the losses have grown by an eighth.
    fn check_losses(&mut self, thorough: bool) -> Result<(), TrainError> {
        let ledger = &self.position.ledger;
        ledger.check_samples(&*self.task).map_err(TrainError::Failed)?;
        if thorough || ledger.lost_count() * 8 > self.losses_checked * 9 {
            self.losses_checked = ledger.lost_count();
            self.task.check_losses(&ledger.lost()).map_err(TrainError::Failed)?;
        }
        Ok(())
    }

    /// Fails a run whose steps are all done, if it may not be called finished.
    pub fn check_end(&mut self) -> Result<(), TrainError> {
        self.check_losses(true)?;
        self.position.ledger.check_end(self.position.step).map_err(TrainError::Failed)
    }

    /// Writes the run's `papers` and its first records.
    pub fn open(&mut self, papers: &[(String, Vec<u8>)], resumed: bool) -> Result<(), TrainError> {
        self.folder.tidy();
        for (name, content) in papers {
            self.folder.write(name, |writer| writer.write_all(content))?;
        }
        let (step, steps, time) = (self.position.step, self.summary.steps, self.time());
        if resumed {
            tracing::info!("resuming at step {step} of {steps}");
        }
        let restarted = self.folder.summary().is_some();
        self.folder.log(&if resumed || restarted {
            Event::Resume { step, time, steps }
        } else {
            Event::Start { steps }
        })?;
        self.watch.begin("starting", 0);
        self.refresh()?;
        let folder = self.folder.clone();
        self.watch.record_stalls(Some(Box::new(move |cause| {
            let summary = Summary {
                status: Status::Failed,
                error: Some(cause.to_owned()),
                ..folder.summary().unwrap_or_default()
            };
            let _ = folder.write_summary(&summary);
        })));
        Ok(())
    }

    /// Brings the summary up to date.
    pub fn refresh(&mut self) -> Result<(), TrainError> {
        let (time, Position { step, best, ledger, .. }) = (self.time(), &self.position);
        let summary = &mut self.summary;
        (summary.step, summary.time, summary.best) = (*step, time, best.clone());
        (summary.skipped_samples, summary.skipped_steps) = (ledger.lost_count(), ledger.skipped_steps);
        (summary.activity, summary.peak_memory_mb) =
            (self.watch.activity().name, summary.peak_memory_mb.max(memory::peak_mb()));
        self.refreshed = Instant::now();
        self.folder.write_summary(summary)?;
        self.report.refresh(&self.folder, summary, summary.status != Status::Running);
        Ok(())
    }

    /// Names each of the `lost` samples that is news, and fails if they are too many.
    pub fn lose(&mut self, lost: &[(SampleId, String)]) -> Result<(), TrainError> {
        let mut news = false;
        for (id, reason) in lost {
            if self.position.ledger.lose(*id, reason) {
                let sample = self.task.name(*id);
                tracing::warn!("skipped {sample}: {reason}");
                self.folder.log(&Event::Skip { step: self.position.step, sample: &sample, reason })?;
                news = true;
            }
        }
        if news { self.check_losses(false) } else { Ok(()) }
    }

    /// Shows that training goes on, whatever came between.
    pub fn show_progress(&self) {
        if self.watch.activity().name != TRAINING {
            self.watch.begin(TRAINING, self.summary.steps);
        }
        self.watch.advance(self.position.step);
        self.watch.annotate(self.note.clone());
    }

    /// Logs a step over `samples` that lasted `seconds`, and fails if too many were skipped.
    pub fn step(&mut self, record: &StepRecord, samples: &[SampleId], seconds: f64) -> Result<(), TrainError> {
        self.folder.log(&Event::Step(record))?;
        self.note = self.meter.describe(record, seconds, self.summary.steps);
        if record.skipped {
            let reason = match record.terms.iter().find(|(_, value)| !value.is_finite()) {
                Some((name, _)) => format!("{name} is not finite"),
                None if record.terms.is_empty() => "the batch is empty".to_owned(),
                None => "the gradient or a running statistic is not finite".to_owned(),
            };
            let samples: Vec<String> = samples.iter().map(|id| self.task.name(*id)).collect();
            tracing::warn!("step {} changed nothing: {reason}. Its samples: [{}]", record.step, samples.join(", "));
            self.folder.log(&Event::SkipStep { step: record.step, reason: &reason, samples: &samples })?;
            self.position.ledger.skip_step(record.step, &reason).map_err(TrainError::Failed)?;
        }
        // The first step's memory is what a user needs to hear if the system kills the run.
        if record.step == 1 || self.refreshed.elapsed() > REFRESH { self.refresh() } else { Ok(()) }
    }

    /// A tie goes to the later weights, which have learnt more.
    pub fn is_best(&self, score: f64) -> bool {
        self.position.best.as_ref().is_none_or(|best| score >= best.score)
    }

    /// Records an evaluation, whose weights are saved.
    pub fn evaluated(&mut self, evaluation: Evaluation) -> Result<(), TrainError> {
        let (Evaluation { metrics, score, unreadable, exhibits }, step) = (evaluation, self.position.step);
        let figures: Vec<String> = metrics.iter().take(3).map(|(name, value)| format!("{name} {value:.3}")).collect();
        tracing::info!("step {step} of {}: {}", self.summary.steps, figures.join(", "));
        self.folder.log(&Event::Eval {
            step,
            time: self.time(),
            metrics: &metrics,
            complete: unreadable.is_empty(),
        })?;
        if self.is_best(score) {
            self.position.best = Some(Best { step, score, metrics: metrics.clone() });
        }
        (self.summary.metrics, self.summary.evaluated_step, self.summary.complete) =
            (metrics, Some(step), Some(unreadable.is_empty()));
        self.report.show(exhibits);
        self.refresh()
    }

    /// Records how the run ended. A run whose end cannot be recorded did not finish.
    pub fn close(&mut self, outcome: Result<(), TrainError>) -> Result<Summary, TrainError> {
        self.watch.record_stalls(None);
        let (step, time) = (self.position.step, self.time());
        self.set_outcome(&outcome);
        let logged = self.folder.log(&Event::End {
            step,
            time,
            status: self.summary.status,
            error: self.summary.error.as_deref(),
        });
        let outcome = outcome.and(logged);
        self.set_outcome(&outcome);
        let recorded = self.refresh();
        outcome.and(recorded).map(|()| self.summary.clone())
    }

    fn set_outcome(&mut self, outcome: &Result<(), TrainError>) {
        (self.summary.status, self.summary.error) = match outcome {
            Ok(()) => (Status::Finished, None),
            Err(TrainError::Stopped) => (Status::Interrupted, None),
            Err(error) => (Status::Failed, Some(error.to_string())),
        };
    }
}
