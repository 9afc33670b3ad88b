//! Upright boxes that are turned about the vertical, and how they overlap.

use serde::{Deserialize, Serialize};

use super::Point;

/// A box in a frame with z up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cuboid {
    /// Its middle.
    pub centre: Point,
    /// The length along the heading, the width and the height.
    pub size: [f32; 3],
    /// Radians counter-clockwise from +x.
    pub heading: f32,
}

/// `angle` moved by whole periods into `-offset × period .. (1 − offset) × period`.
pub fn wrap_angle(angle: f32, offset: f32, period: f32) -> f32 {
    angle - period * (angle / period + offset).floor()
}

impl From<[f32; 7]> for Cuboid {
    fn from([x, y, z, length, width, height, heading]: [f32; 7]) -> Self {
        Self { centre: [x, y, z], size: [length, width, height], heading }
    }
}

impl From<Cuboid> for [f32; 7] {
    fn from(Cuboid { centre: [x, y, z], size: [length, width, height], heading }: Cuboid) -> Self {
        [x, y, z, length, width, height, heading]
    }
}

impl Cuboid {
    /// Whether all its numbers are finite and it has a volume.
    pub fn is_proper(&self) -> bool {
        <[f32; 7]>::from(*self).iter().all(|value| value.is_finite()) && self.size.iter().all(|side| *side > 0.0)
    }

    /// From the scene's frame to the box's own, in which it is centred and heads along +x.
    pub fn to_local(&self) -> impl Fn(Point) -> Point + use<> {
        let ((sin, cos), centre) = (self.heading.sin_cos(), self.centre);
        move |point| {
            let [x, y, z] = [0, 1, 2].map(|axis| point[axis] - centre[axis]);
            [x * cos + y * sin, y * cos - x * sin, z]
        }
    }

    /// The inverse of [`to_local`](Self::to_local).
    pub fn to_scene(&self) -> impl Fn(Point) -> Point + use<> {
        let ((sin, cos), centre) = (self.heading.sin_cos(), self.centre);
        move |[x, y, z]| [x * cos - y * sin + centre[0], x * sin + y * cos + centre[1], z + centre[2]]
    }

    /// The test for a point inside, with `margin` added to the four upright sides.
    pub fn contains(&self, margin: f32) -> impl Fn(Point) -> bool + use<> {
        let (local, half) = (self.to_local(), self.size.map(|side| side / 2.0));
        move |point| {
            let [x, y, z] = local(point).map(f32::abs);
            z <= half[2] && x < half[0] + margin && y < half[1] + margin
        }
    }

    /// The four lower corners, counter-clockwise from the front left, and then the four above them.
    pub fn corners(&self) -> [Point; 8] {
        let to_scene = self.to_scene();
        std::array::from_fn(|corner| {
            let ([x, y], z) = (FOOTPRINT[corner % 4], if corner < 4 { -0.5 } else { 0.5 });
            to_scene([x as f32 * self.size[0], y as f32 * self.size[1], z * self.size[2]])
        })
    }

    /// The area that the two footprints share.
    pub fn shared_area(&self, other: &Self) -> f64 {
        let ([x, y], reach) =
            ([0, 1].map(|axis| f64::from(other.centre[axis]) - f64::from(self.centre[axis])), |cuboid: &Self| {
                f64::from(cuboid.size[0] * cuboid.size[0] + cuboid.size[1] * cuboid.size[1]).sqrt() / 2.0
            });
        if x * x + y * y > (reach(self) + reach(other)).powi(2) || !self.is_proper() || !other.is_proper() {
            return 0.0;
        }
        // In this box's frame its sides are axes, so edges that coincide cost no accuracy.
        let (sin, cos) = f64::from(self.heading).sin_cos();
        let (turn_sin, turn_cos) = (f64::from(other.heading) - f64::from(self.heading)).sin_cos();
        let mut polygon = Polygon::default();
        for [along, across] in FOOTPRINT {
            let (along, across) = (along * f64::from(other.size[0]), across * f64::from(other.size[1]));
            polygon.push([
                x * cos + y * sin + along * turn_cos - across * turn_sin,
                y * cos - x * sin + along * turn_sin + across * turn_cos,
            ]);
        }
        let sides = [(0, 1.0), (0, -1.0), (1, 1.0), (1, -1.0)];
        sides
            .into_iter()
            .fold(polygon, |rest, (axis, sign)| rest.cut(axis, sign, f64::from(self.size[axis]) / 2.0))
            .area()
    }

