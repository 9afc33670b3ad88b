//! From logits to detections, in plain Rust.

use surefoot_data::{Detection, Rect, Size};

use super::{FIRST_CLASS, Grid, MAX_LOG_SIZE, OBJECTNESS};

/// Which detections are kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Thresholds {
    /// A detection must score above this.
    pub score: f32,
    /// A box that overlaps a better one of its class by more than this is dropped.
    pub overlap: f32,
    /// The most boxes of one class that are compared.
    pub per_class: usize,
    /// The most detections in an image.
    pub per_image: usize,
}

impl Thresholds {
    /// For measuring AP, which needs the unsure detections too.
    pub const SCORING: Self = Self { score: 0.01, overlap: 0.45, per_class: 1000, per_image: 100 };
}

fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

/// The detections in one image's `logits` (`[slots, 5 + classes]`), best first, in the frame of the `original` image.
pub fn decode(logits: &[f32], grid: &Grid, original: Size, thresholds: Thresholds) -> Vec<Detection> {
    let (width, height) = (original.width as f32, original.height as f32);
    let stretch = (width / grid.size().width as f32, height / grid.size().height as f32);
    // Nearly every slot is far below the threshold, which its logit tells without an exponential.
    let hopeless = (thresholds.score / (1.0 - thresholds.score)).ln() - 0.01;
    let mut candidates = Vec::new();
    for (slot, row) in grid.slots().zip(logits.chunks(logits.len() / grid.count())) {
        if row[OBJECTNESS] < hopeless {
            continue;
        }
        let objectness = sigmoid(row[OBJECTNESS]);
        if objectness <= thresholds.score || row[..OBJECTNESS].iter().any(|logit| logit.is_nan()) {
            continue;
        }
        let centre = |cell: u32, logit| (cell as f32 + sigmoid(logit)) * slot.stride as f32;
        let side = |anchor: f32, logit: f32| anchor * logit.min(MAX_LOG_SIZE).exp();
        let (x, y) = (centre(slot.column, row[0]), centre(slot.row, row[1]));
        let rect = Rect::from_centre(x, y, side(slot.anchor[0], row[2]), side(slot.anchor[1], row[3]));
        let rect = rect.scaled(stretch.0, stretch.1).clipped(width, height);
        let classes = (0..).zip(&row[FIRST_CLASS..]).map(|(class, logit)| Detection {
            rect,
            class,
            score: objectness * sigmoid(*logit),
        });
        candidates.extend(classes.filter(|detection| detection.score > thresholds.score));
    }
    suppress(candidates, thresholds)
}

/// Non-maximum suppression within each class. The result is ordered by descending score.
pub fn suppress(mut candidates: Vec<Detection>, thresholds: Thresholds) -> Vec<Detection> {
    candidates.retain(|detection| !detection.score.is_nan());
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    // In order of score over all classes, so that the search ends as soon as the image's list is full.
    let mut compared = vec![0; candidates.iter().map(|detection| detection.class as usize + 1).max().unwrap_or(0)];
    let mut kept: Vec<Detection> = Vec::new();
    for candidate in candidates {
        if kept.len() == thresholds.per_image {
            break;
        }
        compared[candidate.class as usize] += 1;
        let covers = |better: &Detection| {
            better.class == candidate.class && better.rect.iou(&candidate.rect) > thresholds.overlap
        };
        if compared[candidate.class as usize] <= thresholds.per_class && !kept.iter().any(covers) {
            kept.push(candidate);
        }
    }
    kept
}
