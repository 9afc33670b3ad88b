//! Drawing results: detections and tracks onto a picture, ranked matches side by side, and point clouds from above.

mod overhead;
mod overlay;
mod strip;

use std::convert::Infallible;

use embedded_graphics::mono_font::iso_8859_1::FONT_7X13_BOLD;
use embedded_graphics::mono_font::{MonoFont, MonoTextStyle};
use embedded_graphics::pixelcolor::BinaryColor;
use embedded_graphics::prelude::{DrawTarget, Drawable, OriginDimensions, Pixel, Point};
use embedded_graphics::text::{Baseline, Text};
pub use overhead::overhead;
pub use overlay::overlay;
pub use strip::{MAX_MATCHES, Match, ranked_strip};

use crate::picture::Picture;
use crate::{Detection, Rect};

const FONT: &MonoFont = &FONT_7X13_BOLD;
/// Lines and letters grow by a pixel for about this many pixels of the picture's mean side.
const SIDE_PER_ZOOM: u64 = 600;
const MAX_NAME_LENGTH: usize = 40;
/// A label's space to the left and right of its text, before zooming.
const MARGIN: usize = 2;

/// Outlines each detection in its class's colour and labels it "name 0.93", the highest scores on top. A score of NaN is left out.
///
/// Boxes are clipped to the picture, and left out if they are wholly outside or not finite. The font has Latin-1 only,
/// so a class whose name needs more, or that has no name, is shown by its index.
pub fn detections(picture: &mut Picture, detections: &[Detection], classes: &[String]) {
    let zoom = zoom(picture);
    let mut visible: Vec<(Area, &Detection)> =
        detections.iter().filter_map(|detection| Some((Area::of(detection.rect, picture)?, detection))).collect();
    visible.sort_by(|(_, a), (_, b)| a.score.total_cmp(&b.score));
    for (area, detection) in &visible {
        outline(picture, *area, 2 * zoom, class_colour(detection.class));
    }
    // Labels come last so that no line crosses one.
    for (area, detection) in &visible {
        label(picture, *area, &caption(detection, classes), zoom, class_colour(detection.class));
    }
}

fn zoom(picture: &Picture) -> usize {
    let size = picture.size();
    let mean_side = (u64::from(size.width) + u64::from(size.height)) / 2;
    ((mean_side + SIDE_PER_ZOOM / 2) / SIDE_PER_ZOOM).max(1) as usize
}

/// A bright colour for a class or an instance. Steps of the golden angle keep the hues of any few far apart.
pub fn class_colour(class: u32) -> [u8; 3] {
    bright_colour((f64::from(class) * 0.381_966).fract(), 0.8)
}

/// The colour of full value with this hue and saturation, both from 0 to 1.
pub(crate) fn bright_colour(hue: f64, saturation: f64) -> [u8; 3] {
    [5.0, 3.0, 1.0].map(|offset| {
        let sixth: f64 = (offset + 6.0 * hue) % 6.0;
        (255.0 * (1.0 - saturation * sixth.min(4.0 - sixth).clamp(0.0, 1.0))).round() as u8
    })
}

fn caption(detection: &Detection, classes: &[String]) -> String {
    let printable = |letter| matches!(letter, ' '..='~' | '\u{A0}'..='ÿ');
    let name = classes.get(detection.class as usize).map_or("", |name| name.trim());
    let shown: String = name.chars().take(MAX_NAME_LENGTH).filter(|&letter| printable(letter)).collect();
    let index = if name.is_empty() || !name.chars().all(printable) { &format!("#{} ", detection.class) } else { "" };
    let name = [index, &shown].concat();
    if detection.score.is_nan() {
        name.trim_end().into()
    } else {
        format!("{} {:.2}", name.trim_end(), detection.score)
    }
}

/// Whole pixels from (`left`, `top`) up to but without (`right`, `bottom`).
#[derive(Clone, Copy)]
struct Area {
    left: usize,
    top: usize,
    right: usize,
    bottom: usize,
}

impl Area {
    fn sized(left: usize, top: usize, width: usize, height: usize) -> Self {
        Self { left, top, right: left + width, bottom: top + height }
    }

    /// The pixels of the picture that the box touches, if any.
    fn of(whole: Rect, picture: &Picture) -> Option<Self> {
        let rect = whole.ordered().clipped(picture.size().width as f32, picture.size().height as f32);
        let [left, top, right, bottom] = [rect.x1, rect.y1, rect.x2.ceil(), rect.y2.ceil()].map(|edge| edge as usize);
        (whole.is_finite() && left < right && top < bottom).then_some(Self { left, top, right, bottom })
    }

    fn fill(self, picture: &mut Picture, colour: [u8; 3]) {
        let right = self.right.min(picture.size().width as usize);
        for y in self.top..self.bottom.min(picture.size().height as usize) {
            picture.row_mut(y)[self.left.min(right)..right].fill(colour);
        }
    }
}

