//! What a job tells the Learner.

use std::io::{self, Write};

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use serde::{Deserialize, Serialize};
use surefoot_ops::{Pass, Precision};

use crate::{Access, Metrics, Readers, Skip, TrainError};

/// One item of one of a task's sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SampleId {
    /// An index into [`Task::sources`].
    pub source: usize,
    /// The item's place in it.
    pub index: usize,
}

/// One split of one dataset. The limits on lost samples hold for each.
#[derive(Clone, Debug)]
pub struct Source {
    /// For messages.
    pub name: String,
    /// Its size.
    pub samples: usize,
}

/// One pass over the data.
#[derive(Clone, Copy, Debug)]
pub struct Epoch {
    /// The run's seed.
    pub seed: u64,
    /// Counted from 0.
    pub index: u64,
    /// The share of the run that is done when it begins.
    pub progress: f64,
}

/// What a step needs of the host's memory, in bytes, at its largest.
#[derive(Clone, Copy, Debug, Default)]
pub struct Footprint {
    /// One batch, with whatever a worker holds while it makes it.
    pub batch: u64,
    /// Forward and backward on it, without the weights and their gradients.
    pub activations: u64,
    /// The task's index, and whatever else it keeps.
    pub index: u64,
}

/// Named parts of a loss, each `[1]`. The loss is their sum, less any whose names begin with `stats/`, which are only logged.
pub type Terms = Vec<(&'static str, Tensor<1>)>;

pub(crate) fn is_loss(term: &str) -> bool {
    !term.starts_with("stats/")
}

/// What an evaluation runs with.
#[derive(Clone)]
pub struct Context {
    /// Where the model is.
    pub device: Device,
    /// The format of its convolutions.
    pub precision: Precision,
    /// Reads samples ahead, within deadlines. Its watch is the job's.
    pub readers: Readers,
    /// Whether this is the trial before the first step, for which one batch is enough and the score is not used.
    pub rehearsal: bool,
}

/// A score on held-out data.
#[derive(Clone, Debug, Default)]
pub struct Evaluation {
    /// Fractions from 0 to 1.
    pub metrics: Metrics,
    /// The figure that chooses the best weights. Higher is better.
    pub score: f64,
    /// The samples that could not be read, and why. Their truth was counted as missed.
    pub unreadable: Vec<(SampleId, String)>,
    /// Tables, curves and pictures for the run's report.
    pub exhibits: Vec<crate::Exhibit>,
}

/// A training job: data, a model and a metric.
///
/// Plans, samples and batches must be pure functions of their arguments. Then nothing depends on the workers, on
/// timing or on a restart.
pub trait Task: Send + Sync + 'static {
    /// The network.
    type Model: Module + 'static;
    /// A recipe for one sample: which item, with which random numbers, at which size.
    type Draw: Clone + Send + Sync + 'static;
    /// One prepared sample.
    type Sample;
    /// Samples together, still on the host.
    ///
    /// If this is [`Arrays`](surefoot_ops::Arrays), CUDA replays each step as a graph, and [`forward`](Self::forward)
    /// must keep to the rules of [`Replays`](surefoot_ops::Replays).
    type Batch: Send + 'static;

    /// The training and validation splits.
    fn sources(&self) -> Vec<Source>;

    /// What to call an item in messages, usually its path.
    fn name(&self, id: SampleId) -> String;

    /// Reads an item without preparing it, to learn whether it can be used.
    fn probe(&self, id: SampleId) -> Result<(), String>;

    /// Objects to going on without the `lost` items, as when they hold every example of a class.
    fn check_losses(&self, _lost: &[SampleId]) -> Result<(), String> {
        Ok(())
    }

    /// The length of every [`plan`](Self::plan), at least 1.
    fn batches_per_epoch(&self) -> usize;

    /// The draws of each batch of an epoch.
    fn plan(&self, epoch: Epoch) -> Vec<Vec<Self::Draw>>;

    /// What to take when `draw` fails for the `attempt`-th time, counted from 1.
    fn replace(&self, draw: &Self::Draw, attempt: usize) -> Self::Draw;

    /// The item that a draw is mainly of. It is blamed for a panic or a hang outside any [`Access::read`].
    fn subject(&self, draw: &Self::Draw) -> SampleId;

    /// Prepares one sample. Files are read inside [`Access::read`], so that a fault is laid at the right one.
    fn sample(&self, draw: &Self::Draw, access: &Access) -> Result<Self::Sample, Skip>;

    /// A JPEG of a prepared sample, for the run's report.
    fn picture(&self, _sample: Self::Sample) -> Option<Vec<u8>> {
        None
    }

    /// Joins samples, of which there is at least one. `None` means that nothing is left to learn from.
    fn batch(&self, samples: Vec<Self::Sample>) -> Option<Self::Batch>;

    /// How many samples in a row must stay together if a batch is split to fit a device. `None` forbids that.
    ///
    /// A batch may be split if its loss is the mean of its pieces' losses.
    fn split_unit(&self) -> Option<usize> {
        None
    }

    /// What `draw` has in common with those of its batch that must go to the same rank, such as its identity.
    fn group(&self, _draw: &Self::Draw) -> Option<u64> {
        None
    }

    /// The fewest samples of a batch that a rank needs for its loss.
    fn least_share(&self) -> usize {
        1
    }

    /// `draw` at the largest size that any draw can have. A GPU rehearses a batch of these before the first step.
    fn largest(&self, draw: &Self::Draw) -> Self::Draw {
        draw.clone()
    }

    /// A new model. Its parameters that take no gradient change only through a [`Pass`].
    fn model(&self, seed: u64, device: &Device) -> Self::Model;

    /// Loads the weights that a new run starts from, and returns the paths of the parameters that were loaded.
    fn pretrained(&self, model: Self::Model) -> Result<(Self::Model, Vec<String>), TrainError> {
        Ok((model, Vec::new()))
    }

    /// An estimate for the check of memory before the first step.
    fn footprint(&self, _model: &Self::Model) -> Footprint {
        Footprint::default()
    }

    /// The loss on `batch` in the stage with this index. It changes nothing: new state waits in `pass`.
    fn forward(&self, model: &Self::Model, batch: Self::Batch, stage: usize, pass: &mut Pass, device: &Device)
    -> Terms;

    /// Scores `model` on validation data, if there is any, in bounded memory and with no replacements.
    ///
    /// Every rank calls it. They divide the work with [`Ranks::own`](crate::Ranks::own) and [`Ranks::merged`](crate::Ranks::merged).
    fn evaluate(&self, model: &Self::Model, context: &Context) -> Result<Option<Evaluation>, TrainError>;

    /// Writes a weights file that is enough to predict.
    fn export(&self, model: &Self::Model, writer: &mut dyn Write) -> io::Result<()>;
}
