//! Telling the object's peak from those of things like it.

use crate::track::online::scores::{Grid, Peak, distance};
use crate::track::online::target::{Pair, Placement, Target, each, mean_side};
use crate::track::online::{DimpSettings, State};

/// The sides of the region that belongs to a peak, in sides of the object.
const NEIGHBOURHOOD: f32 = 2.2;
/// How far an object is likely to move in a frame, in halves of the grid.
const REACH: f32 = 0.8;

/// The highest score, with the cell that is taken for the object, and how sure that choice is.
pub fn choose(
    scores: &[f32],
    grid: Grid,
    placement: Placement,
    previous: Target,
    settings: &DimpSettings,
) -> (Peak, State) {
    let first = grid.peak(scores, |_| false);
    if first.score < settings.lost_below {
        return (first, State::Lost);
    }
    let own = each(|axis| {
        let half = NEIGHBOURHOOD * previous.size[axis] / grid.pitch(placement) / 2.0;
        (first.cell[axis] - half).round_ties_even()..(first.cell[axis] + half + 1.0).round_ties_even()
    });
    let second = grid.peak(scores, |[column, row]| own[0].contains(&column) && own[1].contains(&row));
    if second.score > settings.distractor_ratio * first.score {
        let reach = REACH * mean_side(grid.shape.map(|cells| cells as f32)) / 2.0;
        let is_near = |cell: Pair| distance(cell, grid.cell(previous.centre, placement)) < reach;
        return match (is_near(first.cell), is_near(second.cell)) {
            (true, false) => (first, State::HardNegative),
            (false, true) => (Peak { cell: second.cell, ..first }, State::HardNegative),
            _ => (first, State::Uncertain),
        };
    }
    let is_hard = second.score > (settings.hard_negative_ratio * first.score).max(settings.lost_below);
    (first, if is_hard { State::HardNegative } else { State::Normal })
}
