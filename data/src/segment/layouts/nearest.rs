//! Finding the points of a room again in its annotation files.

use std::cell::OnceCell;
use std::collections::HashMap;

use crate::cloud::{Point, squared_distance};

/// How far a point may be from its copy, in metres. Rounding moves it by a millimetre.
pub(super) const REACH: f32 = 0.02;
/// Bounds the time for a room in the wrong unit. Real ones have a few dozen points in three cells.
const MAX_CANDIDATES: usize = 1024;

type Cell = [i32; 3];

/// Looks up a room's points by position. Of those that coincide, the first stands for all.
pub(super) struct Finder<'a> {
    points: &'a [Point],
    exact: HashMap<[u32; 3], u32>,
    /// For each point, the one that stands for it.
    pub firsts: Vec<u32>,
    /// Sorted, and only made if some copy is not exact.
    grid: OnceCell<Vec<(Cell, u32)>>,
}

impl<'a> Finder<'a> {
    pub fn new(points: &'a [Point]) -> Self {
        let mut exact = HashMap::with_capacity(points.len());
        let firsts = (0..).zip(points).map(|(at, &point)| *exact.entry(bits(point)).or_insert(at)).collect();
        Self { points, exact, firsts, grid: OnceCell::new() }
    }

    pub fn at(&self, point: Point) -> Option<usize> {
        self.exact.get(&bits(point)).map(|&at| at as usize)
    }

    /// The nearest point within [`REACH`].
    pub fn near(&self, point: Point) -> Option<usize> {
        let grid = self.grid.get_or_init(|| {
            let mut grid: Vec<_> = self.exact.values().map(|&at| (cell(self.points[at as usize]), at)).collect();
            grid.sort_unstable();
            grid
        });
        let [x, y, z] = cell(point);
        let columns = (x - 1..=x + 1).flat_map(|x| (y - 1..=y + 1).map(move |y| (x, y)));
        let candidates = columns.flat_map(|(x, y)| {
            let start = grid.partition_point(|(cell, _)| *cell < [x, y, z - 1]);
            grid[start..].iter().take_while(move |(cell, _)| *cell <= [x, y, z + 1]).take(MAX_CANDIDATES)
        });
        let distances = candidates.map(|&(_, at)| (squared_distance(point, self.points[at as usize]), at as usize));
        distances.filter(|(squared, _)| *squared <= REACH * REACH).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, at)| at)
    }
}

/// Adding zero makes −0 equal to 0.
fn bits(point: Point) -> [u32; 3] {
    point.map(|value| (value + 0.0).to_bits())
}

fn cell(point: Point) -> Cell {
    point.map(|value| ((value / REACH).floor() as i32).clamp(i32::MIN + 1, i32::MAX - 1))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_grid_agrees_with_a_full_search(
            points in prop::collection::vec(prop::array::uniform3(-0.05f32..0.05), 0..60),
            sought in prop::array::uniform3(-0.05f32..0.05),
        ) {
            let distances = points.iter().map(|&point| squared_distance(point, sought));
            let nearest = distances.filter(|squared| *squared <= REACH * REACH).reduce(f32::min);
            prop_assert_eq!(Finder::new(&points).near(sought).map(|at| squared_distance(points[at], sought)), nearest);
        }
    }
}
