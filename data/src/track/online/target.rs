//! A tracker's idea of where its object is, and of how a patch lies in the frame.

use crate::{Rect, Size};

/// The least side in pixels for which the search narrows further.
const MIN_SIDE: f32 = 10.0;
/// How far outside the frame a centre may lie, in sides of the object.
const MAX_OVERHANG: f32 = 0.3;

/// A value for x and one for y.
pub type Pair = [f32; 2];

/// The pair that has `value(axis)` on each axis.
pub fn each<T>(value: impl FnMut(usize) -> T) -> [T; 2] {
    std::array::from_fn(value)
}

pub fn sides(size: Size) -> Pair {
    [size.width as f32, size.height as f32]
}

/// The side of a square of the same area.
pub fn mean_side([width, height]: Pair) -> f32 {
    (width * height).sqrt()
}

/// A box whose centre is counted in pixel indices, half a pixel before that of its [`Rect`].
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub centre: Pair,
    pub size: Pair,
}

impl Target {
    pub fn of(rect: Rect) -> Self {
        let (corner, size) = ([rect.x1, rect.y1], [rect.width(), rect.height()]);
        Self { centre: each(|axis| corner[axis] + (size[axis] - 1.0) / 2.0), size }
    }

    pub fn rect(self) -> Rect {
        let [x, y] = each(|axis| self.centre[axis] - (self.size[axis] - 1.0) / 2.0);
        Rect::new(x, y, x + self.size[0], y + self.size[1])
    }

    /// The target moved to `centre`, or as near to it as keeps a part in the frame.
    pub fn moved_to(self, centre: Pair, frame: Size) -> Self {
        let overhang = self.size.map(|side| MAX_OVERHANG * side);
        let centre = each(|axis| centre[axis].min(sides(frame)[axis] + overhang[axis]).max(-overhang[axis]));
        Self { centre, ..self }
    }
}

/// How a patch lies in the frame.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    pub centre: Pair,
    /// Frame pixels for each patch pixel.
    pub scale: f32,
    pub crop: Size,
}

impl Placement {
    /// The place of the first samples. It is where they are meant to be, which is not quite what is cut.
    pub fn first(target: Target, scale: f32, crop: Size) -> Self {
        Self { centre: target.centre.map(f32::round_ties_even), scale, crop }
    }

    /// The target's box in the patch.
    pub fn rect_of(&self, target: Target) -> Rect {
        let centre = each(|axis| (target.centre[axis] - self.centre[axis]) / self.scale + self.middle(axis));
        Target { centre, size: target.size.map(|side| side / self.scale) }.rect()
    }

    /// The target that has this (x, y, w, h) in the patch.
    ///
    /// It is half a patch pixel off the inverse of [`Self::rect_of`], as in the published tracker.
    pub fn target_of(&self, found: [f32; 4]) -> Target {
        let offset = each(|axis| found[axis] + found[axis + 2] / 2.0 - self.middle(axis));
        Target {
            centre: each(|axis| self.centre[axis] + offset[axis] * self.scale),
            size: each(|axis| found[axis + 2] * self.scale),
        }
    }

    fn middle(&self, axis: usize) -> f32 {
        (sides(self.crop)[axis] - 1.0) / 2.0
    }
}

/// The link between an object's size and the scale at which it is searched for.
#[derive(Clone, Copy, Debug)]
pub struct Scales {
    /// The scale of the first frame.
    pub first: f32,
    /// The first size in patch pixels.
    pub base: Pair,
    least: f32,
    most: f32,
}

impl Scales {
    pub fn new(size: Pair, search_factor: f32, crop: Size, frame: Size) -> Self {
        let first = search_factor * mean_side(size) / mean_side(sides(crop));
        let base = size.map(|side| side / first);
        let [across, down] = each(|axis| sides(frame)[axis] / base[axis]);
        // An object that starts outside the limits is not forced into them.
        Self { first, base, least: (MIN_SIDE / base[0].min(base[1])).min(first), most: across.min(down).max(first) }
    }

    pub fn of(&self, size: Pair) -> f32 {
        mean_side(size) / mean_side(self.base)
    }

    /// The nearest scale at which the first box would have sides of [`MIN_SIDE`] and fit the frame.
    pub fn limited(&self, scale: f32) -> f32 {
        scale.max(self.least).min(self.most)
    }
}
