//! ONCE's protocol, and the plain one that is derived from it.

use std::f32::consts::{FRAC_PI_2, PI, TAU};

use surefoot_data::cloud::{Cuboid, squared_distance, wrap_angle};
use surefoot_data::lidar::{Detection, Object, VEHICLE_LENGTH, same_class};

use super::contest::{Contest, Overlaps, Role, Sampling};
use super::{Bands, ClassScores, Table};

const VEHICLES: [&str; 4] = ["Car", "Bus", "Truck", VEHICLE];
const VEHICLE: &str = "Vehicle";
const VEHICLE_BAR: f64 = 0.7;
const PEDESTRIAN_BAR: f64 = 0.3;
const OTHER_BAR: f64 = 0.5;
/// The distances at which the second and third bands start.
const BAND_STARTS: [f32; 2] = [30.0, 50.0];

/// The classes that are scored as one.
#[derive(Clone, Debug)]
struct Group {
    name: String,
    /// The sum of its true boxes' longer sides.
    length: f64,
}

#[derive(Clone, Copy, Debug)]
struct Placed {
    group: u16,
    band: u8,
}

/// What is kept of the frames so far.
#[derive(Clone, Debug)]
pub struct Tally {
    /// Whether to do as ONCE's own scorer does, so that figures compare with published ones.
    is_official: bool,
    groups: Vec<Group>,
    group_of_class: Vec<u16>,
    truths: Vec<Placed>,
    detections: Vec<Placed>,
    scores: Vec<f32>,
    overlaps: Overlaps,
}

/// ONCE's scorer folds the gap between headings once only, and turns footprints clockwise.
fn official_overlap(truth: &Cuboid, found: &Cuboid) -> f64 {
    let gap = (truth.heading - found.heading).abs();
    let [truth, found] = [truth, found].map(|cuboid| Cuboid { heading: -cuboid.heading, ..*cuboid });
    if (if gap >= PI { TAU - gap } else { gap }) > FRAC_PI_2 { 0.0 } else { truth.iou(&found) }
}

fn plain_overlap(truth: &Cuboid, found: &Cuboid) -> f64 {
    if wrap_angle(truth.heading - found.heading, 0.5, TAU).abs() > FRAC_PI_2 { 0.0 } else { truth.iou(found) }
}

impl Tally {
    pub fn new(classes: &[String], is_official: bool) -> Self {
        let mut groups: Vec<Group> = Vec::new();
        let group_of = |class: &String| {
            let is_merged = is_official && VEHICLES.iter().any(|vehicle| same_class(vehicle, class));
            let name = if is_merged { VEHICLE } else { class };
            groups.iter().position(|group| group.name == name).unwrap_or_else(|| {
                groups.push(Group { name: name.into(), length: 0.0 });
                groups.len() - 1
            }) as u16
        };
        let group_of_class = classes.iter().map(group_of).collect();
        let (truths, detections, scores, overlaps) = Default::default();
        Self { is_official, groups, group_of_class, truths, detections, scores, overlaps }
    }

    pub fn group_count(&self) -> usize {
        self.groups.len()
    }

    pub fn add(&mut self, truth: &[Object], detections: &[Detection]) {
        let true_boxes: Vec<Cuboid> = truth.iter().map(|object| object.cuboid).collect();
        let found_boxes: Vec<Cuboid> = detections.iter().map(|found| found.cuboid).collect();
        let overlap = if self.is_official { official_overlap } else { plain_overlap };
        self.overlaps.add(
            (self.truths.len(), &true_boxes),
            (self.detections.len(), &found_boxes),
            PEDESTRIAN_BAR,
            overlap,
        );
        for Object { class, cuboid } in truth {
            let placed = self.place(*class, cuboid);
            self.groups[usize::from(placed.group)].length += f64::from(cuboid.size[0].max(cuboid.size[1]));
            self.truths.push(placed);
        }
        for found in detections {
            self.detections.push(self.place(found.class, &found.cuboid));
            self.scores.push(found.score);
        }
    }

    fn place(&self, class: u16, cuboid: &Cuboid) -> Placed {
        let distance = squared_distance(cuboid.centre, [0.0; 3]).sqrt();
        let band = BAND_STARTS.iter().filter(|start| distance >= **start).count() as u8;
        Placed { group: self.group_of_class[usize::from(class)], band }
    }

    pub fn conclude(&self, group: u16) -> ClassScores {
        let Group { name, length } = &self.groups[usize::from(group)];
        let truths = self.truths.iter().filter(|truth| truth.group == group).count();
        let bar = match self.is_official {
            true if name == VEHICLE => VEHICLE_BAR,
            true if same_class(name, "Pedestrian") => PEDESTRIAN_BAR,
            false if length / truths.max(1) as f64 >= VEHICLE_LENGTH.into() => VEHICLE_BAR,
            _ => OTHER_BAR,
        };
        let [overall, near, middle, far] = [None, Some(0), Some(1), Some(2)].map(|band| {
            let role = |placed: &Placed| match (placed.group == group, band.is_none_or(|band| band == placed.band)) {
                (true, true) => Role::Counted,
                (true, false) => Role::Ignored,
                (false, false) if self.is_official => Role::Ignored,
                (false, _) => Role::Absent,
            };
            let [truths, detections] = [&self.truths, &self.detections].map(|boxes| boxes.iter().map(role).collect());
            let contest = Contest { truths, detections, scores: &self.scores, overlaps: &self.overlaps, bar };
            contest.run(Sampling::Once, |_| 1.0)[0].mean(1, 1)
        });
        let table = Table::Bands(Bands { overall, near, middle, far });
        ClassScores { name: name.clone(), ap: overall, truths, iou: bar, ceiling: 1.0, table }
    }
}
