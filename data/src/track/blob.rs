//! Smooth random shapes, cut from one picture and pasted onto another.

use std::array::from_fn;
use std::f32::consts::TAU;

use rand::RngExt;

use super::Mask;
use super::affine::{Affine, colour_at, fixed};
use crate::Rect;
use crate::picture::Picture;
use crate::random::Random;

const DIRECTIONS: usize = 256;
/// The most that each of the outline's three waves takes from the radius or adds to it.
const MAX_WAVE: f32 = 0.18;

/// A shape within a box of its texture.
pub(crate) struct Blob<'a> {
    texture: &'a Picture,
    place: Rect,
    /// The outline's distance from the centre in each direction, as a share of the ellipse that fills the box.
    radii: [f32; DIRECTIONS],
}

impl<'a> Blob<'a> {
    pub fn random(texture: &'a Picture, place: Rect, random: &mut Random) -> Self {
        let waves =
            [2.0, 3.0, 5.0].map(|count| (count, MAX_WAVE * random.random::<f32>(), TAU * random.random::<f32>()));
        let most = 1.0 + waves.iter().map(|wave| wave.1).sum::<f32>();
        let radii = from_fn(|direction| {
            let angle = TAU * direction as f32 / DIRECTIONS as f32;
            (1.0 + waves.iter().map(|(count, height, phase)| height * (count * angle + phase).cos()).sum::<f32>())
                / most
        });
        Self { texture, place, radii }
    }

    /// Paints it where `pose` takes it from its texture, with a soft edge, and gives its mask with id 1.
    pub fn paste(&self, pose: Affine, picture: &mut Picture) -> Mask {
        let (size, back) = (picture.size(), pose.inverse());
        let mut mask = Mask::empty(size);
        let (centre, half) = (self.place.centre(), [self.place.width() / 2.0, self.place.height() / 2.0]);
        let reach = pose.hull(self.place).clipped(size.width as f32, size.height as f32);
        for y in reach.y1 as usize..reach.y2.ceil() as usize {
            for x in reach.x1 as usize..reach.x2.ceil() as usize {
                let point = back.apply(x as f32 + 0.5, y as f32 + 0.5);
                let (across, down) = ((point[0] - centre.0) / half[0], (point[1] - centre.1) / half[1]);
                let direction = ((down.atan2(across) / TAU + 1.0) * DIRECTIONS as f32) as usize % DIRECTIONS;
                let depth = (self.radii[direction] - (across * across + down * down).sqrt()) * half[0].min(half[1]);
                let cover = (depth + 0.5).min(1.0);
                if cover > 0.0 {
                    let (paint, pixel) = (colour_at(self.texture, fixed(point)), &mut picture.row_mut(y)[x]);
                    *pixel = from_fn(|at| (f32::from(pixel[at]) * (1.0 - cover) + f32::from(paint[at]) * cover) as u8);
                    mask.ids[y * size.width as usize + x] = (depth > 0.0).into();
                }
            }
        }
        mask
    }
}
