//! Cutting a crop: its window, mirroring, turn and zoom make one map, and the frame is resampled once.

use std::ops::Range;

use rand::RngExt;
use rand_distr::StandardNormal;

use super::tint::Tint;
use super::{Crop, Sampling, either_way};
use crate::augment::happens;
use crate::picture::{Picture, pixel_count};
use crate::random::Random;
use crate::track::Mask;
use crate::track::affine::{Affine, colour_at, pixel_at};
use crate::{Rect, Size};

/// How often the jitter is drawn before a target counts as too small or too far out.
const MAX_TRIES: usize = 10;

/// A frame and its target.
pub struct View<'a> {
    pub picture: &'a Picture,
    /// Of the picture's size, with 1 on the target and 0 elsewhere.
    pub mask: Option<&'a Mask>,
    /// How the picture moves before it is cropped.
    pub pose: Affine,
    /// The target after that.
    pub rect: Rect,
}

/// What the crops of one sample share.
pub struct Cutter<'a> {
    pub sampling: &'a Sampling,
    size: Size,
    tint: Tint,
    /// Whether the training and the test frames are mirrored.
    flips: [bool; 2],
}

impl<'a> Cutter<'a> {
    pub fn new(sampling: &'a Sampling, size: Size, random: &mut Random) -> Self {
        let tint = Tint::random(sampling.colour, happens(sampling.grey, random), random);
        Self { sampling, size, tint, flips: [(); 2].map(|()| happens(sampling.flip, random)) }
    }

    /// The crop at this place in the sample; `None` if no try leaves a pixel of the target in it.
    pub fn cut(&self, view: &View<'_>, slot: usize, random: &mut Random) -> Option<Crop> {
        let (sampling, frame) = (self.sampling, view.picture.size());
        if view.rect.clipped(frame.width as f32, frame.height as f32).area() == 0.0 {
            return None;
        }
        let role = usize::from(slot >= sampling.train_frames);
        let (width, height) = (self.size.width as f32, self.size.height as f32);
        let (centre, mirror) = ((width / 2.0, height / 2.0), if self.flips[role] { -1.0 } else { 1.0 });
        (0..MAX_TRIES).find_map(|_| {
            let window = self.window(view.rect, frame, role, random);
            let stretch = [mirror * width / window.width(), height / window.height()];
            let (zoom, turn) = (either_way(sampling.zoom, random).exp(), either_way(sampling.rotate, random));
            let warp = Affine::moving(centre, [zoom; 2], turn.to_radians(), centre);
            let to_crop = Affine::moving(window.centre(), stretch, 0.0, centre).then(warp);
            let whole = to_crop.hull(view.rect);
            let seen = whole.clipped(width, height);
            (whole.is_finite() && seen.width() >= 1.0 && seen.height() >= 1.0).then(|| {
                let (mut pixels, mask) = self.resample(view, view.pose.then(to_crop).inverse(), warp.inverse());
                self.tint.apply(1.0 + either_way(sampling.brightness, random), &mut pixels);
                Crop { pixels, rect: if sampling.rotate > 0.0 || sampling.zoom > 0.0 { seen } else { whole }, mask }
            })
        })
    }

    /// The part of the frame around a jittered copy of the target.
    fn window(&self, target: Rect, frame: Size, role: usize, random: &mut Random) -> Rect {
        let Sampling { scale_jitter, centre_jitter, search, inside, .. } = *self.sampling;
        let mut factor = || (scale_jitter[role] * random.sample::<f32, _>(StandardNormal)).exp();
        let side = (target.area() * factor() * factor()).sqrt();
        let shift = centre_jitter[role].map(|jitter| either_way(jitter * side / 2.0, random));
        let mut centre = [target.centre().0 + shift[0], target.centre().1 + shift[1]];
        let shape = (self.size.width as f32 / self.size.height as f32).sqrt();
        let mut sides = [search * side * shape, search * side / shape].map(f32::ceil);
        if inside {
            let room = [frame.width as f32, frame.height as f32];
            let excess = (sides[0] / room[0]).min(sides[1] / room[1]).max(1.0);
            sides = sides.map(|side| side / excess);
            for axis in 0..2 {
                let margin = sides[axis].min(room[axis]) / 2.0;
                centre[axis] = centre[axis].max(margin).min(room[axis] - margin);
            }
        }
        Rect::from_centre(centre[0], centre[1], sides[0], sides[1])
    }

    /// What `unwarp` takes out of the crop stays black.
    fn resample(&self, view: &View<'_>, to_frame: Affine, unwarp: Affine) -> (Vec<u8>, Vec<u8>) {
        let (width, count) = (self.size.width as usize, pixel_count(self.size) as usize);
        let (mut pixels, mut ids) = (vec![0; 3 * count], vec![0; if view.mask.is_some() { count } else { 0 }]);
        for (y, row) in pixels.as_chunks_mut::<3>().0.chunks_exact_mut(width).enumerate() {
            let columns = self.covered(unwarp, y);
            let points = || columns.clone().map(to_frame.along_row(y));
            for (pixel, point) in row[columns.clone()].iter_mut().zip(points()) {
                *pixel = colour_at(view.picture, point);
            }
            let Some(mask) = view.mask else { continue };
            for (id, point) in ids[y * width..][columns.clone()].iter_mut().zip(points()) {
                *id = place_in(mask.size, pixel_at(point)).map_or(0, |place| mask.ids[place]);
            }
        }
        (pixels, ids)
    }

    /// The columns of row `y` that `unwarp` leaves in the crop.
    fn covered(&self, unwarp: Affine, y: usize) -> Range<usize> {
        let (point, width) = (unwarp.along_row(y), self.size.width as usize);
        let is_covered = |&x: &usize| place_in(self.size, pixel_at(point(x))).is_some();
        (0..width).find(is_covered).zip((0..width).rfind(is_covered)).map_or(0..0, |(first, last)| first..last + 1)
    }
}

fn place_in(size: Size, [x, y]: [i64; 2]) -> Option<usize> {
    let (width, height) = (i64::from(size.width), i64::from(size.height));
    ((0..width).contains(&x) && (0..height).contains(&y)).then(|| (y * width + x) as usize)
}
