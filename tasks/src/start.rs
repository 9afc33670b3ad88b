//! What a run starts from, and how its recipe records that.

use std::path::Path;

use surefoot_models::weights::{Transfer, WeightsError, WeightsFile};

use surefoot_train::{Group, OptimiserConfig};

use crate::provenance::digest;
use crate::runner::weights_file;
use crate::{Error, Recipe, Watch, hub};

/// The weights that `setting` names, if any.
pub fn open_weights(setting: &str, watch: &Watch) -> Result<Option<WeightsFile>, Error> {
    let path = match setting.strip_prefix("hf:") {
        Some(model) => hub::fetch(model, watch)?,
        None if setting == "none" => return Ok(None),
        None => weights_file(Path::new(setting)),
    };
    WeightsFile::open(&path).map(Some).map_err(Error::refused)
}

/// `model` after it has `take`n from the weights that `setting` names, with the paths of the parameters that it took.
pub fn start_from<M>(
    setting: &str,
    model: M,
    take: impl FnOnce(M, &WeightsFile) -> Result<(M, Transfer), WeightsError>,
    watch: &Watch,
) -> Result<(M, Vec<String>), Error> {
    let Some(file) = open_weights(setting, watch)? else { return Ok((model, Vec::new())) };
    let (model, transfer) = take(model, &file).map_err(Error::refused)?;
    tracing::info!("starting from {setting}: {transfer}");
    Ok((model, transfer.loaded))
}

/// The optimiser's groups, after some that extend its weight decay to the norms and biases of these `parts`.
pub fn decaying(parts: &[&str], optimiser: &OptimiserConfig) -> Vec<Group> {
    let is_open =
        |part: &&str| !optimiser.groups.iter().any(|group| group.part == *part && group.weight_decay.is_some());
    let group = |part: &str| Group { part: part.into(), lr_scale: None, weight_decay: Some(optimiser.weight_decay) };
    parts.iter().copied().filter(is_open).map(group).chain(optimiser.groups.clone()).collect()
}

/// Writes the `batch`, its learning rate and whole paths into `recipe`. Returns a digest of its weights, if they are a file.
pub fn resolve(recipe: &mut Recipe, batch: usize) -> Result<Option<String>, Error> {
    recipe.set("train.batch", batch)?;
    let asked = recipe.common()?;
    recipe.set("train.optimiser.lr", asked.train.peak_rate())?;
    for (key, mut sources) in [("data.sources", asked.data.sources), ("data.val", asked.data.val)] {
        for path in sources.iter_mut().flat_map(|source| [&mut source.path].into_iter().chain(&mut source.masks)) {
            *path = path.canonicalize().unwrap_or(path.clone());
        }
        recipe.set(key, sources)?;
    }
    if asked.model.weights == "none" || asked.model.weights.starts_with("hf:") {
        return Ok(None);
    }
    let path = std::path::absolute(&asked.model.weights).map_err(Error::refused)?;
    recipe.set("model.weights", &path)?;
    let bytes = Some(weights_file(&path)).filter(|file| file.is_file()).and_then(|file| std::fs::read(file).ok());
    Ok(bytes.map(|bytes| digest([bytes])))
}
