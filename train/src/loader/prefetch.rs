//! Jobs done ahead on threads and handed over in order, with a deadline on every read.

use std::collections::{BTreeMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use burn::tensor::Device;
use surefoot_ops::devices;

use super::access::{Access, Quarantine, Reading};
use super::lock;
use crate::error::panic_text;
use crate::{Runtime, SampleId, TrainError, Watch};

/// How often a wait looks at the deadlines and for a stop.
const POLL: Duration = Duration::from_millis(20);
/// The most threads that may be left behind in reads that never return.
const MAX_STUCK: usize = 64;
/// How long all workers together get to end.
const SHUTDOWN: Duration = Duration::from_millis(500);

/// The threads and deadlines that a job reads with. Clones remember the same stuck files.
#[derive(Clone)]
pub struct Readers {
    /// The job's handle.
    pub watch: Watch,
    pub(crate) workers: usize,
    /// Jobs that may be under way or waiting, which bounds the memory.
    pub(crate) ahead: usize,
    deadline: Duration,
    quarantine: Quarantine,
    stuck: Arc<AtomicUsize>,
}

impl Readers {
    /// With the `runtime`'s workers, by default one for every two cores. Its stall deadline is given to `watch`.
    pub fn new(runtime: &Runtime, watch: &Watch) -> Self {
        watch.set_deadline(Duration::from_secs_f64(runtime.stall_deadline));
        let workers = runtime.workers.or((devices::threads() / 2).min(16)).max(1);
        let (deadline, (quarantine, stuck)) = (Duration::from_secs_f64(runtime.read_deadline), Default::default());
        Self { watch: watch.clone(), workers, ahead: workers + 1, deadline, quarantine, stuck }
    }

    /// For a job on `device`. A GPU leaves the host's cores free, so by default they all read but one.
    pub fn beside(device: &Device, runtime: &Runtime, watch: &Watch) -> Self {
        let readers = Self::new(runtime, watch);
        let workers = if devices::is_host(device) {
            readers.workers
        } else {
            runtime.workers.or((devices::threads() - 1).min(32)).max(1)
        };
        Self { workers, ahead: workers + 1, ..readers }
    }

    /// Makes every later read of `samples` fail for this `reason`.
    pub(crate) fn set_aside(&self, samples: &[SampleId], reason: &str) {
        lock(&self.quarantine).extend(samples.iter().map(|id| (*id, reason.to_owned())));
    }

    /// For work that each rank does whole.
    pub fn alone(&self) -> Self {
        Self { watch: self.watch.alone(), ..self.clone() }
    }

    /// For jobs that only read, and keep little of it.
    pub fn on_all_cores(self) -> Self {
        let workers = self.workers.max(devices::threads());
        Self { workers, ahead: 16 * workers, ..self }
    }

    /// The results of `work` on each of `jobs`, in their order.
    ///
    /// A job whose [`Access::read`] misses the deadline is run again, and that read then fails at once.
    pub fn prefetch<'a, J: Clone + Send + 'static, T: Send + 'static>(
        &self,
        jobs: impl Iterator<Item = J> + 'a,
        work: impl Fn(J, &Access) -> T + Send + Sync + 'static,
    ) -> Prefetch<'a, J, T> {
        let board = Mutex::new(Board { waiting: VecDeque::new(), running: BTreeMap::new(), done: BTreeMap::new() });
        let shared = Arc::new(Shared { board, changed: Condvar::new(), work: Box::new(work) });
        Prefetch { readers: self.clone(), jobs: Box::new(jobs), shared, workers: Vec::new(), issued: 0, taken: 0 }
    }
}

struct Running<J> {
    job: J,
    access: Arc<Access>,
    /// The read that was last seen, and how long the consumer has waited on it.
    seen: (Reading, Duration),
}

struct Board<J, T> {
    waiting: VecDeque<(u64, J)>,
    running: BTreeMap<u64, Running<J>>,
    done: BTreeMap<u64, Result<T, String>>,
}

type Work<J, T> = Box<dyn Fn(J, &Access) -> T + Send + Sync>;

struct Shared<J, T> {
    board: Mutex<Board<J, T>>,
    changed: Condvar,
    work: Work<J, T>,
}

impl<J: Clone, T> Shared<J, T> {
    fn serve(&self, access: &Arc<Access>) {
        let mut board = lock(&self.board);
        while !access.is_dismissed() {
            let Some((number, job)) = board.waiting.pop_front() else {
                board = self.changed.wait(board).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            board
                .running
                .insert(number, Running { job: job.clone(), access: access.clone(), seen: Default::default() });
            drop(board);
            let result =
                catch_unwind(AssertUnwindSafe(|| (self.work)(job, access))).map_err(|panic| panic_text(&*panic));
            board = lock(&self.board);
            // A dismissed worker's job is another's by now.
            if !access.is_dismissed() {
                board.running.remove(&number);
                board.done.insert(number, result);
                self.changed.notify_all();
            }
        }
    }
}

/// An iterator over results that were made ahead. Dropping it ends its threads, and waits for none that is stuck.
pub struct Prefetch<'a, J, T> {
    readers: Readers,
    jobs: Box<dyn Iterator<Item = J> + 'a>,
    shared: Arc<Shared<J, T>>,
    workers: Vec<(Arc<Access>, JoinHandle<()>)>,
    issued: u64,
    taken: u64,
}

