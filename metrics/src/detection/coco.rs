//! The COCO protocol for one class: matching within an image, then figures over all images.

use std::array;

use surefoot_data::Object;

use super::bounds::Bounds;
use super::scores::CocoScores;
use crate::curve::{PrecisionCurve, Verdict, mean_of_defined};

/// As NumPy's `linspace` rounds them, which leaves the ninth just under 0.9.
const THRESHOLDS: [f64; 10] = [0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.899_999_999_999_999_9, 0.95];
const AT_50: usize = 0;
const AT_75: usize = 5;
/// Per image and class.
const MAX_DETECTIONS: u8 = 100;

/// The sizes of object that a figure is about.
#[derive(Clone, Copy)]
enum AreaRange {
    All,
    Small,
    Medium,
    Large,
}

impl AreaRange {
    const EACH: [Self; 4] = [Self::All, Self::Small, Self::Medium, Self::Large];

    /// An area on a border is in both ranges.
    fn contains(self, area: f64) -> bool {
        const SMALL: f64 = 32.0 * 32.0;
        const LARGE: f64 = 96.0 * 96.0;
        match self {
            Self::All => true,
            Self::Small => area <= SMALL,
            Self::Medium => (SMALL..=LARGE).contains(&area),
            Self::Large => area >= LARGE,
        }
    }
}

/// Indexed by [`AreaRange`].
type PerRange<T> = [T; AreaRange::EACH.len()];

/// A set of indices into [`THRESHOLDS`].
#[derive(Clone, Copy, Debug, Default)]
struct ThresholdSet(u16);

impl ThresholdSet {
    const FULL: Self = Self((1 << THRESHOLDS.len()) - 1);

    fn reached_by(overlap: f64) -> Self {
        Self((1 << THRESHOLDS.partition_point(|&threshold| threshold <= overlap)) - 1)
    }

    fn contains(self, threshold: usize) -> bool {
        self.0 >> threshold & 1 == 1
    }

    fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

/// What one detection counts as, in every area range and at every threshold. By default it is ignored in all.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Outcome {
    right: PerRange<ThresholdSet>,
    wrong: PerRange<ThresholdSet>,
    /// Its place among the detections of its image and class, from 0.
    rank: u8,
}

impl Outcome {
    fn verdict(&self, range: AreaRange, threshold: usize) -> Verdict {
        if self.right[range as usize].contains(threshold) {
            Verdict::Right
        } else if self.wrong[range as usize].contains(threshold) {
            Verdict::Wrong
        } else {
            Verdict::Ignored
        }
    }
}

/// Whether a true box has to be found. A detection tries the ignored ones only if no counted one qualifies.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Counted,
    Ignored,
}

/// A true box while its image is being matched.
struct Target {
    bounds: Bounds,
    crowd: bool,
    roles: PerRange<Role>,
    taken: PerRange<ThresholdSet>,
}

impl Target {
    fn new(object: &Object) -> Self {
        let bounds = Bounds::new(object.rect);
        let area = if object.area.is_finite() { f64::from(object.area) } else { bounds.area() };
        let role = |range: AreaRange| if !object.crowd && range.contains(area) { Role::Counted } else { Role::Ignored };
        Self { bounds, crowd: object.crowd, roles: AreaRange::EACH.map(role), taken: PerRange::default() }
    }

    fn overlap(&self, detection: Bounds) -> f64 {
        if self.crowd { detection.share_inside(self.bounds) } else { detection.iou(self.bounds) }
    }
}

/// Matches the detections of one image and class, which must come best first.
pub(super) struct Matcher {
    targets: Vec<Target>,
    /// The overlap and index of each target that the current detection could take, the preferred one first.
    candidates: Vec<(f64, usize)>,
    rank: u8,
}

impl Matcher {
    pub(super) fn new(truth: &[&Object]) -> Self {
        Self { targets: truth.iter().map(|object| Target::new(object)).collect(), candidates: Vec::new(), rank: 0 }
    }

