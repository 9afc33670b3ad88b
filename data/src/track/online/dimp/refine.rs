//! Fitting a box by ascent on its predicted overlap with the object. Boxes are (x, y, w, h) in patch pixels.

use rand::RngExt;

use super::DimpModel;
use crate::Rect;
use crate::random::Random;
use crate::track::online::error::{TrackError, check_length};
use crate::track::online::target::{Pair, mean_side};

const CENTRE_JITTER: f32 = 0.1;
const SIDE_JITTER: f32 = 0.5;
const MAX_ELONGATION: f32 = 6.0;
/// How much thinner than it began an object may become, where that is past [`MAX_ELONGATION`].
const THINNING: f32 = 1.5;
const AVERAGED: usize = 3;

/// A box and its predicted overlap.
type Scored = (f32, [f32; 4]);

/// The box itself and `count` jittered copies.
pub fn candidates(rect: Rect, count: usize, random: &mut Random) -> Vec<[f32; 4]> {
    let ((x, y), size) = (rect.centre(), [rect.width(), rect.height()]);
    let mut jitter = |spread: f32| spread * mean_side(size) * (random.random::<f32>() - 0.5);
    let copies = (0..count).map(|_| {
        let [width, height] = size.map(|side| (side + jitter(SIDE_JITTER)).max(size[0].min(size[1]) / 3.0));
        [x + jitter(CENTRE_JITTER) - width / 2.0, y + jitter(CENTRE_JITTER) - height / 2.0, width, height]
    });
    std::iter::once([rect.x1, rect.y1, size[0], size[1]]).chain(copies).collect()
}

/// The boxes after `steps` steps, each with its score before the last.
pub fn climb<M: DimpModel>(
    model: &mut M,
    mut boxes: Vec<[f32; 4]>,
    steps: usize,
) -> Result<Vec<Scored>, TrackError<M::Error>> {
    let mut overlaps = Vec::new();
    for _ in 0..steps {
        overlaps = model.overlaps(&boxes).map_err(TrackError::Model)?;
        check_length("overlaps", overlaps.len(), boxes.len())?;
        for (found, (_, gradient)) in boxes.iter_mut().zip(&overlaps) {
            *found = std::array::from_fn(|index| found[index] + found[2 + index % 2] * gradient[index]);
        }
    }
    Ok(overlaps.iter().map(|(score, _)| *score).zip(boxes).collect())
}

/// The mean of the best boxes among those of a plausible shape.
pub fn consensus(mut boxes: Vec<Scored>, first_size: Pair) -> Option<[f32; 4]> {
    let elongation = |[width, height]: Pair| (width / height).max(height / width);
    let limit = MAX_ELONGATION.max(THINNING * elongation(first_size));
    boxes.retain(|(score, found)| score.is_finite() && found.iter().all(|value| value.is_finite()));
    boxes.iter_mut().flat_map(|(_, found)| &mut found[2..]).for_each(|side| *side = side.max(1.0));
    boxes.retain(|&(_, [_, _, width, height])| elongation([width, height]) < limit);
    boxes.sort_by(|a, b| b.0.total_cmp(&a.0));
    boxes.truncate(AVERAGED);
    let mean = |index: usize| boxes.iter().map(|(_, found)| found[index] / boxes.len() as f32).sum();
    (!boxes.is_empty()).then(|| std::array::from_fn(mean))
}
