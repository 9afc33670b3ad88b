//! The content of one YOLO txt file.

use std::path::Path;

use crate::detection::draft::Label;
use crate::detection::files::text;
use crate::detection::{DataError, Origin};
use crate::files::fields;
use crate::{Rect, outline};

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
    match *coordinates {
        [cx, cy, w, h] => outline::centred([cx, cy], [w / 2.0, h / 2.0]),
        _ => outline::around(coordinates.as_chunks().0),
    }
}
