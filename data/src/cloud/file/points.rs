//! Taking positions, colours and intensities from a table.

use std::path::Path;
use std::ptr;

use super::names::{COLOURS, INTENSITIES, PACKED_COLOURS, POSITIONS};
use super::table::Scalar;
use super::{Field, Table};
use crate::cloud::Cloud;
use crate::error::DataError;

/// From here on, the steps of `f32` are a thousandth or more.
pub(super) const FAR: f64 = 8192.0;
/// How many points decide the origin and the range of the colours.
const SAMPLES: usize = 4096;

impl Table {
    /// The points. The fields in `labels` are not taken for colours or intensities, whatever their place or name.
    pub fn cloud(&self, path: &Path, labels: &[&Field], notes: &mut Vec<String>) -> Result<Cloud, DataError> {
        let free = |key: &&str| self.with_key(key).find(|field| !labels.iter().any(|label| ptr::eq(*label, *field)));
        let triple = |[a, b, c]: &[&str; 3]| Some([free(a)?, free(b)?, free(c)?]);
        let axes = POSITIONS.iter().find_map(triple).ok_or_else(|| {
            let problem = format!("has no fields x, y and z (it has {}); name the coordinates so", self.field_names());
            DataError::unusable_cloud(path, problem)
        })?;
        notes.extend_from_slice(&self.notes);
        let mut cloud = self.positions(axes);
        let dropped = &cloud.dropped;
        if let Some(channels) = COLOURS.iter().find_map(triple) {
            match self.colour_scale(channels, dropped) {
                Some(scale) => {
                    let byte = |channel, row| (self.value(channel, row) * scale + 0.5) as u8;
                    cloud.colours = self.gather(dropped, |row| channels.map(|channel| byte(channel, row)));
                }
                None => notes.push(format!(
                    "{}: read without colours, as its columns for them are not within 0 to 1, 255 or 65535",
                    path.display()
                )),
            }
        } else if let Some(packed) = PACKED_COLOURS.iter().find_map(free) {
            cloud.colours = self.gather(dropped, |row| self.unpack(packed, row));
        }
        if let Some(intensity) = INTENSITIES.iter().find_map(free) {
            let finite = |value: f32| if value.is_finite() { value } else { 0.0 };
            cloud.intensities = self.gather(dropped, |row| finite(self.value(intensity, row) as f32));
        }
        Ok(cloud)
    }

    fn gather<T>(&self, dropped: &[u32], value: impl Fn(usize) -> T) -> Vec<T> {
        let mut values = Vec::with_capacity(self.rows - dropped.len());
        self.rows_without(dropped).for_each(|row| values.push(value(row)));
        values
    }

    fn positions(&self, axes: [&Field; 3]) -> Cloud {
        let origin = axes.map(|axis| self.origin(axis));
        let mut cloud = Cloud { positions: Vec::with_capacity(self.rows), origin, ..Cloud::default() };
        let mut skipped = self.skipped.iter().peekable();
        for row in 0..self.rows {
            let along = |axis: usize| (self.value(axes[axis], row) - origin[axis]) as f32;
            let point = [along(0), along(1), along(2)];
            if skipped.next_if_eq(&&(row as u32)).is_none() && point.iter().all(|value| value.is_finite()) {
                cloud.positions.push(point);
            } else {
                cloud.dropped.push(row as u32);
            }
        }
        cloud
    }

    /// The median, since a scan on a map may well have stray points at zero.
    fn origin(&self, axis: &Field) -> f64 {
        let step = self.rows / SAMPLES + 1;
        let first_finite = |start| {
            (start..self.rows.min(start + step)).map(|row| self.value(axis, row)).find(|value| value.is_finite())
        };
        let mut values: Vec<f64> = (0..self.rows).step_by(step).filter_map(first_finite).collect();
        values.sort_unstable_by(f64::total_cmp);
        values.get(values.len() / 2).filter(|median| median.abs() >= FAR).map_or(0.0, |median| median.round())
    }

    /// What brings the channels to the range 0 to 255; none if they hold something else, such as normals.
    fn colour_scale(&self, channels: [&Field; 3], dropped: &[u32]) -> Option<f64> {
        if channels.iter().all(|channel| channel.scalar == Scalar::Unsigned(1)) {
            return Some(1.0);
        }
        let rows = self.rows_without(dropped).step_by((self.rows - dropped.len()) / SAMPLES + 1);
        let values = rows.flat_map(|row| channels.map(|channel| self.value(channel, row)));
        let lit: Vec<f64> = values.filter(|value| value.abs() > 0.0).collect();
        // One damaged value must not darken a whole cloud.
        let many = |test: fn(f64) -> bool| 100 * lit.iter().filter(|value| test(**value)).count() > lit.len();
        if many(|value| !(0.0..=65536.0).contains(&value)) {
            None
        } else if many(|value| value > 256.0) {
            Some(1.0 / 257.0)
        } else if many(|value| value > 1.5) || !channels.iter().all(|channel| channel.scalar.is_float()) {
            Some(1.0)
        } else {
            Some(255.0)
        }
    }

    /// PCL keeps `0xAARRGGBB` in an integer, or in the bits of a float.
    fn unpack(&self, packed: &Field, row: usize) -> [u8; 3] {
        let bits = match packed.scalar {
            Scalar::F64 => (self.value(packed, row) as f32).to_bits(),
            _ => self.bits(packed, row) as u32,
        };
        let [_, rgb @ ..] = bits.to_be_bytes();
        rgb
    }
}
