//! Floods the shifted points of each class into proposals, over a grid of cells as wide as the radius.
//!
//! No list of neighbours is kept. A cap on them becomes one number for each point, its last neighbour, and the flood
//! looks only at points that are still free.

use std::ops::Range;

use rayon::prelude::*;
use surefoot_data::cloud::{Point, bounds, squared_distance};
use surefoot_data::segment::Role;
use surefoot_ops::sparse::{Site, Voxels};

use super::SoftGroupConfig;

/// Points, in the order that the flood reached them.
pub type Proposal = Vec<u32>;

/// The proposals of a batch, class by class and then by their first points.
///
/// `scenes` are runs of points. A point has a `probability` for each class, and a place that it is `shifted` to.
pub fn group(
    config: &SoftGroupConfig,
    scenes: &[Range<usize>],
    probability: impl Fn(usize, usize) -> f32 + Sync,
    shifted: impl Fn(usize) -> Point + Sync,
) -> Vec<Proposal> {
    let (settings, radius) = (config.grouping, (f64::from(config.grouping.radius) * config.voxel) as f32);
    let of_class = |class: usize| {
        let takes_part = |point: &usize| {
            probability(*point, class) > settings.threshold && shifted(*point).iter().all(|at| at.is_finite())
        };
        let candidates: Vec<Vec<usize>> =
            scenes.iter().map(|points| points.clone().filter(takes_part).collect()).collect();
        if candidates.iter().map(Vec::len).sum::<usize>() < settings.min_points {
            return Vec::new();
        }
        let least = (settings.min_share * config.mean_sizes[class]).ceil() as usize;
        let of_scene = |points: &Vec<usize>| {
            let places: Vec<Point> = points.iter().map(|point| shifted(*point)).collect();
            let mut clusters = Flood::new(&places, radius, settings.neighbours).clusters(least);
            clusters.iter_mut().flatten().for_each(|member| *member = points[*member as usize] as u32);
            clusters
        };
        candidates.par_iter().flat_map_iter(of_scene).collect()
    };
    let grouped =
        (0..config.classes.len()).into_par_iter().filter(|class| config.classes[*class].role == Role::Objects);
    grouped.flat_map_iter(of_class).collect()
}

struct Cell {
    /// Its points that no cluster has claimed, ascending.
    free: Vec<(u32, Point)>,
    bounds: [Point; 2],
}

struct Flood<'a> {
    places: &'a [Point],
    squared_radius: f32,
    cell_of_points: Vec<u32>,
    cells: Vec<Cell>,
    /// The cells around each, as nine runs.
    around: Vec<[Range<u32>; 9]>,
    /// The last point that each has as a neighbour.
    last: Vec<u32>,
}

impl<'a> Flood<'a> {
    fn new(places: &'a [Point], radius: f32, neighbours: usize) -> Self {
        let [low, _] = bounds(places.iter().copied()).unwrap_or_default();
        // Cells from 1, and a little wide for the sake of rounding. Points past the grid share its last cells.
        let along = |place: &Point, axis: usize| {
            ((f64::from(place[axis]) - f64::from(low[axis])) / f64::from(1.001 * radius)) as u32
        };
        let site = |place| Site::new(0, [0, 1, 2].map(|axis| along(place, axis).min(Site::MAX_EXTENT - 3) + 1));
        let voxels = Voxels::group(places.iter().map(site), [0; 3]);
        let cell = |members: &[u32]| {
            let free: Vec<_> = members.iter().map(|point| (*point, places[*point as usize])).collect();
            Cell { bounds: bounds(free.iter().map(|(_, place)| *place)).unwrap_or_default(), free }
        };
        let sites = voxels.sites.list();
        let around = |site: &Site| {
            let [x, y, z] = site.cell();
            std::array::from_fn(|line| {
                let [first, last] =
                    [z - 1, z + 1].map(|z| Site::new(0, [x + line as u32 / 3 - 1, y + line as u32 % 3 - 1, z]));
                let start = sites.partition_point(|site| *site < first);
                start as u32..(start + sites[start..].iter().take_while(|site| **site <= last).count()) as u32
            })
        };
        let mut flood = Self {
            places,
            squared_radius: radius * radius,
            cell_of_points: voxels.of_points(),
            cells: voxels.members().map(cell).collect(),
            around: sites.par_iter().map(around).collect(),
            last: vec![u32::MAX; places.len()],
        };
        if neighbours > 0 {
            let capped: Vec<_> =
                (0..sites.len()).into_par_iter().flat_map_iter(|cell| flood.capped(cell, neighbours)).collect();
            capped.into_iter().for_each(|(point, last)| flood.last[point as usize] = last);
        }
        flood
    }