fn outline(picture: &mut Picture, area: Area, thickness: usize, colour: [u8; 3]) {
    let (across, down) = (thickness.min(area.right - area.left), thickness.min(area.bottom - area.top));
    Area { right: area.left + across, ..area }.fill(picture, colour);
    Area { left: area.right - across, ..area }.fill(picture, colour);
    Area { bottom: area.top + down, ..area }.fill(picture, colour);
    Area { top: area.bottom - down, ..area }.fill(picture, colour);
}

/// Writes on a plate above the box, moved inwards where it would leave the picture.
fn label(picture: &mut Picture, around: Area, text: &str, zoom: usize, colour: [u8; 3]) {
    let width = zoom * (text.chars().count() * FONT.character_size.width as usize + 2 * MARGIN);
    let height = zoom * FONT.character_size.height as usize;
    let left = around.left.min((picture.size().width as usize).saturating_sub(width));
    let top = around.top.checked_sub(height).unwrap_or(around.top);
    Area::sized(left, top, width, height).fill(picture, colour);

    let [r, g, b] = colour.map(f32::from);
    let ink = if 0.299 * r + 0.587 * g + 0.114 * b > 120.0 { [0; 3] } else { [255; 3] };
    write(picture, text, left + zoom * MARGIN, top, zoom, ink);
}

fn write(picture: &mut Picture, text: &str, left: usize, top: usize, zoom: usize, ink: [u8; 3]) {
    let text = Text::with_baseline(text, Point::zero(), MonoTextStyle::new(FONT, BinaryColor::On), Baseline::Top);
    let Ok(_) = text.draw(&mut Pen { picture, left, top, zoom, ink });
}

/// Draws each dot of the font as a square of `zoom` pixels.
struct Pen<'a> {
    picture: &'a mut Picture,
    left: usize,
    top: usize,
    zoom: usize,
    ink: [u8; 3],
}

impl OriginDimensions for Pen<'_> {
    fn size(&self) -> embedded_graphics::geometry::Size {
        (self.picture.size().width, self.picture.size().height).into()
    }
}

impl DrawTarget for Pen<'_> {
    type Color = BinaryColor;
    type Error = Infallible;

    fn draw_iter<Dots: IntoIterator<Item = Pixel<BinaryColor>>>(&mut self, dots: Dots) -> Result<(), Infallible> {
        for Pixel(point, _) in dots {
            if let (Ok(x), Ok(y)) = (usize::try_from(point.x), usize::try_from(point.y)) {
                let dot = Area::sized(self.left + x * self.zoom, self.top + y * self.zoom, self.zoom, self.zoom);
                dot.fill(self.picture, self.ink);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::Size;

    const GREY: [u8; 3] = [90; 3];

    #[test]
    fn a_box_gets_an_outline_and_a_label_above_it() {
        let mut picture = Picture::filled(Size::new(120, 100), GREY);
        let found = Detection { rect: Rect::new(20.0, 40.0, 60.0, 80.0), class: 1, score: 0.93 };
        detections(&mut picture, &[found], &["cat".into(), "dog".into()]);
        let colour = class_colour(1);
        assert_eq!([19, 20, 40, 59, 60].map(|x| picture.row(60)[x]), [GREY, colour, GREY, colour, GREY]);
        assert!(picture.row(34).contains(&colour) && picture.row(34).contains(&[0; 3]));
    }

    #[test]
    fn a_class_that_cannot_be_spelt_is_shown_by_its_index() {
        let classes = ["café", "猫", "a\nb"].map(String::from);
        let rect = Rect::new(0.0, 0.0, 1.0, 1.0);
        let captions = [0, 1, 2, 3].map(|class| caption(&Detection { rect, class, score: 0.934 }, &classes));
        assert_eq!(captions, ["café 0.93", "#1 0.93", "#2 ab 0.93", "#3 0.93"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn any_box_that_covers_some_of_the_picture_is_drawn(
            (width, height) in (1..40u32, 1..40u32),
            [x1, y1, x2, y2] in prop::array::uniform4(prop_oneof![3 => -20.0..60f32, 1 => prop::num::f32::ANY]),
            score in prop::num::f32::ANY,
            name in prop::collection::vec(any::<char>(), 0..60),
        ) {
            let blank = Picture::filled(Size::new(width, height), GREY);
            let (mut picture, rect) = (blank.clone(), Rect::new(x1, y1, x2, y2));
            detections(&mut picture, &[Detection { rect, class: 0, score }], &[name.into_iter().collect()]);
            if !rect.is_finite() {
                prop_assert_eq!(picture, blank);
            } else if rect.ordered().clipped(width as f32, height as f32).area() > 0.0 {
                prop_assert_ne!(picture, blank);
            }
        }
    }
}
