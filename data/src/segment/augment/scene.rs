//! A scene on its way to a sample. Only positions are worked on; the rest is looked up once, for the points that stay.

use super::affine::Affine;
use crate::cloud::{Cloud, Point};
use crate::segment::PointLabels;

/// Points of a cloud, followed by those of any pasted instances.
pub(super) struct Scene {
    pub positions: Vec<Point>,
    /// The cloud's row that each point came from.
    pub rows: Vec<u32>,
    pub pasted: Vec<Pasted>,
}

/// A copy of an instance.
pub(super) struct Pasted {
    /// Its places in the scene, of which it has at least one.
    pub points: std::ops::Range<usize>,
    pub class: u16,
    /// What is added to its colours.
    pub tint: [f32; 3],
}

impl Scene {
    pub fn new(cloud: &Cloud, rows: Vec<u32>, placement: Affine) -> Self {
        let positions = rows.iter().map(|row| placement.apply(cloud.positions[*row as usize])).collect();
        Self { positions, rows, pasted: Vec::new() }
    }

    /// Keeps the points at `places`, which ascend.
    pub fn keep(&mut self, places: &[u32]) {
        self.positions = gather(&self.positions, places, |point| point);
        self.rows = gather(&self.rows, places, |row| row);
        let kept_before = |old: usize| places.partition_point(|place| (*place as usize) < old);
        self.pasted.retain_mut(|copy| {
            copy.points = kept_before(copy.points.start)..kept_before(copy.points.end);
            !copy.points.is_empty()
        });
    }

    pub fn labels(&self, whole: &PointLabels) -> PointLabels {
        let own = self.pasted.first().map_or(self.rows.len(), |copy| copy.points.start);
        let mut labels = whole.select(&self.rows[..own]);
        for copy in &self.pasted {
            labels.classes.extend(self.rows[copy.points.clone()].iter().map(|row| whole.classes[*row as usize]));
            labels.instances.resize(copy.points.end, labels.instance_classes.len() as u32);
            labels.instance_classes.push(copy.class);
        }
        labels
    }

    pub fn colours(&self, cloud: &Cloud, shift: [f32; 3]) -> Vec<[f32; 3]> {
        let mut colours = gather(&cloud.colours, &self.rows, super::normalised);
        for copy in &self.pasted {
            for colour in colours.get_mut(copy.points.clone()).into_iter().flatten() {
                *colour = [0, 1, 2].map(|channel| (colour[channel] + copy.tint[channel]).clamp(-1.0, 1.0));
            }
        }
        colours.iter_mut().for_each(|colour| *colour = [0, 1, 2].map(|channel| colour[channel] + shift[channel]));
        colours
    }

    pub fn intensities(&self, cloud: &Cloud) -> Vec<f32> {
        gather(&cloud.intensities, &self.rows, |intensity| intensity)
    }
}

/// The converted values at `rows`. A column that is absent stays so.
fn gather<From: Copy, To>(column: &[From], rows: &[u32], convert: impl Fn(From) -> To) -> Vec<To> {
    if column.is_empty() { Vec::new() } else { rows.iter().map(|row| convert(column[*row as usize])).collect() }
}
