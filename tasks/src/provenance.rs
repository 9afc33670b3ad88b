//! What a run remembers of its data and its starting weights, in `split.json`.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::Error;

/// Digests that tell whether two commands mean the same run, and the samples that the run validates on.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Provenance {
    /// Of the names of all samples and classes, wherever they lie.
    pub fingerprint: String,
    /// Of the labels.
    pub labels: String,
    /// Of the starting weights, if they were a file.
    pub weights: Option<String>,
    pub validation: Vec<SavedSplit>,
}

/// The samples of one dataset that a run validates on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedSplit {
    /// Where the dataset lay, and a digest of all its samples' names. Either tells it from another.
    pub path: PathBuf,
    pub fingerprint: String,
    /// What to call the split.
    pub name: String,
    pub samples: Vec<String>,
}

impl SavedSplit {
    pub fn new(path: &Path, fingerprint: String, name: &str, samples: Vec<String>) -> Self {
        Self { path: path.canonicalize().unwrap_or(path.to_owned()), fingerprint, name: name.into(), samples }
    }

    /// Says that it is used, of which this many samples were `found`. It fails if none were.
    pub fn announce(&self, found: usize) -> Result<(), Error> {
        let (name, count) = (&self.name, self.samples.len());
        match count - found {
            0 => tracing::info!("using the run's own `{name}` split"),
            _ if found == 0 => {
                return Err(Error::refused("the samples that the run validated on are gone; name others with --split"));
            }
            gone => {
                tracing::warn!("{gone} of the {count} samples that the run validated on are no longer in the dataset")
            }
        }
        Ok(())
    }
}

impl Provenance {
    pub const FILE: &str = "split.json";

    /// What the run validated on of the dataset that lies at `path` and has this `fingerprint`. Either may have changed.
    pub fn saved_split(&self, path: &Path, fingerprint: &str) -> Option<&SavedSplit> {
        let (path, saved) = (path.canonicalize().ok()?, || self.validation.iter());
        saved().find(|saved| saved.path == path).or_else(|| saved().find(|saved| saved.fingerprint == fingerprint))
    }

    /// That of the run in `folder`, if it is one.
    pub fn of(folder: &Path) -> Result<Option<Self>, Error> {
        let path = folder.join(Self::FILE);
        if !path.is_file() {
            return Ok(None);
        }
        let read = std::fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        read.map_err(|cause| {
            Error::Refused(format!("cannot read {}: {cause}. Restore it, or start a new run", path.display()))
        })
    }
}

/// A digest of `items`, in their order.
pub fn digest(items: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hash = Xxh3::new();
    for item in items {
        hash.update(item.as_ref());
        hash.update(&[0]);
    }
    format!("{:016x}", hash.digest())
}

/// A digest of the `names` of some samples and the content of the `first`, since numbered names recur in other datasets.
pub fn sample_digest(names: impl IntoIterator<Item = impl AsRef<[u8]>>, first: Option<&Path>) -> String {
    let content = first.filter(|path| path.is_file()).and_then(|path| std::fs::read(path).ok());
    digest([digest(names), digest(content)])
}
