//! Coverage, precision and recall of disjoint instances, as is customary for S3DIS.

use surefoot_data::segment::{IGNORED, Segmentation};

use super::overlaps::Truths;

const MATCH_IOU: f64 = 0.5;

/// The counts of one class so far.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Coverage {
    /// The scenes that have the class.
    scenes: usize,
    /// The sums over those scenes of the plain and of the weighted mean of the truths' best IoUs.
    plain: f64,
    weighted: f64,
    truths: usize,
    found: usize,
    predictions: usize,
    correct: usize,
}

/// Adds a scene, whose points have `true_classes`, to the counts of each class.
pub(super) fn add(
    counts: &mut [Coverage],
    truths: &mut Truths,
    true_classes: &[u16],
    predicted: &Segmentation,
    min_confidence: f32,
) {
    let (owners, mut best) = (predicted.painted(min_confidence), vec![0.0; truths.sizes.len()]);
    for (place, instance) in (0..).zip(&predicted.instances) {
        let is_scored = |row: &u32| owners[*row as usize] == place && true_classes[*row as usize] != IGNORED;
        let comparison = truths.compare(instance.class, instance.points.iter().copied().filter(is_scored));
        let counts = &mut counts[usize::from(instance.class)];
        counts.predictions += usize::from(comparison.size > 0);
        counts.correct += usize::from(comparison.overlaps.iter().any(|overlap| overlap.iou >= MATCH_IOU));
        comparison.overlaps.iter().for_each(|overlap| best[overlap.truth] = overlap.iou.max(best[overlap.truth]));
    }

    let mut by_class: Vec<_> = truths.of_at_least(1).map(|(truth, class, size)| (class, size, best[truth])).collect();
    by_class.sort_by_key(|(class, ..)| *class);
    for same in by_class.chunk_by(|a, b| a.0 == b.0) {
        let (counts, points) = (&mut counts[same[0].0], same.iter().map(|(_, size, _)| size).sum::<usize>());
        counts.scenes += 1;
        counts.plain += same.iter().map(|(.., iou)| iou).sum::<f64>() / same.len() as f64;
        counts.weighted += same.iter().map(|(_, size, iou)| *size as f64 * iou).sum::<f64>() / points as f64;
        counts.truths += same.len();
        // Truths and not predictions are counted, or the two halves of one would make a recall of 2.
        counts.found += same.iter().filter(|(.., iou)| *iou >= MATCH_IOU).count();
    }
}

impl Coverage {
    /// Coverage, weighted coverage, precision and recall, if there was a truth. No prediction is a precision of 0.
    pub fn finish(&self) -> Option<[f64; 4]> {
        let (scenes, precision) = (self.scenes as f64, self.correct as f64 / self.predictions.max(1) as f64);
        let recall = self.found as f64 / self.truths as f64;
        (self.truths > 0).then_some([self.plain / scenes, self.weighted / scenes, precision, recall])
    }
}
