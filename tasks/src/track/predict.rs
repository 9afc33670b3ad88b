//! Follows objects through videos, from given boxes, a mask, or a dataset's first labels.

use std::path::{Path, PathBuf};

use std::time::Instant;

use serde::Serialize;
use surefoot_data::Rect;
use surefoot_data::picture::Picture;
use surefoot_data::track::online::TrackError;
use surefoot_data::track::{Layout, Mask, Tracked, write_submission};
use surefoot_train::{Readers, Runtime};

use super::corpus::{self, Corpus};
use super::follow::{fault_of, follow, has_true_masks};
use super::output::{Output, Outputs, VideoPrediction};
use super::{Tracker, inference};
use crate::family::DataSource;
use crate::files::{self, Fault};
use crate::runner::weights_file;
use crate::video::Reel;
use crate::{Error, Recipe, Watch};

/// Where the objects are in a first frame.
#[derive(Clone, Debug)]
pub enum Start {
    /// Objects 1 and on.
    Boxes(Vec<Rect>),
    /// A PNG whose palette indices or grey levels are the objects.
    Mask(PathBuf),
    /// The inputs are datasets, or videos of one, and have their own first labels.
    Labels,
}

/// The content of `predictions.json`.
#[derive(Clone, Debug, Serialize)]
pub struct Predictions {
    /// The file that made them.
    pub weights: String,
    /// In the order of the inputs, and by name within a dataset.
    pub videos: Vec<VideoPrediction>,
    /// What could not be used.
    pub skipped: Vec<Fault>,
}

