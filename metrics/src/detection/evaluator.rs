//! Sorts each image's boxes into classes, and pools what the protocols make of them.

use std::cmp::Ordering;

use rayon::prelude::*;
use surefoot_data::{Detection, Object};

use super::bounds::Bounds;
use super::scores::{ClassScores, CocoScores, Scores, VocScores};
use super::{coco, voc};
use crate::MetricError;
use crate::curve::{PrecisionCurve, Verdict};

/// Scores detections against the truth, one image at a time.
///
/// It matches each image at once and keeps 24 bytes per detection, and no boxes.
#[derive(Clone, Debug)]
pub struct Evaluator {
    classes: Vec<ClassTally>,
    images: usize,
    /// The first fault in the input, held back for [`Self::finish`].
    fault: Option<MetricError>,
}

impl Evaluator {
    /// An evaluator for the classes `0..class_count`.
    pub fn new(class_count: usize) -> Self {
        Self { classes: vec![ClassTally::default(); class_count], images: 0, fault: None }
    }

    /// Adds one image, with boxes in its own pixels. Add images in the dataset's order, which breaks ties in score.
    ///
    /// Either list may be empty and in any order. A detection whose score is NaN is dropped; one whose box is not
    /// finite is wrong.
    pub fn add(&mut self, truth: &[Object], detections: &[Detection]) {
        let (image, class_count) = (self.images, self.classes.len());
        self.images += 1;
        let mut detections: Vec<_> = detections.iter().filter(|detection| !detection.score.is_nan()).collect();
        let mut classes = truth.iter().map(|object| object.class).chain(detections.iter().map(|found| found.class));
        if let Some(class) = classes.find(|&class| class as usize >= class_count) {
            self.fault.get_or_insert(MetricError::UnknownClass { image, class, class_count });
            return;
        }

        for object in truth {
            self.classes[object.class as usize].add_truth(object);
        }
        let mut truth: Vec<_> = truth.iter().collect();
        truth.sort_by_key(|object| object.class);
        detections.sort_by(|a, b| a.class.cmp(&b.class).then(best_first(a.score, b.score)));
        for ranked in detections.chunk_by(|a, b| a.class == b.class) {
            let class = ranked[0].class;
            let start = truth.partition_point(|object| object.class < class);
            let end = truth.partition_point(|object| object.class <= class);
            self.classes[class as usize].add_detections(&truth[start..end], ranked);
        }
    }

    /// The scores of all the images added. With true boxes but no detections they are 0.
    ///
    /// # Errors
    ///
    /// If a box had a class out of range, or there was no true box other than crowds.
    pub fn finish(self) -> Result<Scores, MetricError> {
        if let Some(fault) = self.fault {
            return Err(fault);
        }
        if self.classes.iter().all(|class| class.coco_truths.total() == 0) {
            return Err(MetricError::NoTruth { images: self.images });
        }
        let (coco, (per_class, precision)): (Vec<_>, (Vec<_>, Vec<_>)) =
            self.classes.into_par_iter().map(ClassTally::score).unzip();
        Ok(Scores { coco: CocoScores::mean(&coco), voc: VocScores::mean(&per_class), per_class, precision })
    }
}

/// All that is kept of a detection.
#[derive(Clone, Copy, Debug)]
struct Judged {
    score: f32,
    coco: coco::Outcome,
    voc: Verdict,
}

const _: () = assert!(size_of::<Judged>() == 24, "the documentation of `Evaluator` gives this size");

/// One class over the images so far.
#[derive(Clone, Debug, Default)]
struct ClassTally {
    detections: Vec<Judged>,
    coco_truths: coco::TruthCounts,
    voc_truths: usize,
}

impl ClassTally {
    fn add_truth(&mut self, object: &Object) {
        self.coco_truths.add(object);
        self.voc_truths += usize::from(voc::counts(object));
    }

    fn add_detections(&mut self, truth: &[&Object], ranked: &[&Detection]) {
        let (mut coco, mut voc) = (coco::Matcher::new(truth), voc::Matcher::new(truth));
        self.detections.extend(ranked.iter().map(|detection| {
            let bounds = Bounds::new(detection.rect);
            Judged { score: detection.score, coco: coco.judge(bounds), voc: voc.judge(bounds) }
        }));
    }

    fn score(mut self) -> (CocoScores, (ClassScores, Vec<f64>)) {
        self.detections.sort_by(|a, b| best_first(a.score, b.score));
        let coco = coco::score(self.detections.iter().map(|judged| judged.coco), self.coco_truths);
        let summary = ClassScores {
            truths: self.coco_truths.total(),
            detections: self.detections.len(),
            ap: coco.ap,
            ap50: coco.ap50,
            ar100: coco.ar100,
            voc: voc::score(self.detections.iter().map(|judged| judged.voc), self.voc_truths),
        };
        let curve = PrecisionCurve::new(self.detections.iter().map(|judged| judged.voc), self.voc_truths);
        let recalls: [f64; 51] = std::array::from_fn(|step| step as f64 / 50.0);
        (coco, (summary, curve.map(|curve| curve.at(&recalls).collect()).unwrap_or_default()))
    }
}

/// Orders scores that are not NaN. Unlike under `total_cmp`, 0 and -0 tie.
fn best_first(a: f32, b: f32) -> Ordering {
    b.partial_cmp(&a).unwrap_or(Ordering::Equal)
}
