//! Finding fields by name.

use super::{Field, Table};
use crate::files::text::excerpt;

pub(super) const POSITIONS: [[&str; 3]; 4] = [
    ["x", "y", "z"],
    ["xyz0", "xyz1", "xyz2"],
    ["position0", "position1", "position2"],
    ["easting", "northing", "elevation"],
];
pub(super) const COLOURS: [[&str; 3]; 7] = [
    ["red", "green", "blue"],
    ["r", "g", "b"],
    ["rf", "gf", "bf"],
    ["diffusered", "diffusegreen", "diffuseblue"],
    ["rgb0", "rgb1", "rgb2"],
    ["color0", "color1", "color2"],
    ["colour0", "colour1", "colour2"],
];
pub(super) const PACKED_COLOURS: [&str; 2] = ["rgb", "rgba"];
pub(super) const INTENSITIES: [&str; 5] = ["intensity", "remission", "reflectance", "reflectivity", "i"];
const SHOWN_FIELDS: usize = 24;

/// A name without its letter case, punctuation, unit in brackets, and the prefix that CloudCompare adds.
pub(super) fn key(name: &str) -> String {
    let name = name.split(['(', '[']).next().unwrap_or(name).to_lowercase();
    name.strip_prefix("scalar_").unwrap_or(&name).chars().filter(|c| c.is_alphanumeric()).collect()
}

/// The names of columns that have none: what they usually hold, and else their numbers.
pub(super) fn by_place(width: usize) -> Vec<String> {
    let usual: &[&str] = match width {
        4 => &["x", "y", "z", "intensity"],
        6.. => &["x", "y", "z", "r", "g", "b"],
        _ => &["x", "y", "z"],
    };
    (0..width).map(|place| usual.get(place).map_or_else(|| place.to_string(), |name| (*name).into())).collect()
}

impl Table {
    /// The field that a user means by a name, or by a number from 0.
    pub fn named(&self, name: &str) -> Option<&Field> {
        let exact = self.fields.iter().find(|field| field.name == name);
        exact.or_else(|| match name.parse::<usize>() {
            Ok(place) => self.fields.get(place),
            Err(_) => self.with_key(&key(name)).next(),
        })
    }

    /// The fields whose names come to this, in lower case and without punctuation.
    pub fn with_key<'a>(&'a self, wanted: &str) -> impl Iterator<Item = &'a Field> {
        self.fields.iter().filter(move |field| key(&field.name) == wanted)
    }

    /// The fields' names, for a message.
    pub fn field_names(&self) -> String {
        let shown = self.fields.iter().take(SHOWN_FIELDS).map(|field| excerpt(&field.name));
        shown.chain(self.fields.get(SHOWN_FIELDS).map(|_| "…".into())).collect::<Vec<_>>().join(", ")
    }
}
