//! Neighbour searches over a grid of upright columns, which suits clouds that are much wider than high.

use super::{Cuboid, Point, bounds, squared_distance};

/// The most columns along a side. A wider cloud has wider ones.
const MAX_SIDE: f32 = 1024.0;

/// Finite points by their columns, ascending within each.
#[derive(Clone, Debug)]
pub struct Columns {
    low: Point,
    width: f32,
    counts: [usize; 2],
    starts: Vec<u32>,
    entries: Vec<(u32, Point)>,
}

impl Columns {
    /// For searches that reach about this far. Any reach gives the same results.
    pub fn new(points: &[Point], reach: f32) -> Self {
        let [low, high] = bounds(points.iter().copied()).unwrap_or_default();
        let width = (0..2).map(|axis| (high[axis] - low[axis]) / MAX_SIDE).fold(reach.max(1e-6), f32::max);
        let counts = [0, 1].map(|axis| ((high[axis] - low[axis]) / width) as usize + 1);
        let mut columns = Self { low, width, counts, starts: Vec::new(), entries: vec![(0, [0.0; 3]); points.len()] };
        let places: Vec<usize> =
            points.iter().map(|point| columns.along(0, point[0]) * counts[1] + columns.along(1, point[1])).collect();
        // Ends first, which move back to the starts as the points are placed, last first.
        let mut starts = vec![0; counts[0] * counts[1] + 1];
        places.iter().for_each(|place| starts[*place] += 1);
        (1..starts.len()).for_each(|place| starts[place] += starts[place - 1]);
        for (row, place) in places.into_iter().enumerate().rev() {
            starts[place] -= 1;
            columns.entries[starts[place] as usize] = (row as u32, points[row]);
        }
        Self { starts, ..columns }
    }

    fn along(&self, axis: usize, place: f32) -> usize {
        (((place - self.low[axis]) / self.width) as usize).min(self.counts[axis] - 1)
    }

    /// Leaves in `found` the first `most` rows, ascending, that are `wanted`. None of those is past `reach` along x or y.
    pub fn first(&self, centre: Point, reach: f32, most: usize, wanted: impl Fn(Point) -> bool, found: &mut Vec<u32>) {
        let [xs, ys] = [0, 1].map(|axis| {
            let reach = reach + 1e-5 * (reach + centre[axis].abs());
            self.along(axis, centre[axis] - reach)..=self.along(axis, centre[axis] + reach)
        });
        let mut limit = u32::MAX;
        found.clear();
        for place in xs.flat_map(|x| ys.clone().map(move |y| x * self.counts[1] + y)) {
            let (before, column) =
                (found.len(), &self.entries[self.starts[place] as usize..self.starts[place + 1] as usize]);
            found.extend(
                column
                    .iter()
                    .take_while(|(row, _)| *row < limit)
                    .filter(|(_, point)| wanted(*point))
                    .map(|(row, _)| *row)
                    .take(most),
            );
            if found.len() > before.max(most) {
                limit = *found.select_nth_unstable(most).1;
                found.truncate(most);
            }
        }
        found.sort_unstable();
    }

    /// The first `most` rows that are nearer to `centre` than `radius`.
    pub fn in_ball(&self, centre: Point, radius: f32, most: usize, found: &mut Vec<u32>) {
        self.first(centre, radius, most, |point| squared_distance(point, centre) < radius * radius, found);
    }

    /// The first `most` rows that are no further from `centre` than `reach` along any axis.
    pub fn in_cube(&self, centre: Point, reach: f32, most: usize, found: &mut Vec<u32>) {
        self.first(centre, reach, most, |point| (0..3).all(|axis| (point[axis] - centre[axis]).abs() <= reach), found);
    }

    /// All rows in `cuboid`, with `margin` as in [`Cuboid::contains`].
    pub fn in_cuboid(&self, cuboid: &Cuboid, margin: f32, found: &mut Vec<u32>) {
        let reach = cuboid.size[0].hypot(cuboid.size[1]) / 2.0 + 2.0 * margin;
        self.first(cuboid.centre, reach, usize::MAX, cuboid.contains(margin), found);
    }

    /// For each point, the first of `cuboids` that holds it.
    pub fn holders(&self, cuboids: &[Cuboid], margin: f32) -> Vec<Option<u32>> {
        let (mut holders, mut found) = (vec![None; self.entries.len()], Vec::new());
        for (place, cuboid) in cuboids.iter().enumerate().rev() {
            self.in_cuboid(cuboid, margin, &mut found);
            found.iter().for_each(|row| holders[*row as usize] = Some(place as u32));
        }
        holders
    }
}

/// The rows of `points` that are within `margin` of the ball round the one of `cuboids` whose centre is nearest.
pub fn near_cuboids(points: &[Point], cuboids: &[Cuboid], margin: f32) -> Vec<u32> {
    let reach = |cuboid: &Cuboid| squared_distance(cuboid.size, [0.0; 3]).sqrt() / 2.0 + margin;
    // A centre beyond the largest reach cannot be the nearest of a point that passes.
    let (centres, furthest): (Vec<Point>, _) =
        (cuboids.iter().map(|cuboid| cuboid.centre).collect(), cuboids.iter().map(reach).fold(0.0, f32::max));
    let (columns, mut found) = (Columns::new(&centres, furthest), Vec::new());
    let mut is_near = |point: Point| {
        columns.in_ball(point, furthest, usize::MAX, &mut found);
        let distances = found.iter().map(|place| (squared_distance(point, centres[*place as usize]), *place as usize));
        distances
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .is_some_and(|(distance, place)| distance.sqrt() < reach(&cuboids[place]))
    };
    (0..points.len() as u32).filter(|row| is_near(points[*row as usize])).collect()
}
