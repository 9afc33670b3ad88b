//! Convolution as a matrix product over gathered rows.

use std::ops::Range;

use super::windows::Windows;
use super::{Filters, Finish};
use crate::cpu::memory::Buffer;
use crate::cpu::product::{Product, pair_neighbours, pair_rows};
use crate::cpu::simd::Vector;
use crate::cpu::threads::{self, Disjoint, even_step, pieces};
use crate::{Dims, Precision};

/// A panel of this depth stays in the first cache.
const DEPTH: usize = 256;
/// With these, a block's gathered rows and sums stay in the second.
const ROWS: usize = 96;
const COLUMNS: usize = 512;

/// Where results go: that of window (y, x) to pixel `offset + step × (y, x)` of a map of shape `dims`.
#[derive(Clone, Copy)]
pub struct Placement {
    pub dims: Dims,
    pub step: usize,
    pub offset: [usize; 2],
}

impl Placement {
    pub fn dense(dims: Dims) -> Self {
        Self { dims, step: 1, offset: [0, 0] }
    }
}

struct Job<'a> {
    windows: &'a Windows<'a>,
    /// `[panels, depth, PANEL]`.
    panels: &'a [f32],
    precision: Precision,
    depth_step: usize,
    sums_pitch: usize,
}

/// Multiplies `windows` by `filters`, into `output`.
pub fn convolve<V: Vector>(
    windows: &Windows,
    filters: &Filters,
    precision: Precision,
    placement: Placement,
    finish: &Finish,
    output: &mut [f32],
) {
    let (count, depth, outputs) = (windows.count(), windows.depth(), filters.outputs);
    assert!(depth == filters.tap_count() * filters.inputs && output.len() == placement.dims.count());
    if count == 0 {
        return;
    }
    let panels = pack::<V>(filters, precision);
    // Thin layers take more rows at a time, and small maps are cut by columns until every thread has several blocks.
    let row_step = even_step(count, ROWS * (128 / (depth + outputs)).max(1), V::TILE_ROWS);
    let column_blocks = (4 * threads::count()).div_ceil(count.div_ceil(row_step));
    let column_step = even_step(outputs, outputs.div_ceil(column_blocks).clamp(64, COLUMNS), V::PANEL);
    let depth_step = even_step(depth, DEPTH, 2);
    let job = Job { windows, panels: &panels, precision, depth_step, sums_pitch: column_step | 16 };

    let blocks: Vec<_> = pieces(outputs, column_step)
        .flat_map(|columns| pieces(count, row_step).map(move |rows| (rows, columns.clone())))
        .collect();
    let scratch = || (Buffer::new(row_step * Windows::pitch(depth_step)), Buffer::zeroed(row_step * job.sums_pitch));
    let output = Disjoint::new(output);
    // SAFETY: blocks lie within the matrices and do not overlap, and the scratch has room for the largest.
    threads::each_with(blocks.into_iter(), scratch, |(gathered, sums), (rows, columns)| unsafe {
        V::enable(
            #[inline(always)]
            || {
                job.multiply::<V>(rows.clone(), columns.clone(), gathered, sums);
                let Placement { dims, step, offset } = placement;
                let mut sums = sums.chunks(job.sums_pitch);
                for (image, y, line) in windows.lines(rows) {
                    for (x, sums) in line.zip(&mut sums) {
                        let place = dims.offset(image, offset[0] + y * step, offset[1] + x * step) + columns.start;
                        finish.store::<V>(&sums[..columns.len()], columns.start, output.at(0), place);
                    }
                }
            },
        )
    });
}

fn pack<V: Vector>(filters: &Filters, precision: Precision) -> Buffer {
    let depth = filters.tap_count() * filters.inputs;
    let size = panel_size::<V>(depth);
    let mut panels = Buffer::new(filters.outputs.div_ceil(V::PANEL) * size);
    threads::each::<V, _>(
        panels.chunks_mut(size).enumerate(),
        #[inline(always)]
        |(index, panel)| {
            // SAFETY: every panel starts at one of the outputs.
            unsafe { filters.pack::<V>(0..filters.inputs, index * V::PANEL, panel) };
            if precision == Precision::Bf16 {
                pair_rows(panel, depth, V::PANEL, V::PANEL);
            }
        },
    );
    panels
}

/// A depth of zero, as at an offset that no tap reaches, still has panels to hand out.
fn panel_size<V: Vector>(depth: usize) -> usize {
    depth.max(1) * V::PANEL
}

impl Job<'_> {
    /// Leaves a block of the result in `sums`. With a depth of zero they keep the zeros they started with.
    #[inline(always)]
    unsafe fn multiply<V: Vector>(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        gathered: &mut [f32],
        sums: &mut [f32],
    ) {
        let (depth, per_element) = (self.windows.depth(), self.precision.per_word());
        for depths in pieces(depth, self.depth_step) {
            let (left, left_row_step) = if self.windows.is_source() && self.precision == Precision::F32 {
                (self.windows.source.values.as_ptr().add(rows.start * depth + depths.start), depth)
            } else {
                let pitch = Windows::pitch(self.depth_step);
                self.windows.gather::<V>(rows.clone(), depths.clone(), gathered, pitch);
                if self.precision == Precision::Bf16 {
                    for row in gathered.chunks_mut(pitch).take(rows.len()) {
                        pair_neighbours(row, depths.len());
                    }
                }
                (gathered.as_ptr(), pitch)
            };
            for column in columns.clone().step_by(V::PANEL) {
                let panel = self.panels.as_ptr().add(column / V::PANEL * panel_size::<V>(depth));
                let product = Product {
                    rows: rows.len(),
                    depth: depths.len().div_ceil(per_element),
                    left,
                    left_row_step,
                    left_depth_step: 1,
                    right: panel.add(depths.start / per_element * V::PANEL),
                    right_pitch: V::PANEL,
                    output: sums.as_mut_ptr().add(column - columns.start),
                    output_pitch: self.sums_pitch,
                    accumulate: depths.start > 0,
                    ahead: (
                        panel.wrapping_add(panel_size::<V>(depth) + depths.start / per_element * V::PANEL),
                        depths.len() / per_element * V::PANEL,
                    ),
                };
                product.run::<V>(self.precision);
            }
        }
    }
}
