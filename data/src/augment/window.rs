//! Expansion and cropping, as moves of a window over a picture that stays where it is.

use std::ops::Range;

use rand::RngExt;
use rand::seq::SliceRandom;

use super::uniform;
use crate::random::Random;
use crate::{Rect, Size, WeightedBox};

/// The IoU that a crop must have with some box; `None` ends the search without a crop.
const CROP_THRESHOLDS: [Option<f32>; 7] = [Some(0.0), Some(0.1), Some(0.3), Some(0.5), Some(0.7), Some(0.9), None];
const TRIES_PER_THRESHOLD: usize = 50;
/// The most that a crop changes the proportions by.
const MAX_ASPECT: f64 = 2.0;

/// A rectangle of whole pixels, never empty, in a picture's coordinates. It may reach beyond the picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Window {
    x: Span,
    y: Span,
}

impl Window {
    pub fn whole(size: Size) -> Self {
        Self { x: Span::new(0, size.width.into()), y: Span::new(0, size.height.into()) }
    }

    /// A window up to `max_ratio` times as large, with this one at a random place inside.
    pub fn expanded(self, max_ratio: f64, random: &mut Random) -> Self {
        let ratio = uniform(1.0, max_ratio, random);
        Self { x: self.x.grown(ratio, random), y: self.y.grown(ratio, random) }
    }

    /// A random part that keeps one of `boxes` and overlaps one by a random threshold; else the whole window.
    pub fn cropped(self, boxes: &[WeightedBox], min_scale: f64, random: &mut Random) -> Self {
        if boxes.is_empty() {
            return self;
        }
        let mut thresholds = CROP_THRESHOLDS;
        thresholds.shuffle(random);
        for threshold in thresholds.into_iter().map_while(|threshold| threshold) {
            for _ in 0..TRIES_PER_THRESHOLD {
                let crop = self.random_part(min_scale, random);
                let (outline, rects) = (crop.rect(), || boxes.iter().map(|labelled| &labelled.rect));
                if rects().any(|rect| rect.iou(&outline) >= threshold) && rects().any(|rect| crop.keeps(rect)) {
                    return crop;
                }
            }
        }
        self
    }

    fn random_part(self, min_scale: f64, random: &mut Random) -> Self {
        let scale = uniform(min_scale, 1.0, random);
        let most = MAX_ASPECT.min(scale.powi(2).recip());
        let stretch = uniform(most.recip(), most, random).sqrt();
        Self { x: self.x.shrunk(scale * stretch, random), y: self.y.shrunk(scale / stretch, random) }
    }

    /// Whether a box survives a crop to this window.
    pub fn keeps(self, rect: &Rect) -> bool {
        let (outline, (x, y)) = (self.rect(), rect.centre());
        (outline.x1..outline.x2).contains(&x)
            && (outline.y1..outline.y2).contains(&y)
            && rect.intersection_area(&outline) > 0.0
    }

    pub fn intersection(self, other: Self) -> Option<Self> {
        Some(Self { x: self.x.intersection(other.x)?, y: self.y.intersection(other.y)? })
    }

    /// Where `part` lands, to the nearest pixel, when this window is stretched over a picture of `size`.
    pub fn project(self, part: Self, size: Size) -> Self {
        Self { x: self.x.project(part.x, size.width.into()), y: self.y.project(part.y, size.height.into()) }
    }

    /// Where the part of `rect` inside this window lands when the window is stretched over `target`.
    pub fn transfer(self, rect: &Rect, target: Self) -> Rect {
        let (x, y) = (|x| self.x.transfer(x, target.x), |y| self.y.transfer(y, target.y));
        Rect::new(x(rect.x1), y(rect.y1), x(rect.x2), y(rect.y2))
    }

    /// Where this window lands when a picture of `size` is mirrored left to right.
    pub fn mirrored(self, size: Size) -> Self {
        Self { x: Span::new(i64::from(size.width) - self.x.end, self.x.length()), ..self }
    }

    pub fn size(self) -> Size {
        Size::new(self.x.length() as u32, self.y.length() as u32)
    }

    /// The columns, of a window that lies inside its picture.
    pub fn columns(self) -> Range<usize> {
        self.x.start as usize..self.x.end as usize
    }

    /// The rows, of a window that lies inside its picture.
    pub fn rows(self) -> Range<usize> {
        self.y.start as usize..self.y.end as usize
    }

    fn rect(self) -> Rect {
        Rect::new(self.x.start as f32, self.y.start as f32, self.x.end as f32, self.y.end as f32)
    }
}

/// A window along one axis: `start < end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Span {
    start: i64,
    end: i64,
}

impl Span {
    fn new(start: i64, length: i64) -> Self {
        Self { start, end: start + length }
    }

    fn length(self) -> i64 {
        self.end - self.start
    }

    fn grown(self, ratio: f64, random: &mut Random) -> Self {
        let length = ((self.length() as f64 * ratio) as i64).max(self.length());
        Self::new(self.start - random.random_range(0..=length - self.length()), length)
    }

    fn shrunk(self, ratio: f64, random: &mut Random) -> Self {
        let length = ((self.length() as f64 * ratio) as i64).clamp(1, self.length());
        Self::new(self.start + random.random_range(0..=self.length() - length), length)
    }

    fn intersection(self, other: Self) -> Option<Self> {
        let (start, end) = (self.start.max(other.start), self.end.min(other.end));
        (start < end).then_some(Self { start, end })
    }

    fn project(self, part: Self, length: i64) -> Self {
        let scaled = |edge: i64| ((edge - self.start) as f64 * length as f64 / self.length() as f64).round() as i64;
        let start = scaled(part.start).min(length - 1);
        Self { start, end: scaled(part.end).max(start + 1) }
    }

    fn transfer(self, position: f32, target: Self) -> f32 {
        let offset = (f64::from(position) - self.start as f64).clamp(0.0, self.length() as f64);
        (target.start as f64 + offset * target.length() as f64 / self.length() as f64) as f32
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::keyed;

    #[test]
    fn a_centre_survives_on_the_near_edges_only() {
        let window = Window { x: Span::new(10, 20), y: Span::new(10, 20) };
        let keeps = |x, y| window.keeps(&Rect::from_centre(x, y, 4.0, 4.0));
        assert!(keeps(10.0, 10.0) && keeps(29.5, 29.5));
        assert!(!keeps(30.0, 20.0) && !keeps(20.0, 30.0) && !keeps(9.5, 20.0));
    }

    #[test]
    fn crops_stay_inside_with_bounded_scale_and_proportions() {
        let (whole, mut random) = (Window::whole(Size::new(10_000, 10_000)), keyed(&[1]));
        for _ in 0..1000 {
            let part = whole.random_part(0.3, &mut random);
            assert_eq!(whole.intersection(part), Some(part));
            assert!(part.rect().area().sqrt() > 2990.0);
            assert!((0.499..2.001).contains(&(part.rect().width() / part.rect().height())));
        }
    }

    /// A speck meets only the threshold 0, which comes before "no crop" in half of all orders.
    #[test]
    fn half_of_the_searches_around_a_speck_find_a_crop() {
        let (whole, mut random) = (Window::whole(Size::new(500, 500)), keyed(&[2]));
        let boxes = [WeightedBox { rect: Rect::from_centre(250.0, 250.0, 2.0, 2.0), class: 0, weight: 1.0 }];
        let crops = (0..1000).filter(|_| whole.cropped(&boxes, 0.3, &mut random) != whole).count();
        assert!((450..550).contains(&crops), "{crops}");
        assert_eq!(whole.cropped(&[], 0.3, &mut random), whole);
    }
}
