//! A row of KITTI's label and result files.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use crate::cloud::Cuboid;
use crate::error::{DataError, Origin};
use crate::files::{fields, text};

const FORM: &str = "class truncation occlusion alpha left top right bottom height width length x y z rotation";

/// An object as KITTI writes it, in the camera's frame: x right, y down, z forward.
#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    /// `Car`, `DontCare` and so on.
    pub class: String,
    /// The share of it that lies outside the image; −1 in results.
    pub truncation: f64,
    /// From 0 (in full view) to 3 (unknown); −1 in results.
    pub occlusion: f64,
    /// Its heading against the ray from the camera.
    pub alpha: f64,
    /// Left, top, right and bottom, in pixels.
    pub rect: [f64; 4],
    /// Length, width and height, though the file has them in reverse.
    pub size: [f64; 3],
    /// The middle of its underside.
    pub foot: [f64; 3],
    /// Its turn about the camera's y axis.
    pub rotation: f64,
    /// In results only.
    pub score: Option<f64>,
}

/// Which objects count in KITTI's scores. Each level includes the easier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Difficulty {
    /// Over 40 pixels high, in full view, and at most 15% outside the image.
    Easy,
    /// Over 25 pixels high, at most partly hidden, and at most 30% outside.
    Moderate,
    /// Over 25 pixels high, at most largely hidden, and at most 50% outside.
    Hard,
}

impl Difficulty {
    /// From easy to hard.
    pub const ALL: [Self; 3] = [Self::Easy, Self::Moderate, Self::Hard];

    /// The height in pixels below which an object is too small.
    pub fn least_height(self) -> f64 {
        if self == Self::Easy { 40.0 } else { 25.0 }
    }
}

impl Label {
    /// Reads a file of labels or results.
    pub fn read_all(file: &Path) -> Result<Vec<Self>, DataError> {
        let content = text::read(file, text::MAX_LABEL_BYTES)?;
        let rows =
            text::rows(&content).filter(|(_, row)| !row.starts_with('#') && fields::split(row, 1).next().is_some());
        rows.map(|(line, row)| {
            let origin = || Origin::line(file, line);
            text::name(row, origin)?.parse().map_err(|problem: String| DataError::damaged(origin(), problem))
        })
        .collect()
    }

    /// Whether it marks a part of the image that was not labelled, and so has no 3D box.
    pub fn is_dont_care(&self) -> bool {
        self.class.eq_ignore_ascii_case("DontCare")
    }

    /// Its height in the image.
    pub fn pixel_height(&self) -> f64 {
        self.rect[3] - self.rect[1]
    }

    /// Whether a true object is seen well enough to count at this level.
    pub fn counts_at(&self, level: Difficulty) -> bool {
        let (occlusion, truncation) = [(0.0, 0.15), (1.0, 0.3), (2.0, 0.5)][level as usize];
        self.pixel_height() > level.least_height() && self.occlusion <= occlusion && self.truncation <= truncation
    }

    /// Its box with the camera's axes renamed so that z is up: (x, z, −y). KITTI measures overlaps there.
    pub fn upright(&self) -> Cuboid {
        let ([x, y, z], [length, width, height]) = (self.foot, self.size);
        [x, z, height / 2.0 - y, length, width, height, -self.rotation].map(|value| value as f32).into()
    }
}

impl FromStr for Label {
    type Err = String;

    fn from_str(row: &str) -> Result<Self, String> {
        let fields: Vec<&str> = fields::split(row, 15).collect();
        if !matches!(fields.len(), 15 | 16) {
            return Err(format!("has {} values where a row is `{FORM}`", fields.len()));
        }
        let values = fields[1..].iter().map(|field| fields::number(field, FORM)).collect::<Result<Vec<_>, _>>()?;
        Ok(Self {
            class: fields[0].into(),
            truncation: values[0],
            occlusion: values[1],
            alpha: values[2],
            rect: [3, 4, 5, 6].map(|column| values[column]),
            size: [9, 8, 7].map(|column| values[column]),
            foot: [10, 11, 12].map(|column| values[column]),
            rotation: values[13],
            score: values.get(14).copied(),
        })
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.class.replace(char::is_whitespace, "_"), self.truncation, self.occlusion)?;
        let values = [self.alpha].into_iter().chain(self.rect).chain(self.size.into_iter().rev()).chain(self.foot);
        values.chain([self.rotation]).try_for_each(|value| write!(f, " {value:.4}"))?;
        self.score.map_or(Ok(()), |score| write!(f, " {score:.6}"))
    }
}
