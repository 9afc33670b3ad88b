//! Scores a tracker on labelled videos, one frame at a time.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use surefoot_data::track::{Mask, Sequence};
use surefoot_data::{Rect, Size};
use surefoot_metrics::track::{Evaluator, Protocol, Scores, Video, success_plot};
use surefoot_train::{Context, Metrics, SampleId};

use super::corpus::{self, Corpus};
use super::follow::{Step, follow, has_true_masks};
use super::{Tracker, inference};
use crate::family::DataSource;
use crate::provenance::Provenance;
use crate::reports::Judged;
use crate::runs::run_of;
use crate::{Error, Recipe, Report, Watch, files};

/// The result of [`evaluate`].
pub type Scored = Report<TrackScores>;

/// How well the objects of some videos were followed.
#[derive(Clone, Debug, Serialize)]
pub struct TrackScores {
    /// Over all of them.
    #[serde(flatten)]
    pub all: Scores,
    /// Each by itself.
    pub per_video: Vec<VideoScores>,
    /// The tracker's own speed, with its starts and without reading.
    pub frames_per_second: f64,
}

/// The figures of one video.
#[derive(Clone, Debug, Serialize)]
pub struct VideoScores {
    /// Its name in the dataset.
    pub name: String,
    /// The frames that were followed.
    pub frames: usize,
    /// Fractions from 0 to 1.
    pub metrics: Metrics,
}