    pub(super) fn judge(&mut self, detection: Bounds) -> Outcome {
        if self.rank == MAX_DETECTIONS {
            return Outcome::default();
        }
        let mut outcome = Outcome { rank: self.rank, ..Outcome::default() };
        self.rank += 1;
        self.find_candidates(detection);
        for range in AreaRange::EACH {
            let right = self.take(range, Role::Counted, ThresholdSet::default());
            let matched = self.take(range, Role::Ignored, right);
            outcome.right[range as usize] = right;
            if range.contains(detection.area()) {
                outcome.wrong[range as usize] = ThresholdSet::FULL.without(matched);
            }
        }
        outcome
    }

    fn find_candidates(&mut self, detection: Bounds) {
        let overlaps = self.targets.iter().enumerate().map(|(index, target)| (target.overlap(detection), index));
        self.candidates.clear();
        self.candidates.extend(overlaps.filter(|&(overlap, _)| overlap >= THRESHOLDS[AT_50]));
        // The later box wins a tie.
        self.candidates.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
    }

    /// At each threshold not yet `matched`, takes the best free candidate that has `role` in `range`.
    /// Returns every threshold now matched.
    fn take(&mut self, range: AreaRange, role: Role, mut matched: ThresholdSet) -> ThresholdSet {
        for &(overlap, index) in &self.candidates {
            let target = &mut self.targets[index];
            if target.roles[range as usize] == role {
                let taken = &mut target.taken[range as usize];
                let won = ThresholdSet::reached_by(overlap).without(matched).without(*taken);
                matched = matched.with(won);
                if !target.crowd {
                    *taken = taken.with(won);
                }
            }
        }
        matched
    }
}

/// How many true boxes of one class there are to find.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TruthCounts(PerRange<usize>);

impl TruthCounts {
    pub(super) fn add(&mut self, object: &Object) {
        for (count, role) in self.0.iter_mut().zip(Target::new(object).roles) {
            *count += usize::from(role == Role::Counted);
        }
    }

    pub(super) fn total(&self) -> usize {
        self.within(AreaRange::All)
    }

    fn within(&self, range: AreaRange) -> usize {
        self.0[range as usize]
    }
}

/// The figures of one class, from its detections in all images, best first.
pub(super) fn score(ranked: impl Iterator<Item = Outcome> + Clone, truths: TruthCounts) -> CocoScores {
    // Not `i / 100`, which rounds differently from the reference's grid.
    let recalls: [f64; 101] = array::from_fn(|i| i as f64 * 0.01);
    let ap_by_threshold = |range: AreaRange| -> [Option<f64>; THRESHOLDS.len()] {
        array::from_fn(|threshold| {
            let verdicts = ranked.clone().map(|outcome| outcome.verdict(range, threshold));
            PrecisionCurve::new(verdicts, truths.within(range)).map(|curve| curve.mean_at(&recalls))
        })
    };
    let average_recall = |range: AreaRange, limit: u8| {
        let best = ranked.clone().filter(|outcome| outcome.rank < limit);
        let found: usize = best.map(|outcome| outcome.right[range as usize].len()).sum();
        let findable = truths.within(range) * THRESHOLDS.len();
        (findable > 0).then(|| found as f64 / findable as f64)
    };
    let overall = ap_by_threshold(AreaRange::All);
    CocoScores {
        ap: mean_of_defined(overall),
        ap50: overall[AT_50],
        ap75: overall[AT_75],
        ap_small: mean_of_defined(ap_by_threshold(AreaRange::Small)),
        ap_medium: mean_of_defined(ap_by_threshold(AreaRange::Medium)),
        ap_large: mean_of_defined(ap_by_threshold(AreaRange::Large)),
        ar1: average_recall(AreaRange::All, 1),
        ar10: average_recall(AreaRange::All, 10),
        ar100: average_recall(AreaRange::All, MAX_DETECTIONS),
        ar_small: average_recall(AreaRange::Small, MAX_DETECTIONS),
        ar_medium: average_recall(AreaRange::Medium, MAX_DETECTIONS),
        ar_large: average_recall(AreaRange::Large, MAX_DETECTIONS),
    }
}
