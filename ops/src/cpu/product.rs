//! The matrix product under every convolution: a few rows times one panel of columns, held in registers.

use super::simd::Vector;
use crate::Precision;

/// `output (+)= left × right`, for one panel of [`Vector::PANEL`] columns.
///
/// In bf16 a 32-bit element holds two neighbours along the depth, which halves `depth` and changes nothing else.
#[derive(Clone, Copy)]
pub struct Product {
    pub rows: usize,
    pub depth: usize,
    /// Element (row, k) is at `left + row * left_row_step + k * left_depth_step`.
    pub left: *const f32,
    pub left_row_step: usize,
    pub left_depth_step: usize,
    /// `[depth, PANEL]`.
    pub right: *const f32,
    pub right_pitch: usize,
    /// `[rows, PANEL]`.
    pub output: *mut f32,
    pub output_pitch: usize,
    pub accumulate: bool,
    /// Memory that a later product will read, which need not be valid, and how many values of it to fetch meanwhile.
    pub ahead: (*const f32, usize),
}

/// How a product finds its operands. The linked ways take pairs of a source and a target.
const STEPPED: u8 = 0;
const LINKED_ROWS: u8 = 1;
const LINKED_DEPTH: u8 = 2;

impl Product {
    /// # Safety
    /// The three matrices must be valid for their shapes, and nobody else may touch `output`.
    #[inline(never)]
    pub unsafe fn run<V: Vector>(&self, precision: Precision) {
        self.in_precision::<V, STEPPED>(&[], precision);
    }

    /// [`run`](Self::run), where row `i` is the left's row `links[i][0]` and the output's row `links[i][1]`.
    ///
    /// The left's rows and the panel must be dense.
    #[inline(never)]
    pub unsafe fn run_on_rows<V: Vector>(&self, links: &[[u32; 2]], precision: Precision) {
        self.in_precision::<V, LINKED_ROWS>(links, precision);
    }

    /// [`run`](Self::run) in f32, where step `k` of the depth is the right's `links[k][0]` and the left's `links[k][1]`.
    ///
    /// The left's rows must be neighbours in memory.
    #[inline(never)]
    pub unsafe fn run_down_pairs<V: Vector>(&self, links: &[[u32; 2]]) {
        V::enable(
            #[inline(always)]
            || self.tiles::<V, false, LINKED_DEPTH>(links),
        )
    }

    #[inline(always)]
    unsafe fn in_precision<V: Vector, const WAY: u8>(&self, links: &[[u32; 2]], precision: Precision) {
        match precision {
            Precision::F32 => V::enable(
                #[inline(always)]
                || self.tiles::<V, false, WAY>(links),
            ),
            Precision::Bf16 => V::enable(
                #[inline(always)]
                || self.tiles::<V, true, WAY>(links),
            ),
        }
    }

    #[inline(always)]
    unsafe fn tiles<V: Vector, const PAIRS: bool, const WAY: u8>(&self, links: &[[u32; 2]]) {
        let steps = (self.rows.div_ceil(V::TILE_ROWS) * self.depth).max(1);
        let (mut row, mut ahead) = (0, (self.ahead.0.cast::<u8>(), (size_of::<f32>() * self.ahead.1).div_ceil(steps)));
        while row < self.rows {
            // A tile of under four rows waits on its own sums, so the last two share what is left.
            row += match self.rows - row {
                12.. if V::TILE_ROWS == 12 => self.tile::<V, 12, PAIRS, WAY>(row, links, &mut ahead),
                8.. if V::TILE_ROWS == 12 => self.tile::<V, 8, PAIRS, WAY>(row, links, &mut ahead),
                6 | 10.. => self.tile::<V, 6, PAIRS, WAY>(row, links, &mut ahead),
                5 | 9 => self.tile::<V, 5, PAIRS, WAY>(row, links, &mut ahead),
                4 | 7 | 8 => self.tile::<V, 4, PAIRS, WAY>(row, links, &mut ahead),
                3 => self.tile::<V, 3, PAIRS, WAY>(row, links, &mut ahead),
                _ => self.tile::<V, 1, PAIRS, WAY>(row, links, &mut ahead),
            };
        }
    }

