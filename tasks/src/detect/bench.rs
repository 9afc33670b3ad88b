//! How fast a recipe trains and predicts on this device.

use std::path::Path;
use std::time::Instant;

use serde::Serialize;
use surefoot_data::picture::Picture;
use surefoot_data::{Size, synthetic};
use surefoot_train::Readers;

use super::{DataSource, Detector};
use crate::{Error, Recipe, Watch, device, train};

/// Runs of each thing that is timed. The first half warms up, and the median of the rest counts.
const RUNS: usize = 10;
/// Generated pictures. A larger batch repeats them.
const PICTURES: usize = 64;

/// The result of [`bench`].
#[derive(Clone, Debug, Serialize)]
pub struct Speed {
    /// The recipe's name.
    pub recipe: String,
    /// The device and precision.
    pub device: String,
    /// The side of the input.
    pub image_size: u32,
    /// Samples in a training step.
    pub batch: usize,
    /// A whole step: loading, augmentation, forward, loss, backward and commit.
    pub train_step_ms: f64,
    /// The same as a rate.
    pub train_samples_per_second: f64,
    /// One 640×480 picture in memory, to its detections.
    pub predict_ms: f64,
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

/// Times a real, short run at the recipe's prediction size: on its data, or on generated pictures if it has none.
pub fn bench(recipe: &Recipe, watch: &Watch) -> Result<Speed, Error> {
    let scratch = tempfile::tempdir().map_err(|cause| Error::writing(&std::env::temp_dir(), &cause))?;
    let (mut recipe, settings, run) = (recipe.clone(), recipe.settings()?, scratch.path().join("run"));
    if settings.data.sources.is_empty() {
        let data = scratch.path().join("shapes");
        synthetic::write_shapes(&data, 0, PICTURES, 1, false).map_err(|cause| Error::writing(&data, &cause))?;
        let weight = Some(settings.train.batch.div_ceil(PICTURES).min(1000) as f64);
        recipe.set("data.sources", [DataSource { weight, ..DataSource::at(data) }])?;
    }
    recipe.set_image_size(settings.model.image_size)?;
    for setting in [
        "model.weights=none",
        "runtime.evaluate=false",
        "runtime.checkpoint_every=1000000",
        &format!("train.steps={}", RUNS + 1),
    ] {
        recipe.assign(setting)?;
    }
    let summary = train(&recipe, &run, watch)?;
    let (step, batch) = step_time(&run.join("events.jsonl"))?;

    let context = settings.device.open(Readers::new(&settings.runtime, watch))?;
    let mut detector = Detector::load(&run, &context.device).map_err(Error::refused)?;
    detector.precision = context.precision;
    let pictures = vec![Picture::filled(Size::new(640, 480), [120, 110, 100]); detector.batch()];
    let time = |pictures: &[Picture]| {
        watch.begin("timing predictions", 0);
        let once = |_| {
            let start = Instant::now();
            detector.detect_all(pictures);
            watch.check_stop().map(|()| start.elapsed().as_secs_f64())
        };
        (0..RUNS).map(once).collect::<Result<Vec<_>, _>>().map(|seconds| steady(&seconds))
    };
    Ok(Speed {
        recipe: settings.name,
        device: device::describe(&context),
        image_size: settings.model.image_size,
        batch,
        train_step_ms: 1e3 * step,
        train_samples_per_second: batch as f64 / step,
        predict_ms: 1e3 * time(&pictures[..1])?,
        predict_images_per_second: pictures.len() as f64 / time(&pictures)?,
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
