//! How fast a recipe trains and predicts on this device.

use std::path::Path;
use std::time::Instant;

use serde::Serialize;

use surefoot_data::synthetic;
use surefoot_ops::devices;

use crate::family::DataSource;
use crate::files::draw_once;
use crate::{Error, Family, Recipe, Watch, detect, device, lidar, pretrain, reid, segment, track, train};

/// A trained model with some of a dataset's inputs in memory.
pub(crate) struct Predictor {
    inputs: usize,
    /// Counts what the model makes of the first so many.
    run: Box<dyn Fn(usize) -> Result<usize, Error>>,
}

impl Predictor {
    pub fn new<T: 'static>(inputs: Vec<T>, predict: impl Fn(&[T]) -> Result<usize, Error> + 'static) -> Self {
        Self { inputs: inputs.len(), run: Box::new(move |count| predict(&inputs[..count])) }
    }

    pub fn one_by_one<T: 'static>(inputs: Vec<T>, predict: impl Fn(&T) -> Result<usize, Error> + 'static) -> Self {
        Self::new(inputs, move |inputs| inputs.iter().map(&predict).sum())
    }
}

/// Runs of each thing that is timed, on a CPU and on a GPU. The first half warms up, and the median of the rest counts.
const RUNS: [usize; 2] = [10, 100];
/// Generated pictures. A larger batch repeats them.
const PICTURES: usize = 64;
/// The side in metres of a generated room of 250,000 points.
const LARGE_ROOM: f32 = 9.0;

/// The result of [`bench`].
#[derive(Clone, Debug, Serialize)]
pub struct Speed {
    /// The recipe's name.
    pub recipe: String,
    /// The device and precision.
    pub device: String,
    /// The height of the input, or 0 for clouds.
    pub image_size: u32,
    /// Samples in a training step.
    pub batch: usize,
    /// A whole step: loading, augmentation, forward, loss, backward and commit.
    pub train_step_ms: f64,
    /// The same as a rate.
    pub train_samples_per_second: f64,
    /// One picture or cloud of the data in memory, to its results.
    pub predict_ms: f64,
    /// How many detections or embeddings that gave. A detector without weights has none to suppress.
    pub results: usize,
    /// The same for many pictures at once.
    pub predict_images_per_second: f64,
    /// The most that training was seen to hold.
    pub peak_memory_mb: u64,
}

fn steady(seconds: &[f64]) -> f64 {
    let mut later = seconds[seconds.len() / 2..].to_vec();
    later.sort_by(f64::total_cmp);
    later[later.len() / 2]
}

/// Times a real, short run at the recipe's prediction size: on its data, or on generated data if it has none.
///
/// It starts from the recipe's weights unless they would have to be downloaded.
pub fn bench(recipe: &Recipe, watch: &Watch) -> Result<Speed, Error> {
    let scratch = tempfile::tempdir().map_err(|cause| Error::writing(&std::env::temp_dir(), &cause))?;
    let (mut recipe, settings, run) = (recipe.clone(), recipe.common()?, scratch.path().join("run"));
    if settings.data.sources.is_empty() {
        let (data, batch) = (scratch.path().join("drawn"), settings.train.batch);
        let weight = (recipe.family() == Family::Detection).then_some(batch.div_ceil(PICTURES).min(1000) as f64);
        draw_once(&data, |folder| match recipe.family() {
            Family::Detection => synthetic::write_shapes(folder, 0, PICTURES, 1, false).map(drop),
            Family::Reid => synthetic::write_people(folder, 0, batch.max(PICTURES), 4, false).map(drop),
            Family::Track => synthetic::write_videos(folder, 0, 8, 30, true, false),
            Family::Segment => synthetic::write_rooms(folder, 0, 8, LARGE_ROOM, false),
            Family::Lidar | Family::Pretrain => synthetic::write_streets(folder, 0, PICTURES, false).map(drop),
        })?;
        recipe.set("data.sources", [DataSource { weight, ..DataSource::at(data) }])?;
    }
    if recipe.family() == Family::Detection {
        recipe.set_image_size(settings.model.image_size)?;
    }
    let context = settings.device.open(&settings.runtime, watch)?;
    let runs = RUNS[usize::from(!devices::is_host(&context.device))];
    if settings.model.weights.starts_with("hf:") {
        recipe.assign("model.weights=none")?;
    }
    for setting in ["runtime.evaluate=false", "runtime.checkpoint_every=1000000", &format!("train.steps={}", runs + 1)]
    {
        recipe.assign(setting)?;
    }
    let summary = train(&recipe, &run, watch)?;
    let (step, batch) = step_time(&run.join("events.jsonl"))?;

    let predictor = match recipe.family() {
        Family::Detection => detect::predictor(&recipe, &run, &context)?,
        Family::Reid => reid::predictor(&recipe, &run, &context)?,
        Family::Track => track::predictor(&recipe, &run, &context)?,
        Family::Segment => segment::predictor(&recipe, &run, &context)?,
        Family::Lidar => lidar::predictor(&recipe, &run, &context)?,
        Family::Pretrain => pretrain::predictor(&recipe, &run, &context)?,
    };
    if predictor.inputs == 0 {
        return Err(Error::Failed("no sample of the data can be read any more".into()));
    }
    let time = |count: usize| {
        watch.begin("timing predictions", 0);
        let once = |_| {
            let start = Instant::now();
            (predictor.run)(count)?;
            watch.check_stop().map(|()| start.elapsed().as_secs_f64())
        };
        (0..runs).map(once).collect::<Result<Vec<_>, _>>().map(|seconds| steady(&seconds))
    };
    Ok(Speed {
        recipe: recipe.name().to_owned(),
        device: device::describe(&context),
        image_size: settings.model.image_size,
        batch,
        train_step_ms: 1e3 * step,
        train_samples_per_second: batch as f64 / step,
        predict_ms: 1e3 * time(1)?,
        results: (predictor.run)(1)?,
        predict_images_per_second: predictor.inputs as f64 / time(predictor.inputs)?,
        peak_memory_mb: summary.peak_memory_mb,
    })
}

/// The seconds and samples of a step, from a run's log.
fn step_time(events: &Path) -> Result<(f64, usize), Error> {
    #[derive(serde::Deserialize)]
    struct Step {
        time: f64,
        samples: usize,
    }
    let log = std::fs::read_to_string(events)
        .map_err(|cause| Error::Failed(format!("cannot read {}: {cause}", events.display())))?;
    let steps: Vec<Step> = log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    Ok((steady(&steps.windows(2).map(|pair| pair[1].time - pair[0].time).collect::<Vec<_>>()), steps[0].samples))
}
