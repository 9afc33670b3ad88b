//! Opens a trained tracker for a command.

use std::cell::RefCell;
use std::path::Path;

use burn::tensor::Device;
use surefoot_models::track::{Kind, Outliner, Tracker as Network, TrackerConfig};
use surefoot_models::weights::WeightsFile;
use surefoot_train::Context;

use super::corpus::Corpus;
use super::{Settings, Tracker, resize};
use crate::bench::Predictor;
use crate::runner::weights_file;
use crate::runs::{run_of, saved_recipe};
use crate::{Error, Family, Recipe, Watch};

/// Loads `model` with its own way of tracking, as `adjust` then changes it or the `further` settings of a command.
pub fn open(
    model: &Path,
    further: &[&str],
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<(Tracker, Settings, Context), Error> {
    let file = WeightsFile::open(&weights_file(model)).map_err(Error::refused)?;
    let own = TrackerConfig::in_file(&file).map_err(Error::refused)?;
    let (table, height) = match own.kind {
        Kind::Dimp => ("model.boxes.", own.boxes.crop.height),
        _ => ("model.masks.", own.masks.crop.height),
    };
    let as_trained = |recipe: &mut Recipe| {
        if let Some(saved) = saved_recipe(run_of(model))?.filter(|saved| saved.family() == Family::Track) {
            recipe.take(&saved, &["score.seed"])?;
        }
        recipe.set("model.kind", own.kind)?;
        recipe.set("model.image_size", height)?;
        recipe.set_table("model.boxes", &own.boxes)?;
        recipe.set_table("model.masks", &own.masks)?;
        recipe.forget_changes();
        adjust(recipe)
    };
    let heeded = [&[table, "model.image_size", "score.seed", "score.outliner"], further].concat();
    let (mut recipe, context) = Family::Track.for_inference(&heeded, as_trained, watch)?;
    if let Some(asked) = Some(recipe.track()?.model.image_size).filter(|asked| *asked != height) {
        resize(&mut recipe, asked)?;
    }
    let settings = recipe.track()?;
    let network = Network::load(file.path(), &context.device).map_err(Error::refused)?;
    let network = network.reconfigured(|config| {
        (config.boxes, config.masks) = (settings.model.boxes.clone(), settings.model.masks.clone())
    });
    let mut tracker = Tracker::new(&network, &context.device);
    (tracker.precision, tracker.seed) = (context.precision, settings.score.seed);
    tracker.outliner = outliner(&settings, &context.device)?;
    Ok((tracker, settings, context))
}

pub fn announce_start_from_boxes(tracker: &Tracker) {
    if tracker.outliner.is_none() {
        tracing::warn!(
            "this model makes masks, and starts from each whole box as its object. A mask is a better start, or the box-to-mask network in `score.outliner`"
        );
    }
}

/// The box-to-mask network that `settings` name, if they do.
pub fn outliner(settings: &Settings, device: &Device) -> Result<Option<Outliner>, Error> {
    let path = Some(&settings.score.outliner).filter(|path| !path.is_empty() && settings.model.makes_masks());
    path.map(|path| Outliner::load(Path::new(path), device)).transpose().map_err(Error::refused)
}

/// Goes to and fro through the start of the first video, and takes a stretch that holds one regular update as an input.
pub fn predictor(recipe: &Recipe, run: &Path, context: &Context) -> Result<Predictor, Error> {
    const FRAMES: usize = 20;
    // A frame in which the object is lost costs less, and weights that have hardly trained would lose it in all.
    let never_lost = |config: &mut TrackerConfig| {
        (config.boxes.lost_below, config.masks.lost_below, config.masks.early_frames) = (0.0, 0.0, 0)
    };
    let network = Network::load(&weights_file(run), &context.device).map_err(Error::refused)?;
    let mut tracker = Tracker::new(&network.reconfigured(never_lost), &context.device);
    tracker.precision = context.precision;
    let corpus = Corpus::open(&recipe.track()?, &context.readers.watch)?;
    let sequence = corpus.sequence(corpus.ids(0..1)[0]);
    let (object, first) =
        (0..sequence.objects()).find_map(|object| Some((object, sequence.start(object)?))).unwrap_or_default();
    let frames: Vec<_> =
        (first..sequence.len()).take(FRAMES / 2).filter_map(|frame| sequence.frame(frame).ok()).collect();
    let failed = |cause: super::TrackerError| Error::Failed(cause.to_string());
    let Some((frame, Ok(Some(rect)))) = frames.first().map(|frame| (frame, sequence.rect(object, first))) else {
        return Err(Error::Failed(format!(
            "the sequence {} has no first frame and label to start from",
            sequence.name
        )));
    };
    tracker.init(frame, rect).map_err(failed)?;
    let (tracker, inputs) = (RefCell::new(tracker), frames.iter().chain(frames.iter().rev()).cloned().collect());
    Ok(Predictor::one_by_one(inputs, move |frame| Ok(tracker.borrow_mut().track(frame).map_err(failed)?.objects.len())))
}