/// Follows objects through `inputs` with `model`, and writes a folder of boxes, masks and an overlay for each into `out`.
///
/// From boxes or a mask, the input is one video file or folder of frames. A GOT-10k split also gives that benchmark's
/// `submission.zip`. `adjust` may change the device, the runtime and the way of tracking.
pub fn predict(
    model: &Path,
    inputs: &[PathBuf],
    start: &Start,
    out: &Path,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<Predictions, Error> {
    let (mut tracker, settings, context) = inference::open(model, &[], adjust, watch)?;
    let mut predictions =
        Predictions { weights: weights_file(model).display().to_string(), videos: Vec::new(), skipped: Vec::new() };
    match (start, inputs) {
        (Start::Labels, _) => {
            let (mut tracks, zip) = (Vec::new(), out.join("submission.zip"));
            for input in inputs {
                tracks.extend(predictions.add_dataset(&mut tracker, input, out, &context.readers)?);
            }
            if !tracks.is_empty() {
                write_submission(&zip, &tracks).map_err(|cause| Error::writing(&zip, &cause))?;
            }
        }
        (_, [input]) => predictions.add_video(&mut tracker, input, start, out, &settings.runtime, watch)?,
        _ => {
            return Err(Error::refused(
                "--box and --mask belong to one video; give one video file, or one folder with its frames",
            ));
        }
    }
    files::write_predictions(out, &predictions).map(|()| predictions)
}

fn begin(tracker: &mut Tracker, frame: &Picture, start: &Start) -> Result<(), Error> {
    let started = match start {
        Start::Mask(path) => tracker.init(frame, &Mask::open(path).map_err(Error::refused)?).map(drop),
        Start::Boxes(boxes) if boxes.len() >= usize::from(Mask::VOID) => Err(TrackError::TooManyObjects),
        Start::Boxes(boxes) => boxes.iter().zip(1..).try_for_each(|(rect, id)| tracker.add(frame, id, *rect)),
        Start::Labels => Ok(()),
    };
    started.or_else(|cause| Err(Error::Refused(fault_of(cause)?)))?;
    if tracker.makes_masks() && matches!(start, Start::Boxes(_)) {
        inference::announce_start_from_boxes(tracker);
    }
    Ok(())
}

impl Predictions {
    fn add_video(
        &mut self,
        tracker: &mut Tracker,
        input: &Path,
        start: &Start,
        out: &Path,
        runtime: &Runtime,
        watch: &Watch,
    ) -> Result<(), Error> {
        let (mut reel, path) = (Reel::open(input, runtime)?, input.display());
        watch.begin("tracking", reel.length.unwrap_or(0) as u64);
        let is_film = reel.length.is_none();
        let Some((name, first)) = reel.next(watch)? else {
            return Err(Error::Refused(format!("{path} has no frame; give a video or a folder of images")));
        };
        let (first, time) = (first.map_err(Error::refused)?, Instant::now());
        begin(tracker, &first, start)?;
        let whole = input.canonicalize().unwrap_or(input.to_owned());
        let video = if is_film { input.file_stem() } else { whole.file_name() };
        let mut output = Output::new(out, &video.unwrap_or_default().to_string_lossy(), is_film)?;
        output.add(name, Some((&first, tracker.latest())), time.elapsed().as_secs_f64())?;
        for done in 2.. {
            let Some((name, frame)) = reel.next(watch)? else { break };
            let time = Instant::now();
            let seen = match frame.as_ref().map(|frame| (frame, tracker.track(frame))) {
                Ok((frame, Ok(tracks))) => Ok((frame, tracks)),
                Ok((_, Err(cause @ TrackError::NotFinite(_)))) => return Err(Error::Failed(cause.to_string())),
                Ok((_, Err(cause))) => Err(fault_of(cause)?),
                Err(reason) => Err(reason.clone()),
            };
            let seen =
                seen.map_err(|reason| self.skipped.push(Fault::logged(format!("frame {name} of {path}"), reason)));
            output.add(name, seen.ok(), time.elapsed().as_secs_f64())?;
            watch.advance(done);
        }
        self.skipped.extend(reel.damage);
        self.videos.push(output.finish()?.0);
        Ok(())
    }

    /// Returns the tracks that belong in GOT-10k's submission.
    fn add_dataset(
        &mut self,
        tracker: &mut Tracker,
        input: &Path,
        out: &Path,
        readers: &Readers,
    ) -> Result<Vec<Tracked>, Error> {
        let advice = "Say where the object is in the first frame, with --box X,Y,W,H or --mask FILE";
        let dataset = corpus::index(&DataSource::at(input), &readers.watch).map_err(|cause| {
            Error::Refused(format!("{advice}. Without either, the input must have labels, and: {cause}"))
        })?;
        let (layout, all) = (dataset.layout, ("all".to_owned(), (0..dataset.sequences().len()).collect()));
        if layout == Layout::Stills {
            return Err(Error::Refused(format!("{} holds still images; give a video. {advice}", input.display())));
        }
        let (corpus, mut outputs, mut done) = (Corpus::of(input, dataset, all), Outputs::new(out), 0);
        let ids = corpus.scored();
        if let Some(id) = ids
            .iter()
            .find(|id| self.videos.iter().any(|video| video.video.eq_ignore_ascii_case(&corpus.sequence(**id).name)))
        {
            return Err(Error::Refused(format!(
                "an earlier input has a video of the name of {}; give them another --out each",
                corpus.name(*id)
            )));
        }
        if tracker.makes_masks() && ids.iter().any(|id| !has_true_masks(&corpus, *id)) {
            inference::announce_start_from_boxes(tracker);
        }
        readers.watch.begin("tracking", ids.iter().map(|id| corpus.sequence(*id).len() as u64).sum());
        for id in ids {
            let fault = follow(tracker, &corpus, id, usize::MAX, readers, |step| {
                done += 1;
                readers.watch.advance(done);
                outputs.add(corpus.sequence(id), &step)
            })?;
            self.skipped.extend(fault.map(|reason| Fault::logged(format!("a part of {}", corpus.name(id)), reason)));
        }
        let (videos, tracks): (Vec<_>, Vec<_>) = outputs.finished.into_iter().unzip();
        if videos.iter().flat_map(|video| &video.frames).all(|frame| frame.objects.is_empty()) {
            return Err(Error::Failed(format!(
                "no object of {} could be started on. Mend the files that are named above",
                input.display()
            )));
        }
        self.videos.extend(videos);
        Ok(if layout == Layout::Got10k { tracks } else { Vec::new() })
    }
}
