//! Gathering videos, and concluding.

use surefoot_data::{Rect, Size};

use super::boxes::Tally;
use super::{Protocol, Scores, Video};
use crate::MetricError;

/// Takes one video at a time and then concludes with its [`Scores`].
#[derive(Clone, Debug)]
pub struct Evaluator {
    boxes: Tally,
    /// The boxes around the masks, which stand in if no others are given.
    tight_boxes: Tally,
    /// Each object's mean J and F.
    masks: Vec<[f64; 2]>,
    added: usize,
    error: Option<MetricError>,
}

impl Evaluator {
    /// An evaluator that has seen nothing.
    pub fn new(protocol: Protocol) -> Self {
        let boxes = Tally::new(protocol);
        Self { tight_boxes: boxes.clone(), boxes, masks: Vec::new(), added: 0, error: None }
    }

    /// Adds one object's boxes in every frame of a video of this size, the first included.
    pub fn add_boxes(&mut self, truth: &[Option<Rect>], predicted: &[Option<Rect>], size: Size) {
        let (frames, results) = (truth.len(), predicted.len());
        self.count((frames != results).then(|| format!("it has {frames} frames but {results} predicted boxes")));
        self.boxes.add(truth.iter().copied().zip(predicted.iter().copied()), size);
    }

    /// Starts on the masks of a video whose objects have the ids from 1 to `objects`. Higher true ids are background.
    pub fn video(&self, objects: usize) -> Video {
        Video::new(objects)
    }

    /// Adds a finished video. Unless [`Self::add_boxes`] is used too, the boxes around its masks are scored as well.
    pub fn add_video(&mut self, video: Video) {
        self.count(video.problem);
        for frames in video.objects {
            self.tight_boxes.add(frames.iter().map(|frame| frame.boxes), video.size);
            if let [_, scored @ .., _] = &frames[..]
                && !scored.is_empty()
            {
                let sums = scored.iter().fold([0.0; 2], |[j, f], frame| [j + frame.j, f + frame.f]);
                self.masks.push(sums.map(|sum| sum / scored.len() as f64));
            }
        }
    }

    /// The scores of all that was added.
    pub fn finish(self) -> Result<Scores, MetricError> {
        if let Some(error) = self.error {
            return Err(error);
        }
        let scores = self.boxes.scores().or_else(|| self.tight_boxes.scores());
        let scores = scores.ok_or(MetricError::NoTrackedFrame { videos: self.added })?;
        let count = self.masks.len() as f64;
        let [j, f] =
            [0, 1].map(|at| (count > 0.0).then(|| self.masks.iter().map(|means| means[at]).sum::<f64>() / count));
        Ok(Scores { j, f, jf: j.zip(f).map(|(j, f)| j.midpoint(f)), ..scores })
    }

    fn count(&mut self, problem: Option<String>) {
        if let Some(problem) = problem {
            self.error.get_or_insert(MetricError::MismatchedVideo { video: self.added, problem });
        }
        self.added += 1;
    }
}
