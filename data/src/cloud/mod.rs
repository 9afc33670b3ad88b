//! Point clouds, their files, oriented boxes in them, and sampling and searches over them.

mod columns;
mod cuboid;
mod farthest;
pub(crate) mod file;
mod ply;
#[cfg(test)]
mod search_tests;

pub use columns::{Columns, near_cuboids};
pub use cuboid::{Cuboid, Suppression, wrap_angle};
pub use farthest::{farthest_by_sector, farthest_points};
pub use file::{files_under, is_cloud_file, read};
pub use ply::write_ply;

/// A position or a direction, in metres.
pub type Point = [f32; 3];

/// The points of one scene, in the order of their file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cloud {
    /// All finite, and relative to `origin`.
    pub positions: Vec<Point>,
    /// RGB for each point, or empty.
    pub colours: Vec<[u8; 3]>,
    /// The strength of each point's return, or empty.
    pub intensities: Vec<f32>,
    /// Zero, unless the file's coordinates are so large that f32 would round them, as those on a map are.
    pub origin: [f64; 3],
    /// The file's rows that were left out for having no finite position, ascending.
    pub dropped: Vec<u32>,
}

/// The smallest and the largest coordinate along each axis, if there is a point.
pub fn bounds(points: impl IntoIterator<Item = Point>) -> Option<[Point; 2]> {
    let mut points = points.into_iter();
    let first = points.next()?;
    Some(points.fold([first; 2], |[low, high], point| {
        [[0, 1, 2].map(|axis| low[axis].min(point[axis])), [0, 1, 2].map(|axis| high[axis].max(point[axis]))]
    }))
}

/// The square of the distance between two points.
#[inline]
pub fn squared_distance(a: Point, b: Point) -> f32 {
    let [x, y, z] = [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
    x * x + y * y + z * z
}
