//! Starting and resuming runs. A folder belongs to one recipe and one dataset, and is never overwritten by another.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use surefoot_train::{Readers, RunFolder, Training};

use crate::detect::DetectionTask;
use crate::{Error, Recipe, Summary, Watch};

const RECIPE: &str = "recipe.toml";
const SPLIT: &str = "split.json";

/// What a run remembers of its data.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct SavedSplit {
    /// Of the names of all samples and classes, wherever they lie.
    pub fingerprint: String,
    /// The samples that were held out for validation, where the data had no such split.
    pub held_out: Vec<String>,
}

impl SavedSplit {
    /// That of the run in `folder`, if it is one.
    pub fn of(folder: &Path) -> Result<Option<Self>, Error> {
        let path = folder.join(SPLIT);
        if !path.is_file() {
            return Ok(None);
        }
        let read = std::fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        read.map_err(|cause| {
            Error::Refused(format!("cannot read {}: {cause}. Restore it, or start a new run", path.display()))
        })
    }
}

/// The recipe of the run in `folder`, if it is one.
pub(crate) fn saved_recipe(folder: &Path) -> Result<Option<Recipe>, Error> {
    Some(folder.join(RECIPE)).filter(|path| path.is_file()).map(Recipe::load).transpose()
}

/// `runs/<recipe>-<data name>`.
pub fn default_folder(recipe: &Recipe) -> Result<PathBuf, Error> {
    let sources = recipe.settings()?.data.sources;
    let data = sources.iter().filter_map(|source| {
        let path = source.path.canonicalize().ok()?;
        // A file such as `data.yaml` says less than its folder.
        Some(if path.is_file() { path.parent()? } else { &path }.file_name()?.to_string_lossy().into_owned())
    });
    let name = [recipe.name().to_owned()].into_iter().chain(data).collect::<Vec<_>>().join("-");
    Ok(Path::new("runs").join(name.replace(['/', '\\'], "-")))
}

/// Checks, trains, evaluates and saves in the run folder `out`. If that holds the same job, it resumes.
pub fn train(recipe: &Recipe, out: &Path, watch: &Watch) -> Result<Summary, Error> {
    run(recipe, out, false, watch)
}

/// Goes on with the run in `folder`, after `adjust` has changed its length, its device or where its data lies.
pub fn resume(
    folder: &Path,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<Summary, Error> {
    let Some(mut recipe) = saved_recipe(folder)? else {
        return Err(Error::Refused(format!("{} is not a run folder: it has no {RECIPE}", folder.display())));
    };
    adjust(&mut recipe)?;
    run(&recipe, folder, true, watch)
}

fn run(recipe: &Recipe, out: &Path, any_length: bool, watch: &Watch) -> Result<Summary, Error> {
    let asked = recipe.settings()?;
    let context = asked.device.open(Readers::new(&asked.runtime, watch))?;
    // An existing folder is locked before it is read. A new one is made only once the data has proved usable.
    let existing = out.exists().then(|| RunFolder::open(out)).transpose()?;
    let saved = saved_recipe(out)?;
    let (task, recipe, split) = DetectionTask::open(recipe, saved.as_ref(), watch)?;
    let settings = recipe.settings()?;

    if let Some(mut saved) = saved {
        if any_length {
            saved.set("train.epochs", settings.train.epochs)?;
            saved.set("train.steps", settings.train.steps)?;
        }
        let refuse = |cause: String| Err(Error::Refused(format!("{} holds another run: {cause}", out.display())));
        if SavedSplit::of(out)?.is_some_and(|saved| saved.fingerprint != split.fingerprint) {
            return refuse("its samples or classes were not these. Choose another folder with --out".into());
        }
        if let Some((key, [theirs, ours])) = saved.difference(&recipe)? {
            let extend = if ["train.epochs", "train.steps"].contains(&key.as_str()) {
                ", or extend it with `surefoot resume --steps N`"
            } else {
                ""
            };
            return refuse(format!(
                "its `{key}` is {theirs:.200}, not {ours:.200}. Choose another folder with --out{extend}"
            ));
        }
    }
    let folder = match existing {
        Some(folder) => folder,
        None => Some(RunFolder::open(out)?).filter(|_| !out.join(RECIPE).exists()).ok_or_else(|| {
            Error::Refused(format!("another run has just begun in {}. Choose another folder with --out", out.display()))
        })?,
    };
    // The recipe last, as it is what marks the folder as taken.
    let papers = vec![
        (SPLIT.into(), serde_json::to_vec_pretty(&split).map_err(Error::refused)?),
        (RECIPE.into(), recipe.to_string().into_bytes()),
    ];
    let (config, runtime, device, precision) = (settings.train, settings.runtime, context.device, context.precision);
    Training { task: Arc::new(task), config, runtime, device, precision, folder, papers, watch: watch.clone() }.run()
}
