//! Starting and resuming runs. A folder belongs to one recipe and one dataset, and is never overwritten by another.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use surefoot_train::{RunFolder, Task, Training};

use crate::detect::DetectionTask;
use crate::lidar::LidarTask;
use crate::pretrain::PretrainTask;
use crate::provenance::Provenance;
use crate::reid::ReidTask;
use crate::segment::SegmentTask;
use crate::track::TrackTask;
use crate::{Error, Family, Recipe, Summary, Watch};

const RECIPE: &str = "recipe.toml";

/// The recipe of the run in `folder`, if it is one.
pub(crate) fn saved_recipe(folder: &Path) -> Result<Option<Recipe>, Error> {
    Some(folder.join(RECIPE)).filter(|path| path.is_file()).map(Recipe::load).transpose()
}

/// Likewise as rank 0 finds it, since the others may not see that folder.
fn shared_recipe(folder: &Path, watch: &Watch) -> Result<Option<Recipe>, Error> {
    let own = if watch.ranks().leads() { saved_recipe(folder)? } else { None };
    let text = watch.ranks().hear_leader(own.as_ref().map(Recipe::to_string), watch)?;
    if watch.ranks().leads() { Ok(own) } else { text.map(|text| Recipe::parse(&text, "")).transpose() }
}

/// The run folder that `model` is, or that it is the best or last weights of. Any other path is returned as it is.
pub(crate) fn run_of(model: &Path) -> &Path {
    model
        .parent()
        .filter(|_| [RunFolder::BEST, RunFolder::LAST].iter().any(|name| model.ends_with(name)))
        .unwrap_or(model)
}

/// `runs/<recipe>-<data name>`.
pub fn default_folder(recipe: &Recipe) -> Result<PathBuf, Error> {
    let sources = recipe.common()?.data.sources;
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
    let Some(mut recipe) = shared_recipe(folder, watch)? else {
        return Err(Error::Refused(format!("{} is not a run folder: it has no {RECIPE}", folder.display())));
    };
    adjust(&mut recipe)?;
    run(&recipe, folder, true, watch)
}

/// Indexes a recipe's data and works out every setting that was left open, given the recipe of a run that resumes.
type Open<T> = fn(&Recipe, Option<&Recipe>, &Watch) -> Result<(T, Recipe, Provenance), Error>;

fn run(recipe: &Recipe, out: &Path, any_length: bool, watch: &Watch) -> Result<Summary, Error> {
    match recipe.family() {
        Family::Detection => run_task(DetectionTask::open, recipe, out, any_length, watch),
        Family::Reid => run_task(ReidTask::open, recipe, out, any_length, watch),
        Family::Segment => run_task(SegmentTask::open, recipe, out, any_length, watch),
        Family::Lidar => run_task(LidarTask::open, recipe, out, any_length, watch),
        Family::Pretrain => run_task(PretrainTask::open, recipe, out, any_length, watch),
        Family::Track => run_task(TrackTask::open, recipe, out, any_length, watch),
    }
}

fn run_task<T: Task>(
    open: Open<T>,
    recipe: &Recipe,
    out: &Path,
    any_length: bool,
    watch: &Watch,
) -> Result<Summary, Error> {
    let asked = recipe.common()?;
    let context = asked.device.open(&asked.runtime, watch)?;
    // An existing folder is locked before it is read. A new one is made only once the data has proved usable.
    let existing = out.exists().then(|| RunFolder::open_among(out, watch.ranks())).transpose()?;
    let saved = shared_recipe(out, watch)?;
    if saved.is_none() && existing.as_ref().is_some_and(RunFolder::has_begun) {
        return Err(Error::Refused(format!(
            "the run in {} has lost its {RECIPE}. Restore it, or choose another folder with --out",
            out.display()
        )));
    }
    if let Some(saved) = saved.as_ref().filter(|saved| saved.family() != recipe.family()) {
        return Err(Error::Refused(format!(
            "{} holds another run, of {}. Choose another folder with --out",
            out.display(),
            saved.name()
        )));
    }
    let (task, recipe, mut provenance) = open(recipe, saved.as_ref(), watch)?;
    let settings = recipe.common()?;

    watch.ranks().check_same(
        "settings or samples",
        &format!("{} {}", provenance.fingerprint, recipe.shared_settings()?),
        watch,
    )?;
    if let Some(saved) = saved.filter(|_| watch.ranks().leads()) {
        check_same_run(out, saved, &recipe, &mut provenance, any_length)?;
    }
    let folder = match existing {
        Some(folder) => folder,
        None => Some(RunFolder::open_among(out, watch.ranks())?)
            .filter(|_| !watch.ranks().leads() || !out.join(RECIPE).exists())
            .ok_or_else(|| {
                Error::Refused(format!(
                    "another run has just begun in {}. Choose another folder with --out",
                    out.display()
                ))
            })?,
    };
    // The recipe last, as it is what marks the folder as taken.
    let papers = vec![
        (Provenance::FILE.into(), serde_json::to_vec_pretty(&provenance).map_err(Error::refused)?),
        (RECIPE.into(), recipe.to_string().into_bytes()),
    ];
    let (config, runtime, device, precision) = (settings.train, settings.runtime, context.device, context.precision);
    Training { task: Arc::new(task), config, runtime, device, precision, folder, papers, watch: watch.clone() }.run()
}

/// Refuses a job that is not the one which `out` holds.
fn check_same_run(
    out: &Path,
    mut saved: Recipe,
    asked: &Recipe,
    provenance: &mut Provenance,
    any_length: bool,
) -> Result<(), Error> {
    let refuse = |cause: String, remedy: &str| {
        Err(Error::Refused(format!(
            "{} holds another run: {cause}. Choose another folder with --out{remedy}",
            out.display()
        )))
    };
    let settings = asked.common()?;
    if any_length {
        saved.set("train.epochs", settings.train.epochs)?;
        saved.set("train.steps", settings.train.steps)?;
    }
    if let Some(earlier) = Provenance::of(out)? {
        if earlier.fingerprint != provenance.fingerprint {
            return refuse("its samples or classes were not these".into(), "");
        }
        if earlier.labels != provenance.labels {
            tracing::warn!(
                "the labels have changed since this run last trained. To learn from them afresh, choose another --out"
            );
        }
        // The same starting weights in another place.
        if earlier.weights.is_some() && earlier.weights == provenance.weights {
            saved.set("model.weights", &settings.model.weights)?;
        }
        provenance.weights = earlier.weights;
    }
    match saved.difference(asked)? {
        Some((key, [theirs, ours])) => {
            let is_length = ["train.epochs", "train.steps"].contains(&key.as_str());
            let remedy = if is_length { ", or extend it with `surefoot resume --steps N`" } else { "" };
            refuse(format!("its `{key}` is {theirs:.200}, not {ours:.200}"), remedy)
        }
        None => Ok(()),
    }
}
