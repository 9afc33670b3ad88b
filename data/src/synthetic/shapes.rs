//! Pictures of circles, squares and triangles.

use std::ops::RangeInclusive;

use rand::RngExt;

use crate::draw::bright_colour;
use crate::picture::{Filter, Picture};
use crate::random::Random;
use crate::{Rect, Size};

/// The width and height of every picture.
pub(super) const SIDE: u32 = 192;
const SHAPES_PER_PICTURE: RangeInclusive<usize> = 1..=4;
const SHAPE_SIDES: RangeInclusive<u32> = 28..=80;
/// The most that two boxes overlap, as a share of the smaller.
const MAX_OVERLAP: f32 = 0.05;
const PLACEMENT_TRIES: usize = 100;
/// Where a pixel is probed along each axis, to smooth the edges.
const PROBES: [f32; 2] = [0.25, 0.75];

#[derive(Clone, Copy, Debug)]
enum Kind {
    Circle,
    Square,
    Triangle,
}

/// A shape that touches all four sides of its box.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    kind: Kind,
    colour: [u8; 3],
    pub rect: Rect,
}

impl Shape {
    fn random(random: &mut Random) -> Self {
        let kind = [Kind::Circle, Kind::Square, Kind::Triangle][random.random_range(0..3)];
        let side = random.random_range(SHAPE_SIDES);
        let [x, y] = [(); 2].map(|()| random.random_range(0..=SIDE - side) as f32);
        let colour = bright_colour(random.random(), random.random_range(0.25..0.7));
        Self { kind, colour, rect: Rect::new(x, y, x + side as f32, y + side as f32) }
    }

    pub fn class_name(&self) -> &'static str {
        match self.kind {
            Kind::Circle => "circle",
            Kind::Square => "square",
            Kind::Triangle => "triangle",
        }
    }

    fn crowds(&self, other: &Self) -> bool {
        self.rect.intersection_area(&other.rect) > MAX_OVERLAP * self.rect.area().min(other.rect.area())
    }

    /// Whether the shape covers a point of its box.
    fn covers(&self, x: f32, y: f32) -> bool {
        let ((centre_x, centre_y), radius) = (self.rect.centre(), self.rect.width() / 2.0);
        let (right, down) = (x - centre_x, y - centre_y);
        match self.kind {
            Kind::Circle => right * right + down * down <= radius * radius,
            Kind::Square => true,
            Kind::Triangle => 2.0 * right.abs() <= down + radius,
        }
    }

    fn paint(&self, picture: &mut Picture) {
        for y in self.rect.y1 as usize..self.rect.y2 as usize {
            for x in self.rect.x1 as usize..self.rect.x2 as usize {
                let probes = PROBES.map(|dy| PROBES.map(|dx| self.covers(x as f32 + dx, y as f32 + dy)));
                let cover = probes.as_flattened().iter().filter(|&&hit| hit).count() as f32 / 4.0;
                for (value, paint) in picture.row_mut(y)[x].iter_mut().zip(self.colour) {
                    *value = (f32::from(*value) * (1.0 - cover) + f32::from(paint) * cover) as u8;
                }
            }
        }
    }
}

/// A picture and the shapes in it.
pub(super) fn draw(random: &mut Random) -> (Picture, Vec<Shape>) {
    let wanted = random.random_range(SHAPES_PER_PICTURE);
    let mut shapes: Vec<Shape> = Vec::new();
    for shape in std::iter::repeat_with(|| Shape::random(random)).take(PLACEMENT_TRIES) {
        if shapes.len() < wanted && !shapes.iter().any(|placed| placed.crowds(&shape)) {
            shapes.push(shape);
        }
    }
    let mut picture = background(random);
    shapes.iter().for_each(|shape| shape.paint(&mut picture));
    (picture, shapes)
}

/// A dark colour with soft blotches and a fine grain.
fn background(random: &mut Random) -> Picture {
    let base: [u8; 3] = [(); 3].map(|()| random.random_range(10..60));
    let mut blotches = Picture::filled(Size::new(6, 6), base);
    blotches.pixels_mut().iter_mut().for_each(|value| *value += random.random_range(0..24));
    let mut picture = blotches.resized(Size::new(SIDE, SIDE), Filter::Bilinear);
    for pixel in picture.pixels_mut().as_chunks_mut::<3>().0 {
        let grain: u8 = random.random_range(0..10);
        *pixel = pixel.map(|value| value + grain);
    }
    picture
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::keyed;

    #[test]
    fn bright_pixels_are_exactly_where_the_boxes_say() {
        for seed in 0..40 {
            let (picture, shapes) = draw(&mut keyed(&[seed]));
            assert!(SHAPES_PER_PICTURE.contains(&shapes.len()));
            let bright = |x: f32, y: f32| picture.row(y as usize)[x as usize].iter().any(|&value| value > 110);
            for Shape { rect, .. } in &shapes {
                let (x, low) = (rect.centre().0, rect.y2 - 1.0);
                let touches = |x| (rect.y1 as u32..rect.y2 as u32).any(|y| bright(x, y as f32));
                assert!(bright(x, rect.y1 + 2.0) && bright(x, low) && touches(rect.x1) && touches(rect.x2 - 1.0));
            }
            for (x, y) in (0..SIDE * SIDE).map(|index| ((index % SIDE) as f32, (index / SIDE) as f32)) {
                let pixel = Rect::new(x, y, x + 1.0, y + 1.0);
                assert!(!bright(x, y) || shapes.iter().any(|shape| shape.rect.intersection_area(&pixel) > 0.0));
            }
        }
    }
}
