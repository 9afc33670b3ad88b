//! The upright box around a shape that is not one.

use crate::Rect;

/// The least box that holds the points; not finite if there is none, or one has a NaN.
pub fn around(points: &[[f64; 2]]) -> Rect {
    // `min` and `max` would pass over it.
    if points.as_flattened().iter().any(|value| value.is_nan()) {
        return from_edges([f64::NAN; 4]);
    }
    let end = |axis: usize, pick: fn(f64, f64) -> f64| points.iter().map(|point| point[axis]).fold(f64::NAN, pick);
    from_edges([end(0, f64::min), end(1, f64::min), end(0, f64::max), end(1, f64::max)])
}

/// The least box that holds two ordered ones.
pub fn around_both(a: Rect, b: Rect) -> Rect {
    Rect::new(a.x1.min(b.x1), a.y1.min(b.y1), a.x2.max(b.x2), a.y2.max(b.y2))
}

/// The extent of a box that is turned about its centre. CVAT writes such a box as it was before the turn.
pub fn turned_box(edges @ [x1, y1, x2, y2]: [f64; 4], degrees: f64) -> Rect {
    if degrees == 0.0 {
        return from_edges(edges);
    }
    let ((sin, cos), w, h) = (degrees.to_radians().sin_cos(), (x2 - x1) / 2.0, (y2 - y1) / 2.0);
    let reach = [(w * cos).abs() + (h * sin).abs(), (w * sin).abs() + (h * cos).abs()];
    centred([x1 + w, y1 + h], reach)
}

/// The extent of an ellipse that is turned about its centre.
pub fn turned_ellipse(centre: [f64; 2], [rx, ry]: [f64; 2], degrees: f64) -> Rect {
    let (sin, cos) = degrees.to_radians().sin_cos();
    centred(centre, [(rx * cos).hypot(ry * sin), (rx * sin).hypot(ry * cos)])
}

/// The box that reaches this far from its centre, in x and in y.
pub fn centred([x, y]: [f64; 2], [dx, dy]: [f64; 2]) -> Rect {
    from_edges([x - dx, y - dy, x + dx, y + dy])
}

/// The box with these `[x1, y1, x2, y2]`.
pub fn from_edges(edges: [f64; 4]) -> Rect {
    let [x1, y1, x2, y2] = edges.map(|edge| edge as f32);
    Rect::new(x1, y1, x2, y2)
}
