//! Batches, in an order and with a content that depend only on the seed.

mod access;
mod prefetch;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use access::{Access, Skip};
use burn::data::dataloader::{DataLoader, DataLoaderIterator, Progress};
use burn::data::dataset::DatasetError;
use burn::tensor::Device;
pub use prefetch::{Prefetch, Readers};

use crate::ranks::share;
use crate::{Epoch, SampleId, Task, TrainError};

/// How many other draws are tried in place of one that fails.
const REPLACEMENTS: usize = 20;

/// No lock here guards anything that a panic could leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A batch, and what happened on the way to it.
pub struct Loaded<B> {
    /// `None` if nothing was left.
    pub batch: Option<B>,
    /// The items that it was made of.
    pub samples: Vec<SampleId>,
    /// The items that could not be used, and why. Others took their places.
    pub lost: Vec<(SampleId, String)>,
}

/// A batch cut to fit a device, with each piece's share of its samples.
pub(crate) type Pieces<B> = Vec<(f32, B)>;

/// Makes a task's batches on worker threads.
///
/// As a Burn [`DataLoader`] it gives the next epoch at each `iter`, and logs the samples that it skips.
pub struct Loader<T: Task> {
    task: Arc<T>,
    readers: Readers,
    seed: u64,
    /// Batches in the whole run.
    length: u64,
    /// The batches of each epoch that `iter` gives.
    window: Range<usize>,
    next_epoch: AtomicU64,
    /// Samples in a row that go to one rank, unless the task has groups of its own.
    pub(crate) piece: usize,
}

impl<T: Task> Loader<T> {
    /// For a run of `length` batches in all.
    pub fn new(task: Arc<T>, readers: Readers, seed: u64, length: u64) -> Self {
        Self {
            window: 0..task.batches_per_epoch(),
            task,
            readers,
            seed,
            length,
            next_epoch: AtomicU64::new(0),
            piece: 1,
        }
    }

    /// The batches with these numbers, which count on from epoch to epoch.
    pub fn batches(&self, numbers: Range<u64>) -> Prefetch<'_, Vec<T::Draw>, Loaded<T::Batch>> {
        let task = self.task.clone();
        self.readers.prefetch(self.plan(numbers), move |draws, access| {
            load(&*task, &draws, access, |samples| task.batch(samples))
        })
    }

    /// This rank's draws of the batches with these numbers.
    pub(crate) fn plan(&self, numbers: Range<u64>) -> impl Iterator<Item = Vec<T::Draw>> {
        let per_epoch = self.task.batches_per_epoch() as u64;
        let plans = (numbers.start / per_epoch..).flat_map(move |index| {
            self.task.plan(Epoch { seed: self.seed, index, progress: (index * per_epoch) as f64 / self.length as f64 })
        });
        let ranks = self.readers.watch.ranks();
        let group = |place: usize, draw: &T::Draw| self.task.group(draw).unwrap_or((place / self.piece) as u64);
        let own =
            move |draws| if ranks.count() > 1 { share(draws, group, [ranks.index(), ranks.count()]) } else { draws };
        plans.skip((numbers.start % per_epoch) as usize).take(numbers.count()).map(own)
    }

    /// The run's first few samples, as the task prepares them.
    pub(crate) fn exhibit(&self) -> Result<crate::Exhibit, TrainError> {
        const SHOWN: usize = 8;
        let (task, draws) = (self.task.clone(), self.plan(0..self.length.min(SHOWN as u64)).flatten().take(SHOWN));
        let drawn = self.readers.prefetch(draws, move |draw, access| {
            let subject = task.subject(&draw);
            let picture = access.attempt(subject, || Ok(task.picture(task.sample(&draw, access)?))).ok()??;
            Some((task.name(subject).rsplit(['/', '\\']).next()?.to_owned(), picture))
        });
        let pictures = drawn.filter_map(Result::transpose).collect::<Result<_, _>>()?;
        Ok(crate::Exhibit::Pictures { title: "Training samples, as augmented".into(), pictures })
    }

    /// The batches of `plan`, each in pieces of up to `at_once` samples.
    pub(crate) fn pieces<'a>(
        &self,
        plan: impl Iterator<Item = Vec<T::Draw>> + 'a,
        at_once: usize,
    ) -> Prefetch<'a, Vec<T::Draw>, Loaded<Pieces<T::Batch>>> {
        let task = self.task.clone();
        self.readers.prefetch(plan, move |draws, access| {
            load(&*task, &draws, access, |samples| {
                let (total, mut samples) = (samples.len(), samples.into_iter());
                let piece = |_| {
                    let piece: Vec<T::Sample> = samples.by_ref().take(at_once).collect();
                    Some((piece.len() as f32 / total as f32, task.batch(piece)?))
                };
                Some((0..total.div_ceil(at_once)).filter_map(piece).collect())
            })
        })
    }
}

