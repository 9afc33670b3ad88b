//! Weights files, ours and those of other frameworks. They are parsed, never executed.

mod attributes;
mod checkpoint;
mod file;
mod foreign;
mod names;
mod own;
mod paddle;
mod pickle;

use std::fmt;
use std::path::{Path, PathBuf};

pub(crate) use checkpoint::{Checkpoint, Origin, norm_name};
pub use file::WeightsFile;
pub(crate) use file::permuted;
pub use foreign::Foreign;
pub(crate) use names::resnet_name;
pub use own::Details;
pub(crate) use own::save;

/// What starting from other weights did.
#[derive(Clone, Debug, Default)]
pub struct Transfer {
    /// The paths of the parameters that were loaded whole.
    pub loaded: Vec<String>,
    /// Those that are new, in whole or in part.
    pub fresh: Vec<String>,
    /// The file's tensors that have no place in the model, such as a classifier's.
    pub unused: Vec<String>,
}

impl fmt::Display for Transfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} tensors loaded, {} new, {} unused", self.loaded.len(), self.fresh.len(), self.unused.len())?;
        if self.unused.is_empty() { Ok(()) } else { write!(f, " ({:.200})", self.unused.join(", ")) }
    }
}

/// Why weights cannot be used.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum WeightsError {
    #[error(
        "cannot read the weights in {path}: {cause}. Give a whole .safetensors, .pth, .pdparams or Darknet .weights file, or a run folder"
    )]
    Unreadable { path: PathBuf, cause: String },
    #[error(
        "{path} is not a model that Surefoot saved. Give a run folder or its best.safetensors, or train from this file with --weights"
    )]
    NotOurs { path: PathBuf },
    #[error("the weights in {path} do not fit: {problem}. Choose the recipe that they belong to, or other --weights")]
    Misfit { path: PathBuf, problem: String },
}

impl WeightsError {
    pub(crate) fn unreadable(path: &Path, cause: impl ToString) -> Self {
        Self::Unreadable { path: path.to_owned(), cause: cause.to_string() }
    }
}
