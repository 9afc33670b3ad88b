//! Mixup: two pictures blended at the top left of a black canvas, computed only where it is asked for.

use std::ops::Range;

use rand::RngExt;
use rand_distr::Beta;

use super::Scene;
use super::window::Window;
use crate::picture::Picture;
use crate::random::Random;
use crate::{Size, WeightedBox};

/// Both parameters of the beta distribution that the first picture's share is drawn from.
const CONCENTRATION: f32 = 1.5;
/// Shares are 256ths, so that blending runs in 16-bit lanes.
const WHOLE: u16 = 256;
/// The side of the grid of pixels that stands for the whole canvas.
const SAMPLE_SIDE: usize = 48;
const BLACK: [u8; 3] = [0; 3];

/// One picture, or two and the shares to blend them in.
pub(super) struct Mix {
    first: Picture,
    second: Option<Picture>,
    first_share: u16,
}

impl Mix {
    /// Draws the shares. Also gives the boxes of both scenes, each clipped to its picture and weighted by its share.
    pub fn draw(scene: Scene, partner: Option<Scene>, random: &mut Random) -> (Self, Vec<WeightedBox>) {
        let first_share = if partner.is_some() { draw_share(random) } else { WHOLE };
        let mut boxes: Vec<_> = weighted(&scene, first_share).collect();
        boxes.extend(partner.iter().flat_map(|partner| weighted(partner, WHOLE - first_share)));
        (Self { first: scene.picture, second: partner.map(|partner| partner.picture), first_share }, boxes)
    }

    /// The size of the canvas: as wide and as tall as the larger picture.
    pub fn size(&self) -> Size {
        let (first, second) = (self.first.size(), self.second.as_ref().unwrap_or(&self.first).size());
        Size::new(first.width.max(second.width), first.height.max(second.height))
    }

    /// The bytes of an even grid of pixels over the whole canvas, for statistics.
    pub fn sample(&self) -> Vec<u8> {
        let grid = |side: u32| {
            let points = SAMPLE_SIDE.min(side as usize);
            (0..points).map(move |point| (2 * point + 1) * side as usize / (2 * points))
        };
        let columns: Vec<usize> = grid(self.size().width).collect();
        let sample = |picture: &Picture| -> Vec<u8> {
            let rows = grid(self.size().height).map(|y| row_or_nothing(picture, y));
            let pixels = rows.flat_map(|row| columns.iter().map(|&x| row.get(x).copied().unwrap_or(BLACK)));
            pixels.collect::<Vec<_>>().into_flattened()
        };
        let mut bytes = sample(&self.first);
        if let Some(second) = &self.second {
            blend(&mut bytes, &sample(second), self.first_share);
        }
        bytes
    }

    /// The pixels of `part`, which lies inside the canvas.
    pub fn into_picture(self, part: Window) -> Picture {
        let mut picture = cut_out(self.first, part);
        if let Some(second) = &self.second {
            for (part_y, y) in part.rows().enumerate() {
                let row = picture.row_mut(part_y).as_flattened_mut();
                blend(row, bytes_within(second, y, part.columns()), self.first_share);
            }
        }
        picture
    }
}

/// Blends `second` into `first`. Where `second` ends early, it counts as black.
fn blend(first: &mut [u8], second: &[u8], first_share: u16) {
    let second_share = WHOLE - first_share;
    let mix = |a: u8, b: u8| ((u16::from(a) * first_share + u16::from(b) * second_share + WHOLE / 2) / WHOLE) as u8;
    let (overlap, rest) = first.split_at_mut(second.len());
    overlap.iter_mut().zip(second).for_each(|(a, &b)| *a = mix(*a, b));
    rest.iter_mut().for_each(|a| *a = mix(*a, 0));
}

/// The pixels of `part`, black where it reaches beyond the picture's right or bottom edge.
fn cut_out(picture: Picture, part: Window) -> Picture {
    let (whole, size) = (picture.size(), part.size());
    if Window::whole(whole).intersection(part) != Some(part) {
        let mut padded = Picture::filled(size, BLACK);
        for (part_y, y) in part.rows().enumerate() {
            let bytes = bytes_within(&picture, y, part.columns());
            padded.row_mut(part_y).as_flattened_mut()[..bytes.len()].copy_from_slice(bytes);
        }
        return padded;
    }
    if size == whole {
        return picture;
    }
    // In place, because the page faults of a fresh buffer cost more than the copying.
    let (mut bytes, length) = (picture.into_pixels(), 3 * size.width as usize);
    for (part_y, y) in part.rows().enumerate() {
        let start = 3 * (y * whole.width as usize + part.columns().start);
        bytes.copy_within(start..start + length, part_y * length);
    }
    bytes.truncate(length * size.height as usize);
    Picture::new(size, bytes).expect("a window is never empty")
}

/// Never all or nothing, which would leave boxes on an invisible picture.
fn draw_share(random: &mut Random) -> u16 {
    let share = random.sample(Beta::new(CONCENTRATION, CONCENTRATION).expect("the parameters are positive"));
    ((share * f32::from(WHOLE)).round() as u16).clamp(1, WHOLE - 1)
}

fn weighted(scene: &Scene, share: u16) -> impl Iterator<Item = WeightedBox> {
    let Size { width, height } = scene.picture.size();
    scene.boxes.iter().filter(|labelled| labelled.rect.is_finite()).filter_map(move |labelled| {
        let rect = labelled.rect.clipped(width as f32, height as f32);
        let weight = labelled.weight * f32::from(share) / f32::from(WHOLE);
        (rect.area() > 0.0).then_some(WeightedBox { rect, weight, ..*labelled })
    })
}

fn row_or_nothing(picture: &Picture, y: usize) -> &[[u8; 3]] {
    if y < picture.size().height as usize { picture.row(y) } else { &[] }
}

/// As much of these columns of row `y` as the picture has.
fn bytes_within(picture: &Picture, y: usize, columns: Range<usize>) -> &[u8] {
    let row = row_or_nothing(picture, y);
    row[columns.start.min(row.len())..columns.end.min(row.len())].as_flattened()
}
