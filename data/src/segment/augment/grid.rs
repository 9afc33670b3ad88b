//! The voxel that each point falls in.

use crate::cloud::{Point, bounds};

/// The most cells that a scene may span along an axis.
pub const MAX_CELLS: u32 = 65_535;

/// Each point's cell, in a grid of `voxel` metres that starts at the smallest coordinate along each axis.
///
/// Fails if the points span more than [`MAX_CELLS`].
pub fn cells(positions: &[Point], voxel: f64) -> Result<Vec<[u32; 3]>, String> {
    check_voxel(voxel)?;
    let Some([low, high]) = bounds(positions.iter().copied()) else { return Ok(Vec::new()) };
    if !positions.as_flattened().iter().all(|value| value.is_finite()) {
        return Err("the coordinates are too large to turn into metres; correct data.unit".into());
    }
    let scale = voxel.recip();
    let cell = |point: &Point| [0, 1, 2].map(|at| (f64::from(point[at]) * scale - f64::from(low[at]) * scale) as u32);
    if let Some(axis) = cell(&high).iter().position(|last| *last >= MAX_CELLS) {
        return Err(format!(
            "the scene spans {:.1} m along {}, which is over {MAX_CELLS} voxels of {voxel} m; if the files are not in \
             metres, set data.unit (0.001 for millimetres), and otherwise raise model.voxel or remove stray points",
            f64::from(high[axis]) - f64::from(low[axis]),
            ["x", "y", "z"][axis],
        ));
    }
    Ok(positions.iter().map(cell).collect())
}

pub(super) fn check_voxel(voxel: f64) -> Result<(), String> {
    if (1e-12..=1e12).contains(&voxel) {
        return Ok(());
    }
    Err(format!("model.voxel must be from 1e-12 to 1e12 metres, not {voxel}"))
}

/// The whole number at or below `value`. `f32::floor` is a library call on baseline x86-64, and several times slower.
#[inline]
pub(super) fn floor(value: f32) -> i32 {
    let truncated = value as i32;
    truncated.wrapping_sub(i32::from(value < truncated as f32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_start_at_the_minimum_and_end_at_the_limit() {
        assert_eq!(cells(&[[-1.0, 2.2, 0.0], [0.3, 2.0, 0.5]], 0.5).unwrap(), [[0, 0, 0], [2, 0, 1]]);
        assert_eq!(cells(&[], 0.5), Ok(Vec::new()));
        assert_eq!(cells(&[[0.0; 3], [0.0, 65_534.9, 0.0]], 1.0).unwrap()[1], [0, 65_534, 0]);
        let message = cells(&[[0.0; 3], [0.0, 65_535.0, 0.0]], 1.0).unwrap_err();
        assert!(["along y", "data.unit", "model.voxel"].iter().all(|part| message.contains(part)), "{message}");
    }

    #[test]
    fn numbers_that_make_no_grid_are_refused() {
        assert!(cells(&[[0.0; 3], [f32::NAN; 3]], 1.0).is_err());
        assert!([0.0, -1.0, f64::NAN].iter().all(|voxel| cells(&[[0.0; 3]], *voxel).is_err()));
    }
}
