//! Reads every file of a dataset, and reports what is in it and what is wrong with it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use surefoot_data::detection::Report;
use surefoot_train::too_many_lost;

use super::corpus::{Corpus, Part};
use crate::files::{Fault, read_all};
use crate::{Error, Recipe, Watch};

/// What one split holds.
#[derive(Clone, Debug, Serialize)]
pub struct SplitCounts {
    /// Which split of which dataset.
    pub name: String,
    /// `training`, `validation` or `unused`.
    pub role: &'static str,
    /// All its images.
    pub images: usize,
    /// Those without objects.
    pub backgrounds: usize,
    /// Those that cannot be read.
    pub unreadable: usize,
    /// Its boxes by class, without crowds.
    pub boxes: BTreeMap<String, usize>,
}

/// The result of [`check`].
#[derive(Clone, Debug, Serialize)]
pub struct Checked {
    /// The classes, in the model's order.
    pub classes: Vec<String>,
    /// Every split.
    pub splits: Vec<SplitCounts>,
    /// For each dataset, the labels that were mended or dropped, by file and line.
    pub repairs: BTreeMap<PathBuf, Report>,
    /// The images that cannot be read.
    pub faults: Vec<Fault>,
    /// Why training on this data would fail, if it would.
    pub refusal: Option<String>,
}

/// Indexes the recipe's data as training would, and decodes every image once, on all cores.
pub fn check(recipe: &Recipe, watch: &Watch) -> Result<Checked, Error> {
    let settings = recipe.detection()?;

    let (mut corpus, datasets) = Corpus::open(&settings, watch)?;
    let unscorable = corpus.check_scorable().err().filter(|_| settings.runtime.evaluate);
    let (used, paths) =
        (corpus.parts.len(), settings.data.sources.iter().chain(&settings.data.val).map(|source| source.path.clone()));
    let mut repairs = BTreeMap::new();
    let mut seen: HashSet<PathBuf> =
        corpus.parts.iter().flat_map(|part| part.split.iter().map(|record| record.path())).collect();
    for (path, dataset) in paths.zip(datasets) {
        // Splits such as `trainval` repeat others, and only their new images are of interest.
        for split in &dataset.splits {
            let new: Vec<usize> = (0..split.len()).filter(|index| seen.insert(split.get(*index).path())).collect();
            if !new.is_empty() {
                corpus.parts.push(Part::new(&path, &dataset, split.subset(split.name(), &new), &corpus.classes)?);
            }
        }
        repairs.insert(path, dataset.report);
    }

    let corpus = Arc::new(corpus);
    let own = corpus.clone();
    let unreadable = read_all(&corpus.sources(), move |id| own.load(id).map(drop), &settings.runtime, watch)?;
    let (lost, faults): (Vec<_>, _) =
        unreadable.into_iter().map(|(id, reason)| (id, Fault { sample: corpus.name(id), reason })).unzip();

    let counts = |(source, part): (usize, &Part)| {
        let mut boxes = HashMap::<u32, usize>::new();
        part.countable().for_each(|object| *boxes.entry(object.class).or_default() += 1);
        SplitCounts {
            name: part.name.clone(),
            role: if part.draws > 0 {
                "training"
            } else if source < used {
                "validation"
            } else {
                "unused"
            },
            images: part.split.len(),
            backgrounds: part.split.iter().filter(|record| record.objects.is_empty()).count(),
            unreadable: lost.iter().filter(|id| id.source == source).count(),
            boxes: boxes.into_iter().map(|(class, count)| (corpus.classes[class as usize].clone(), count)).collect(),
        }
    };
    let splits: Vec<SplitCounts> = corpus.parts.iter().enumerate().map(counts).collect();
    let broken = splits[..used].iter().find(|split| too_many_lost(split.unreadable, split.images));
    let refusal = broken.map(|split| {
        format!(
            "{} of the {} images in {} cannot be read. Mend or remove them",
            split.unreadable, split.images, split.name
        )
    });
    Ok(Checked {
        classes: corpus.classes.clone(),
        refusal: refusal.or(corpus.check_classes_remain(&lost).err()).or(unscorable),
        splits,
        repairs,
        faults,
    })
}
