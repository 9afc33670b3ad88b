//! Maps that keep lines straight.

use std::array::from_fn;

use crate::cloud::Point;

/// Takes a point p, as a column, to `matrix` × p + `shift`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Affine {
    pub matrix: [[f32; 3]; 3],
    pub shift: Point,
}

impl Affine {
    pub fn linear(matrix: [[f64; 3]; 3]) -> Self {
        Self { matrix: matrix.map(|row| row.map(|entry| entry as f32)), shift: [0.0; 3] }
    }

    /// A turn about z, counter-clockwise, and a scaling.
    pub fn turn(angle: f64, scale: f64) -> Self {
        let (sin, cos) = angle.sin_cos();
        Self::linear([[scale * cos, -scale * sin, 0.0], [scale * sin, scale * cos, 0.0], [0.0, 0.0, scale]])
    }

    /// This map after a move of `centre` to the origin.
    pub fn about(self, centre: Point) -> Self {
        Self { shift: self.apply(centre.map(|value| -value)), ..self }
    }

    /// This map followed by `next`.
    pub fn then(self, next: Self) -> Self {
        let entry = |row: usize, column: usize| (0..3).map(|at| next.matrix[row][at] * self.matrix[at][column]).sum();
        Self { matrix: from_fn(|row| from_fn(|column| entry(row, column))), shift: next.apply(self.shift) }
    }

    #[inline]
    pub fn apply(&self, [x, y, z]: Point) -> Point {
        from_fn(|row| self.matrix[row][0] * x + self.matrix[row][1] * y + self.matrix[row][2] * z + self.shift[row])
    }
}
