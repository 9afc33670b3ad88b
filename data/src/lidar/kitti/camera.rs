//! Between the LiDAR's frame, the camera's frame and the image.

use std::array::from_fn;
use std::f64::consts::{FRAC_PI_2, PI, TAU};
use std::path::Path;

use super::Label;
use crate::Size;
use crate::cloud::{Cuboid, Point};
use crate::error::{DataError, Origin};
use crate::files::{fields, text};
use crate::lidar::Detection;

/// Corners behind the camera are drawn as if they were this far before it, which puts them at the image's edge.
const LEAST_DEPTH: f64 = 0.01;

/// A linear map in the first three columns, and then a shift.
type Affine = [[f64; 4]; 3];

fn apply(map: &Affine, [x, y, z]: [f64; 3]) -> [f64; 3] {
    map.map(|row| row[0] * x + row[1] * y + row[2] * z + row[3])
}

/// A linear function of the map's output, as one of its input.
fn pull_back(row: [f64; 4], map: &Affine) -> [f64; 4] {
    from_fn(|column| (0..3).map(|k| row[k] * map[k][column]).sum::<f64>() + if column == 3 { row[3] } else { 0.0 })
}

fn invert(map: &Affine) -> Option<Affine> {
    let at = |row: usize, column: usize| map[row % 3][column % 3];
    let cofactor = |r: usize, c: usize| at(r + 1, c + 1) * at(r + 2, c + 2) - at(r + 1, c + 2) * at(r + 2, c + 1);
    let determinant: f64 = (0..3).map(|column| map[0][column] * cofactor(0, column)).sum();
    let inverse: Affine = from_fn(|row| {
        let [x, y, z] = from_fn(|column| cofactor(column, row) / determinant);
        [x, y, z, -(x * map[0][3] + y * map[1][3] + z * map[2][3])]
    });
    inverse.as_flattened().iter().all(|value| value.is_finite()).then_some(inverse)
}

fn wrapped(angle: f64) -> f64 {
    (angle + PI).rem_euclid(TAU) - PI
}

/// KITTI's left colour camera, as one frame's calibration has it.
#[derive(Clone, Debug, PartialEq)]
pub struct Camera {
    projection: Affine,
    from_lidar: Affine,
    to_lidar: Affine,
    lidar_to_image: Affine,
    image: [f64; 2],
}

impl Camera {
    /// A camera from `P2`, the product of `R0_rect` and `Tr_velo_to_cam`, and the size of its image. `None` unless both
    /// matrices are finite and can be inverted.
    pub fn new(projection: [[f64; 4]; 3], from_lidar: [[f64; 4]; 3], image: Size) -> Option<Self> {
        invert(&projection)?;
        let lidar_to_image = projection.map(|row| pull_back(row, &from_lidar));
        let image = [image.width, image.height].map(|side| side.max(1).into());
        Some(Self { projection, from_lidar, to_lidar: invert(&from_lidar)?, lidar_to_image, image })
    }

    pub(super) fn read(file: &Path, image: Size) -> Result<Self, DataError> {
        let content = text::read(file, text::MAX_LABEL_BYTES)?;
        let matrix = |name: &str, columns: usize| -> Result<Affine, DataError> {
            let values_of = |(line, row)| {
                let (key, values) = str::split_once(row, [':', ' ', '\t'])?;
                key.trim_matches('"')
                    .eq_ignore_ascii_case(name)
                    .then_some((line, values.trim_start_matches([':', ' '])))
            };
            let absent = || DataError::damaged(Origin::whole(file), format!("has no line for {name}"));
            let (line, row) = text::rows(&content).find_map(values_of).ok_or_else(absent)?;
            let values = numbers(file, line, row, 3 * columns)?;
            Ok(from_fn(|row| from_fn(|column| if column < columns { values[row * columns + column] } else { 0.0 })))
        };
        let (projection, rectify, to_camera) = (matrix("P2", 4)?, matrix("R0_rect", 3)?, matrix("Tr_velo_to_cam", 4)?);
        Self::new(projection, rectify.map(|row| pull_back(row, &to_camera)), image).ok_or_else(|| {
            DataError::damaged(Origin::whole(file), "P2, R0_rect or Tr_velo_to_cam is not finite or cannot be inverted")
        })
    }

