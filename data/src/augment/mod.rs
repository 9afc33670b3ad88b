//! YOLOv3's training augmentation: mixup, colour distortion, expansion, cropping, flipping and resizing.
//!
//! The result is that of doing those steps in turn, but the work runs in another order. Expansion and cropping only
//! move a window, so they are drawn first, from the boxes alone. Only the pixels inside that window are then mixed and
//! resized, and their colours are changed on whichever side of the resize has fewer of them.

mod colour;
mod mixup;
#[cfg(test)]
mod tests;
mod window;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use self::colour::Distortion;
use self::mixup::Mix;
use self::window::Window;
use crate::picture::{Filter, Picture, at_least_one_pixel, pixel_count};
use crate::random::Random;
use crate::{Rect, Size, WeightedBox};

/// The colour around an expanded picture: ImageNet's mean, which normalisation turns into zero.
pub const FILL: [u8; 3] = [124, 116, 104];

/// Beyond this, an expanded picture would be a speck at any input size.
const EXPAND_LIMIT: f64 = 32.0;

/// A picture and the boxes in it.
#[derive(Clone, Debug, PartialEq)]
pub struct Scene {
    /// The pixels.
    pub picture: Picture,
    /// The boxes, in the picture's pixels.
    pub boxes: Vec<WeightedBox>,
}

/// How often and how strongly each step is applied. The default is the chain of PaddleDetection's YOLOv3.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Augmentation {
    /// The probability of blending in a second image. The caller draws it, as the caller loads that image.
    pub mixup: f64,
    /// The probability of each of the four changes: brightness, contrast, saturation and hue.
    pub distort: f64,
    /// The probability of placing the image on a larger canvas, which shrinks its objects.
    pub expand: f64,
    /// The most that the canvas's sides exceed the image's by, as a factor from 1 to 32.
    pub expand_max: f64,
    /// The probability of searching for a crop. The search itself may settle on none.
    pub crop: f64,
    /// The smallest crop, as the square root of its share of the area.
    pub crop_min_scale: f64,
    /// The probability of mirroring left and right.
    pub flip: f64,
}

impl Default for Augmentation {
    fn default() -> Self {
        Self { mixup: 1.0, distort: 0.5, expand: 0.5, expand_max: 4.0, crop: 1.0, crop_min_scale: 0.3, flip: 0.5 }
    }
}

impl Augmentation {
    /// Checks that every setting is in range. The message starts with the name of the first that is not.
    pub fn validate(&self) -> Result<(), String> {
        let Self { mixup, distort, expand, expand_max, crop, crop_min_scale, flip } = *self;
        check_probabilities(&[
            ("mixup", mixup),
            ("distort", distort),
            ("expand", expand),
            ("crop", crop),
            ("flip", flip),
        ])?;
        if !(1.0..=EXPAND_LIMIT).contains(&expand_max) {
            return Err(format!("expand_max must be from 1 to {EXPAND_LIMIT}, not {expand_max}"));
        }
        if !(crop_min_scale > 0.0 && crop_min_scale <= 1.0) {
            return Err(format!("crop_min_scale must be above 0 and at most 1, not {crop_min_scale}"));
        }
        Ok(())
    }

    /// Augments `scene`, mixed with `partner` if there is one, and stretches it to `size`.
    ///
    /// A pure function of its arguments. The boxes that come out lie inside the new picture and have an area; a scene
    /// that had such a box keeps at least one.
    pub fn apply(
        &self,
        scene: Scene,
        partner: Option<Scene>,
        size: Size,
        filter: Filter,
        random: &mut Random,
    ) -> Scene {
        let size = at_least_one_pixel(size);
        let (mix, mut boxes) = Mix::draw(scene, partner, random);
        let distortion = Distortion::draw(self.distort, || mix.sample(), random);
        let content = Window::whole(mix.size());
        let mut window = content;
        if happens(self.expand, random) {
            window = window.expanded(self.expand_max.clamp(1.0, EXPAND_LIMIT), random);
        }
        if happens(self.crop, random) {
            window = window.cropped(&boxes, self.crop_min_scale, random);
        }
        let flip = happens(self.flip, random);

        let Some(visible) = window.intersection(content) else {
            return Scene { picture: Picture::filled(size, FILL), boxes: Vec::new() };
        };
        let place = window.project(visible, size);
        let mut patch = resize_and_distort(mix.into_picture(visible), place.size(), filter, &distortion);
        if flip {
            mirror(&mut patch);
        }
        let picture = surround(patch, if flip { place.mirrored(size) } else { place }, size);

        boxes.retain_mut(|labelled| {
            let kept = window.keeps(&labelled.rect);
            let rect = visible.transfer(&labelled.rect, place);
            labelled.rect = if flip { mirrored(rect, size.width as f32) } else { rect };
            kept && labelled.rect.area() > 0.0
        });
        Scene { picture, boxes }
    }
}

pub(crate) fn check_probabilities(settings: &[(&str, f64)]) -> Result<(), String> {
    match settings.iter().find(|(_, value)| !(0.0..=1.0).contains(value)) {
        Some((name, value)) => Err(format!("{name} is a probability and must be from 0 to 1, not {value}")),
        None => Ok(()),
    }
}

fn resize_and_distort(mut picture: Picture, size: Size, filter: Filter, distortion: &Distortion) -> Picture {
    let grows = pixel_count(picture.size()) < pixel_count(size);
    if grows {
        distortion.apply(picture.pixels_mut());
    }
    if picture.size() != size {
        picture = picture.resized(size, filter);
    }
    if !grows {
        distortion.apply(picture.pixels_mut());
    }
    picture
}

/// A picture of `size` with `patch` at `place` and the fill colour around it.
fn surround(patch: Picture, place: Window, size: Size) -> Picture {
    if patch.size() == size {
        return patch;
    }
    let mut picture = Picture::filled(size, FILL);
    for (patch_y, y) in place.rows().enumerate() {
        picture.row_mut(y)[place.columns()].copy_from_slice(patch.row(patch_y));
    }
    picture
}

pub(crate) fn mirror(picture: &mut Picture) {
    for y in 0..picture.size().height as usize {
        picture.row_mut(y).reverse();
    }
}

fn mirrored(rect: Rect, width: f32) -> Rect {
    Rect::new(width - rect.x2, rect.y1, width - rect.x1, rect.y2)
}

// Unlike `random_bool` and `random_range`, these two panic neither on an empty range nor on unvalidated settings.

pub(crate) fn happens(probability: f64, random: &mut Random) -> bool {
    random.random::<f64>() < probability
}

pub(crate) fn uniform(low: f64, high: f64, random: &mut Random) -> f64 {
    low + (high - low) * random.random::<f64>()
}