    /// Computes `ROWS` rows from `first`, and returns their number.
    #[inline(always)]
    unsafe fn tile<V: Vector, const ROWS: usize, const PAIRS: bool, const WAY: u8>(
        &self,
        first: usize,
        links: &[[u32; 2]],
        ahead: &mut (*const u8, usize),
    ) -> usize {
        let linked = |at: usize, side: usize| links.get_unchecked(at)[side] as usize;
        let mut sums = [[V::splat(0.0); 2]; ROWS];
        let mut starts = [0; ROWS];
        for (row, start) in starts.iter_mut().enumerate() {
            *start = self.left_row_step * if WAY == LINKED_ROWS { linked(first + row, 0) } else { row };
        }
        if WAY == LINKED_ROWS {
            // Linked rows lie anywhere, so the hardware cannot guess the next tile's.
            for [source, _] in links.iter().skip(first + ROWS).take(V::TILE_ROWS) {
                let row = self.left.wrapping_add(*source as usize * self.left_row_step);
                (0..self.depth).step_by(16).for_each(|at| V::prefetch(row.wrapping_add(at)));
            }
        }
        let top = self.left.add(if WAY == LINKED_ROWS { 0 } else { first * self.left_row_step });
        let (mut left, mut right) = (top, self.right);
        for step in 0..self.depth {
            if WAY == LINKED_DEPTH {
                left = top.add(linked(step, 1) * self.left_depth_step);
                right = self.right.add(linked(step, 0) * self.right_pitch);
            }
            let columns = [V::load(right), V::load(right.add(V::LANES))];
            for (row, sums) in sums.iter_mut().enumerate() {
                let value = V::splat(*left.add(if WAY == LINKED_DEPTH { row } else { starts[row] }));
                for (sum, column) in sums.iter_mut().zip(columns) {
                    *sum = if PAIRS { value.dot_pairs(column, *sum) } else { value.mul_add(column, *sum) };
                }
            }
            if WAY != LINKED_DEPTH {
                V::prefetch(ahead.0.cast());
                ahead.0 = ahead.0.wrapping_add(ahead.1);
            }
            left = left.wrapping_add(if WAY == LINKED_ROWS { 1 } else { self.left_depth_step });
            right = right.wrapping_add(if WAY == LINKED_ROWS { V::PANEL } else { self.right_pitch });
        }
        for (row, sums) in sums.into_iter().enumerate() {
            let target = if WAY == LINKED_ROWS { linked(first + row, 1) } else { first + row };
            for (half, sum) in sums.into_iter().enumerate() {
                let place = self.output.add(target * self.output_pitch + half * V::LANES);
                if self.accumulate { sum.add(V::load(place)) } else { sum }.store(place);
            }
        }
        ROWS
    }
}

#[inline(always)]
fn pair(low: f32, high: f32) -> f32 {
    f32::from_bits(rounded(low) >> 16 | rounded(high) & 0xFFFF_0000)
}

/// The nearest bf16 (ties to even) in the high half, without branches so that loops over it become vectors.
#[inline(always)]
fn rounded(value: f32) -> u32 {
    let bits = value.to_bits();
    if value.is_nan() { bits | 0x40_0000 } else { bits.wrapping_add(0x7FFF + (bits >> 16 & 1)) }
}

/// Turns rows `2i` and `2i + 1` of a matrix into row `i` of bf16 pairs, in place.
#[inline(always)]
pub fn pair_rows(matrix: &mut [f32], rows: usize, columns: usize, pitch: usize) {
    for row in 0..rows.div_ceil(2) {
        let (to, low) = (row * pitch, 2 * row * pitch);
        if row > 0 {
            matrix.copy_within(low..low + columns, to);
        }
        let (front, back) = matrix.split_at_mut(to + columns);
        if 2 * row + 1 < rows {
            for (place, high) in front[to..].iter_mut().zip(&back[low + pitch - to - columns..]) {
                *place = pair(*place, *high);
            }
        } else {
            for place in &mut front[to..] {
                *place = pair(*place, 0.0);
            }
        }
    }
}

/// Turns the first `length` values of `row` into bf16 pairs of neighbours, in place. The row needs 32 spare values.
#[inline(always)]
pub fn pair_neighbours(row: &mut [f32], length: usize) {
    row[length] = 0.0;
    for start in (0..length).step_by(32) {
        let values: [f32; 32] = block(row, start);
        for (i, place) in row[start / 2..][..16].iter_mut().enumerate() {
            *place = pair(values[2 * i], values[2 * i + 1]);
        }
    }
}

#[inline(always)]
fn block<const N: usize>(values: &[f32], start: usize) -> [f32; N] {
    *values[start..].first_chunk().expect("rows have spare room")
}