    /// Reads one of AVOD's planes, whose last line is `a b c d` in this camera's frame.
    pub(super) fn read_road(&self, file: &Path) -> Result<Road, DataError> {
        let content = text::read(file, text::MAX_LABEL_BYTES)?;
        let (line, row) = text::rows(&content).last().unwrap_or((1, ""));
        let values = numbers(file, line, row, 4)?;
        let [a, b, c, d] = pull_back(from_fn(|place| values[place]), &self.from_lidar);
        let [along_x, along_y, height] = [a, b, d].map(|value| (-value / c) as f32);
        if !(along_x.hypot(along_y) < 1.0 && height.is_finite()) {
            return Err(DataError::damaged(Origin::line(file, line), "the plane is too steep for a road"));
        }
        Ok(Road { height, slope: [along_x, along_y] })
    }

    /// Whether a point of the LiDAR's frame shows in the image.
    #[inline]
    pub fn sees(&self, point: Point) -> bool {
        let [u, v, depth] = apply(&self.lidar_to_image, point.map(f64::from));
        // Behind the camera the limits are negative, so nothing passes.
        (u >= 0.0) & (u < self.image[0] * depth) & (v >= 0.0) & (v < self.image[1] * depth)
    }

    /// A label's box in the LiDAR's frame.
    pub fn cuboid(&self, label: &Label) -> Cuboid {
        let ([x, y, z], [length, width, height]) = (apply(&self.to_lidar, label.foot), label.size);
        [x, y, z + height / 2.0, length, width, height, wrapped(-label.rotation - FRAC_PI_2)]
            .map(|value| value as f32)
            .into()
    }

    /// A detection of the class `name` as a row of results. Its rectangle bounds the box's corners within the image.
    pub fn label(&self, detection: &Detection, name: &str) -> Label {
        let [x, y, z, length, width, height, heading] = <[f32; 7]>::from(detection.cuboid).map(f64::from);
        let rotation = wrapped(-heading - FRAC_PI_2);
        let mut label = Label {
            class: name.into(),
            truncation: -1.0,
            occlusion: -1.0,
            alpha: wrapped(rotation + y.atan2(x)),
            rect: [f64::INFINITY, f64::INFINITY, 0.0, 0.0],
            size: [length, width, height],
            foot: apply(&self.from_lidar, [x, y, z - height / 2.0]),
            rotation,
            score: Some(detection.score.into()),
        };
        for [right, forward, up] in label.upright().corners() {
            let projected = apply(&self.projection, [right, -up, forward].map(f64::from));
            for axis in 0..2 {
                let pixel = (projected[axis] / projected[2].max(LEAST_DEPTH)).clamp(0.0, self.image[axis] - 1.0);
                label.rect[axis] = label.rect[axis].min(pixel);
                label.rect[axis + 2] = label.rect[axis + 2].max(pixel);
            }
        }
        label
    }
}

fn numbers(file: &Path, line: u32, row: &str, count: usize) -> Result<Vec<f64>, DataError> {
    let damaged = |problem| DataError::damaged(Origin::line(file, line), problem);
    let form = format!("{count} numbers");
    let values: Vec<f64> = fields::split(row, count)
        .map(|field| fields::number(field, &form))
        .collect::<Result<_, _>>()
        .map_err(damaged)?;
    if values.len() != count {
        return Err(damaged(format!("has {} numbers where {count} are needed", values.len())));
    }
    Ok(values)
}

/// A flat road in the LiDAR's frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Road {
    /// Its z below the sensor.
    pub height: f32,
    /// Its rise for each metre along x and y.
    pub slope: [f32; 2],
}

impl Road {
    /// Its z at a place.
    pub fn height_at(&self, x: f32, y: f32) -> f32 {
        self.height + self.slope[0] * x + self.slope[1] * y
    }
}
