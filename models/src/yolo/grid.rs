//! The places where boxes are predicted.

use surefoot_data::Size;

use super::{ANCHORS_PER_LEVEL, Anchor, YoloConfig};

/// One anchor in one cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slot {
    /// The cell's column.
    pub column: u32,
    /// The cell's row.
    pub row: u32,
    /// The cell's side, in input pixels.
    pub stride: u32,
    /// The size that the predicted one is relative to.
    pub anchor: Anchor,
}

/// The slots for one input size, ordered by level (coarsest first), row, column and anchor.
#[derive(Clone, Debug)]
pub struct Grid {
    size: Size,
    anchors: Vec<Anchor>,
}

impl Grid {
    /// The slots of a detector for inputs of `size`, whose sides are multiples of 32.
    pub fn new(config: &YoloConfig, size: Size) -> Self {
        Self { size, anchors: config.anchors.clone() }
    }

    /// The input's size.
    pub fn size(&self) -> Size {
        self.size
    }

    /// All anchors, the finest level's first.
    pub fn anchors(&self) -> &[Anchor] {
        &self.anchors
    }

    fn levels(&self) -> usize {
        self.anchors.len() / ANCHORS_PER_LEVEL
    }

    /// A level's stride, columns and rows.
    fn cells(&self, level: usize) -> (u32, u32, u32) {
        let stride = YoloConfig::STRIDE >> level;
        (stride, self.size.width / stride, self.size.height / stride)
    }

    fn start(&self, level: usize) -> usize {
        (0..level)
            .map(|level| self.cells(level))
            .map(|(_, columns, rows)| (columns * rows) as usize * ANCHORS_PER_LEVEL)
            .sum()
    }

    /// The number of slots.
    pub fn count(&self) -> usize {
        self.start(self.levels())
    }

    /// Every slot, in order.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.anchors.rchunks(ANCHORS_PER_LEVEL).enumerate().flat_map(move |(level, anchors)| {
            let (stride, columns, rows) = self.cells(level);
            (0..rows * columns).flat_map(move |cell| {
                anchors.iter().map(move |&anchor| Slot { column: cell % columns, row: cell / columns, stride, anchor })
            })
        })
    }

    /// The slot of the anchor with this index in the cell that holds (`x`, `y`), and its place in the order.
    pub fn locate(&self, anchor: usize, x: f32, y: f32) -> (usize, Slot) {
        let level = self.levels() - 1 - anchor / ANCHORS_PER_LEVEL;
        let (stride, columns, rows) = self.cells(level);
        // A centre on the far edge belongs to the last cell.
        let (column, row) = ((x as u32 / stride).min(columns - 1), (y as u32 / stride).min(rows - 1));
        let place =
            self.start(level) + (row * columns + column) as usize * ANCHORS_PER_LEVEL + anchor % ANCHORS_PER_LEVEL;
        (place, Slot { column, row, stride, anchor: self.anchors[anchor] })
    }
}
