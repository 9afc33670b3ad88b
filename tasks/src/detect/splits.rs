//! Which samples of a dataset are trained on, validated on and scored.

use std::collections::HashSet;
use std::path::Path;

use surefoot_data::detection::{Dataset, Split};

use super::Settings;
use crate::Error;
use crate::family::DataSource;
use crate::provenance::{Provenance, SavedSplit, digest};

/// The splits that are trained on unless one is named, in order of preference.
pub const TRAINED: [&str; 3] = ["train", "trainval", "all"];
/// Likewise, those that are scored.
pub const SCORED: [&str; 3] = ["val", "test", "all"];

/// The split that was asked for, or else the first of the `usual` ones that the dataset has, or else its only one.
pub fn choose<'a>(dataset: &'a Dataset, source: &DataSource, usual: &[&str]) -> Result<&'a Split, Error> {
    let wanted = source.split.as_deref().map_or(usual.to_vec(), |name| vec![name]);
    let only = dataset.splits.first().filter(|_| source.split.is_none() && dataset.splits.len() == 1);
    wanted.iter().find_map(|name| dataset.split(name)).or(only).ok_or_else(|| {
        let names: Vec<&str> = dataset.splits.iter().map(Split::name).collect();
        Error::Refused(format!(
            "{} has no split `{}`; name one of its own ({}) with --split, or as `split` in a recipe's `data.sources` or `data.val`",
            source.path.display(),
            wanted[0],
            names.join(", ")
        ))
    })
}

/// The samples of `split` for which `keep` holds, by name.
pub fn filter(split: &Split, name: &str, mut keep: impl FnMut(&str) -> bool) -> Split {
    split.subset(name, &(0..split.len()).filter(|index| keep(split.get(*index).name)).collect::<Vec<_>>())
}

/// What to train on and what to validate on, so that no image is in both.
pub fn divide(train: &Split, dataset: &Dataset, settings: &Settings) -> (Split, Option<Split>) {
    if !settings.data.val.is_empty() {
        return (train.clone(), None);
    }
    if let Some(val) = dataset.split("val") {
        let trained: HashSet<&str> = train.iter().map(|record| record.name).collect();
        let unseen = filter(val, val.name(), |name| !trained.contains(name));
        if unseen.len() < val.len() {
            tracing::warn!(
                "{} images of the val split are trained on, and so are not validated on",
                val.len() - unseen.len()
            );
        }
        if !unseen.is_empty() {
            return (train.clone(), Some(unseen));
        }
    }
    let (kept, held_out) = train.partition(settings.train.seed, settings.data.held_out);
    if held_out.objects().iter().all(|object| object.crowd) || kept.objects().is_empty() {
        return (train.clone(), None);
    }
    tracing::info!("holding out {} of {} images for validation", held_out.len(), train.len());
    (kept, Some(filter(&held_out, "saved validation", |_| true)))
}

/// A digest of a dataset's samples' names.
fn fingerprint(dataset: &Dataset) -> String {
    digest(dataset.splits.iter().flat_map(|split| split.iter().map(|record| record.name)))
}

/// A record of `split`, for [`restore`].
pub fn save(path: &Path, dataset: &Dataset, split: &Split) -> SavedSplit {
    SavedSplit::new(
        path,
        fingerprint(dataset),
        split.name(),
        split.iter().map(|record| record.name.to_owned()).collect(),
    )
}

/// The samples of the dataset at `path` that a run validated on, if it is one of the run's.
pub fn restore(run: &Provenance, path: &Path, dataset: &Dataset) -> Option<Split> {
    let saved = run.saved_split(path, &fingerprint(dataset))?;
    let mut wanted: HashSet<&str> = saved.samples.iter().map(String::as_str).collect();
    let parts: Vec<Split> =
        dataset.splits.iter().map(|split| filter(split, &saved.name, |name| wanted.remove(name))).collect();
    if !wanted.is_empty() {
        tracing::warn!(
            "{} of the {} images that the run validated on are no longer in the dataset",
            wanted.len(),
            saved.samples.len()
        );
    }
    Some(Split::concat(&saved.name, &parts.iter().collect::<Vec<_>>())).filter(|split| !split.is_empty())
}
