//! Farthest-point sampling that passes over the parts of a cloud which a new pick cannot affect.

use std::f32::consts::{PI, TAU};

use rayon::prelude::*;

use super::{Point, bounds, squared_distance};

/// The most points in a bucket.
const BUCKET: usize = 256;

struct Bucket {
    /// Ascending, so that the first of equals is the lowest.
    rows: Vec<u32>,
    axes: [Vec<f32>; 3],
    /// To the nearest pick so far, squared.
    distances: Vec<f32>,
    bounds: [Point; 2],
    farthest: (f32, u32),
}

impl Bucket {
    fn split(rows: &mut [u32], points: &[Point], buckets: &mut Vec<Self>) {
        let [low, high] = bounds(rows.iter().map(|row| points[*row as usize])).unwrap_or_default();
        if rows.len() > BUCKET {
            let axis = (0..3).max_by(|a, b| (high[*a] - low[*a]).total_cmp(&(high[*b] - low[*b]))).unwrap_or(0);
            let middle = rows.len() / 2;
            rows.select_nth_unstable_by(middle, |a, b| points[*a as usize][axis].total_cmp(&points[*b as usize][axis]));
            let (first, second) = rows.split_at_mut(middle);
            return [first, second].into_iter().for_each(|half| Self::split(half, points, buckets));
        }
        rows.sort_unstable();
        buckets.push(Self {
            rows: rows.to_vec(),
            axes: [0, 1, 2].map(|axis| rows.iter().map(|row| points[*row as usize][axis]).collect()),
            distances: vec![f32::INFINITY; rows.len()],
            bounds: [low, high],
            farthest: (f32::INFINITY, rows[0]),
        });
    }

    fn take_in(&mut self, pick: Point) {
        let ([low, high], [xs, ys, zs]) = (self.bounds, &self.axes);
        if squared_distance(pick, [0, 1, 2].map(|axis| pick[axis].clamp(low[axis], high[axis]))) >= self.farthest.0 {
            return;
        }
        // Distances are not negative, so their bits are in their order, and whole numbers let the loop become vectors.
        let mut largest = 0;
        for (((distance, x), y), z) in self.distances.iter_mut().zip(xs).zip(ys).zip(zs) {
            let new = squared_distance([*x, *y, *z], pick);
            *distance = if new < *distance { new } else { *distance };
            largest = largest.max(distance.to_bits().cast_signed());
        }
        let place = self.distances.iter().position(|distance| distance.to_bits().cast_signed() == largest).unwrap_or(0);
        self.farthest = (self.distances[place], self.rows[place]);
    }
}

/// Up to `count` rows of finite `points`: the first, and then each time the farthest from all picks, the lowest of equals.
pub fn farthest_points(points: &[Point], count: usize) -> Vec<u32> {
    let (mut buckets, mut picks) = (Vec::new(), Vec::new());
    if !points.is_empty() {
        Bucket::split(&mut Vec::from_iter(0..points.len() as u32), points, &mut buckets);
    }
    let mut next = 0;
    for _ in 0..count.min(points.len()) {
        picks.push(next);
        let (pick, mut best) = (points[next as usize], (-1.0, 0));
        for bucket in &mut buckets {
            bucket.take_in(pick);
            if bucket.farthest.0 > best.0 || bucket.farthest.0 == best.0 && bucket.farthest.1 < best.1 {
                best = bucket.farthest;
            }
        }
        next = best.1;
    }
    picks
}

/// About `count` rows: [`farthest_points`] in each of six sectors round the origin, which has its share of them rounded up.
pub fn farthest_by_sector(points: &[Point], count: usize) -> Vec<u32> {
    const SECTORS: usize = 6;
    let mut sectors = vec![Vec::new(); SECTORS];
    for (row, [x, y, _]) in (0u32..).zip(points) {
        sectors[(((y.atan2(*x) + PI) / (TAU / SECTORS as f32)) as usize).min(SECTORS - 1)].push(row);
    }
    let sample = |rows: &Vec<u32>| {
        let own: Vec<Point> = rows.iter().map(|row| points[*row as usize]).collect();
        let picks = farthest_points(&own, (count * rows.len()).div_ceil(points.len().max(1)));
        picks.into_iter().map(|pick| rows[pick as usize]).collect::<Vec<_>>()
    };
    sectors.par_iter().flat_map_iter(sample).collect()
}
