//! The content of one YOLO txt file.

use std::path::Path;

use crate::Rect;
use crate::detection::draft::Label;
use crate::detection::files::text;
use crate::detection::{DataError, Origin};
use crate::files::fields;

/// No overshoot explains a coordinate of twice the image's size.
const LEAST_PIXEL_VALUE: f64 = 2.0;

/// What follows the class in a row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Columns {
    /// `cx cy w h`, perhaps with a confidence; or three or more points.
    BoxOrPolygon,
    /// `cx cy w h` and then keypoints, which only the description tells from a polygon.
    BoxAndKeypoints,
}

/// The labels of `file`, in fractions of the image.
pub fn read(file: &Path, columns: Columns) -> Result<Vec<Label>, DataError> {
    let content = text::read(file, text::MAX_LABEL_BYTES)?;
    let mut labels = Vec::new();
    for (line, row) in text::rows(&content) {
        let damaged = |problem: String| DataError::damaged(Origin::line(file, line), problem);
        let numbers = numbers(row.split('#').next().unwrap_or(row)).map_err(damaged)?;
        let Some((&class, values)) = numbers.split_first() else { continue };
        let coordinates = match values.len() {
            4 | 5 => &values[..4],
            6.. if columns == Columns::BoxAndKeypoints => &values[..4],
            count @ 6.. if count % 2 == 0 => values,
            count => {
                let expected = "`class cx cy w h`, or a class and the points of a polygon";
                return Err(damaged(format!("has {} values where a row is {expected}", count + 1)));
            }
        };
        if class.fract() != 0.0 || !(0.0..=u32::MAX.into()).contains(&class) {
            return Err(damaged(format!("the class is {class}, not a whole number from 0")));
        }
        if let Some(&value) = coordinates.iter().find(|value| value.is_finite() && **value >= LEAST_PIXEL_VALUE) {
            return Err(DataError::PixelValues { origin: Origin::line(file, line), value });
        }
        labels.push(Label::on_line(line, extent(coordinates), class as u32));
    }
    Ok(labels)
}

fn numbers(row: &str) -> Result<Vec<f64>, String> {
    fields::split(row, 5).map(|field| fields::number(field, "class cx cy w h")).collect()
}

fn extent(coordinates: &[f64]) -> Rect {
    let [x1, y1, x2, y2] = match *coordinates {
        [cx, cy, w, h] => [cx - w / 2.0, cy - h / 2.0, cx + w / 2.0, cy + h / 2.0],
        // `min` and `max` would pass over it.
        _ if coordinates.iter().any(|value| value.is_nan()) => [f64::NAN; 4],
        _ => {
            let axis = |first: usize| coordinates.iter().copied().skip(first).step_by(2);
            let least = |first| axis(first).fold(f64::INFINITY, f64::min);
            let greatest = |first| axis(first).fold(f64::NEG_INFINITY, f64::max);
            [least(0), least(1), greatest(0), greatest(1)]
        }
    };
    Rect::new(x1 as f32, y1 as f32, x2 as f32, y2 as f32)
}
