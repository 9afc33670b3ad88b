//! What `check` and `eval` give for the families whose samples are whole scenes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use surefoot_train::{Evaluation, Exhibit, Metrics, too_many_lost};

use crate::runner::weights_file;
use crate::{Error, Fault};

/// What one split holds.
#[derive(Clone, Debug, Serialize)]
pub struct SplitContents {
    /// Which split of which dataset.
    pub name: String,
    /// All its samples.
    pub samples: usize,
    /// Those that cannot be read.
    pub unreadable: usize,
    /// The points in the others, if they are clouds.
    pub points: u64,
    /// Their frames, if they are videos.
    pub frames: u64,
    /// Its instances or boxes by class.
    pub objects: BTreeMap<String, u64>,
}

/// What is in a job's data, and what is wrong with it.
#[derive(Clone, Debug, Serialize)]
pub struct Inventory {
    /// The classes, in the model's order.
    pub classes: Vec<String>,
    /// The splits that a run would train on and score.
    pub splits: Vec<SplitContents>,
    /// What was mended, skipped or assumed.
    pub warnings: Vec<String>,
    /// The samples that cannot be read.
    pub faults: Vec<Fault>,
    /// Why training on this data would fail, if it would.
    pub refusal: Option<String>,
}

impl Inventory {
    /// Its refusal is for a split that has lost too much, or else the `other` one.
    pub(crate) fn new(
        classes: Vec<String>,
        splits: Vec<SplitContents>,
        warnings: Vec<String>,
        faults: Vec<Fault>,
        other: Option<String>,
    ) -> Self {
        let broken = splits.iter().find(|split| too_many_lost(split.unreadable, split.samples));
        let broken =
            broken.map(|split| format!("{} of {} cannot be read. Mend or remove them", split.unreadable, split.name));
        Self { classes, splits, warnings, faults, refusal: broken.or(other) }
    }
}

/// A model's scores on one split.
#[derive(Clone, Debug, Serialize)]
pub struct Report<S> {
    /// Fractions from 0 to 1.
    pub metrics: Metrics,
    /// The rules that they follow.
    pub protocol: String,
    /// The file that was scored.
    pub weights: PathBuf,
    /// The split's name.
    pub split: String,
    /// Samples that were read.
    pub samples: usize,
    /// Samples that could not be.
    pub unreadable: usize,
    /// Whether there were none of those.
    pub complete: bool,
    /// Which they were.
    pub faults: Vec<Fault>,
    /// Every figure, class by class.
    pub scores: S,
}

/// The outcome of scoring one or more splits.
pub(crate) struct Judged<S> {
    pub metrics: Metrics,
    pub protocol: String,
    pub scores: S,
    pub unreadable: Vec<(surefoot_train::SampleId, String)>,
}

impl<S> Judged<S> {
    /// For the Learner, with the `score` that chooses the best weights.
    pub fn evaluation(self, score: f64, exhibits: Vec<Exhibit>) -> Evaluation {
        Evaluation { metrics: self.metrics, score, unreadable: self.unreadable, exhibits }
    }

    /// For `model` on a `split` of this many `samples`, whose files have these names. It fails if too many were lost.
    pub fn report(
        self,
        model: &Path,
        split: String,
        samples: usize,
        name: impl Fn(surefoot_train::SampleId) -> String,
    ) -> Result<Report<S>, Error> {
        let Self { metrics, protocol, scores, unreadable } = self;
        let faults: Vec<Fault> = unreadable.into_iter().map(|(id, reason)| Fault::logged(name(id), reason)).collect();
        let unreadable = faults.len();
        if too_many_lost(unreadable, samples) {
            return Err(Error::Failed(format!(
                "{unreadable} of the {samples} samples cannot be read, which is too many for a score. Mend or remove them"
            )));
        }
        let (weights, samples) = (weights_file(model), samples - unreadable);
        Ok(Report { metrics, protocol, weights, split, samples, unreadable, complete: unreadable == 0, faults, scores })
    }
}
