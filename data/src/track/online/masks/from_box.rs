//! A first mask from a box, by a network that sees the box's surroundings.

use super::field::Field;
use crate::picture::{Picture, pixel_count};
use crate::track::Mask;
use crate::track::online::error::{TrackError, check_first_box, check_output};
use crate::track::online::target::{Scales, Target};
use crate::track::online::window::Window;
use crate::{Rect, Size};

const SEARCH_FACTOR: f32 = 4.0;

/// The pixels of `frame` within `rect` that a `network` takes for the object, row by row. There may be none.
///
/// It is given a patch of the size `crop` and the box as a mask of that, and answers with a logit for each pixel.
pub fn mask_from_box<E>(
    frame: &Picture,
    rect: Rect,
    crop: Size,
    network: impl FnOnce(&[f32], &[f32]) -> Result<Vec<f32>, E>,
) -> Result<Vec<bool>, TrackError<E>> {
    let size = frame.size();
    check_first_box(rect, size)?;
    let filled: Vec<bool> = Mask::filled(size, rect).ids.iter().map(|id| *id == 1).collect();
    let given = Field::of_mask(&filled, size).ok_or(TrackError::EmptyMask)?;
    let target = Target::of(given.region.rect());
    let window = Window::around(target.centre, Scales::new(target.size, SEARCH_FACTOR, crop, size).first, crop, size);
    let logits = network(&window.cut(frame), &given.cut(&window)).map_err(TrackError::Model)?;
    check_output("first mask's logits", &logits, pixel_count(crop) as usize)?;
    let ids = super::merge::compete(&mut [&mut Field::pasted(&logits, window.placement(), size)], size);
    Ok(ids.into_iter().zip(filled).map(|(id, is_inside)| id == 1 && is_inside).collect())
}
