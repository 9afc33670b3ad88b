//! One step on the device: forward and backward over its batches, and then the commit.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use burn::tensor::{Tensor, TensorData};
use surefoot_ops::{Arrays, Control, DeviceError, Readback, Replays, ensure_queued, parameters};

use super::reduction::{News, reduce};
use crate::adapter::Trainee;
use crate::error::panic_text;
use crate::loader::Pieces;
use crate::optimiser::{Changes, Optimiser};
use crate::{Task, TrainError, Watch};

pub enum StepError {
    /// Nothing was changed, and the step may fit in smaller pieces.
    OutOfMemory,
    Other(TrainError),
}

impl From<TrainError> for StepError {
    fn from(error: TrainError) -> Self {
        Self::Other(error)
    }
}

impl From<DeviceError> for StepError {
    fn from(error: DeviceError) -> Self {
        match error {
            DeviceError::OutOfMemory => Self::OutOfMemory,
            other => Self::Other(other.into()),
        }
    }
}

/// A step's [`Control`] and then its loss terms, on their way to the host.
pub struct Figures {
    pub names: Vec<&'static str>,
    pub values: Readback,
}

pub struct Stepper {
    pub optimiser: Optimiser,
    /// `None` if steps are not to be replayed.
    pub replays: Option<Replays>,
    /// The loss terms of the latest step that was not a replay.
    names: Vec<&'static str>,
    watch: Watch,
}

/// `value` as an `Other`, if that is what it is.
fn recast<Given: Any, Other: Any>(value: Given) -> Result<Other, Given> {
    let mut slot = Some(value);
    match (&mut slot as &mut dyn Any).downcast_mut::<Option<Other>>().and_then(Option::take) {
        Some(other) => Ok(other),
        None => Err(slot.expect("it was not taken")),
    }
}

impl Stepper {
    pub fn new(optimiser: Optimiser, replayed: bool, watch: &Watch) -> Self {
        Self { optimiser, replays: replayed.then(Replays::default), names: Vec::new(), watch: watch.clone() }
    }

    /// A step over `batches` at this learning `rate`, with the `news` that they leave. Among ranks it becomes that of all.
    ///
    /// A rate that is not a number makes it a trial of this rank's own, which commits nothing.
    pub fn step<T: Task>(
        &mut self,
        trainee: &mut Trainee<T>,
        batches: impl ExactSizeIterator<Item = Result<Pieces<T::Batch>, TrainError>>,
        rate: f64,
        news: &RefCell<News>,
    ) -> Result<Figures, StepError> {
        let is_shared = self.watch.ranks().is_joined() && !rate.is_nan();
        let (is_alone, rate, mut changes) = (batches.len() == 1, TensorData::from([rate as f32]), Changes::default());
        for pieces in batches {
            let pieces = pieces?;
            let is_whole = is_alone && pieces.len() == 1;
            changes.batches += usize::from(!pieces.is_empty());
            for (share, mut batch) in pieces {
                if is_whole && self.replays.is_some() {
                    match recast(batch) {
                        Ok(arrays) => return Ok(self.replay(trainee, arrays, rate)?),
                        Err(other) => batch = other,
                    }
                }
                accumulate(trainee, batch, share, &mut changes)?;
            }
        }
        if is_shared {
            reduce(&mut changes, &mut news.borrow_mut(), parameters::list(trainee.model()), &self.watch)?;
        }
        let (names, rate) = (changes.names(), Tensor::from_data(rate, &trainee.setting.device));
        match commit(&mut self.optimiser, trainee, changes, rate) {
            // The others have gone on, so this rank cannot try again.
            Err(cause) if is_shared => Err(TrainError::from(cause).into()),
            values => Ok(Figures { names, values: Readback::start(values?) }),
        }
    }

    /// The whole step as one graph.
    fn replay<T: Task>(
        &mut self,
        trainee: &mut Trainee<T>,
        mut arrays: Arrays,
        rate: TensorData,
    ) -> Result<Figures, DeviceError> {
        let (place, device) = (arrays.push(rate), trainee.setting.device.clone());
        let values = self.replays.get_or_insert_default().run(0, arrays, &device, |mut arrays| {
            let (rate, mut changes) = (arrays.float(place, &device), Changes { batches: 1, ..Changes::default() });
            accumulate(trainee, recast(arrays).expect("the task's batches are arrays"), 1.0, &mut changes)?;
            self.names = changes.names();
            commit(&mut self.optimiser, trainee, changes, rate)
        })?;
        Ok(Figures { names: self.names.clone(), values })
    }

    /// Drops the graphs, as when the model's tensors are replaced or another part of it is trained.
    pub fn forget(&mut self) {
        self.replays.iter_mut().for_each(Replays::forget);
    }
}

/// Forward and backward. LibTorch reports a lack of memory by a panic, and so does any backend to a task that reads a tensor.
fn accumulate<T: Task>(
    trainee: &Trainee<T>,
    batch: T::Batch,
    share: f32,
    changes: &mut Changes,
) -> Result<(), DeviceError> {
    match catch_unwind(AssertUnwindSafe(|| trainee.accumulate(batch, share, changes))) {
        Ok(()) => ensure_queued(changes.tensors()),
        Err(panic) if DeviceError::from_message(&panic_text(&*panic)) == DeviceError::OutOfMemory => {
            Err(DeviceError::OutOfMemory)
        }
        Err(panic) => resume_unwind(panic),
    }
}

/// Returns the values of [`Figures`].
fn commit<T: Task>(
    optimiser: &mut Optimiser,
    trainee: &mut Trainee<T>,
    changes: Changes,
    rate: Tensor<1>,
) -> Result<Tensor<1>, DeviceError> {
    let Some(terms) = changes.mean_terms() else {
        return Ok(Tensor::zeros([Control::FIELDS], &trainee.setting.device));
    };
    let evidence = optimiser.evidence(trainee.model(), &changes, terms.clone(), rate);
    ensure_queued([&evidence])?;
    let control = optimiser.decide(evidence, changes.batches);
    trainee.change_model(|model| optimiser.commit(model, changes, control.clone()));
    Ok(Tensor::cat(vec![control, terms], 0))
}
