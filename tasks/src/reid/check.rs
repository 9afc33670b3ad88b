//! Reads every image that a job would use, and reports what is there and what is wrong with it.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;
use surefoot_train::too_many_lost;

use super::corpus::{Corpus, Part};
use super::task::fit_batch;
use crate::files::{Fault, read_all};
use crate::{Error, Recipe, Watch};

/// What one list of images holds.
#[derive(Clone, Debug, Serialize)]
pub struct SplitCounts {
    /// Which list of which dataset.
    pub name: String,
    /// All its images.
    pub images: usize,
    /// The people in them.
    pub people: usize,
    /// The cameras that took them.
    pub cameras: usize,
    /// The images that cannot be read.
    pub unreadable: usize,
}

/// The result of [`check`].
#[derive(Clone, Debug, Serialize)]
pub struct Checked {
    /// The training images of each source, and the queries and gallery that a run would score.
    pub splits: Vec<SplitCounts>,
    /// The queries that have a true match.
    pub countable_queries: usize,
    /// What is odd about the datasets.
    pub warnings: Vec<String>,
    /// The images that cannot be read.
    pub faults: Vec<Fault>,
    /// Why training on this data would fail, if it would.
    pub refusal: Option<String>,
}

/// Indexes and splits the recipe's data as training would, and decodes every image once, on all cores.
pub fn check(recipe: &Recipe, watch: &Watch) -> Result<Checked, Error> {
    let settings = recipe.reid()?;
    let corpus = Arc::new(Corpus::open(&settings, watch)?);
    let own = corpus.clone();
    let unreadable = read_all(&corpus.sources(), move |id| own.load(id).map(drop), &settings.runtime, watch)?;

    let counts = |(source, Part { name, images }): (usize, &Part)| SplitCounts {
        name: name.clone(),
        images: images.len(),
        people: images.identity_count(),
        cameras: images.cameras().iter().collect::<BTreeSet<_>>().len(),
        unreadable: unreadable.iter().filter(|(id, _)| id.source == source).count(),
    };
    let splits: Vec<SplitCounts> = corpus.parts.iter().enumerate().map(counts).collect();
    let broken = splits.iter().find(|split| too_many_lost(split.unreadable, split.images));
    let broken =
        broken.map(|split| format!("{} of {} cannot be read. Mend or remove them", split.unreadable, split.name));
    let (lost, counted): (Vec<_>, _) = (unreadable.iter().map(|(id, _)| *id).collect(), corpus.countable_queries());
    Ok(Checked {
        splits,
        countable_queries: counted.clone().unwrap_or(0),
        warnings: corpus.warnings.clone(),
        faults: unreadable.into_iter().map(|(id, reason)| Fault { sample: corpus.name(id), reason }).collect(),
        refusal: broken
            .or(fit_batch(&corpus, &settings).err())
            .or(corpus.check_people_remain(&lost).err())
            .or(counted.err()),
    })
}
