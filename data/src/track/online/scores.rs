//! The grid of a classifier's scores over a patch.

use super::target::{Pair, Placement, each};
use crate::Size;

/// The highest score of a map.
#[derive(Clone, Copy, Debug)]
pub struct Peak {
    pub score: f32,
    /// Its column and row.
    pub cell: Pair,
}

/// A grid with a cell every `stride` pixels of a patch, from edge to edge.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// The number of columns and of rows.
    pub shape: [usize; 2],
    stride: f32,
}

impl Grid {
    pub fn new(crop: Size, stride: u32) -> Self {
        Self { shape: [crop.width, crop.height].map(|side| (side / stride + 1) as usize), stride: stride as f32 }
    }

    pub fn cell_count(&self) -> usize {
        self.shape[0] * self.shape[1]
    }

    /// The column and row of every cell, row by row.
    pub fn cells(&self) -> impl Iterator<Item = Pair> + use<> {
        let [columns, rows] = self.shape;
        (0..rows).flat_map(move |row| (0..columns).map(move |column| [column as f32, row as f32]))
    }

    /// The first of the highest scores, with those of the cells that are `ignored` taken as 0.
    pub fn peak(&self, scores: &[f32], ignored: impl Fn(Pair) -> bool) -> Peak {
        let peaks = self.cells().zip(scores);
        let peaks = peaks.map(|(cell, &score)| Peak { score: if ignored(cell) { 0.0 } else { score }, cell });
        let lowest = Peak { score: f32::NEG_INFINITY, cell: [0.0; 2] };
        peaks.fold(lowest, |best, peak| if peak.score > best.score { peak } else { best })
    }

    /// The distance in the frame from one cell to the next.
    pub fn pitch(&self, placement: Placement) -> f32 {
        self.stride * placement.scale
    }

    /// Where a cell is in the frame.
    pub fn position(&self, cell: Pair, placement: Placement) -> Pair {
        each(|axis| placement.centre[axis] + (cell[axis] - self.middle(axis)) * self.pitch(placement))
    }

    /// Where a position of the frame is among the cells.
    pub fn cell(&self, position: Pair, placement: Placement) -> Pair {
        each(|axis| self.middle(axis) + (position[axis] - placement.centre[axis]) / self.pitch(placement))
    }

    fn middle(&self, axis: usize) -> f32 {
        (self.shape[axis] - 1) as f32 / 2.0
    }
}

pub fn distance(a: Pair, b: Pair) -> f32 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}
