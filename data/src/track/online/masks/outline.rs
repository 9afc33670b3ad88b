//! The box around an object's pixels.

use std::ops::Range;

use crate::{Rect, Size};

/// A rectangle of whole pixels inside a frame.
#[derive(Clone, Debug)]
pub struct Region {
    pub columns: Range<usize>,
    pub rows: Range<usize>,
}

impl Region {
    pub fn rect(&self) -> Rect {
        Rect::new(self.columns.start as f32, self.rows.start as f32, self.columns.end as f32, self.rows.end as f32)
    }

    /// The region's part of row `y` of a frame's pixels.
    pub fn row_of<'a, T>(&self, pixels: &'a [T], frame: Size, y: usize) -> &'a [T] {
        &pixels[y * frame.width as usize..][self.columns.clone()]
    }

    fn run(x: usize, y: usize, length: usize) -> Self {
        Self { columns: x..x + length, rows: y..y + 1 }
    }

    fn hull(self, other: Self) -> Self {
        let cover = |a: Range<usize>, b: Range<usize>| a.start.min(b.start)..a.end.max(b.end);
        Self { columns: cover(self.columns, other.columns), rows: cover(self.rows, other.rows) }
    }
}

/// The bounds of the pixels `within` a region that equal `id`.
pub fn whole<T: PartialEq + Copy>(pixels: &[T], frame: Size, within: &Region, id: T) -> Option<Region> {
    let spans = within.rows.clone().filter_map(|y| {
        let row = within.row_of(pixels, frame, y);
        let (first, last) = (row.iter().position(|&pixel| pixel == id)?, row.iter().rposition(|&pixel| pixel == id)?);
        Some(Region::run(within.columns.start + first, y, last + 1 - first))
    });
    spans.reduce(Region::hull)
}

/// As [`whole`], for the largest group of those pixels that touch by an edge or a corner.
pub fn largest_part(pixels: &[u8], frame: Size, within: &Region, id: u8) -> Option<Region> {
    let bounds = whole(pixels, frame, within, id)?;
    let (width, height) = (bounds.columns.len(), bounds.rows.len());
    let rows = bounds.rows.clone().flat_map(|y| bounds.row_of(pixels, frame, y));
    let mut unvisited: Vec<bool> = rows.map(|&pixel| pixel == id).collect();
    let mut pending = Vec::new();
    let parts = (0..unvisited.len()).filter_map(|seed| {
        if !std::mem::take(&mut unvisited[seed]) {
            return None;
        }
        let pixel = |x, y| Region::run(bounds.columns.start + x, bounds.rows.start + y, 1);
        let (mut area, mut part) = (0_usize, pixel(seed % width, seed / width));
        pending.push((seed % width, seed / width));
        while let Some((x, y)) = pending.pop() {
            (area, part) = (area + 1, part.hull(pixel(x, y)));
            for row in y.saturating_sub(1)..height.min(y + 2) {
                for column in x.saturating_sub(1)..width.min(x + 2) {
                    if std::mem::take(&mut unvisited[row * width + column]) {
                        pending.push((column, row));
                    }
                }
            }
        }
        Some((area, part))
    });
    parts.max_by_key(|(area, _)| *area).map(|(_, part)| part)
}
