//! The part of space that a detector sees, and its voxels.

use serde::{Deserialize, Serialize};

use super::{Sweep, position};
use crate::cloud::Point;

/// The sparse trunk halves x and y three times, and the bird's-eye network once more.
pub(super) const STRIDE: usize = 16;
/// With fewer layers than this, the trunk's last convolution has no output.
const LEAST_LAYERS: usize = 24;
const MAX_CELLS: [usize; 3] = [4096, 4096, 256];
const AXES: [&str; 3] = ["x", "y", "z"];

/// A box of space, cut into voxels.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grid {
    /// The least x, y and z, and then the greatest.
    pub range: [f32; 6],
    /// A voxel's sides along x, y and z.
    pub voxel: [f32; 3],
}

impl Grid {
    /// The number of voxels along x, y and z.
    pub fn cells(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| (self.extent(axis) / self.voxel[axis]).round() as usize)
    }

    fn extent(&self, axis: usize) -> f32 {
        self.range[axis + 3] - self.range[axis]
    }

    /// Checks that the network can run on this grid. The message gives the nearest values with which it can.
    ///
    /// Along x and y it takes a multiple of 16 cells up to 4096, and along z from 24 to 256.
    pub fn validate(&self) -> Result<(), String> {
        if !(0..3).all(|axis| self.extent(axis).is_finite() && self.extent(axis) > 0.0) {
            return Err(format!("range must be the least x, y and z and then greater ones, not {:?}", self.range));
        }
        if !self.voxel.iter().all(|side| side.is_finite() && *side > 0.0) {
            return Err(format!("voxel must be three sizes above 0, not {:?}", self.voxel));
        }
        let (cells, valid) = (self.cells(), self.nearest_valid_cells());
        let Some(axis) = (0..3).find(|&axis| cells[axis] != valid[axis]) else { return Ok(()) };
        let rule = match axis {
            2 => format!("from {LEAST_LAYERS} to {}", MAX_CELLS[axis]),
            _ => format!("a multiple of {STRIDE} from {STRIDE} to {}", MAX_CELLS[axis]),
        };
        let (mut range, mut voxel) = (self.range, self.voxel);
        for axis in (0..3).filter(|&axis| cells[axis] != valid[axis]) {
            range[axis + 3] = tidy(f64::from(range[axis]) + valid[axis] as f64 * f64::from(voxel[axis]));
            voxel[axis] = tidy(f64::from(self.extent(axis)) / valid[axis] as f64);
        }
        Err(format!(
            "range and voxel make {} cells along {}, but the network needs {rule}; use range = {range:?} or \
             voxel = {voxel:?}",
            cells[axis], AXES[axis]
        ))
    }

    fn nearest_valid_cells(&self) -> [usize; 3] {
        let cells = self.cells();
        let [x, y] = [0, 1].map(|axis| (cells[axis].clamp(STRIDE, MAX_CELLS[axis]) + STRIDE / 2) / STRIDE * STRIDE);
        [x, y, cells[2].clamp(LEAST_LAYERS, MAX_CELLS[2])]
    }

    /// Whether a point is in range as seen from above. Both ends count.
    #[inline]
    pub fn holds_xy(&self, [x, y, _]: Point) -> bool {
        (self.range[0] <= x) & (x <= self.range[3]) & (self.range[1] <= y) & (y <= self.range[4])
    }

    /// Whether a point is in range along all three axes.
    #[inline]
    pub fn holds(&self, point: Point) -> bool {
        self.holds_xy(point) && (self.range[2]..=self.range[5]).contains(&point[2])
    }

    /// The sweep as it is tested: the points in range as seen from above, in their order, and all its objects.
    pub fn filter(&self, mut sweep: Sweep) -> Sweep {
        sweep.points.retain(|point| self.holds_xy(position(*point)));
        sweep
    }

    /// Whether the range reaches about as far to both sides of the sensor, so that a mirrored scene stays in it.
    pub(super) fn is_two_sided(&self, axis: usize) -> bool {
        let (behind, ahead) = (-self.range[axis], self.range[axis + 3]);
        behind.min(ahead) >= behind.max(ahead) / 2.0
    }
}

/// Rounded to six digits, as a person would type it.
pub(super) fn tidy(value: f64) -> f32 {
    format!("{value:.5e}").parse().unwrap_or(value as f32)
}