impl<J: Clone + Send + 'static, T: Send + 'static> Prefetch<'_, J, T> {
    /// Hands out jobs up to the bound, and starts the threads that are missing.
    fn top_up(&mut self) -> Result<(), TrainError> {
        while self.issued - self.taken < self.readers.ahead as u64
            && let Some(job) = self.jobs.next()
        {
            lock(&self.shared.board).waiting.push_back((self.issued, job));
            self.issued += 1;
        }
        self.shared.changed.notify_all();
        while self.workers.len() < self.readers.workers.min((self.issued - self.taken) as usize) {
            let access = Arc::new(Access::new(self.readers.quarantine.clone()));
            let (shared, own) = (self.shared.clone(), access.clone());
            let thread = std::thread::Builder::new().name("loader".into()).spawn(move || shared.serve(&own));
            let thread = thread.map_err(|cause| {
                TrainError::Failed(format!("cannot start a loader thread: {cause}. Use fewer --workers"))
            })?;
            self.workers.push((access, thread));
        }
        Ok(())
    }

    /// Waits a moment for the next result.
    fn poll(&mut self) -> Result<Option<T>, TrainError> {
        self.readers.watch.check_stop()?;
        let (shared, taken) = (self.shared.clone(), self.taken);
        let waited =
            shared.changed.wait_timeout_while(lock(&shared.board), POLL, |board| !board.done.contains_key(&taken));
        let mut board = waited.unwrap_or_else(PoisonError::into_inner).0;
        match board.done.remove(&taken) {
            Some(result) => {
                self.taken += 1;
                result.map(Some).map_err(|cause| TrainError::Failed(format!("a batch could not be made: {cause}")))
            }
            None => self.abandon_stuck(&mut board).map(|()| None),
        }
    }

    /// Counts one wait against each running read, and takes the jobs from those that are past the deadline.
    ///
    /// Waits are counted, not read from the clock, so that a suspended process loses no samples when it wakes.
    fn abandon_stuck(&mut self, board: &mut Board<J, T>) -> Result<(), TrainError> {
        let deadline = self.readers.deadline;
        let overdue = board.running.extract_if(.., |_, Running { access, seen, .. }| {
            let reading = access.reading();
            *seen = (reading, if reading == seen.0 { seen.1 + POLL } else { Duration::ZERO });
            reading.id.is_some() && seen.1 >= deadline
        });
        for (number, Running { job, access, seen }) in overdue.collect::<Vec<_>>().into_iter().rev() {
            let reason = format!("no answer within {} s", deadline.as_secs_f64());
            lock(&self.readers.quarantine).extend(seen.0.id.map(|id| (id, reason)));
            access.dismiss();
            self.workers.retain(|(other, _)| !Arc::ptr_eq(other, &access));
            board.waiting.push_front((number, job));
            if self.readers.stuck.fetch_add(1, Ordering::Relaxed) >= MAX_STUCK {
                return Err(TrainError::Failed(format!(
                    "over {MAX_STUCK} reads never returned. Check the disk or network that holds the data, or raise `runtime.read_deadline`"
                )));
            }
        }
        Ok(())
    }

    fn wait(&mut self) -> Result<Option<T>, TrainError> {
        loop {
            self.top_up()?;
            if self.taken == self.issued {
                return Ok(None);
            }
            if let Some(result) = self.poll()? {
                return self.top_up().map(|()| Some(result));
            }
        }
    }
}

impl<J: Clone + Send + 'static, T: Send + 'static> Iterator for Prefetch<'_, J, T> {
    type Item = Result<T, TrainError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.wait().transpose()
    }
}

impl<J, T> Drop for Prefetch<'_, J, T> {
    fn drop(&mut self) {
        let board = lock(&self.shared.board);
        self.workers.iter().for_each(|(access, _)| access.dismiss());
        drop(board);
        self.shared.changed.notify_all();
        let start = Instant::now();
        for (_, thread) in self.workers.drain(..) {
            while !thread.is_finished() && start.elapsed() < SHUTDOWN {
                std::thread::sleep(Duration::from_micros(200));
            }
            if thread.is_finished() {
                // Panics were caught where they happened.
                let _ = thread.join();
            }
        }
    }
}
