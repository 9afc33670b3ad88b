//! One object's logits or probabilities, kept only for the part of the frame that was searched.

use super::outline::{self, Region};
use crate::Size;
use crate::track::online::target::{Placement, Target, each, sides};
use crate::track::online::window::{Tap, Window, resample};

/// A value for each pixel of a region. Outside it the object is certainly absent.
#[derive(Clone, Debug)]
pub struct Field {
    pub region: Region,
    values: Vec<f32>,
}

/// The sum of a field's probabilities, and the box that their spread suggests if they have any.
pub struct Spread {
    pub area: f32,
    pub target: Option<Target>,
}

impl Field {
    /// Probabilities of 0 and 1 over the tight box of a mask; `None` if it is empty.
    pub fn of_mask(mask: &[bool], frame: Size) -> Option<Self> {
        let all = Region { columns: 0..frame.width as usize, rows: 0..frame.height as usize };
        let region = outline::whole(mask, frame, &all, true)?;
        let values = region.rows.clone().flat_map(|y| region.row_of(mask, frame, y)).map(|&set| set.into()).collect();
        Some(Self { region, values })
    }

    /// A patch's logits, resized to where they belong in the frame.
    pub fn pasted(logits: &[f32], Placement { centre, scale, crop }: Placement, frame: Size) -> Self {
        let [(columns, across), (rows, down)] = each(|axis| {
            let side = sides(crop)[axis];
            let length = (side * scale).floor().max(1.0);
            let corner = (centre[axis] - length / 2.0) as i64;
            let [start, end] = [corner, corner + length as i64].map(|edge| edge.clamp(0, sides(frame)[axis] as i64));
            let taps = (start..end).map(|index| Tap::new((index - corner) as usize, 1.0 / scale, side as usize));
            (start as usize..end as usize, taps.collect::<Vec<_>>())
        });
        let width = crop.width as usize;
        let values = resample(|y| logits[y * width..][..width].as_chunks::<1>().0, &across, &down);
        Self { region: Region { columns, rows }, values }
    }

    /// The values in row `y` of the frame, from the region's first column; none if the region misses that row.
    pub fn row_mut(&mut self, y: usize) -> &mut [f32] {
        let range = self.row_range(y);
        &mut self.values[range]
    }

    /// Sets the probability to 0 wherever a frame's mask is set.
    pub fn clear_under(&mut self, mask: &[bool], frame: Size) {
        for y in self.region.rows.clone() {
            let taken = self.region.row_of(mask, frame, y);
            self.row_mut(y).iter_mut().zip(taken).filter(|(_, taken)| **taken).for_each(|(value, _)| *value = 0.0);
        }
    }

    /// The probabilities under a window, as a patch.
    pub fn cut(&self, window: &Window) -> Vec<f32> {
        let [columns, rows] = window.nearest();
        let mut patch = Vec::with_capacity(columns.len() * rows.len());
        for y in rows {
            let row = usize::try_from(y).map_or(&[][..], |y| &self.values[self.row_range(y)]);
            let value = |x: i64| row.get(usize::try_from(x - self.region.columns.start as i64).ok()?).copied();
            patch.extend(columns.iter().map(|&x| value(x).unwrap_or(0.0)));
        }
        patch
    }

    pub fn highest(&self) -> f32 {
        fold_in_lanes(&self.values, f32::max)
    }

    /// The box is centred on the mean position, with sides of four standard deviations.
    pub fn spread(&self) -> Spread {
        let Region { columns, rows } = &self.region;
        let mut by_column = vec![0.0; columns.len()];
        let by_row = rows.clone().map(|y| {
            let row = &self.values[self.row_range(y)];
            by_column.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
            fold_in_lanes(row, |sum, value| sum + value)
        });
        let by_row: Vec<f32> = by_row.collect();
        let area: f64 = by_row.iter().map(|&sum| f64::from(sum)).sum();
        let [(x, width), (y, height)] = [(columns, &by_column), (rows, &by_row)].map(|(places, sums)| {
            let shares = || places.clone().zip(sums).map(|(place, &sum)| (place as f64, f64::from(sum) / area));
            let mean: f64 = shares().map(|(place, share)| share * place).sum();
            let variance: f64 = shares().map(|(place, share)| share * (place - mean).powi(2)).sum();
            (mean as f32, 4.0 * variance.sqrt() as f32)
        });
        // A mask one pixel thick has a spread made of rounding errors.
        let target = (width >= 1.0 && height >= 1.0).then_some(Target { centre: [x, y], size: [width, height] });
        Spread { area: area as f32, target }
    }

    fn row_range(&self, y: usize) -> std::ops::Range<usize> {
        let Region { columns, rows } = &self.region;
        if rows.contains(&y) { (y - rows.start) * columns.len()..(y + 1 - rows.start) * columns.len() } else { 0..0 }
    }
}

/// Folds from 0 in several independent chains, which are vectorised.
fn fold_in_lanes(values: &[f32], combine: impl Fn(f32, f32) -> f32) -> f32 {
    let (chunks, rest) = values.as_chunks::<16>();
    let mut lanes = [0.0; 16];
    for chunk in chunks {
        lanes.iter_mut().zip(chunk).for_each(|(lane, &value)| *lane = combine(*lane, value));
    }
    lanes.iter().chain(rest).copied().fold(0.0, combine)
}