    /// The IoU of the footprints.
    pub fn bev_iou(&self, other: &Self) -> f64 {
        let shared = self.shared_area(other);
        shared / (self.area() + other.area() - shared).max(1e-8)
    }

    /// The IoU of the volumes.
    pub fn iou(&self, other: &Self) -> f64 {
        let [ours, theirs] = [self, other]
            .map(|cuboid| [-0.5, 0.5].map(|side| f64::from(cuboid.centre[2]) + side * f64::from(cuboid.size[2])));
        let height = ours[1].min(theirs[1]) - ours[0].max(theirs[0]);
        let shared = if height > 0.0 && height.is_finite() { height * self.shared_area(other) } else { 0.0 };
        shared / (self.area() * (ours[1] - ours[0]) + other.area() * (theirs[1] - theirs[0]) - shared).max(1e-6)
    }

    fn area(&self) -> f64 {
        f64::from(self.size[0]) * f64::from(self.size[1])
    }
}

const FOOTPRINT: [[f64; 2]; 4] = [[0.5, 0.5], [-0.5, 0.5], [-0.5, -0.5], [0.5, -0.5]];

/// A convex polygon. A cut adds one corner at most, and the spare room is for rounding.
#[derive(Default)]
struct Polygon {
    corners: [[f64; 2]; 20],
    count: usize,
}

impl Polygon {
    fn push(&mut self, corner: [f64; 2]) {
        self.corners[self.count] = corner;
        self.count += 1;
    }

    fn edges(&self) -> impl Iterator<Item = ([f64; 2], [f64; 2])> {
        (0..self.count).map(|corner| (self.corners[corner], self.corners[(corner + 1) % self.count]))
    }

    /// The part where `sign × coordinate ≤ limit`.
    fn cut(&self, axis: usize, sign: f64, limit: f64) -> Self {
        let mut rest = Self::default();
        for (from, to) in self.edges() {
            let [room, next_room] = [from, to].map(|corner| limit - sign * corner[axis]);
            if room >= 0.0 {
                rest.push(from);
            }
            if (room >= 0.0) != (next_room >= 0.0) {
                rest.push([0, 1].map(|axis| from[axis] + (to[axis] - from[axis]) * room / (room - next_room)));
            }
        }
        rest
    }

    fn area(&self) -> f64 {
        self.edges().map(|(from, to)| from[0] * to[1] - from[1] * to[0]).sum::<f64>().abs() / 2.0
    }
}

/// Greedy removal of boxes whose footprints overlap that of a better one, whatever their classes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suppression {
    /// The best-scored boxes that take part.
    pub before: usize,
    /// The most that are kept.
    pub after: usize,
    /// A box goes if its IoU with a kept one is above this.
    pub iou: f64,
}

impl Suppression {
    /// The places of the `scores` that take part, best first. Ties go to the earlier place, and what is not finite is dropped.
    pub fn candidates(&self, scores: &[f32]) -> Vec<usize> {
        let better = |a: &usize, b: &usize| scores[*b].total_cmp(&scores[*a]).then(a.cmp(b));
        let mut order: Vec<usize> = (0..scores.len()).filter(|place| scores[*place].is_finite()).collect();
        if order.len() > self.before {
            order.select_nth_unstable_by(self.before, better);
            order.truncate(self.before);
        }
        order.sort_unstable_by(better);
        order
    }

    /// The [`candidates`](Self::candidates) that stay, with their boxes.
    pub fn run(&self, scores: &[f32], cuboid: impl Fn(usize) -> Cuboid) -> Vec<(usize, Cuboid)> {
        let mut kept: Vec<(usize, Cuboid)> = Vec::new();
        for place in self.candidates(scores) {
            if kept.len() == self.after {
                break;
            }
            let candidate = cuboid(place);
            if candidate.is_proper() && kept.iter().all(|(_, other)| other.bev_iou(&candidate) <= self.iou) {
                kept.push((place, candidate));
            }
        }
        kept
    }
}

#[cfg(test)]
mod tests;