fn load<T: Task, B>(
    task: &T,
    draws: &[T::Draw],
    access: &Access,
    join: impl FnOnce(Vec<T::Sample>) -> Option<B>,
) -> Loaded<B> {
    let (mut prepared, mut samples, mut lost) = (Vec::new(), Vec::new(), Vec::new());
    for first in draws {
        let replacements = (1..=REPLACEMENTS).map(|attempt| task.replace(first, attempt));
        for draw in [first.clone()].into_iter().chain(replacements) {
            let subject = task.subject(&draw);
            match access.attempt(subject, || task.sample(&draw, access)) {
                Ok(sample) => {
                    prepared.push(sample);
                    samples.push(subject);
                    break;
                }
                Err(Skip::Lost { id, reason }) => lost.push((id, reason)),
                Err(Skip::Unlucky) => {}
            }
        }
    }
    Loaded { batch: if prepared.is_empty() { None } else { join(prepared) }, samples, lost }
}

impl<T: Task> DataLoader<T::Batch> for Loader<T> {
    fn iter<'a>(&'a self) -> Box<dyn DataLoaderIterator<T::Batch> + 'a> {
        let first = self.next_epoch.fetch_add(1, Ordering::Relaxed) * self.task.batches_per_epoch() as u64;
        let batches = self.batches(first + self.window.start as u64..first + self.window.end as u64);
        Box::new(EpochBatches { loader: self, batches, done: 0, failed: false })
    }

    fn num_items(&self) -> usize {
        self.window.len()
    }

    /// Batches stay on the host, so they suit any device.
    fn to_device(&self, _: &Device) -> Arc<dyn DataLoader<T::Batch>> {
        self.slice(0, self.window.len())
    }

    fn slice(&self, start: usize, end: usize) -> Arc<dyn DataLoader<T::Batch>> {
        let window = self.window.start + start..self.window.end.min(self.window.start + end);
        let next_epoch = AtomicU64::new(self.next_epoch.load(Ordering::Relaxed));
        Arc::new(Self { task: self.task.clone(), readers: self.readers.clone(), window, next_epoch, ..*self })
    }
}

struct EpochBatches<'a, T: Task> {
    loader: &'a Loader<T>,
    batches: Prefetch<'a, Vec<T::Draw>, Loaded<T::Batch>>,
    done: usize,
    failed: bool,
}

impl<T: Task> Iterator for EpochBatches<'_, T> {
    type Item = Result<T::Batch, DatasetError>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.failed {
            let loaded = self.batches.next()?.inspect_err(|_: &TrainError| self.failed = true);
            self.done += 1;
            for (id, reason) in loaded.iter().flat_map(|loaded| &loaded.lost) {
                tracing::warn!("skipped {}: {reason}", self.loader.task.name(*id));
            }
            if let Some(batch) = loaded.map(|loaded| loaded.batch).map_err(DatasetError::new).transpose() {
                return Some(batch);
            }
        }
        None
    }
}

impl<T: Task> DataLoaderIterator<T::Batch> for EpochBatches<'_, T> {
    fn progress(&self) -> Progress {
        Progress::new(self.done, self.loader.num_items(), Some("batches".into()))
    }
}
