//! Cutting objects out of the training frames, and pasting them into others.

use rand::seq::IndexedRandom;

use serde::{Deserialize, Serialize};

use super::{DataError, Frames, Object, Return, Surroundings, Sweep, position};
use crate::cloud::{Columns, Cuboid};
use crate::random::Random;

const MAX_BYTES: usize = 512 << 20;
const LEAST_POINTS: usize = 5;
const MARGIN: f32 = 0.01;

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
}

/// The objects of one frame that have five points or more.
#[derive(Clone, Debug, PartialEq)]
pub struct Cuttings(Vec<Cutting>);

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
    /// An empty one, with one of `quotas` for each class.
    pub fn new(quotas: &[Quota]) -> Self {
        Self { classes: quotas.iter().map(|&quota| Stock { quota, cuttings: Vec::new(), bytes: 0 }).collect() }
    }

    /// Keeps those of `cuttings` that fit. The classes share 512 MiB equally.
    pub fn add(&mut self, cuttings: Cuttings) {
        self.add_within(MAX_BYTES, cuttings);
    }

    fn add_within(&mut self, max_bytes: usize, cuttings: Cuttings) {
        let share = max_bytes / self.classes.len().max(1);
        for cutting in cuttings.0 {
            let bytes = size_of::<Cutting>() + size_of_val(&*cutting.points);
            let stock = self.classes.get_mut(usize::from(cutting.object.class));
            if let Some(stock) = stock.filter(|stock| stock.bytes + bytes <= share) {
                stock.bytes += bytes;
                stock.cuttings.push(cutting);
            }
        }
    }

    /// The number of objects of each class.
    pub fn counts(&self) -> Vec<usize> {
        self.classes.iter().map(|stock| stock.cuttings.len()).collect()
    }

    /// The memory that it holds, in bytes.
    pub fn heap_bytes(&self) -> usize {
        self.classes.iter().map(|stock| stock.bytes).sum()
    }

    /// A line for each part of pasting into `frames` that cannot be done.
    pub fn warnings(&self, frames: &Frames) -> Vec<String> {
        let absent = self.classes.iter().zip(frames.classes()).filter(|(stock, _)| stock.cuttings.is_empty());
        let absent = absent
            .map(|(_, name)| format!("no {name} is pasted: the training frames have none with {LEAST_POINTS} points"));
        let lacks_road = |&frame: &usize| frames.camera(frame).is_some() && frames.surroundings(frame).road.is_none();
        let roadless = Some((0..frames.len()).filter(lacks_road).count()).filter(|count| *count > 0);
        absent
            .chain(roadless.map(|count| {
                format!("frames without a file in planes/, where pasted objects keep their height: {count}")
            }))
            .collect()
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

impl Cuttings {
    /// Reads one of `frames`.
    pub fn of(frames: &Frames, frame: usize) -> Result<Self, DataError> {
        let (objects, sweep) = (frames.pastable(frame), frames.load(frame)?);
        let mut points = vec![Vec::new(); objects.len()];
        for_each_inside(&sweep.points, &objects, |point, object| points[object].push(sweep.points[point]));
        let whole = objects.into_iter().zip(points).filter(|(_, points)| points.len() >= LEAST_POINTS);
        Ok(Self(whole.map(|(object, points)| Cutting { object, points: points.into() }).collect()))
    }
}

/// Calls `visit` with each point and each of `objects` that holds it.
pub(super) fn for_each_inside(points: &[Return], objects: &[Object], mut visit: impl FnMut(usize, usize)) {
    let (columns, mut found) =
        (Columns::new(&points.iter().copied().map(position).collect::<Vec<_>>(), 2.0), Vec::new());
    for (place, object) in objects.iter().enumerate() {
        columns.in_cuboid(&object.cuboid, MARGIN, &mut found);
        found.iter().for_each(|point| visit(*point as usize, place));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lidar::{Dataset, Options};
    use crate::synthetic::write_streets;

    #[test]
    fn a_database_past_its_limit_keeps_some_of_each_class() {
        let folder = tempfile::tempdir().unwrap();
        write_streets(folder.path(), 0, 30, false).unwrap();
        let frames = Dataset::open(folder.path(), &Options::default()).unwrap().labelled("train").unwrap();
        let build = |bytes| {
            let mut database = Database::new(&[Quota::Add(1); 2]);
            (0..frames.len()).for_each(|frame| database.add_within(bytes, Cuttings::of(&frames, frame).unwrap()));
            database
        };
        let (whole, part) = (build(MAX_BYTES), build(30_000));
        assert!(part.heap_bytes() <= 30_000);
        assert!(part.counts().iter().zip(whole.counts()).all(|(part, whole)| (1..whole).contains(part)));
        assert_eq!(part, build(30_000));
    }
}
