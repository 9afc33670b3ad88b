//! Cutting objects out of the training frames, and pasting them into others.

use rand::seq::{IndexedRandom, SliceRandom};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Frames, Object, Return, Surroundings, Sweep, position};
use crate::cloud::{Cuboid, bounds};
use crate::random::{Random, keyed};

const MAX_BYTES: usize = 512 << 20;
const LEAST_POINTS: usize = 5;
const MARGIN: f32 = 0.01;
const FRAMES_AT_ONCE: usize = 64;

/// How many objects of a class to draw for a frame. Those that would collide are not pasted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Quota {
    /// This many.
    Add(usize),
    /// As many as the frame lacks to have this many.
    TopUp(usize),
}

/// The training objects with their points, in memory. The default is empty, and pastes nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Database {
    classes: Vec<Stock>,
    warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
struct Stock {
    quota: Quota,
    cuttings: Vec<Cutting>,
    bytes: usize,
}

/// An object where it stood in its own frame.
#[derive(Clone, Debug, PartialEq)]
struct Cutting {
    object: Object,
    points: Box<[Return]>,
}

impl Database {
    /// Reads `frames` in parallel, calling `progress` once for each, and keeps the objects that have five points or more.
    ///
    /// `quotas` has an entry for each class. The classes share 512 MiB equally, and one that does not fit keeps a fixed
    /// random subset. Frames that cannot be read are passed over.
    pub fn build(frames: &Frames, quotas: &[Quota], progress: impl Fn() + Sync) -> Self {
        Self::build_within(MAX_BYTES, frames, quotas, progress)
    }

    fn build_within(max_bytes: usize, frames: &Frames, quotas: &[Quota], progress: impl Fn() + Sync) -> Self {
        let mut classes: Vec<_> = quotas.iter().map(|&quota| Stock { quota, cuttings: Vec::new(), bytes: 0 }).collect();
        let share = max_bytes / classes.len().max(1);
        let mut order: Vec<usize> = (0..frames.len()).collect();
        order.shuffle(&mut keyed(&[]));
        for chunk in order.chunks(FRAMES_AT_ONCE) {
            let cut = chunk.par_iter().map(|&frame| cut_out(frames, frame)).inspect(|_| progress());
            for cutting in cut.collect::<Vec<_>>().into_iter().flatten() {
                let bytes = size_of::<Cutting>() + size_of_val(&*cutting.points);
                let stock = classes.get_mut(usize::from(cutting.object.class));
                if let Some(stock) = stock.filter(|stock| stock.bytes + bytes <= share) {
                    stock.bytes += bytes;
                    stock.cuttings.push(cutting);
                }
            }
        }
        classes.iter_mut().for_each(|stock| stock.cuttings.shrink_to_fit());
        let absent = classes.iter().zip(frames.classes()).filter(|(stock, _)| stock.cuttings.is_empty());
        let mut warnings: Vec<String> = absent
            .map(|(_, name)| format!("no {name} is pasted: the training frames have none with {LEAST_POINTS} points"))
            .collect();
        let lacks_road = |&frame: &usize| frames.camera(frame).is_some() && frames.surroundings(frame).road.is_none();
        let roadless = (0..frames.len()).filter(lacks_road).count();
        if roadless > 0 {
            warnings
                .push(format!("frames without a file in planes/, where pasted objects keep their height: {roadless}"));
        }
        Self { classes, warnings }
    }

    /// The number of objects of each class.
    pub fn counts(&self) -> Vec<usize> {
        self.classes.iter().map(|stock| stock.cuttings.len()).collect()
    }

    /// The memory that it holds, in bytes.
    pub fn heap_bytes(&self) -> usize {
        self.classes.iter().map(|stock| stock.bytes).sum()
    }

    /// A line for each part of pasting that cannot be done.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub(super) fn paste(&self, sweep: &mut Sweep, surroundings: &Surroundings, random: &mut Random) {
        let collide = |a: &Cuboid, b: &Cuboid| a.shared_area(b) > 0.0;
        let (own, mut points) = (sweep.objects.len(), Vec::new());
        for (class, stock) in self.classes.iter().enumerate() {
            let present = sweep.objects.iter().filter(|object| usize::from(object.class) == class).count();
            let wanted = match stock.quota {
                Quota::Add(count) => count,
                Quota::TopUp(count) => count.saturating_sub(present),
            };
            let drawn: Vec<&Cutting> = stock.cuttings.sample(random, wanted).collect();
            for (place, Cutting { object, points: own_points }) in drawn.iter().enumerate() {
                let rivals =
                    drawn.iter().enumerate().filter(|(other, _)| *other != place).map(|(_, rival)| &rival.object);
                let mut obstacles = rivals.chain(&sweep.objects).map(|other| &other.cuboid).chain(&surroundings.others);
                if obstacles.any(|other| collide(other, &object.cuboid)) {
                    continue;
                }
                let (mut object, [x, y, z]) = (*object, object.cuboid.centre);
                let lift =
                    surroundings.road.map_or(0.0, |road| road.height_at(x, y) - (z - object.cuboid.size[2] / 2.0));
                object.cuboid.centre[2] += lift;
                points.extend(own_points.iter().map(|&[x, y, z, intensity]| [x, y, z + lift, intensity]));
                sweep.objects.push(object);
            }
        }
        if sweep.objects.len() > own {
            let mut covered = vec![false; sweep.points.len()];
            for_each_inside(&sweep.points, &sweep.objects[own..], |point, _| covered[point] = true);
            points.reserve(sweep.points.len());
            points.extend(sweep.points.iter().zip(covered).filter(|(_, covered)| !covered).map(|(point, _)| *point));
            sweep.points = points;
        }
    }
}

