//! From the coordinates of a dataset's files to those that a model sees.

use serde::{Deserialize, Serialize};

use super::affine::Affine;
use crate::cloud::Point;

/// How a dataset's clouds are brought into metres with z up. Weights work only in the frame they were trained in.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Frame {
    /// Metres for each unit of the files.
    pub unit: f64,
    /// The direction in the files that becomes +z. Its length does not matter.
    pub up: [f32; 3],
    /// Whether each cloud's mean is moved to the origin.
    pub centre: bool,
    /// Radians counter-clockwise about z, at test only. SoftGroup's published scores are for 0.35π.
    pub turn: f32,
}

impl Default for Frame {
    fn default() -> Self {
        Self { unit: 1.0, up: [0.0, 0.0, 1.0], centre: false, turn: 0.0 }
    }
}

impl Frame {
    /// Checks that every setting is in range. The message starts with the name of the first that is not.
    pub fn validate(&self) -> Result<(), String> {
        let Self { unit, up, turn, .. } = *self;
        if !(1e-12..=1e12).contains(&unit) {
            return Err(format!("unit must be from 1e-12 to 1e12 metres (0.001 for millimetres), not {unit}"));
        }
        if up == [0.0; 3] || !up.iter().all(|value| value.is_finite()) {
            return Err(format!("up must be a direction, such as [0, 0, 1], not {up:?}"));
        }
        if !turn.is_finite() {
            return Err(format!("turn must be a finite number of radians, not {turn}"));
        }
        Ok(())
    }

    /// A cloud's points in metres, upright, and centred if that is asked for.
    pub fn place(&self, positions: &[Point]) -> Vec<Point> {
        let placement = self.placement(positions);
        positions.iter().map(|point| placement.apply(*point)).collect()
    }

    /// As [`place`](Self::place), followed by the turn.
    pub fn place_for_test(&self, positions: &[Point]) -> Vec<Point> {
        let placement = self.placement(positions).then(Affine::turn(self.turn.into(), 1.0));
        positions.iter().map(|point| placement.apply(*point)).collect()
    }

    pub(super) fn placement(&self, positions: &[Point]) -> Affine {
        let upright = Affine::linear(righting(self.up).map(|row| row.map(|entry| entry * self.unit)));
        if self.centre { upright.about(mean(positions)) } else { upright }
    }
}

/// The shortest rotation that takes `up` to +z.
fn righting(up: [f32; 3]) -> [[f64; 3]; 3] {
    let [x, y, z] = up.map(f64::from);
    let (sin, cos) = x.hypot(y).atan2(z).sin_cos();
    // The level direction in which `up` leans. If it is straight up or down, any will do.
    let [x, y] = if [x, y] == [0.0; 2] { [0.0, 1.0] } else { [x / x.hypot(y), y / x.hypot(y)] };
    [
        [1.0 + (cos - 1.0) * x * x, (cos - 1.0) * x * y, -sin * x],
        [(cos - 1.0) * x * y, 1.0 + (cos - 1.0) * y * y, -sin * y],
        [sin * x, sin * y, cos],
    ]
}

fn mean(points: &[Point]) -> Point {
    let total = points.iter().fold([0.0; 3], |total, point| [0, 1, 2].map(|at| total[at] + f64::from(point[at])));
    total.map(|total| (total / points.len().max(1) as f64) as f32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cloud::squared_distance;
    use crate::segment::augment::cells;

    #[test]
    fn up_becomes_z_without_mirroring() {
        for up in [[0.0, 0.0, 2.0], [0.0, 0.0, -1.0], [0.0, -0.8, -0.6], [3.0, 0.0, 0.0], [1.0, -2.0, 3.0]] {
            let points = [up, [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
            let placed = Frame { up, unit: 2.0, ..Frame::default() }.place(&points);
            let [top, x, y, z] = placed[..] else { unreachable!() };
            assert!(squared_distance(top, [0.0, 0.0, 2.0 * squared_distance(up, [0.0; 3]).sqrt()]) < 1e-10);
            let cross = [(1, 2), (2, 0), (0, 1)].map(|(a, b)| (x[a] * y[b] - x[b] * y[a]) / 2.0);
            assert!(squared_distance(cross, z) < 1e-10 && (squared_distance(x, y) - 8.0).abs() < 1e-5, "{up:?}");
        }
    }

    #[test]
    fn centring_comes_before_the_turn_which_training_does_not_get() {
        let frame = Frame { centre: true, turn: std::f32::consts::FRAC_PI_2, ..Frame::default() };
        let points = [[1.0, 5.0, 2.0], [3.0, 5.0, 4.0]];
        assert_eq!(frame.place(&points), [[-1.0, 0.0, -1.0], [1.0, 0.0, 1.0]]);
        assert!(squared_distance(frame.place_for_test(&points)[1], [0.0, 1.0, 1.0]) < 1e-10);
        assert!(frame.place_for_test(&[]).is_empty());
    }

    /// Points of a scene that went through the authors' code. The first three hold its minima.
    #[test]
    fn positions_and_cells_are_those_of_the_original() {
        let rows: [(Point, Point, [u32; 3]); 6] = [
            ([0.072162606, 1.8796177, 0.8016723], [-1.6419905, 0.9176259, 0.8016723], [0, 37, 38]),
            ([0.12412614, 0.12972018, 1.7578692], [-0.05922944, 0.16948892, 1.7578692], [79, 0, 85]),
            ([2.4578161, 0.9889719, 0.040014144], [0.23464477, 2.638914, 0.040014144], [93, 123, 0]),
            ([2.8398862, 1.1850203, 1.007988], [0.2334205, 3.068345, 1.007988], [93, 144, 48]),
            ([2.7412863, 1.2135438, 1.1209807], [0.1632425, 2.9934413, 1.1209807], [90, 141, 54]),
            ([2.1676397, 1.7823011, 1.6865437], [-0.603954, 2.7405288, 1.6865437], [51, 128, 82]),
        ];
        let frame = Frame { turn: 0.35 * std::f32::consts::PI, ..Frame::default() };
        let placed = frame.place_for_test(&rows.map(|row| row.0));
        assert!(placed.iter().zip(rows).all(|(ours, row)| squared_distance(*ours, row.1) < 1e-11));
        assert_eq!(cells(&placed, 0.02).unwrap(), rows.map(|row| row.2));
    }

    #[test]
    fn a_setting_out_of_range_is_named() {
        let good = Frame::default();
        assert_eq!(good.validate(), Ok(()));
        for (name, frame) in [
            ("unit", Frame { unit: 0.0, ..good }),
            ("up", Frame { up: [0.0; 3], ..good }),
            ("up", Frame { up: [0.0, f32::NAN, 1.0], ..good }),
            ("turn", Frame { turn: f32::INFINITY, ..good }),
        ] {
            assert!(frame.validate().unwrap_err().starts_with(name));
        }
    }
}
