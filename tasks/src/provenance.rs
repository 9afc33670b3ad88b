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

impl Provenance {
    pub const FILE: &str = "split.json";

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
