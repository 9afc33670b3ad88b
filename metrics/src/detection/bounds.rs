//! Overlaps in `f64`. In `f32`, an IoU that lies on a threshold could fall on the other side from the reference's.

use surefoot_data::Rect;

/// A box with finite corners. It is empty if they are reversed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    x1: f64,
    y1: f64,
    x2: f64,
    y2: f64,
}

impl Bounds {
    /// Stays empty under [`Self::with_far_pixels`].
    const EMPTY: Self = Self { x1: 0.0, y1: 0.0, x2: -1.0, y2: -1.0 };

    /// A `rect` that is not finite, as from a diverged model, becomes empty and so matches nothing.
    pub(super) fn new(rect: Rect) -> Self {
        let corners @ [x1, y1, x2, y2] = [rect.x1, rect.y1, rect.x2, rect.y2].map(f64::from);
        if corners.iter().all(|corner| corner.is_finite()) { Self { x1, y1, x2, y2 } } else { Self::EMPTY }
    }

    /// The box that results when the corners name pixels, and both ends are included.
    pub(super) fn with_far_pixels(self) -> Self {
        Self { x2: self.x2 + 1.0, y2: self.y2 + 1.0, ..self }
    }

    pub(super) fn area(self) -> f64 {
        (self.x2 - self.x1).max(0.0) * (self.y2 - self.y1).max(0.0)
    }

    pub(super) fn iou(self, other: Self) -> f64 {
        let shared = self.shared_area(other);
        if shared > 0.0 { shared / (self.area() + other.area() - shared) } else { 0.0 }
    }

    /// The share of this box that lies inside `other`.
    pub(super) fn share_inside(self, other: Self) -> f64 {
        let shared = self.shared_area(other);
        if shared > 0.0 { shared / self.area() } else { 0.0 }
    }

    fn shared_area(self, other: Self) -> f64 {
        let (x1, y1) = (self.x1.max(other.x1), self.y1.max(other.y1));
        let (x2, y2) = (self.x2.min(other.x2), self.y2.min(other.y2));
        Self { x1, y1, x2, y2 }.area()
    }
}
