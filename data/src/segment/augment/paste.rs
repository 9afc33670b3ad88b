//! More objects for scenes that have few: copies of their own, set down where there is room.

use std::array::from_fn;
use std::collections::HashMap;
use std::f64::consts::TAU;
use std::ops::RangeInclusive;

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::affine::Affine;
use super::grid::floor;
use super::scene::{Pasted, Scene};
use crate::augment::uniform;
use crate::cloud::{Point, bounds};
use crate::random::Random;
use crate::segment::{Class, PointLabels, Role};

const SCALES: RangeInclusive<f64> = 0.85..=1.15;
/// The most that is added to a channel, which runs from -1 to 1.
const TINT: f32 = 0.6;
/// The places tried for a copy before it is given up.
const TRIES: usize = 48;

/// An instance that can be copied.
struct Original {
    class: u16,
    /// Its places in the scene.
    members: Vec<usize>,
    bounds: [Point; 2],
}

/// Adds from none to `most` copies, which have at most `budget` points in all. `scene` is upright.
pub(super) fn paste(
    scene: &mut Scene,
    (labels, classes): (&PointLabels, &[Class]),
    (most, mut budget): (usize, usize),
    voxel: f32,
    random: &mut Random,
) {
    let (count, own) = (random.random_range(0..=most), scene.positions.len());
    if count == 0 {
        return;
    }
    let originals = originals(scene, labels, classes);
    let Some(mut space) = Space::taken_by(&scene.positions, &originals, voxel) else { return };
    for _ in 0..count {
        let Some(original) = originals.choose(random).filter(|original| original.members.len() <= budget) else {
            continue;
        };
        let [low, high] = original.bounds;
        let foot = [low[0].midpoint(high[0]), low[1].midpoint(high[1]), low[2]];
        let change = Affine::turn(uniform(0.0, TAU, random), random.random_range(SCALES)).about(foot);
        let shape: Vec<Point> = original.members.iter().map(|place| change.apply(scene.positions[*place])).collect();
        let Some(foot) = space.find_room(&shape, foot[2], &scene.positions[..own], random) else { continue };

        let start = scene.positions.len();
        for (point, place) in shape.iter().zip(&original.members) {
            let point = from_fn(|axis| point[axis] + foot[axis]);
            space.fill(point, foot[2]);
            scene.positions.push(point);
            scene.rows.push(scene.rows[*place]);
        }
        let tint = from_fn(|_| random.random_range(-TINT..=TINT));
        scene.pasted.push(Pasted { points: start..scene.positions.len(), class: original.class, tint });
        budget -= shape.len();
    }
}

fn originals(scene: &Scene, labels: &PointLabels, classes: &[Class]) -> Vec<Original> {
    let is_object = |class: &u16| classes.get(usize::from(*class)).is_some_and(|class| class.role == Role::Objects);
    let mut members: Vec<_> = labels.instance_classes.iter().map(|class| is_object(class).then(Vec::new)).collect();
    for (place, row) in scene.rows.iter().enumerate() {
        if let Some(Some(members)) = members.get_mut(labels.instances[*row as usize] as usize) {
            members.push(place);
        }
    }
    let original = |(members, &class): (Option<Vec<usize>>, &u16)| {
        let members = members?;
        Some(Original { class, bounds: bounds(members.iter().map(|place| scene.positions[*place]))?, members })
    };
    members.into_iter().zip(&labels.instance_classes).filter_map(original).collect()
}

/// What is taken: columns one voxel wide, each cut into 64 layers over the heights at which there are objects.
struct Space {
    columns: HashMap<u64, u64>,
    voxel: f32,
    bottom: f32,
    layer_height: f32,
    scene_bounds: [Point; 2],
}

impl Space {
    /// `None` if there are no objects.
    fn taken_by(points: &[Point], objects: &[Original], voxel: f32) -> Option<Self> {
        let [[.., bottom], [.., top]] = bounds(objects.iter().flat_map(|object| object.bounds))?;
        // The layers left over hold copies that grew, and the last one holds ceilings.
        let (layer_height, scene_bounds) = ((top - bottom).max(voxel) / 52.0, bounds(points.iter().copied())?);
        let mut space = Self { columns: HashMap::new(), voxel, bottom, layer_height, scene_bounds };
        // Scans show surfaces only, so an object counts as solid from each point down to its base.
        let mut bases: Vec<f32> = points.iter().map(|point| point[2]).collect();
        objects.iter().for_each(|object| object.members.iter().for_each(|place| bases[*place] = object.bounds[0][2]));
        points.iter().zip(bases).for_each(|(point, base)| space.fill(*point, base));
        Some(space)
    }

    fn column(&self, [x, y, _]: Point) -> u64 {
        let [x, y] = [x, y].map(|value| u64::from(floor(value / self.voxel) as u32));
        x << 32 | y
    }

    fn layer(&self, height: f32) -> u32 {
        (((height - self.bottom) / self.layer_height) as u32).min(63)
    }

    /// A bit for each layer from `first` to that of `point`.
    fn layers(&self, first: u32, point: Point) -> u64 {
        u64::MAX.unbounded_shl(first) & u64::MAX >> (63 - self.layer(point[2]))
    }

    fn fill(&mut self, point: Point, base: f32) {
        let layers = self.layers(self.layer(base), point);
        *self.columns.entry(self.column(point)).or_default() |= layers;
    }

    /// A place at the height `base` for the foot of `shape`, which stands on the origin.
    fn find_room(&self, shape: &[Point], base: f32, scene: &[Point], random: &mut Random) -> Option<Point> {
        let ([low, high], [scene_low, scene_high]) = (bounds(shape.iter().copied())?, self.scene_bounds);
        // The ground is rough, so the lowest part of a copy may share space with it.
        let clearance = (0.1 * high[2]).max(2.0 * self.voxel).min(high[2] / 2.0);
        let first = self.layer(base + clearance).max(self.layer(base) + 1).min(self.layer(base + high[2]));
        (0..TRIES).find_map(|attempt| {
            // Over a point of the scene at first, and then also beside one, as a scan need not have a floor.
            let (over, spread) = (scene.choose(random)?, if attempt < TRIES / 2 { 0.0 } else { 2.0 });
            let [x, y] = from_fn(|at| over[at] + spread * (high[at] - low[at]) * random.random_range(-1.0..1.0_f32));
            let foot = [x, y, base];
            let is_inside = |at: usize| foot[at] + low[at] >= scene_low[at] && foot[at] + high[at] <= scene_high[at];
            let is_free = |point: &Point| {
                let point = from_fn(|axis| point[axis] + foot[axis]);
                self.columns.get(&self.column(point)).is_none_or(|taken| taken & self.layers(first, point) == 0)
            };
            (is_inside(0) && is_inside(1) && shape.iter().all(is_free)).then_some(foot)
        })
    }
}
