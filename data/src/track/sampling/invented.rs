//! Targets made up from any part of a frame, so that a few videos give endless different ones.

use rand::RngExt;

use super::crop::{Cutter, View};
use super::{Crop, either_way};
use crate::Rect;
use crate::picture::Picture;
use crate::random::Random;
use crate::track::affine::{Affine, colour_at, fixed};
use crate::track::blob::Blob;
use crate::track::{DataError, Sequence};

/// The root of a target's area, as a share of the frame's shorter side.
const SIDES: [f32; 2] = [0.04, 0.4];
/// The most that the logarithm of each side strays from that, and then from crop to crop.
const MAX_ELONGATION: f32 = 0.5;
const MAX_STRETCH: f32 = 0.15;
/// In radians. A rectangle's box does not follow the turn, so that must stay small.
const MAX_RECTANGLE_TURN: f32 = 0.1;
const MAX_BLOB_TURN: f32 = 0.3;
/// A blob's outline lies well inside its box, so that is drawn larger.
const BLOB_GROWTH: f32 = 1.3;
const MAX_TRIES: usize = 20;
/// Texture is the mean step in brightness between neighbours on a grid of this many points each way.
const GRID: usize = 8;
const MIN_TEXTURE: u32 = 4;

/// A textured rectangle of one frame, which is stretched and turned a little for each crop.
pub fn rectangle(
    cutter: &Cutter<'_>,
    sequence: &Sequence,
    random: &mut Random,
) -> Result<Option<Vec<Crop>>, DataError> {
    let picture = sequence.frame(random.random_range(0..sequence.len()))?;
    let Some(target) = textured(&picture, 1.0, random) else { return Ok(None) };
    let centre = target.centre();
    let crop = |slot| {
        let stretch = stretch(random);
        let pose = Affine::moving(centre, stretch, either_way(MAX_RECTANGLE_TURN, random), centre);
        let rect = Affine::moving(centre, stretch, 0.0, centre).hull(target);
        cutter.cut(&View { picture: &picture, mask: None, pose, rect }, slot, random)
    };
    Ok((0..cutter.sampling.frames()).map(crop).collect())
}

/// A blob from one frame, which lies elsewhere on another for each crop.
pub fn blob(
    cutter: &Cutter<'_>,
    sequence: &Sequence,
    with_masks: bool,
    random: &mut Random,
) -> Result<Option<Vec<Crop>>, DataError> {
    let [from, onto] = [(); 2].map(|()| random.random_range(0..sequence.len()));
    let texture = sequence.frame(from)?;
    let background = if from == onto { texture.clone() } else { sequence.frame(onto)? };
    let Some(place) = textured(&texture, BLOB_GROWTH, random) else { return Ok(None) };
    let blob = Blob::random(&texture, place, random);
    let (size, side) = (background.size(), place.area().sqrt());
    let home = [size.width, size.height].map(|room| room as f32 * (0.5 + either_way(0.3, random)));
    let crop = |slot| {
        let [x, y] = home.map(|value| value + either_way(side / 2.0, random));
        let pose = Affine::moving(place.centre(), stretch(random), either_way(MAX_BLOB_TURN, random), (x, y));
        let mut picture = background.clone();
        let mask = blob.paste(pose, &mut picture);
        let view = View {
            picture: &picture,
            mask: with_masks.then_some(&mask),
            pose: Affine::IDENTITY,
            rect: mask.tight_box(1)?,
        };
        cutter.cut(&view, slot, random)
    };
    Ok((0..cutter.sampling.frames()).map(crop).collect())
}

fn stretch(random: &mut Random) -> [f32; 2] {
    [(); 2].map(|()| either_way(MAX_STRETCH, random).exp())
}

/// A random box inside the picture that is not flat.
fn textured(picture: &Picture, growth: f32, random: &mut Random) -> Option<Rect> {
    let (width, height) = (picture.size().width as f32, picture.size().height as f32);
    let draw = |_| {
        let side = growth * width.min(height) * SIDES[0] * (SIDES[1] / SIDES[0]).powf(random.random());
        let elongation = either_way(MAX_ELONGATION, random).exp();
        let (across, down) = (side * elongation, side / elongation);
        let (x, y) = ((width - across) * random.random::<f32>(), (height - down) * random.random::<f32>());
        Rect::new(x, y, x + across, y + down)
    };
    (0..MAX_TRIES).map(draw).find(|&rect| is_textured(picture, rect))
}

/// Both ways, since a target could slide unseen along stripes.
fn is_textured(picture: &Picture, rect: Rect) -> bool {
    let share = |step: usize| step as f32 / GRID as f32;
    let level = |x: usize, y: usize| {
        let point = [rect.x1 + share(x) * rect.width(), rect.y1 + share(y) * rect.height()];
        colour_at(picture, fixed(point)).map(u32::from).iter().sum::<u32>() / 3
    };
    [(1, 0), (0, 1)].into_iter().all(|(right, down)| {
        let points = (0..GRID * GRID).map(|at| (at % GRID, at / GRID));
        points.map(|(x, y)| level(x, y).abs_diff(level(x + right, y + down))).sum::<u32>()
            >= MIN_TEXTURE * (GRID * GRID) as u32
    })
}
