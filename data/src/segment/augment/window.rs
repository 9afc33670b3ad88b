//! Which points of a scene a sample keeps. No choice here leaves a scene empty.

use rand::RngExt;

use super::grid::MAX_CELLS;
use crate::augment::happens;
use crate::cloud::{Point, bounds};
use crate::random::Random;

/// A random `share` of the rows below `count`, ascending, and at least one. `count` is not zero.
pub(super) fn thinned(count: usize, share: f64, random: &mut Random) -> Vec<u32> {
    let rows = rows_where(count, |_| share >= 1.0 || happens(share, random));
    if rows.is_empty() { vec![random.random_range(0..count as u32)] } else { rows }
}

/// The rows that are left without the few points, if there are such, that alone make the scene too wide for a grid.
pub(super) fn without_strays(points: &[Point], voxel: f32) -> Option<Vec<u32>> {
    // Somewhat under half of the grid, which leaves room for the elastic distortion.
    let reach = 0.45 * MAX_CELLS as f32 * voxel;
    let [low, high] = bounds(points.iter().copied())?;
    if (0..3).all(|axis| high[axis] - low[axis] <= 2.0 * reach) {
        return None;
    }
    let median = [0, 1, 2].map(|axis| {
        let mut values: Vec<f32> = points.iter().map(|point| point[axis]).collect();
        *values.select_nth_unstable_by(points.len() / 2, f32::total_cmp).1
    });
    let rows = rows_where(points.len(), |row| (0..3).all(|axis| (points[row][axis] - median[axis]).abs() <= reach));
    // If many lie outside, the unit or the voxel is wrong, which must not be hidden.
    (!rows.is_empty() && points.len() - rows.len() <= points.len().div_ceil(100)).then_some(rows)
}

/// The rows in a cube of `side` about a random point, ascending. There are more than `most` points.
///
/// A cube with too many points is narrowed in x and y until it holds `most`. One with under half of that grows until
/// it does.
pub(super) fn around_a_point(points: &[Point], side: f32, most: usize, random: &mut Random) -> Vec<u32> {
    let (centre, half) = (points[random.random_range(0..points.len())], side / 2.0);
    // The half-width at which the window takes a point in. The bits of floats without a sign are in their order.
    let reach = |point: &Point| {
        let [x, y, z] = [0, 1, 2].map(|axis| (point[axis] - centre[axis]).abs().to_bits());
        x.max(y).max(if z > half.to_bits() { z } else { 0 })
    };
    let mut reaches: Vec<u32> = points.iter().map(reach).collect();
    let inside = reaches.iter().filter(|reach| **reach <= half.to_bits()).count();
    let count = if (most.div_ceil(2)..most).contains(&inside) { inside } else { most };

    let (nearer, &mut edge, _) = reaches.select_nth_unstable(count - 1);
    let mut room_on_edge = 1 + nearer.iter().filter(|reach| **reach == edge).count();
    rows_where(points.len(), |row| {
        let reach = reach(&points[row]);
        if reach == edge && room_on_edge > 0 {
            room_on_edge -= 1;
            return true;
        }
        reach < edge
    })
}

/// A filter without a branch, which random choices would mispredict.
fn rows_where(count: usize, mut is_kept: impl FnMut(usize) -> bool) -> Vec<u32> {
    let (mut rows, mut kept) = (vec![0; count], 0);
    for row in 0..count {
        rows[kept] = row as u32;
        kept += usize::from(is_kept(row));
    }
    rows.truncate(kept);
    rows
}
