//! What was skipped, and when that is too much. Skipping must never hide a broken dataset.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use crate::{SampleId, Task};

/// A run fails when this many of its last `WINDOW` steps changed nothing.
const MAX_SKIPPED: usize = 20;
const WINDOW: u64 = 200;
/// Draws after which the share of them that was lost says something about the whole source.
const FAIR_SAMPLE: usize = 64;
const CAUSES_LISTED: usize = 10;

/// Whether losing `lost` of a split's `samples` is too much: over 25%, or over 5% and more than three.
pub fn too_many_lost(lost: usize, samples: usize) -> bool {
    lost * 4 > samples || (lost * 20 > samples && lost > 3)
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ledger {
    /// Why each lost sample was lost, by source and index.
    lost: BTreeMap<usize, BTreeMap<usize, String>>,
    /// How many samples were read from each source.
    read: BTreeMap<usize, usize>,
    pub skipped_steps: u64,
    /// The latest skipped steps, and why.
    recent: VecDeque<(u64, String)>,
}

impl Ledger {
    pub fn lost(&self) -> Vec<SampleId> {
        self.lost.iter().flat_map(|(&source, lost)| lost.keys().map(move |&index| SampleId { source, index })).collect()
    }

    pub fn lost_count(&self) -> usize {
        self.lost.values().map(BTreeMap::len).sum()
    }

    pub fn count_read(&mut self, samples: &[SampleId]) {
        samples.iter().for_each(|id| *self.read.entry(id.source).or_default() += 1);
    }

    /// Records a lost sample, and tells whether it is news.
    pub fn lose(&mut self, id: SampleId, reason: &str) -> bool {
        self.lost.entry(id.source).or_default().insert(id.index, reason.to_owned()).is_none()
    }

    pub fn forgive(&mut self, id: SampleId) {
        self.lost.entry(id.source).or_default().remove(&id.index);
    }

    /// Fails if too many samples are lost, and lists some.
    pub fn check_samples(&self, task: &impl Task) -> Result<(), String> {
        let sources = task.sources();
        for (&source, lost) in &self.lost {
            let (name, samples) = (&sources[source].name, sources[source].samples);
            // A short run over a large source would never reach 5% of it, however broken it is.
            let tried =
                self.read.get(&source).map_or(samples, |read| (read + lost.len()).max(FAIR_SAMPLE).min(samples));
            if too_many_lost(lost.len(), samples) || lost.len() * 4 > tried {
                let causes = lost
                    .iter()
                    .take(CAUSES_LISTED)
                    .map(|(&index, reason)| format!("\n  {}: {reason}", task.name(SampleId { source, index })));
                return Err(format!(
                    "too many samples are lost: {} of the {samples} in {name}, among them{}\n`surefoot check` lists them all. Mend them and run the same command again, or remove them and start a new run",
                    lost.len(),
                    causes.collect::<String>()
                ));
            }
        }
        Ok(())
    }

    /// Records a step that changed nothing, and fails if too many did.
    pub fn skip_step(&mut self, step: u64, reason: &str) -> Result<(), String> {
        self.skipped_steps += 1;
        self.recent.push_back((step, reason.to_owned()));
        self.check_window(step)
    }

    fn check_window(&mut self, step: u64) -> Result<(), String> {
        self.recent.retain(|(earlier, _)| earlier + WINDOW > step);
        match self.recent.len() < MAX_SKIPPED {
            true => Ok(()),
            false => Err(self.explain(format!("{} of the last {}", self.recent.len(), WINDOW.min(step)))),
        }
    }

    /// Fails a run that would end without having recovered, or that changed nothing in most of its steps.
    ///
    /// A short run, or one that diverges near its end, can do either within the other limit.
    pub fn check_end(&mut self, steps: u64) -> Result<(), String> {
        self.check_window(steps)?;
        let streak =
            self.recent.iter().rev().zip((1..=steps).rev()).take_while(|((skipped, _), step)| skipped == step).count();
        if self.skipped_steps * 2 > steps {
            Err(self.explain(format!("{} of all {steps}", self.skipped_steps)))
        } else if streak > 1 {
            Err(self.explain(format!("all of the last {streak}")))
        } else {
            Ok(())
        }
    }

    fn explain(&self, count: String) -> String {
        let causes: String = self
            .recent
            .iter()
            .rev()
            .take(CAUSES_LISTED)
            .map(|(step, reason)| format!("\n  step {step}: {reason}"))
            .collect();
        format!(
            "too many steps were skipped: {count}, among them{causes}\nCheck the data, or start again with a lower --lr"
        )
    }
}
