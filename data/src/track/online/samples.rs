//! The augmented samples that a classifier first learns from.

use rand::RngExt;

use super::target::{Placement, each};
use super::window::{Tap, Window};
use crate::Size;
use crate::picture::Picture;
use crate::random::Random;

/// How many patches DiMP starts with.
pub const DIMP_VIEWS: usize = 5 + (INSTANCE_VIEWS.len() - 1) + ROTATIONS.len();
/// What RTS's instance learner starts with.
pub const INSTANCE_VIEWS: [View; 5] =
    [View::Plain, View::Flipped, View::Blurred([1.0, 3.0]), View::Blurred([3.0, 1.0]), View::Blurred([2.0, 2.0])];
const ROTATIONS: [f32; 4] = [10.0, -10.0, 45.0, -45.0];

/// A way to alter a sample.
#[derive(Clone, Copy, Debug)]
pub enum View {
    Plain,
    Flipped,
    /// By a Gaussian with these deviations in x and y.
    Blurred([f32; 2]),
    /// By these degrees, anticlockwise on screen.
    Rotated(f32),
}

/// How many pixels the content moves right and down.
pub type Shift = [i32; 2];

/// What DiMP starts with. Only the plain views are shifted if there is no generator.
pub fn dimp_views(crop: Size, mut random: Option<&mut Random>) -> Vec<(View, Shift)> {
    let sides = [crop.width as i32, crop.height as i32];
    let [x, y] = sides.map(|side| side * 3 / 10);
    let plain = [[0, 0], [x, y], [x, -y], [-x, y], [-x, -y]].map(|shift| (View::Plain, shift));
    let altered = INSTANCE_VIEWS[1..].iter().copied().chain(ROTATIONS.map(View::Rotated));
    let mut shift = || sides.map(|side| random.as_mut().map_or(0, |random| random.random_range(-side / 6..=side / 6)));
    plain.into_iter().chain(altered.map(|view| (view, shift()))).collect()
}

/// A patch with twice the sides of a sample, so that shifts and rotations bring in real surroundings.
pub struct Surroundings {
    pixels: Vec<f32>,
    width: usize,
    height: usize,
}

impl Surroundings {
    pub fn cut(frame: &Picture, Placement { centre, scale, crop }: Placement) -> Self {
        let size = Size::new(2 * crop.width, 2 * crop.height);
        let pixels = Window::around(centre, scale, size, frame.size()).cut(frame);
        Self { pixels, width: size.width as usize, height: size.height as usize }
    }

    /// The middle of the altered surroundings. The shift and a blur's reach together are at most half a sample.
    pub fn sample(&self, view: View, shift: Shift) -> Vec<f32> {
        let [left, top] = each(|axis| ([self.width, self.height][axis] as i32 / 4 - shift[axis]) as usize);
        let (columns, rows) = (left..left + self.width / 2, top..top + self.height / 2);
        let mut sample = Vec::with_capacity(self.pixels.len() / 4);
        match view {
            View::Plain => rows.for_each(|y| sample.extend_from_slice(self.row(y)[columns.clone()].as_flattened())),
            View::Flipped => {
                rows.for_each(|y| sample.extend(self.row(y).iter().rev().skip(left).take(columns.len()).flatten()));
            }
            View::Blurred(deviations) => {
                let [across, down] = deviations.map(gaussian);
                let wider = left - across.len() / 2..columns.end + across.len() / 2;
                for y in rows {
                    let above = y - down.len() / 2;
                    let line = weighted_sum(&down, |tap| self.row(above + tap)[wider.clone()].as_flattened());
                    sample.extend(weighted_sum(&across, |tap| &line[3 * tap..][..3 * columns.len()]));
                }
            }
            View::Rotated(degrees) => {
                let (sin, cos) = degrees.to_radians().sin_cos();
                let [cx, cy] = [self.width, self.height].map(|side| (side - 1) as f32 / 2.0);
                for dy in rows.map(|y| y as f32 - cy) {
                    for dx in columns.clone().map(|x| x as f32 - cx) {
                        sample.extend(self.between(cx + cos * dx - sin * dy, cy + sin * dx + cos * dy));
                    }
                }
            }
        }
        sample
    }

    fn row(&self, y: usize) -> &[[f32; 3]] {
        &self.pixels.as_chunks().0[y * self.width..][..self.width]
    }

    fn between(&self, x: f32, y: f32) -> [f32; 3] {
        let (across, down) = (Tap::at(x, self.width), Tap::at(y, self.height));
        let (upper, lower) = (self.row(down.before), self.row(down.after));
        std::array::from_fn(|channel| {
            let along = |row: &[[f32; 3]]| across.blend(row[across.before][channel], row[across.after][channel]);
            down.blend(along(upper), along(lower))
        })
    }
}

fn gaussian(deviation: f32) -> Vec<f32> {
    let radius = (2.0 * deviation).ceil() as i32;
    let kernel = (-radius..=radius).map(|offset| (-0.5 * (offset as f32 / deviation).powi(2)).exp());
    let total: f32 = kernel.clone().sum();
    kernel.map(|weight| weight / total).collect()
}

fn weighted_sum<'a>(weights: &[f32], line: impl Fn(usize) -> &'a [f32]) -> Vec<f32> {
    let mut sums = vec![0.0; line(0).len()];
    for (tap, weight) in weights.iter().enumerate() {
        sums.iter_mut().zip(line(tap)).for_each(|(sum, value)| *sum += weight * value);
    }
    sums
}
