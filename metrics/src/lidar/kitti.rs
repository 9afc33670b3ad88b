//! KITTI's protocol.

use surefoot_data::cloud::Cuboid;
use surefoot_data::lidar::{Difficulty, Label, same_class};

use super::contest::{Contest, Overlaps, Pair, Role, Sampling, Slots};
use super::{ClassScores, Curves, KittiTable, Measures, Table};

const VEHICLES: [&str; 4] = ["Car", "Van", "Truck", "Tram"];
/// The strict and the loose bar.
const VEHICLE_BARS: [f64; 2] = [0.7, 0.5];
const OTHER_BARS: [f64; 2] = [0.5, 0.25];
/// A class, and the one that it may be mistaken for without penalty.
const LOOKALIKES: [(&str, &str); 2] = [("Van", "Car"), ("Person_sitting", "Pedestrian")];

#[derive(Clone, Debug)]
struct TrueBox {
    class: Option<u16>,
    resembles: Option<u16>,
    counts: [bool; 3],
    alpha: f32,
}

#[derive(Clone, Debug)]
struct FoundBox {
    class: Option<u16>,
    too_small: [bool; 3],
    alpha: f32,
    /// The largest share of its rectangle that lies in one unlabelled region.
    unlabelled: f32,
}

/// What is kept of the frames so far.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    truths: Vec<TrueBox>,
    detections: Vec<FoundBox>,
    scores: Vec<f32>,
    in_image: Overlaps,
    from_above: Overlaps,
    in_volume: Overlaps,
}

pub fn class_of(name: &str, classes: &[String]) -> Option<u16> {
    classes.iter().position(|class| same_class(class, name)).map(|class| class as u16)
}

fn area([left, top, right, bottom]: [f64; 4]) -> f64 {
    (right - left).max(0.0) * (bottom - top).max(0.0)
}

fn shared_area(a: [f64; 4], b: [f64; 4]) -> f64 {
    area([a[0].max(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].min(b[3])])
}

impl Tally {
    pub fn add(&mut self, classes: &[String], truth: &[Label], detections: &[(&Label, f32)]) {
        let (regions, truth): (Vec<&Label>, Vec<&Label>) = truth.iter().partition(|label| label.is_dont_care());
        let shape = |label: &Label| (label.rect, label.upright());
        let true_shapes: Vec<([f64; 4], Cuboid)> = truth.iter().map(|label| shape(label)).collect();
        let found_shapes: Vec<_> = detections.iter().map(|(label, _)| shape(label)).collect();
        let (ours, theirs) = ((self.truths.len(), &true_shapes[..]), (self.detections.len(), &found_shapes[..]));
        self.in_image.add(ours, theirs, OTHER_BARS[0], |&(a, _), &(b, _)| {
            shared_area(a, b) / (area(a) + area(b) - shared_area(a, b))
        });
        self.from_above.add(ours, theirs, OTHER_BARS[1], |(_, a), (_, b)| a.bev_iou(b));
        self.in_volume.add(ours, theirs, OTHER_BARS[1], |(_, a), (_, b)| a.iou(b));

        self.truths.extend(truth.iter().map(|label| {
            let lookalike = LOOKALIKES.iter().find(|(class, _)| same_class(class, &label.class));
            TrueBox {
                class: class_of(&label.class, classes),
                resembles: lookalike.and_then(|(_, class)| class_of(class, classes)),
                counts: Difficulty::ALL.map(|level| label.counts_at(level)),
                alpha: label.alpha as f32,
            }
        }));
        for &(label, score) in detections {
            let shares = regions.iter().map(|region| shared_area(region.rect, label.rect) / area(label.rect));
            self.scores.push(score);
            self.detections.push(FoundBox {
                class: class_of(&label.class, classes),
                too_small: Difficulty::ALL.map(|level| label.pixel_height().abs() < level.least_height()),
                alpha: label.alpha as f32,
                unlabelled: shares.fold(0.0, f64::max) as f32,
            });
        }
    }

    pub fn conclude(&self, class: u16, name: &str) -> ClassScores {
        let bars = if VEHICLES.iter().any(|vehicle| same_class(vehicle, name)) { VEHICLE_BARS } else { OTHER_BARS };
        let agreement = |pair: &Pair| {
            let gap = self.truths[pair.truth as usize].alpha - self.detections[pair.detection as usize].alpha;
            if gap.is_finite() { (1.0 + f64::from(gap).cos()) / 2.0 } else { 0.0 }
        };
        let in_image = [0, 1, 2].map(|level| self.contest(class, level, &self.in_image, bars[0], true));
        let truths = in_image.each_ref().map(Contest::counted_truths);
        let in_image = in_image.map(|contest| contest.run(Sampling::Kitti, agreement));
        let [bbox, aos] = [0, 1].map(|figure| curves(&in_image, figure));
        let [strict, loose] = bars.map(|bar| {
            let [bev, volume] = [&self.from_above, &self.in_volume].map(|overlaps| {
                curves(
                    &[0, 1, 2]
                        .map(|level| self.contest(class, level, overlaps, bar, false).run(Sampling::Kitti, |_| 1.0)),
                    0,
                )
            });
            Measures { bbox, bev, volume, aos }
        });
        let (moderate, steps) = (Difficulty::Moderate as usize, Sampling::Kitti.steps());
        ClassScores {
            name: name.into(),
            ap: strict.volume.r40[moderate],
            truths: truths[moderate],
            iou: bars[0],
            ceiling: truths[moderate].saturating_sub(1).min(steps) as f64 / steps as f64,
            table: Table::Kitti(Box::new(KittiTable { truths, strict, loose })),
        }
    }

    fn contest<'a>(
        &'a self,
        class: u16,
        level: usize,
        overlaps: &'a Overlaps,
        bar: f64,
        forgives: bool,
    ) -> Contest<'a> {
        let class = Some(class);
        let of_truth = |truth: &TrueBox| match truth.class == class {
            true if truth.counts[level] => Role::Counted,
            false if truth.resembles != class => Role::Absent,
            _ => Role::Ignored,
        };
        let of_detection = |found: &FoundBox| match found.class == class {
            _ if found.too_small[level] => Role::Ignored,
            true if forgives && f64::from(found.unlabelled) > bar => Role::Forgiven,
            true => Role::Counted,
            false => Role::Absent,
        };
        let (truths, detections) =
            (self.truths.iter().map(of_truth).collect(), self.detections.iter().map(of_detection).collect());
        Contest { truths, detections, scores: &self.scores, overlaps, bar }
    }
}

fn curves(levels: &[[Slots; 2]; 3], figure: usize) -> Curves {
    let means = |first, step| levels.each_ref().map(|slots| slots[figure].mean(first, step));
    Curves { r11: means(0, 4), r40: means(1, 1) }
}
