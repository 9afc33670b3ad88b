//! The caller's handle on a job.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::{Ranks, TrainError};

/// A stall must also last this many times as long as progress usually takes.
const STALL_FACTOR: u32 = 50;

/// What a job is doing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Activity {
    /// Such as `training` or `saving a checkpoint`.
    pub name: String,
    /// Pieces of it that are done.
    pub done: u64,
    /// All its pieces, or 0 if they are not counted.
    pub total: u64,
    /// Figures to show beside it.
    pub note: String,
}

type StallHook = Box<dyn FnOnce(&str) + Send>;

#[derive(Default)]
struct State {
    activity: Activity,
    /// Time without progress. It is added up by `tick`, so that a suspended process is not taken for a stalled one.
    idle: Duration,
    /// A moving average of the time that a piece of the activity takes.
    usual: Duration,
    deadline: Option<Duration>,
    last_tick: Option<Instant>,
    on_stall: Option<StallHook>,
}

/// Tells what a job is doing, asks it to stop, and notices when it stalls. Clones share all of that.
#[derive(Clone, Default)]
pub struct Watch {
    state: Arc<Mutex<State>>,
    stop: Arc<AtomicUsize>,
    ranks: Ranks,
}

impl Watch {
    /// For a job that is shared among `ranks`, each of which must start the same one.
    pub fn among(ranks: Ranks) -> Self {
        Self { ranks, ..Self::default() }
    }

    pub(crate) fn alone(&self) -> Self {
        Self { ranks: Ranks::default(), ..self.clone() }
    }

    /// The processes that share the job.
    pub fn ranks(&self) -> &Ranks {
        &self.ranks
    }

    /// Says that the job waits for another rank's work, which is no stall of its own.
    #[cfg(feature = "mpi")]
    pub(crate) fn excuse(&self) {
        self.state().idle = Duration::ZERO;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Storing anything but 0 here, such as a signal's number, makes the job save and return.
    pub fn stop_flag(&self) -> Arc<AtomicUsize> {
        self.stop.clone()
    }

    /// [`TrainError::Stopped`] once a stop was asked for.
    pub fn check_stop(&self) -> Result<(), TrainError> {
        if self.stop.load(Ordering::Relaxed) == 0 { Ok(()) } else { Err(TrainError::Stopped) }
    }

    /// What the job is doing now.
    pub fn activity(&self) -> Activity {
        self.state().activity.clone()
    }

    /// Begins an activity of `total` pieces, or of none.
    pub fn begin(&self, name: impl Into<String>, total: u64) {
        let mut state = self.state();
        state.activity = Activity { name: name.into(), total, ..Activity::default() };
        tracing::debug!("{}", state.activity.name);
        (state.idle, state.usual) = (Duration::ZERO, Duration::ZERO);
    }

    /// Reports progress.
    pub fn advance(&self, done: u64) {
        let mut state = self.state();
        state.activity.done = done;
        (state.idle, state.usual) = (Duration::ZERO, (state.usual * 7 + state.idle) / 8);
    }

    /// Sets the figures that are shown.
    pub fn annotate(&self, note: String) {
        self.state().activity.note = note;
    }

    /// Sets the least time without progress that is a stall. Until then nothing is.
    pub fn set_deadline(&self, deadline: Duration) {
        self.state().deadline = Some(deadline);
    }

    /// Has a stall recorded by `hook`, or by nothing.
    pub(crate) fn record_stalls(&self, hook: Option<StallHook>) {
        self.state().on_stall = hook;
    }

    /// The watchdog. Call it a few times a second, from another thread than the job's.
    ///
    /// It fails once the job has stalled, and by then a run's summary says so. The job's thread cannot be freed, so
    /// the caller should end the process.
    pub fn tick(&self) -> Result<(), TrainError> {
        let (mut state, now) = (self.state(), Instant::now());
        let passed = state.last_tick.replace(now).map_or(Duration::ZERO, |last| now - last);
        state.idle += passed.min(Duration::from_secs(1));
        if state.deadline.is_none_or(|deadline| state.idle < deadline.max(state.usual * STALL_FACTOR)) {
            return Ok(());
        }
        let (seconds, activity) = (state.idle.as_secs(), &state.activity.name);
        let cause = format!(
            "no progress for {seconds} s while {activity}. If that is to be expected, raise `runtime.stall_deadline`"
        );
        let hook = state.on_stall.take();
        drop(state);
        if let Some(hook) = hook {
            // On a thread of its own, as the stall may be a disk that answers nobody.
            let (cause, (done, wait)) = (cause.clone(), std::sync::mpsc::channel());
            std::thread::spawn(move || {
                hook(&cause);
                done.send(())
            });
            let _ = wait.recv_timeout(Duration::from_secs(5));
        }
        Err(TrainError::Failed(cause))
    }
}