fn cut_out(frames: &Frames, frame: usize) -> Vec<Cutting> {
    let objects = frames.pastable(frame);
    let Some(Ok(sweep)) = (!objects.is_empty()).then(|| frames.load(frame)) else { return Vec::new() };
    let mut points = vec![Vec::new(); objects.len()];
    for_each_inside(&sweep.points, &objects, |point, object| points[object].push(sweep.points[point]));
    let whole = objects.into_iter().zip(points).filter(|(_, points)| points.len() >= LEAST_POINTS);
    whole.map(|(object, points)| Cutting { object, points: points.into() }).collect()
}

/// Calls `found` with the places of a point and of an object, for each point in each object's box.
pub(super) fn for_each_inside(points: &[Return], objects: &[Object], mut found: impl FnMut(usize, usize)) {
    const GROUP: usize = u64::BITS as usize;
    const STRIPS: usize = 256;
    // Strips a metre wide, repeating along x and y, know which boxes reach into them. Most points then need no test.
    let strip = |metres: i32| metres as usize % STRIPS;
    for (group, objects) in objects.chunks(GROUP).enumerate() {
        let mut strips = [[0_u64; STRIPS]; 2];
        for (bit, object) in objects.iter().enumerate() {
            let [low, high] = bounds(object.cuboid.corners()).unwrap_or_default();
            for (axis, strips) in strips.iter_mut().enumerate() {
                let reach = (low[axis] - 2.0 * MARGIN) as i32..=(high[axis] + 2.0 * MARGIN) as i32;
                reach.take(STRIPS).for_each(|metres| strips[strip(metres)] |= 1 << bit);
            }
        }
        let tests: Vec<_> = objects.iter().map(|object| object.cuboid.contains(MARGIN)).collect();
        for (place, point) in points.iter().enumerate() {
            let mut near = strips[0][strip(point[0] as i32)] & strips[1][strip(point[1] as i32)];
            while near != 0 {
                let bit = near.trailing_zeros() as usize;
                if tests[bit](position(*point)) {
                    found(place, group * GROUP + bit);
                }
                near &= near - 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::lidar::{Dataset, Options};
    use crate::synthetic::write_streets;

    #[test]
    fn the_strips_find_what_testing_every_pair_finds() {
        let random = &mut keyed(&[1]);
        let mut draw = |most: f32| random.random_range(-most..most);
        let points: Vec<Return> = (0..20_000).map(|_| [draw(300.0), draw(20.0), draw(1.0), 0.0]).collect();
        let lengths = (0..150).map(|place| if place == 0 { 400.0 } else { 5.0 });
        let cuboids = lengths.map(|length| [draw(300.0), draw(20.0), 0.0, length, 2.0, 1.5, draw(7.0)].into());
        let objects: Vec<Object> = cuboids.map(|cuboid| Object { class: 0, cuboid }).collect();
        let (mut found, mut expected) = (Vec::new(), Vec::new());
        for_each_inside(&points, &objects, |point, object| found.push((object, point)));
        found.sort_unstable();
        for (object, inside) in objects.iter().map(|object| object.cuboid.contains(MARGIN)).enumerate() {
            expected.extend(
                (0..points.len()).filter(|&point| inside(position(points[point]))).map(|point| (object, point)),
            );
        }
        assert!(expected.len() > 500);
        assert_eq!(found, expected);
    }

    #[test]
    fn a_database_past_its_limit_keeps_some_of_each_class() {
        let folder = tempfile::tempdir().unwrap();
        write_streets(folder.path(), 0, 30, false).unwrap();
        let frames = Dataset::open(folder.path(), &Options::default()).unwrap().labelled("train").unwrap();
        let build = |bytes| Database::build_within(bytes, &frames, &[Quota::Add(1); 2], || ());
        let (whole, part) = (build(MAX_BYTES), build(30_000));
        assert!(part.heap_bytes() <= 30_000);
        assert!(part.counts().iter().zip(whole.counts()).all(|(part, whole)| (1..whole).contains(part)));
        assert_eq!(part, build(30_000));
    }
}
