//! Which unlabelled frames are trained on, and which are scored.

use std::path::Path;
use std::sync::Arc;

use surefoot_data::lidar::{Dataset, Options};

use super::Settings;
use crate::family::DataSource;
use crate::lidar::corpus::{Corpus, Part, index, scored_split};
use crate::{Error, Watch};

/// ONCE's smallest split without labels.
const RAW: &str = "raw_small";
/// The most frames of a source that are scored. Each has thousands of points.
const SCORED: usize = 256;

pub fn clouds(path: &Path, dataset: &Arc<Dataset>, split: &str) -> Result<Part, Error> {
    Part::new(path, dataset, split, dataset.clouds(split))
}

pub fn thinned(part: Part) -> Part {
    let spread = (0..part.frames.len()).step_by(part.frames.len().div_ceil(SCORED).max(1));
    Part { frames: part.frames.subset(spread), ..part }
}

pub fn open(settings: &Settings, watch: &Watch) -> Result<Corpus, Error> {
    let (data, seed, mut corpus, mut scored) = (&settings.data, settings.train.seed, Corpus::default(), Vec::new());
    let held_out = if data.val.is_empty() { data.held_out } else { 0.0 };
    let options = Options { seed, held_out, ..Options::default() };
    for DataSource { path, split, weight, .. } in &data.sources {
        let dataset = index(path, options.clone(), watch)?;
        let split = split.as_deref().unwrap_or(if dataset.has_own_split(RAW) { RAW } else { "train" });
        let mut part = clouds(path, &dataset, split)?;
        if split != "train" {
            let held;
            (part.frames, held) = part.frames.partition(seed, held_out);
            scored.push(Part::new(path, &dataset, split, Ok(held))?);
        } else if data.val.is_empty() && (held_out > 0.0 || dataset.has_own_split("val")) {
            scored.push(clouds(path, &dataset, "val")?);
        }
        corpus.add_training(part, *weight)?;
    }
    for DataSource { path, split, .. } in &data.val {
        let dataset = index(path, options.clone(), watch)?;
        scored.push(clouds(path, &dataset, scored_split(&dataset, split.as_deref()))?);
    }
    corpus.with_scored(scored.into_iter().filter(|_| settings.runtime.evaluate).map(thinned).collect())
}
