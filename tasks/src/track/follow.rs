//! Runs a tracker through a dataset's video, starting each object from its first label.

use std::sync::Arc;
use std::time::Instant;

use surefoot_data::Rect;
use surefoot_data::picture::Picture;
use surefoot_data::track::online::TrackError;
use surefoot_data::track::{DataError, Layout, Mask, Sequence};
use surefoot_train::{Access, Readers, SampleId};

use super::corpus::Corpus;
use super::{Target, Tracker, TrackerError, Tracks};
use crate::Error;

/// The labels of one frame.
#[derive(Default)]
pub struct Truth {
    /// The box of each object.
    pub rects: Vec<Option<Rect>>,
    pub mask: Option<Mask>,
}

/// One frame, and what was made of it.
pub struct Step<'a> {
    pub frame: usize,
    pub truth: Truth,
    /// `None` if it could not be tracked.
    pub seen: Option<(&'a Picture, &'a Tracks)>,
    /// The tracker's own time.
    pub seconds: f64,
}

/// Masks beside files of boxes were made by a model, so they are learnt from and never started from or scored.
pub fn has_true_masks(corpus: &Corpus, id: SampleId) -> bool {
    matches!(corpus.parts[id.source].dataset.layout, Layout::Davis | Layout::YouTubeVos)
}

fn truth(sequence: &Sequence, frame: usize, from_masks: bool) -> Result<Truth, DataError> {
    let mask = if from_masks { sequence.mask(frame)? } else { None };
    let rect = |object: usize| match &mask {
        Some(mask) => Ok(mask.tight_box(object as u8 + 1)),
        None => sequence.rect(object, frame),
    };
    Ok(Truth { rects: (0..sequence.objects()).map(rect).collect::<Result<_, _>>()?, mask })
}

/// A failure of the model ends the job, and a frame or a label that does not suit it is one video's fault.
pub fn fault_of(cause: TrackerError) -> Result<String, Error> {
    match cause {
        TrackError::Model(cause) => Err(cause.into()),
        TrackError::Settings(_) | TrackError::OutputLength { .. } => Err(Error::Failed(cause.to_string())),
        other => Ok(other.to_string()),
    }
}

/// Tracks `picture`, and starts the objects that first appear in it.
fn advance(
    tracker: &mut Tracker,
    sequence: &Sequence,
    frame: usize,
    picture: &Picture,
    truth: &Truth,
) -> Result<(), TrackerError> {
    tracker.track(picture)?;
    for (id, rect) in
        (1..Mask::VOID).zip(&truth.rects).filter(|(id, _)| sequence.start(usize::from(id - 1)) == Some(frame))
    {
        let target = truth.mask.as_ref().map(Target::Mask).or(rect.map(Target::Box));
        tracker.add(picture, id, target.ok_or(TrackError::EmptyMask)?)?;
    }
    Ok(())
}

/// Gives `visit` up to this many `frames` of the video `id`. Returns the first fault of any that could not be tracked.
pub fn follow(
    tracker: &mut Tracker,
    corpus: &Arc<Corpus>,
    id: SampleId,
    frames: usize,
    readers: &Readers,
    mut visit: impl FnMut(Step) -> Result<(), Error>,
) -> Result<Option<String>, Error> {
    let (sequence, own, from_masks) = (corpus.sequence(id), corpus.clone(), has_true_masks(corpus, id));
    let read = move |frame: usize, access: &Access| {
        let (sequence, explain) = (own.sequence(id), |cause| own.reason(id, cause));
        (
            access.read(id, || sequence.frame(frame).map_err(explain)),
            access.read(id, || truth(sequence, frame, from_masks).map_err(explain)),
        )
    };
    let (mut fault, mut is_broken) = (None, false);
    tracker.reset();
    for (frame, read) in readers.prefetch(0..sequence.len().min(frames), read).enumerate() {
        let (picture, truth) = read?;
        let mut note = |reason: String| _ = fault.get_or_insert(reason);
        let mut picture = picture.map_err(|skip| note(skip.into_reason())).ok().filter(|_| !is_broken);
        let (truth, start) = (truth.map_err(|skip| note(skip.into_reason())).unwrap_or_default(), Instant::now());
        if let Some(Err(cause)) = picture.as_ref().map(|picture| advance(tracker, sequence, frame, picture, &truth)) {
            (picture, is_broken) = (None, matches!(cause, TrackError::NotFinite(_)));
            note(format!("in frame {}, {}", frame + 1, fault_of(cause)?));
        }
        visit(Step {
            frame,
            truth,
            seconds: start.elapsed().as_secs_f64(),
            seen: picture.as_ref().map(|picture| (picture, tracker.latest())),
        })?;
    }
    Ok(fault)
}
