//! Takes the frames one at a time, and hands them to their protocol.

use rayon::prelude::*;
use surefoot_data::lidar::{Detection, Label, Object, Truth};

use super::recall::Recall;
use super::{ClassScores, Protocol, Scores, kitti, once};
use crate::MetricError;
use crate::curve::mean_of_defined;

/// Scores detections against the truth, one frame at a time.
///
/// It keeps at most 20 bytes for each box and 48 for each pair that overlaps, and no geometry.
#[derive(Clone, Debug)]
pub struct Evaluator {
    protocol: Protocol,
    classes: Vec<String>,
    tally: Tally,
    recall: Recall,
    frames: usize,
    /// The first fault in the input, held back for [`Self::finish`].
    fault: Option<MetricError>,
}

#[derive(Clone, Debug)]
enum Tally {
    Kitti(kitti::Tally),
    Once(once::Tally),
}

impl Evaluator {
    /// An evaluator for the classes by which objects and detections are numbered.
    pub fn new(protocol: Protocol, classes: &[String]) -> Self {
        let tally = match protocol {
            Protocol::Kitti => Tally::Kitti(kitti::Tally::default()),
            Protocol::Once | Protocol::Plain => Tally::Once(once::Tally::new(classes, protocol == Protocol::Once)),
        };
        Self { protocol, classes: classes.to_vec(), tally, recall: Recall::default(), frames: 0, fault: None }
    }

    /// Scores KITTI's result files: for each frame, the rows of its label file and of its results. Rows of other classes
    /// play the part that the protocol gives them, and a result without a score has 1.
    pub fn score_kitti_rows(
        classes: &[String],
        frames: impl IntoIterator<Item = [Vec<Label>; 2]>,
    ) -> Result<Scores, MetricError> {
        let mut evaluator = Self::new(Protocol::Kitti, classes);
        for [truth, detections] in frames {
            evaluator.add_rows(&truth, &detections);
            evaluator.frames += 1;
        }
        evaluator.finish()
    }

    /// Adds one frame, with detections in the LiDAR's frame and in any order. Give none for a frame that cannot be read.
    ///
    /// A detection whose score is NaN is dropped; one whose box is not finite is wrong.
    pub fn add(&mut self, truth: &Truth, detections: &[Detection]) {
        let (frame, class_count) = (self.frames, self.classes.len());
        self.frames += 1;
        let detections: Vec<Detection> = detections.iter().filter(|found| !found.score.is_nan()).copied().collect();
        let mut classes =
            truth.objects.iter().map(|object| object.class).chain(detections.iter().map(|found| found.class));
        if let Some(class) = classes.find(|&class| usize::from(class) >= class_count) {
            self.fault.get_or_insert(MetricError::UnknownClass { image: frame, class: class.into(), class_count });
            return;
        }
        match (&mut self.tally, truth.camera) {
            (Tally::Once(tally), _) => {
                tally.add(truth.objects, &detections);
                self.recall.add(truth.objects, detections);
            }
            (Tally::Kitti(_), Some(camera)) => {
                let row = |found: &Detection| camera.label(found, &self.classes[usize::from(found.class)]);
                self.add_rows(truth.labels, &detections.iter().map(row).collect::<Vec<_>>());
            }
            (Tally::Kitti(_), None) => _ = self.fault.get_or_insert(MetricError::NoCamera { frame }),
        }
    }

    fn add_rows(&mut self, truth: &[Label], detections: &[Label]) {
        let scored = detections.iter().map(|label| (label, label.score.unwrap_or(1.0) as f32));
        let scored: Vec<(&Label, f32)> = scored.filter(|(_, score)| !score.is_nan()).collect();
        if let Tally::Kitti(tally) = &mut self.tally {
            tally.add(&self.classes, truth, &scored);
        }
        let object = |label: &Label| {
            Some(Object { class: kitti::class_of(&label.class, &self.classes)?, cuboid: label.upright() })
        };
        let detection = |&(label, score): &(&Label, f32)| {
            object(label).map(|Object { class, cuboid }| Detection { class, score, cuboid })
        };
        self.recall
            .add(&truth.iter().filter_map(object).collect::<Vec<_>>(), scored.iter().filter_map(detection).collect());
    }

    /// The scores of the frames so far. Without a true box that counts there are none.
    pub fn finish(&self) -> Result<Scores, MetricError> {
        if let Some(fault) = &self.fault {
            return Err(fault.clone());
        }
        let classes: Vec<ClassScores> = match &self.tally {
            Tally::Kitti(tally) => {
                self.classes.par_iter().enumerate().map(|(class, name)| tally.conclude(class as u16, name)).collect()
            }
            Tally::Once(tally) => {
                (0..tally.group_count()).into_par_iter().map(|group| tally.conclude(group as u16)).collect()
            }
        };
        let map = mean_of_defined(classes.iter().map(|class| class.ap))
            .ok_or(MetricError::NoTrueCuboid { frames: self.frames })?;
        Ok(Scores { protocol: self.protocol, map, recall50: self.recall.share(), classes })
    }
}
