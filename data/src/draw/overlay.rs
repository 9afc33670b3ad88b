//! Tracked objects on a frame.

use super::{Area, class_colour, outline, zoom};
use crate::Rect;
use crate::picture::Picture;
use crate::track::Mask;

/// The frame with each object's box and mask in a colour of its own. Box `k` goes with the id `k + 1`.
///
/// A mask of another size than the frame is not drawn.
pub fn overlay(frame: &Picture, boxes: &[Option<Rect>], mask: Option<&Mask>) -> Picture {
    let mut picture = frame.clone();
    if let Some(mask) = mask.filter(|mask| mask.size == frame.size()) {
        let colours: Vec<[u8; 3]> = (0..Mask::VOID - 1).map(|object| class_colour(object.into())).collect();
        for (pixel, id) in picture.pixels_mut().as_chunks_mut::<3>().0.iter_mut().zip(&mask.ids) {
            if let Some(colour) = id.checked_sub(1).and_then(|object| colours.get(usize::from(object))) {
                *pixel = std::array::from_fn(|channel| pixel[channel].midpoint(colour[channel]));
            }
        }
    }
    for (object, rect) in (0..).zip(boxes) {
        if let Some(area) = rect.and_then(|rect| Area::of(rect, frame)) {
            outline(&mut picture, area, 2 * zoom(frame), class_colour(object));
        }
    }
    picture
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Size;

    #[test]
    fn a_box_is_outlined_and_its_mask_tinted_alike() {
        let (frame, rect) = (Picture::filled(Size::new(40, 20), [0; 3]), Rect::new(10.0, 2.0, 30.0, 18.0));
        let drawn = overlay(&frame, &[Some(rect), None], Some(&Mask::filled(frame.size(), rect)));
        let colour = class_colour(0);
        assert_eq!([9, 10, 20].map(|x| drawn.row(10)[x]), [[0; 3], colour, colour.map(|value| value / 2)]);
    }
}