fn metrics(scores: &Scores) -> Metrics {
    scores.named().into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// What is kept of one video while it is followed.
#[derive(Serialize, serde::Deserialize)]
struct Record {
    /// Why a part of it could not be tracked.
    fault: Option<String>,
    seconds: f64,
    tracked: usize,
    /// Each object's true and predicted boxes.
    boxes: Vec<[Vec<Option<Rect>>; 2]>,
    masks: Option<Video>,
    size: Size,
}

impl Record {
    fn add(&mut self, Step { truth, seen, seconds, .. }: &Step) {
        (self.seconds, self.tracked) = (
            self.seconds + seconds,
            self.tracked + usize::from(seen.is_some_and(|(_, tracks)| !tracks.objects.is_empty())),
        );
        let tracks = seen.map(|(_, tracks)| tracks);
        for (object, [true_boxes, predicted]) in self.boxes.iter_mut().enumerate() {
            true_boxes.push(truth.rects.get(object).copied().flatten());
            predicted
                .push(tracks.and_then(|tracks| {
                    Some(tracks.objects.iter().find(|own| usize::from(own.id) == object + 1)?.rect)
                }));
        }
        if let Some((video, mask)) = self.masks.as_mut().zip(truth.mask.as_ref()) {
            match tracks.and_then(|tracks| tracks.mask.as_ref()).filter(|predicted| predicted.size == mask.size) {
                Some(predicted) => video.add(mask, predicted),
                None => video.add(mask, &Mask::empty(mask.size)),
            }
        }
        self.size = seen.map_or(self.size, |(picture, _)| picture.size());
    }

    fn enter(&self, evaluator: &mut Evaluator) {
        self.boxes.iter().for_each(|[truth, predicted]| evaluator.add_boxes(truth, predicted, self.size));
        self.masks.iter().for_each(|video| evaluator.add_video(video.clone()));
    }
}

/// Follows up to this many `frames` of each video, under the protocol of the first. `visit` sees each frame too.
pub fn score(
    tracker: &mut Tracker,
    corpus: &Arc<Corpus>,
    ids: &[SampleId],
    frames: usize,
    context: &Context,
    mut visit: impl FnMut(&Sequence, &Step) -> Result<(), Error>,
) -> Result<Judged<TrackScores>, Error> {
    let (protocol, watch) = (Protocol::from(corpus.parts[ids[0].source].dataset.layout), &context.readers.watch);
    let (length, ranks, mut done) = (|id: &SampleId| corpus.sequence(*id).len().min(frames), watch.ranks(), 0);
    watch.begin("evaluating", ranks.own(ids).map(length).sum::<usize>() as u64);
    let records = ranks.own(ids).map(|id| {
        let sequence = corpus.sequence(*id);
        let masks = (tracker.makes_masks() && has_true_masks(corpus, *id))
            .then(|| Evaluator::new(protocol).video(sequence.objects()));
        let (boxes, size) = (vec![Default::default(); sequence.objects()], Size::new(u32::MAX, u32::MAX));
        let mut record = Record { boxes, masks, size, fault: None, seconds: 0.0, tracked: 0 };
        let fault = follow(tracker, corpus, *id, frames, &context.readers, |step| {
            done += 1;
            watch.advance(done);
            record.add(&step);
            visit(sequence, &step)
        })?;
        Ok(Record { fault, ..record })
    });
    let (mut evaluator, mut per_video, mut unreadable, mut seconds) =
        (Evaluator::new(protocol), Vec::new(), Vec::new(), 0.0);
    let mut tracked = 0;
    // Videos differ in length, so ranks wait for each other only after several.
    for (id, record) in ids.iter().zip(ranks.merged(records, [ids.len(), 8], watch)) {
        let (record, sequence, mut alone) = (record?, corpus.sequence(*id), Evaluator::new(protocol));
        (seconds, tracked) = (seconds + record.seconds, tracked + record.tracked);
        unreadable.extend(record.fault.clone().map(|reason| (*id, reason)));
        [&mut evaluator, &mut alone].into_iter().for_each(|evaluator| record.enter(evaluator));
        let metrics = alone.finish().map(|scores| metrics(&scores)).unwrap_or_default();
        per_video.push(VideoScores { name: sequence.name.clone(), frames: sequence.len().min(frames), metrics });
    }
    let all = evaluator.finish().map_err(|cause| match unreadable.first() {
        Some((id, reason)) => Error::Failed(format!("nothing can be scored, as with {}: {reason}", corpus.name(*id))),
        None => Error::Failed(cause.to_string()),
    })?;
    let (metrics, scores) =
        (metrics(&all), TrackScores { all, per_video, frames_per_second: tracked as f64 / seconds });
    Ok(Judged { metrics, protocol: protocol.to_string(), scores, unreadable })
}

/// Refuses videos among whose first few none can be started on.
pub fn rehearse(tracker: &mut Tracker, corpus: &Arc<Corpus>, ids: &[SampleId], context: &Context) -> Result<(), Error> {
    const TRIES: usize = 16;
    context.readers.watch.begin("rehearsing an evaluation", 0);
    let mut fault = None;
    for id in ids.iter().step_by(ids.len().div_ceil(TRIES).max(1)) {
        fault = follow(tracker, corpus, *id, 2, &context.readers, |_| Ok(()))?.map(|reason| (*id, reason));
        if fault.is_none() {
            break;
        }
    }
    fault.map_or(Ok(()), |(id, reason)| {
        Err(Error::Refused(format!("no validation video that was tried can be followed, such as {}: {reason}. `--no-eval` trains without a score", corpus.name(id))))
    })
}

/// Scores `model`, a run folder, a weights file or one of the authors' checkpoints, on a `split` of the dataset at `data`.
///
/// By default that is the run's own validation videos, or else the dataset's `val`, `test` or all. `adjust` may change the
/// device, the runtime and the way of tracking, and name a folder for the tracks and a success plot in `score.out`.
pub fn evaluate(
    model: &Path,
    data: &Path,
    split: Option<&str>,
    adjust: impl FnOnce(&mut Recipe) -> Result<(), Error>,
    watch: &Watch,
) -> Result<Scored, Error> {
    let (mut tracker, settings, context) = inference::open(model, &["score.out"], adjust, watch)?;
    let source = DataSource { split: split.map(str::to_owned), ..DataSource::at(data) };
    let (dataset, run) = (corpus::index(&source, watch)?, Provenance::of(run_of(model))?.unwrap_or_default());
    let saved = run.saved_split(data, &corpus::fingerprint(&dataset));
    let chosen = match saved.filter(|saved| split.is_none_or(|name| name.eq_ignore_ascii_case(&saved.name))) {
        Some(saved) => {
            let names: HashSet<&String> = saved.samples.iter().collect();
            let places: Vec<usize> = (0..dataset.sequences().len())
                .filter(|place| names.contains(&dataset.sequences()[*place].name))
                .collect();
            saved.announce(places.len())?;
            (saved.name.clone(), places)
        }
        None => corpus::scored_split(&dataset, &source)?,
    };
    let (split, corpus) = (chosen.0.clone(), Corpus::of(data, dataset, chosen));
    let (ids, out) = (corpus.scored(), Some(Path::new(&settings.score.out)).filter(|_| !settings.score.out.is_empty()));
    if tracker.makes_masks() && !has_true_masks(&corpus, ids[0]) {
        inference::announce_start_from_boxes(&tracker);
    }
    crate::Family::check_shared(model, ids.iter().map(|id| corpus.name(*id)), watch)?;
    out.map_or(Ok(()), files::make_output_folder)?;
    let mut outputs = out.map(super::output::Outputs::new);
    let judged = score(&mut tracker, &corpus, &ids, usize::MAX, &context, |sequence, step| {
        outputs.iter_mut().try_for_each(|outputs| outputs.add(sequence, step))
    })?;
    if let Some(out) = out.filter(|_| watch.ranks().leads()) {
        files::write_whole(&out.join("success.svg"), |writer| {
            writer.write_all(success_plot(&judged.scores.all).as_bytes())
        })?;
    }
    judged.report(model, split, ids.len(), |id| corpus.name(id))
}