    fn near(&self, cell: usize) -> impl Iterator<Item = usize> + use<> {
        self.around[cell].clone().into_iter().flatten().map(|cell| cell as usize)
    }

    /// The points of `cell` that have this many `neighbours`, each with the last of them.
    fn capped(&self, cell: usize, neighbours: usize) -> Vec<(u32, u32)> {
        const RUN: usize = 64;
        if self.near(cell).map(|cell| self.cells[cell].free.len()).sum::<usize>() <= neighbours {
            return Vec::new();
        }
        let mut near: Vec<(u32, Point)> =
            self.near(cell).flat_map(|cell| self.cells[cell].free.iter().copied()).collect();
        near.sort_by_key(|(point, _)| *point);
        // Axis by axis and in whole runs, so that the counting becomes vector code.
        let [xs, ys, zs] = [0, 1, 2].map(|axis| {
            let mut values: Vec<f32> = near.iter().map(|(_, place)| place[axis]).collect();
            values.resize(near.len().next_multiple_of(RUN), f32::INFINITY);
            values
        });
        let last = |(point, place): &(u32, Point)| {
            let mut wanted = neighbours;
            for (run, ((xs, ys), zs)) in
                xs.as_chunks::<RUN>().0.iter().zip(ys.as_chunks::<RUN>().0).zip(zs.as_chunks::<RUN>().0).enumerate()
            {
                let is_near = |at: &usize| squared_distance([xs[*at], ys[*at], zs[*at]], *place) < self.squared_radius;
                match (0..RUN).map(|at| u32::from(is_near(&at))).sum::<u32>() as usize {
                    found if found < wanted => wanted -= found,
                    _ => return (0..RUN).filter(is_near).nth(wanted - 1).map(|at| (*point, near[run * RUN + at].0)),
                }
            }
            None
        };
        self.cells[cell].free.par_iter().with_min_len(256).filter_map(last).collect()
    }

    /// Those of at least `least` points. The points of a smaller one stay claimed.
    fn clusters(mut self, least: usize) -> Vec<Vec<u32>> {
        let (mut clusters, mut is_claimed) = (Vec::new(), vec![false; self.places.len()]);
        for start in 0..self.places.len() as u32 {
            if std::mem::replace(&mut is_claimed[start as usize], true) {
                continue;
            }
            let (mut members, mut visited) = (vec![start], 0);
            while let Some(point) = members.get(visited).copied() {
                let before = members.len();
                self.claim(point as usize, start, &mut members);
                members[before..].sort_unstable();
                members[before..].iter().for_each(|member| is_claimed[*member as usize] = true);
                visited += 1;
            }
            clusters.extend(Some(members).filter(|members| members.len() >= least));
        }
        clusters
    }

    /// Moves the free neighbours of `point` to `members`. All points up to the cluster's `start` are claimed already.
    fn claim(&mut self, point: usize, start: u32, members: &mut Vec<u32>) {
        let (place, last, limit) = (self.places[point], self.last[point], self.squared_radius);
        if last <= start {
            return;
        }
        for cell in self.near(self.cell_of_points[point] as usize) {
            let Cell { free, bounds: [low, high] } = &mut self.cells[cell];
            if free.is_empty()
                || squared_distance(place, [0, 1, 2].map(|axis| place[axis].clamp(low[axis], high[axis]))) >= limit
            {
                continue;
            }
            let reach = if last == u32::MAX { free.len() } else { free.partition_point(|(other, _)| *other <= last) };
            let taken =
                free.extract_if(..reach, |(other, there)| *other <= start || squared_distance(place, *there) < limit);
            members.extend(taken.map(|(other, _)| other).filter(|other| *other > start));
        }
    }
}
