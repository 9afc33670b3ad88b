//! The solids that stand in generated rooms, and points on their surfaces.

use std::f32::consts::{PI, TAU};

use rand::RngExt;

use crate::cloud::{Cuboid, Point};
use crate::random::Random;

/// The distance between neighbouring points, in metres.
pub(super) const SPACING: f32 = 0.02;

/// A solid's class. The floor's is 0.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Box = 1,
    Ball,
    Cylinder,
}

pub(super) const FORMS: [Form; 3] = [Form::Box, Form::Ball, Form::Cylinder];

/// A solid on the floor.
pub(super) struct Solid {
    pub form: Form,
    extent: Cuboid,
}

impl Solid {
    /// A solid that lies within `room` of `middle` along x and y. It needs 17 cm.
    pub fn random(form: Form, middle: [f32; 2], room: f32, random: &mut Random) -> Self {
        let (width, height) = (random.random_range(0.18..0.25), random.random_range(0.14..0.24));
        let size: [f32; 3] = match form {
            Form::Box => [0.95 * width, random.random_range(0.7..0.95) * width, height],
            Form::Ball => [width; 3],
            Form::Cylinder => [width, width, height],
        };
        let play = room - if form == Form::Box { size[0].hypot(size[1]) } else { width } / 2.0;
        let [x, y] = middle.map(|middle| middle + play * random.random_range(-1.0..1.0_f32));
        Self { form, extent: Cuboid { centre: [x, y, size[2] / 2.0], size, heading: random.random_range(0.0..TAU) } }
    }

    /// Whether it covers this point of the floor.
    pub fn hides(&self, point: Point) -> bool {
        let ([x, y, _], [length, width, _]) = (self.extent.to_local()(point), self.extent.size);
        match self.form {
            Form::Box => x.abs() < length / 2.0 && y.abs() < width / 2.0,
            Form::Ball => false,
            Form::Cylinder => x.hypot(y) < width / 2.0,
        }
    }

    /// Points on all of it but its underside.
    pub fn surface(&self) -> Vec<Point> {
        let [length, width, height] = self.extent.size;
        let ring = |radius: f32, z: f32| {
            steps(TAU * radius).map(move |arc| [radius * (arc / radius).cos(), radius * (arc / radius).sin(), z])
        };
        let (radius, mut points) = (width / 2.0, Vec::new());
        match self.form {
            Form::Box => {
                for (z, side) in steps(height).flat_map(|z| [(z, -0.5), (z, 0.5)]) {
                    points.extend(steps(length).map(|x| [x, side * width, z]));
                    points.extend(steps(width).map(|y| [side * length, y, z]));
                }
                points.extend(steps(length).flat_map(|x| steps(width).map(move |y| [x, y, height / 2.0])));
            }
            Form::Ball => {
                let latitudes = steps(PI * radius).map(|arc| arc / radius);
                points.extend(latitudes.flat_map(|latitude| ring(radius * latitude.cos(), radius * latitude.sin())));
            }
            Form::Cylinder => {
                points.extend(steps(height).flat_map(|z| ring(radius, z)));
                points.extend(steps(radius).flat_map(|out| ring(radius / 2.0 + out, height / 2.0)));
            }
        }
        points.into_iter().map(self.extent.to_scene()).collect()
    }
}

/// Places about [`SPACING`] apart along a `length` whose middle is zero.
pub(super) fn steps(length: f32) -> impl Iterator<Item = f32> {
    let count = (length / SPACING).round();
    (0..count as usize).map(move |step| length * ((step as f32 + 0.5) / count - 0.5))
}
