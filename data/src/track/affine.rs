//! Affine maps of the image plane, and reading a picture between its pixels.

use crate::Rect;
use crate::picture::Picture;

/// The bits after the point in a [`Fixed`].
const FRACTION_BITS: u32 = 24;
/// Pixels are blended in steps of 1/64.
const WEIGHT_BITS: u32 = 6;
/// Room for a channel times two weights, so that one word blends all three.
const LANE_BITS: u32 = 21;
/// Far outside any picture, yet a row of steps of this length fits a [`Fixed`].
const MAX_COORDINATE: f32 = 1e6;

/// A point in continuous pixels and fixed point, which steps along a row without drift or conversion.
pub(crate) type Fixed = [i64; 2];

pub(crate) fn fixed(point: [f32; 2]) -> Fixed {
    point.map(|value| (value.clamp(-MAX_COORDINATE, MAX_COORDINATE) * (1 << FRACTION_BITS) as f32) as i64)
}

/// The column and row of the pixel that holds a point.
pub(crate) fn pixel_at(point: Fixed) -> [i64; 2] {
    point.map(|value| value >> FRACTION_BITS)
}

/// The bilinear blend at a point. The border goes on for ever.
#[inline]
pub(crate) fn colour_at(picture: &Picture, point: Fixed) -> [u8; 3] {
    let (size, pixels) = (picture.size(), picture.pixels().as_chunks::<3>().0);
    let neighbours = |value: i64, side: u32| {
        let last = i64::from(side) - 1;
        let centred = value - (1 << (FRACTION_BITS - 1)) + (1 << (FRACTION_BITS - WEIGHT_BITS - 1));
        let steps = (centred >> (FRACTION_BITS - WEIGHT_BITS)).max(0).min(last << WEIGHT_BITS);
        let before = steps >> WEIGHT_BITS;
        (before as usize, (before + 1).min(last) as usize, steps as u64 & ((1 << WEIGHT_BITS) - 1))
    };
    let ((left, right, across), (top, bottom, down)) =
        (neighbours(point[0], size.width), neighbours(point[1], size.height));
    let word = |x: usize, y: usize| {
        let [red, green, blue] = pixels[y * size.width as usize + x];
        u64::from(red) | u64::from(green) << LANE_BITS | u64::from(blue) << (2 * LANE_BITS)
    };
    let mix = |from: u64, to: u64, weight: u64| from * ((1 << WEIGHT_BITS) - weight) + to * weight;
    let halves = (1 | 1 << LANE_BITS | 1 << (2 * LANE_BITS)) << (2 * WEIGHT_BITS - 1);
    let (above, below) =
        (mix(word(left, top), word(right, top), across), mix(word(left, bottom), word(right, bottom), across));
    let blend = (mix(above, below, down) + halves) >> (2 * WEIGHT_BITS);
    [blend as u8, (blend >> LANE_BITS) as u8, (blend >> (2 * LANE_BITS)) as u8]
}

/// The rows of a 2×3 matrix, on continuous pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Affine([[f32; 3]; 2]);

impl Affine {
    pub const IDENTITY: Self = Self([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]);

    /// Stretches each axis about `from`, turns by `radians`, and puts `from` at `to`.
    pub fn moving(from: (f32, f32), stretch: [f32; 2], radians: f32, to: (f32, f32)) -> Self {
        let (sin, cos) = radians.sin_cos();
        let row = |x: f32, y: f32, end: f32| [x, y, end - x * from.0 - y * from.1];
        Self([row(cos * stretch[0], -sin * stretch[1], to.0), row(sin * stretch[0], cos * stretch[1], to.1)])
    }

    /// This map, and after it `next`.
    pub fn then(self, next: Self) -> Self {
        let [x, y] = self.0;
        Self(next.0.map(|[a, b, c]| [a * x[0] + b * y[0], a * x[1] + b * y[1], a * x[2] + b * y[2] + c]))
    }

    pub fn inverse(self) -> Self {
        let [[a, b, c], [d, e, f]] = self.0;
        Self([[e, -b, b * f - c * e], [-d, a, c * d - a * f]].map(|row| row.map(|value| value / (a * e - b * d))))
    }

    pub fn apply(self, x: f32, y: f32) -> [f32; 2] {
        self.0.map(|[a, b, c]| a * x + b * y + c)
    }

    /// Where the centre of each column's pixel in row `y` goes.
    pub fn along_row(self, y: usize) -> impl Fn(usize) -> Fixed {
        let (start, step) = (fixed(self.apply(0.5, y as f32 + 0.5)), fixed(self.0.map(|row| row[0])));
        move |x| [start[0] + x as i64 * step[0], start[1] + x as i64 * step[1]]
    }

    /// The smallest box around the image of `rect`.
    pub fn hull(self, rect: Rect) -> Rect {
        let [x, y] = self.apply(rect.centre().0, rect.centre().1);
        let [width, height] = self.0.map(|[a, b, _]| a.abs() * rect.width() + b.abs() * rect.height());
        Rect::from_centre(x, y, width, height)
    }
}
