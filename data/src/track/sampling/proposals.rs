//! Boxes near a target, from which a network learns to predict overlap.

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::Rect;
use crate::random::Random;

/// Deviations, as shares of the root of the target's area.
const NOISES: [f32; 5] = [0.01, 0.05, 0.1, 0.2, 0.3];
const MIN_IOU: f32 = 0.1;
const MAX_TRIES: i32 = 100;
/// What is left of the noise after each failed try.
const CALMING: f32 = 0.9;

/// Noisy copies of `rect` in whole pixels, each with its IoU, which is above 0.1. Where none is found, `rect` itself.
pub fn proposals(rect: Rect, count: usize, random: &mut Random) -> Vec<(Rect, f32)> {
    let proposal = |_| {
        let noise = NOISES[random.random_range(0..NOISES.len())] * rect.area().sqrt();
        let tries = (0..MAX_TRIES).map(|failed| perturbed(rect, noise * CALMING.powi(failed), random));
        tries.map(|found| (found, found.iou(&rect))).find(|&(_, iou)| iou > MIN_IOU).unwrap_or((rect, 1.0))
    };
    (0..count).map(proposal).collect()
}

fn perturbed(rect: Rect, noise: f32, random: &mut Random) -> Rect {
    let (x, y) = rect.centre();
    let [x, y, width, height] =
        [x, y, rect.width(), rect.height()].map(|value| value + noise * random.sample::<f32, _>(StandardNormal));
    let [width, height] = [(width, rect.width()), (height, rect.height())]
        .map(|(side, true_side)| if side > 1.0 { side } else { true_side * random.random_range(0.15..0.5) });
    let (left, top) = ((x - width / 2.0).round(), (y - height / 2.0).round());
    Rect::new(left, top, left + width.round(), top + height.round())
}
