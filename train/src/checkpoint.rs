//! Checkpoints: one checksummed file that holds everything a run resumes from.

use std::fs;
use std::path::{Path, PathBuf};

use burn::module::Module;
use burn::tensor::Device;
use serde::{Deserialize, Serialize};
use surefoot_ops::archive::{self, Archive, ArchiveError, Entry, Format};
use surefoot_ops::parameters::{self, Parameter};

use crate::ledger::Ledger;
use crate::optimiser::Optimiser;
use crate::{Best, RunFolder, TrainError};

const FORMAT: Format = Format { kind: "checkpoint", version: 1 };
const KEPT: usize = 3;

/// Everything but the tensors. The rate, the stage, the data order and all random numbers follow from `step`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Position {
    /// Steps done.
    pub step: u64,
    /// The run's length before any extension.
    pub planned: u64,
    /// Seconds spent.
    pub time: f64,
    pub best: Option<Best>,
    pub ledger: Ledger,
}

fn weights_name(parameter: &Parameter) -> String {
    format!("model/{}", parameter.path)
}

/// The folder's checkpoints, newest first.
fn list(folder: &RunFolder) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder.path().join(RunFolder::CHECKPOINTS))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let step = |path: &Path| {
        path.file_name()?.to_str()?.strip_prefix("step-")?.strip_suffix(".safetensors")?.parse::<u64>().ok()
    };
    let mut found: Vec<_> = paths.filter_map(|path| Some((step(&path)?, path))).collect();
    found.sort();
    found.into_iter().rev().map(|(_, path)| path).collect()
}

/// Writes a checkpoint, and only then removes the oldest.
pub(crate) fn save(
    folder: &RunFolder,
    position: &Position,
    model: &impl Module,
    optimiser: &Optimiser,
) -> Result<(), TrainError> {
    if !folder.is_written() {
        return Ok(());
    }
    let weights =
        |(parameter, values): (Parameter, _)| Entry { name: weights_name(&parameter), shape: parameter.shape, values };
    let entries: Vec<Entry> = parameters::list(model).into_iter().map(weights).chain(optimiser.entries()).collect();
    let name = Path::new(RunFolder::CHECKPOINTS).join(format!("step-{:08}.safetensors", position.step));
    folder.write(name, |writer| archive::write(writer, FORMAT, position, &entries))?;
    for old in list(folder).into_iter().skip(KEPT) {
        // One too many does no harm.
        let _ = fs::remove_file(old);
    }
    Ok(())
}

/// A checkpoint that passed its checksum.
pub(crate) struct Checkpoint {
    path: PathBuf,
    archive: Archive,
    pub position: Position,
}

impl Checkpoint {
    /// The newest whole checkpoint, if the run has any. Damaged ones that are newer get the ending `.damaged`.
    pub fn newest(folder: &RunFolder) -> Result<Option<Self>, TrainError> {
        let mut damaged: Vec<PathBuf> = Vec::new();
        for path in list(folder) {
            match Archive::open(&path).and_then(|archive| Ok((archive.details(FORMAT)?, archive))) {
                Ok((position, archive)) => {
                    for path in damaged {
                        let aside = path.with_added_extension("damaged");
                        fs::rename(&path, &aside).map_err(|cause| TrainError::writing(&aside, &cause))?;
                    }
                    return Ok(Some(Self { path, archive, position }));
                }
                Err(cause @ (ArchiveError::Newer(_) | ArchiveError::Io(_))) => return Err(unusable(&path, &cause)),
                Err(cause) => tracing::warn!("passing over {}: {cause}", path.display()),
            }
            damaged.push(path);
        }
        // Starting over would overwrite weights that may be all that is left of the run.
        if damaged.is_empty() && !folder.path().join(RunFolder::LAST).exists() {
            return Ok(None);
        }
        Err(TrainError::Refused(format!(
            "{0} has no whole checkpoint to resume from. Start a new run with another --out; --weights {0} starts it from the saved weights",
            folder.path().display()
        )))
    }

    /// Gives `model` and `optimiser` their saved values.
    pub fn restore<M: Module>(
        self,
        model: M,
        optimiser: &mut Optimiser,
        device: &Device,
    ) -> Result<(M, Position), TrainError> {
        let model = parameters::try_map(model, |parameter, _| {
            self.archive.tensor(&weights_name(parameter), &parameter.shape, device)
        });
        let model = model.and_then(|model| optimiser.restore(&self.archive).map(|()| model));
        Ok((model.map_err(|cause| unusable(&self.path, &cause))?, self.position))
    }
}

fn unusable(path: &Path, cause: &ArchiveError) -> TrainError {
    TrainError::Refused(format!("cannot resume from {}: {cause}", path.display()))
}
