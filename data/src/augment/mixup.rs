//! Mixup: two pictures blended at the top left of a black canvas, computed only where it is asked for.

use std::ops::Range;

use rand::RngExt;
use rand_distr::Beta;

use super::Scene;
use super::window::Window;
use crate::picture::{Picture, pixel_count};
use crate::random::Random;
use crate::{Size, WeightedBox};

/// Both parameters of the beta distribution that the first picture's share is drawn from.
const CONCENTRATION: f32 = 1.5;
/// Shares are 256ths, so that blending runs in 16-bit lanes.
const WHOLE: u16 = 256;
/// The side of the grid of pixels that stands for the whole canvas.
const SAMPLE_SIDE: usize = 48;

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
        let mut pixels = Vec::with_capacity(3 * SAMPLE_SIDE * SAMPLE_SIDE);
        for y in grid(self.size().height) {
            for &x in &columns {
                self.append_row(y, x..x + 1, &mut pixels);
            }
        }
        pixels
    }

    /// The pixels of `part`, which lies inside the canvas.
    pub fn into_picture(self, part: Window) -> Picture {
        if self.second.is_none() && part.size() == self.first.size() {
            return self.first;
        }
        let mut pixels = Vec::with_capacity(3 * pixel_count(part.size()) as usize);
        for y in part.rows() {
            self.append_row(y, part.columns(), &mut pixels);
        }
        Picture::new(part.size(), pixels).expect("a window is never empty and each of its rows was appended")
    }

    fn append_row(&self, y: usize, columns: Range<usize>, pixels: &mut Vec<u8>) {
        let first = bytes_within(&self.first, y, &columns);
        let Some(second) = &self.second else {
            return pixels.extend_from_slice(first);
        };
        let second = bytes_within(second, y, &columns);
        let (first_share, second_share) = (self.first_share, WHOLE - self.first_share);
        let blend =
            move |a: u8, b: u8| ((u16::from(a) * first_share + u16::from(b) * second_share + WHOLE / 2) / WHOLE) as u8;
        let (overlap, end) = (first.len().min(second.len()), pixels.len() + 3 * columns.len());
        pixels.extend(first.iter().zip(second).map(|(&a, &b)| blend(a, b)));
        pixels.extend(first[overlap..].iter().map(|&a| blend(a, 0)));
        pixels.extend(second[overlap..].iter().map(|&b| blend(0, b)));
        pixels.resize(end, 0);
    }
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

/// As much of these columns of row `y` as the picture has.
fn bytes_within<'a>(picture: &'a Picture, y: usize, columns: &Range<usize>) -> &'a [u8] {
    let row = if y < picture.size().height as usize { picture.row(y) } else { &[] };
    row[columns.start.min(row.len())..columns.end.min(row.len())].as_flattened()
}
