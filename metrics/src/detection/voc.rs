//! The VOC protocol for one class: matching within an image, then figures over all images.

use std::array;

use surefoot_data::Object;

use super::bounds::Bounds;
use super::scores::VocScores;
use crate::curve::{PrecisionCurve, Verdict};

/// A match needs more than this.
const THRESHOLD: f64 = 0.5;

/// Whether `object` has to be found. VOC knows no crowds; its nearest notion is a difficult box.
pub(super) fn counts(object: &Object) -> bool {
    !object.difficult && !object.crowd
}

/// A true box while its image is being matched.
struct Target {
    bounds: Bounds,
    /// What the next detection that goes to this box counts as.
    next: Verdict,
}

/// Matches the detections of one image and class, which must come best first.
pub(super) struct Matcher {
    targets: Vec<Target>,
}

impl Matcher {
    pub(super) fn new(truth: &[&Object]) -> Self {
        let targets = truth.iter().map(|object| Target {
            bounds: Bounds::new(object.rect).with_far_pixels(),
            next: if counts(object) { Verdict::Right } else { Verdict::Ignored },
        });
        Self { targets: targets.collect() }
    }

    pub(super) fn judge(&mut self, detection: Bounds) -> Verdict {
        let detection = detection.with_far_pixels();
        let (mut closest, mut best) = (None, THRESHOLD);
        for target in &mut self.targets {
            let overlap = detection.iou(target.bounds);
            // The earlier box wins a tie, unlike in COCO.
            if overlap > best {
                (closest, best) = (Some(target), overlap);
            }
        }
        let Some(target) = closest else { return Verdict::Wrong };
        let verdict = target.next;
        if verdict == Verdict::Right {
            target.next = Verdict::Wrong;
        }
        verdict
    }
}

/// The figures of one class, from its detections in all images, best first.
pub(super) fn score(ranked: impl Iterator<Item = Verdict>, truths: usize) -> VocScores {
    // Not `i * 0.1`, which a recall of exactly 0.3 would fall short of.
    let recalls: [f64; 11] = array::from_fn(|i| i as f64 / 10.0);
    let curve = PrecisionCurve::new(ranked, truths);
    VocScores {
        eleven_point: curve.as_ref().map(|curve| curve.mean_at(&recalls)),
        all_point: curve.as_ref().map(PrecisionCurve::area),
    }
}
