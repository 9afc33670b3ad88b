//! Boxes and sizes in the image plane.
//!
//! Coordinates are continuous pixels: the origin is the top-left corner of the top-left pixel, so a box that covers a
//! whole 640×480 image is (0, 0, 640, 480). No function here adds a pixel to a width.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An axis-aligned box, by its corners in continuous pixels.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rect {
    /// The left edge.
    pub x1: f32,
    /// The top edge.
    pub y1: f32,
    /// The right edge.
    pub x2: f32,
    /// The bottom edge.
    pub y2: f32,
}

impl Rect {
    /// The box with these edges, taken as given.
    pub const fn new(x1: f32, y1: f32, x2: f32, y2: f32) -> Self {
        Self { x1, y1, x2, y2 }
    }

    /// The box of size `w`×`h` centred on (`cx`, `cy`).
    pub fn from_centre(cx: f32, cy: f32, w: f32, h: f32) -> Self {
        Self::new(cx - w / 2.0, cy - h / 2.0, cx + w / 2.0, cy + h / 2.0)
    }

    /// The horizontal extent; negative if the corners are reversed.
    pub fn width(&self) -> f32 {
        self.x2 - self.x1
    }

    /// The vertical extent; negative if the corners are reversed.
    pub fn height(&self) -> f32 {
        self.y2 - self.y1
    }

    /// The area; 0 if the corners are reversed.
    pub fn area(&self) -> f32 {
        self.width().max(0.0) * self.height().max(0.0)
    }

    /// The centre, as (x, y).
    pub fn centre(&self) -> (f32, f32) {
        ((self.x1 + self.x2) / 2.0, (self.y1 + self.y2) / 2.0)
    }

    /// Whether no edge is infinite or NaN.
    pub fn is_finite(&self) -> bool {
        [self.x1, self.y1, self.x2, self.y2].iter().all(|edge| edge.is_finite())
    }

    /// The area that both boxes cover.
    pub fn intersection_area(&self, other: &Rect) -> f32 {
        Self::new(self.x1.max(other.x1), self.y1.max(other.y1), self.x2.min(other.x2), self.y2.min(other.y2)).area()
    }

    /// Intersection over union, from 0 to 1; 0 if neither box has an area.
    pub fn iou(&self, other: &Rect) -> f32 {
        overlap_ratio(self.intersection_area(other), self.area(), other.area())
    }

    /// The part inside an image of this size; a box without area if there is none.
    pub fn clipped(&self, width: f32, height: f32) -> Self {
        // Not `clamp`, which panics on a NaN or negative limit.
        let within = |edge: f32, limit: f32| edge.min(limit).max(0.0);
        Self::new(within(self.x1, width), within(self.y1, height), within(self.x2, width), within(self.y2, height))
    }

    /// The box after the plane is stretched about its origin.
    pub fn scaled(&self, sx: f32, sy: f32) -> Self {
        Self::new(self.x1 * sx, self.y1 * sy, self.x2 * sx, self.y2 * sy)
    }

    /// The box moved right by `dx` and down by `dy`.
    pub fn translated(&self, dx: f32, dy: f32) -> Self {
        Self::new(self.x1 + dx, self.y1 + dy, self.x2 + dx, self.y2 + dy)
    }

    /// The same region with `x1 <= x2` and `y1 <= y2`.
    pub fn ordered(&self) -> Self {
        Self::new(self.x1.min(self.x2), self.y1.min(self.y2), self.x1.max(self.x2), self.y1.max(self.y2))
    }
}

/// The IoU of two boxes, each given as `[width, height]`, whose centres coincide.
pub fn shape_iou(a: [f32; 2], b: [f32; 2]) -> f32 {
    overlap_ratio(a[0].min(b[0]) * a[1].min(b[1]), a[0] * a[1], b[0] * b[1])
}

fn overlap_ratio(intersection: f32, area: f32, other_area: f32) -> f32 {
    let union = area + other_area - intersection;
    if union > 0.0 { (intersection / union).min(1.0) } else { 0.0 }
}

/// The size of an image in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Size {
    /// The number of columns.
    pub width: u32,
    /// The number of rows.
    pub height: u32,
}

impl Size {
    /// A size of `width` columns and `height` rows.
    pub const fn new(width: u32, height: u32) -> Self {
        Self { width, height }
    }

    /// The size after a quarter turn.
    pub const fn transposed(self) -> Self {
        Self::new(self.height, self.width)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

/// A labelled object in an image.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Object {
    /// Where it is.
    pub rect: Rect,
    /// Its index in the dataset's classes.
    pub class: u32,
    /// COCO's `area` field, which sorts objects into small, medium and large; else the area of the box.
    pub area: f32,
    /// Flagged `iscrowd` or `ignore`: not trained on, and neither a hit nor a miss in evaluation.
    pub crowd: bool,
    /// Flagged `difficult` in VOC: trained on, but left out of VOC's score.
    pub difficult: bool,
}

impl Object {
    /// An ordinary object, with the area of its box.
    pub fn new(rect: Rect, class: u32) -> Self {
        Self { rect, class, area: rect.area(), crowd: false, difficult: false }
    }
}

/// An object that a model found.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detection {
    /// Where it is.
    pub rect: Rect,
    /// Its index in the model's classes.
    pub class: u32,
    /// The confidence, from 0 to 1.
    pub score: f32,
}

/// A box to train on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WeightedBox {
    /// Where it is.
    pub rect: Rect,
    /// Its index in the dataset's classes.
    pub class: u32,
    /// Its image's share in a mixup; 1 without mixup.
    pub weight: f32,
}
