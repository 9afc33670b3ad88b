//! Training augmentation for sweeps: paste, flip, turn, scale, cut to the range and shuffle.

use std::f32::consts::{FRAC_PI_4, PI, TAU};

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::{Database, Grid, Return, Surroundings, Sweep, position};
use crate::augment::{happens, uniform};
use crate::cloud::{Cuboid, wrap_angle};
use crate::random::Random;

const SCALES: std::ops::RangeInclusive<f32> = 0.1..=10.0;

/// The steps to apply. The default is OpenPCDet's.
///
/// A flip is left out where the grid lies mostly on one side of the sensor, as KITTI's does along x: it would carry the
/// scene out of range.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Augmentation {
    /// Whether to paste in objects from other frames. Only [`apply`](Self::apply) does.
    #[serde(default)]
    pub paste: bool,
    /// Whether to negate x half of the time, swapping front and back.
    pub flip_x: bool,
    /// Whether to negate y half of the time, swapping left and right.
    pub flip_y: bool,
    /// The largest turn about the sensor, either way, in radians.
    pub rotate: f32,
    /// The least and the greatest factor on all sizes.
    pub scale: [f32; 2],
}

impl Default for Augmentation {
    fn default() -> Self {
        Self { paste: true, flip_x: true, flip_y: true, rotate: FRAC_PI_4, scale: [0.95, 1.05] }
    }
}

impl Augmentation {
    /// Checks that every setting is in range. The message starts with the name of the first that is not.
    pub fn validate(&self) -> Result<(), String> {
        if !(0.0..=TAU).contains(&self.rotate) {
            return Err(format!("rotate is in radians and must be from 0 to 2π, not {}", self.rotate));
        }
        if !self.scale.iter().all(|factor| SCALES.contains(factor)) || self.scale[0] > self.scale[1] {
            let (least, most) = SCALES.into_inner();
            return Err(format!("scale must be two ascending factors from {least} to {most}, not {:?}", self.scale));
        }
        Ok(())
    }

    /// The sweep as it is trained on, with its points shuffled and without the objects whose centres are out of range.
    ///
    /// A pure function of its arguments.
    pub fn apply(
        &self,
        mut sweep: Sweep,
        surroundings: &Surroundings,
        database: &Database,
        grid: &Grid,
        random: &mut Random,
    ) -> Sweep {
        let motion = self.draw(grid, random);
        if self.paste {
            database.paste(&mut sweep, surroundings, random);
        }
        sweep.points.iter_mut().for_each(|point| *point = motion.point(*point));
        sweep.objects.iter_mut().for_each(|object| object.cuboid = motion.cuboid(object.cuboid));
        sweep.objects.retain(|object| grid.holds(object.cuboid.centre));
        let mut sweep = grid.filter(sweep);
        sweep.points.shuffle(random);
        sweep
    }

    /// Two views for contrastive training: the points as they are, and flipped, turned and scaled.
    ///
    /// Both hold the points that are in range in both, in one shuffled order, so a row is the same point in each.
    pub fn views(&self, mut points: Vec<Return>, grid: &Grid, random: &mut Random) -> [Vec<Return>; 2] {
        let motion = self.draw(grid, random);
        points.retain(|point| grid.holds_xy(position(*point)) && grid.holds_xy(position(motion.point(*point))));
        points.shuffle(random);
        let moved = points.iter().map(|point| motion.point(*point)).collect();
        [points, moved]
    }

    fn draw(&self, grid: &Grid, random: &mut Random) -> Motion {
        let signs = [(0, self.flip_x), (1, self.flip_y)]
            .map(|(axis, wanted)| if happens(0.5, random) && wanted && grid.is_two_sided(axis) { -1.0 } else { 1.0 });
        let angle = uniform((-self.rotate).into(), self.rotate.into(), random) as f32;
        let scale = uniform(self.scale[0].into(), self.scale[1].into(), random) as f32;
        Motion { signs, angle, sin_cos: angle.sin_cos(), scale }
    }
}

/// Flips, then a turn, then a scaling.
struct Motion {
    signs: [f32; 2],
    angle: f32,
    sin_cos: (f32, f32),
    scale: f32,
}

impl Motion {
    #[inline]
    fn point(&self, [x, y, z, intensity]: Return) -> Return {
        let (x, y, (sin, cos)) = (x * self.signs[0], y * self.signs[1], self.sin_cos);
        [(x * cos - y * sin) * self.scale, (x * sin + y * cos) * self.scale, z * self.scale, intensity]
    }

    fn cuboid(&self, Cuboid { centre: [x, y, z], size, heading }: Cuboid) -> Cuboid {
        let heading = heading * self.signs[1];
        let heading = if self.signs[0] < 0.0 { -heading - PI } else { heading };
        Cuboid {
            centre: position(self.point([x, y, z, 0.0])),
            size: size.map(|side| side * self.scale),
            heading: wrap_angle(heading + self.angle, 0.5, TAU),
        }
    }
}
