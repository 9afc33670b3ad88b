//! Average precision as the ScanNet benchmark computes it.

use surefoot_data::segment::Instance;

use super::overlaps::Truths;
use crate::curve::Verdict;

/// The nine IoUs that AP is the mean over, and then that of AP25.
const THRESHOLDS: [f64; 10] = [0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.25];

/// The verdicts on one class's predictions so far.
#[derive(Clone, Debug, Default)]
pub(super) struct Ranking {
    pub truths: usize,
    /// For each threshold, confidences with their verdicts.
    verdicts: [Vec<(f32, Verdict)>; THRESHOLDS.len()],
}

/// A prediction that is large enough to count.
struct Candidate {
    class: usize,
    confidence: f32,
    /// With a truth of its class, small ones included.
    best_iou: f64,
    /// The share of its points that are void or in small truths of its class.
    excused: f64,
}

/// Adds a scene to the ranking of each class.
pub(super) fn add(rankings: &mut [Ranking], truths: &mut Truths, predictions: &[Instance], min_points: usize) {
    let mut candidates = Vec::new();
    // For each truth, the candidates that touch it, in their order, with the IoU.
    let mut touching = vec![Vec::new(); truths.sizes.len()];
    for Instance { class, confidence, points } in predictions {
        if points.len() < min_points.max(1) || confidence.is_nan() {
            continue;
        }
        let comparison = truths.compare(*class, points.iter().copied());
        let (mut excused, mut best_iou) = (comparison.void, 0.0);
        for overlap in comparison.overlaps {
            excused += if truths.sizes[overlap.truth] < min_points { overlap.shared } else { 0 };
            best_iou = overlap.iou.max(best_iou);
            touching[overlap.truth].push((candidates.len(), overlap.iou));
        }
        let excused = excused as f64 / comparison.size as f64;
        candidates.push(Candidate { class: usize::from(*class), confidence: *confidence, best_iou, excused });
    }

    truths.of_at_least(min_points).for_each(|(_, class, _)| rankings[class].truths += 1);
    for (level, threshold) in THRESHOLDS.into_iter().enumerate() {
        let mut used = vec![false; candidates.len()];
        for (truth, class, _) in truths.of_at_least(min_points) {
            let mut matches = touching[truth].iter().filter(|(place, iou)| *iou > threshold && !used[*place]);
            let Some(&(first, _)) = matches.next() else { continue };
            // The benchmark uses up the first match, but credits the most confident.
            let (verdicts, mut best) = (&mut rankings[class].verdicts[level], candidates[first].confidence);
            for confidence in matches.map(|(place, _)| candidates[*place].confidence) {
                verdicts.push((confidence.min(best), Verdict::Wrong));
                best = confidence.max(best);
            }
            verdicts.push((best, Verdict::Right));
            used[first] = true;
        }
        for candidate in candidates.iter().filter(|candidate| candidate.best_iou.max(candidate.excused) <= threshold) {
            rankings[candidate.class].verdicts[level].push((candidate.confidence, Verdict::Wrong));
        }
    }
}

impl Ranking {
    /// AP, AP50 and AP25, if there was a truth.
    pub fn finish(self) -> Option<[f64; 3]> {
        (self.truths > 0).then(|| {
            let [strict @ .., loose] = self.verdicts.map(|verdicts| area(verdicts, self.truths));
            [strict.iter().sum::<f64>() / strict.len() as f64, strict[0], loose]
        })
    }
}

/// The trapezoids under precision against recall, with a corner at each distinct confidence and no envelope.
fn area(mut verdicts: Vec<(f32, Verdict)>, truths: usize) -> f64 {
    verdicts.sort_unstable_by(|(a, _), (b, _)| b.total_cmp(a));
    let (mut right, mut all, mut last_precision, mut area) = (0, 0, 1.0, 0.0);
    for tied in verdicts.chunk_by(|(a, _), (b, _)| a == b) {
        let found = tied.iter().filter(|(_, verdict)| *verdict == Verdict::Right).count();
        (right, all) = (right + found, all + tied.len());
        let precision = right as f64 / all as f64;
        area += found as f64 * precision.midpoint(last_precision);
        last_precision = precision;
    }
    area / truths as f64
}
