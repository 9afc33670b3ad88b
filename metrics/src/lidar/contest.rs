//! The two passes of matching that KITTI and ONCE share, over all frames at once.

/// A truth and a detection of one frame that overlap enough to matter, by their places among those of all frames.
#[derive(Clone, Copy, Debug)]
pub struct Pair {
    pub truth: u32,
    pub detection: u32,
    pub overlap: f64,
}

/// The pairs that overlap, ordered by truth and then by detection.
#[derive(Clone, Debug, Default)]
pub struct Overlaps(Vec<Pair>);

impl Overlaps {
    /// Adds a frame whose boxes are numbered from `first_truth` and `first_detection`, keeping overlaps above `least`.
    pub fn add<T>(
        &mut self,
        (first_truth, truths): (usize, &[T]),
        (first_detection, detections): (usize, &[T]),
        least: f64,
        overlap: impl Fn(&T, &T) -> f64,
    ) {
        for (truth, true_box) in (first_truth as u32..).zip(truths) {
            let pairs = (first_detection as u32..).zip(detections);
            let pairs = pairs.map(|(detection, found)| Pair { truth, detection, overlap: overlap(true_box, found) });
            self.0.extend(pairs.filter(|pair| pair.overlap > least));
        }
    }
}

/// The part that a box plays in one figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Counted,
    /// Counted in a match, but not held against the detector without one.
    Forgiven,
    /// It can be matched, and the match counts as nothing.
    Ignored,
    Absent,
}

/// How thresholds are spread over recall.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sampling {
    /// 40 steps, of which a score fills one at most.
    Kitti,
    /// 50 steps, of which a score fills all that it reaches.
    Once,
}

/// The boxes that compete for one figure: one class, at one level and one bar.
pub struct Contest<'a> {
    pub truths: Vec<Role>,
    pub detections: Vec<Role>,
    pub scores: &'a [f32],
    pub overlaps: &'a Overlaps,
    pub bar: f64,
}

/// A figure at each step of recall from 0 to 1, each the best at that recall or more. Empty without truths.
pub struct Slots(Vec<f64>);

impl Slots {
    /// The mean of every `step`-th slot from `first`.
    pub fn mean(&self, first: usize, step: usize) -> Option<f64> {
        crate::curve::mean_of_defined(self.0.iter().skip(first).step_by(step).map(|slot| Some(*slot)))
    }
}

impl Contest<'_> {
    pub fn counted_truths(&self) -> usize {
        self.truths.iter().filter(|role| **role == Role::Counted).count()
    }

    /// The precisions, and the same with each match worth its `credit`.
    pub fn run(&self, sampling: Sampling, credit: impl Fn(&Pair) -> f64) -> [Slots; 2] {
        let truths = self.counted_truths();
        if truths == 0 {
            return [Slots(Vec::new()), Slots(Vec::new())];
        }
        let takes_part = |pair: &&Pair| {
            pair.overlap > self.bar
                && self.truths[pair.truth as usize] != Role::Absent
                && self.role(pair) != Role::Absent
        };
        let pairs: Vec<Pair> = self.overlaps.0.iter().filter(takes_part).copied().collect();
        let by_score = self.matches(&pairs, f32::NEG_INFINITY, |pair| self.score(pair).into());
        let found = by_score.iter().filter(|pair| self.is_hit(pair)).map(|pair| self.score(pair)).collect();

        let counted = self.scores.iter().zip(&self.detections).filter(|(_, role)| **role == Role::Counted);
        let counted: Vec<f32> = counted.map(|(score, _)| *score).collect();
        let mut slots = [(); 2].map(|()| vec![0.0; sampling.steps() + 1]);
        for (slot, threshold) in sampling.thresholds(found, truths).into_iter().take(sampling.steps() + 1).enumerate() {
            let worth = |pair: &Pair| if self.role(pair) == Role::Ignored { 0.0 } else { pair.overlap };
            let matches = self.matches(&pairs, threshold, worth);
            let matched = matches.iter().filter(|pair| self.role(pair) == Role::Counted).count();
            let wrong = counted.iter().filter(|score| **score >= threshold).count() - matched;
            let hits = || matches.iter().filter(|pair| self.is_hit(pair));
            let claimed = (hits().count() + wrong).max(1) as f64;
            slots[0][slot] = hits().count() as f64 / claimed;
            slots[1][slot] = hits().fold(0.0, |total, pair| total + credit(pair)) / claimed;
        }
        slots.map(|mut slots| {
            (1..slots.len()).rev().for_each(|slot| slots[slot - 1] = slots[slot - 1].max(slots[slot]));
            Slots(slots)
        })
    }

    /// Each truth in turn takes the free detection that is worth most, or the first of those.
    fn matches(&self, pairs: &[Pair], threshold: f32, worth: impl Fn(&Pair) -> f64) -> Vec<Pair> {
        let mut taken = vec![false; self.detections.len()];
        let choose = |candidates: &[Pair]| {
            let free =
                candidates.iter().filter(|pair| !taken[pair.detection as usize] && self.score(pair) >= threshold);
            let best = *free.reduce(|best, pair| if worth(pair) > worth(best) { pair } else { best })?;
            taken[best.detection as usize] = true;
            Some(best)
        };
        pairs.chunk_by(|a, b| a.truth == b.truth).filter_map(choose).collect()
    }

    fn role(&self, pair: &Pair) -> Role {
        self.detections[pair.detection as usize]
    }

    fn score(&self, pair: &Pair) -> f32 {
        self.scores[pair.detection as usize]
    }

    fn is_hit(&self, pair: &Pair) -> bool {
        self.truths[pair.truth as usize] == Role::Counted && self.role(pair) != Role::Ignored
    }
}

impl Sampling {
    pub fn steps(self) -> usize {
        if self == Self::Kitti { 40 } else { 50 }
    }

    /// Ties are common here and rounding settles them, so the arithmetic must keep this very form.
    fn thresholds(self, mut found: Vec<f32>, truths: usize) -> Vec<f32> {
        found.sort_unstable_by(|a, b| b.total_cmp(a));
        let (mut thresholds, mut level) = (Vec::new(), 0.0);
        for (rank, &score) in found.iter().enumerate() {
            let is_last = rank + 1 == found.len();
            let [recall, next] =
                [rank + 1, if is_last { rank + 1 } else { rank + 2 }].map(|count| count as f64 / truths as f64);
            let mut is_due = is_last || next - level >= level - recall;
            while is_due {
                thresholds.push(score);
                level += 1.0 / self.steps() as f64;
                is_due = self == Self::Once && recall + next + 1e-6 > 2.0 * level;
            }
        }
        thresholds
    }
}
