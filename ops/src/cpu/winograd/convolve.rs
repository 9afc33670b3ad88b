//! The forward pass, which with flipped filters is also the input gradient.

use std::ops::Range;

use super::POINTS;
use super::spectra::Spectra;
use super::tiling::Tiling;
use super::transforms::{Filter, Input, Output, Transform};
use crate::Precision;
use crate::cpu::Map;
use crate::cpu::conv::{Filters, Finish};
use crate::cpu::memory::Buffer;
use crate::cpu::product::Product;
use crate::cpu::simd::{MAX_LANES, Vector};
use crate::cpu::threads::{self, Disjoint, even_step, pieces};

/// Input channels in one product. A panel of this depth stays in the first cache, and its 36 points in the second.
const DEPTH: usize = 128;
/// With shared filters, the tiles and output channels that a thread holds at once.
const OWN_TILES: usize = 24;
const OWN_OUTPUTS: usize = 64;
/// The most tiles that are shared at once, so that they stay in the last cache.
const SHARED_TILES: usize = 200;

/// Which factor is transformed whole, for all threads. The other passes through each core's own cache.
#[derive(Clone, Copy)]
enum Shared {
    Filters,
    Tiles,
}

struct Job<'a> {
    input: Map<'a>,
    tiling: Tiling,
    filters: &'a Filters<'a>,
    finish: &'a Finish<'a>,
    output: Disjoint,
    /// Input channels in one product.
    depth_step: usize,
}

/// Convolves `input` with 3×3 `filters`, into `output`.
pub fn convolve<V: Vector>(input: Map, filters: &Filters, finish: &Finish, output: &mut [f32]) {
    assert!(input.dims.channels == filters.inputs && output.len() == input.dims.pixels() * filters.outputs);
    let depth_step = even_step(filters.inputs, DEPTH, MAX_LANES);
    let job =
        Job { input, tiling: Tiling::new(input.dims), filters, finish, output: Disjoint::new(output), depth_step };
    // The smaller of the two factors is the one to share.
    // SAFETY: the shapes agree, and each piece of work has tiles or output channels of its own.
    unsafe { if job.tiling.count() > filters.outputs { job.by_tiles::<V>() } else { job.by_outputs::<V>() } }
}

impl Job<'_> {
    unsafe fn by_tiles<V: Vector>(&self) {
        let (inputs, outputs) = (self.filters.inputs, self.filters.outputs);
        let bank = Spectra::new(inputs, outputs, V::PANEL);
        threads::each_with(
            pieces(outputs, V::PANEL),
            || Buffer::new(9 * self.depth_step * V::PANEL),
            |taps, channels| {
                for depths in pieces(inputs, self.depth_step) {
                    let to = bank.at(depths.start, channels.start);
                    self.transform_filters::<V>(depths, channels.start, taps, to, bank.point_step);
                }
            },
        );
        let tile_step = even_step(self.tiling.count(), OWN_TILES, V::TILE_ROWS);
        let width = outputs.min(OWN_OUTPUTS).next_multiple_of(V::PANEL);
        let scratch = || (Spectra::new(tile_step, inputs, self.depth_step), Spectra::new(tile_step, width, width));
        threads::each_with(pieces(self.tiling.count(), tile_step), scratch, |(spectra, sums), tiles| {
            self.transform_tiles::<V>(tiles.clone(), spectra, 0);
            for channels in pieces(outputs, width) {
                for depths in pieces(inputs, self.depth_step) {
                    let filters = (&bank, depths.start, channels.clone());
                    multiply::<V>(spectra, tiles.len(), depths, filters, sums, Shared::Filters);
                }
                self.store::<V>(sums, tiles.clone(), channels);
            }
        });
    }

    unsafe fn by_outputs<V: Vector>(&self) {
        let (inputs, outputs) = (self.filters.inputs, self.filters.outputs);
        let tile_step = even_step(self.tiling.count(), SHARED_TILES, 1);
        let spectra = Spectra::new(tile_step, inputs, self.depth_step);
        let width = V::PANEL;
        for tiles in pieces(self.tiling.count(), tile_step) {
            threads::each_with(
                pieces(tiles.len(), 4),
                || (),
                |(), rows| {
                    self.transform_tiles::<V>(tiles.start + rows.start..tiles.start + rows.end, &spectra, rows.start)
                },
            );
            let scratch = || {
                let taps = Buffer::new(9 * self.depth_step * V::PANEL);
                (taps, Spectra::new(self.depth_step, width, V::PANEL), Spectra::new(tile_step, width, width))
            };
            threads::each_with(pieces(outputs, width), scratch, |(taps, bank, sums), channels| {
                for depths in pieces(inputs, self.depth_step) {
                    self.transform_filters::<V>(depths.clone(), channels.start, taps, bank.at(0, 0), bank.point_step);
                    multiply::<V>(&spectra, tiles.len(), depths, (bank, 0, 0..channels.len()), sums, Shared::Tiles);
                }
                self.store::<V>(sums, tiles.clone(), channels);
            });
        }
    }

    #[inline(never)]
    unsafe fn transform_tiles<V: Vector>(&self, tiles: Range<usize>, spectra: &Spectra, first_row: usize) {
        let (source, channels) = ((self.input, &self.tiling), 0..self.filters.inputs);
        V::enable(
            #[inline(always)]
            || spectra.fill::<V, 6, Input>(first_row, source, tiles, channels),
        )
    }

    /// Transforms the panel of outputs from `first`, for the inputs `depths`, into matrices `point_step` apart.
    #[inline(never)]
    unsafe fn transform_filters<V: Vector>(
        &self,
        depths: Range<usize>,
        first: usize,
        taps: &mut [f32],
        to: *mut f32,
        point_step: usize,
    ) {
        V::enable(
            #[inline(always)]
            || {
                let size = depths.len() * V::PANEL;
                self.filters.pack::<V>(depths, first, taps);
                for i in (0..size).step_by(V::LANES) {
                    Filter::square(
                        #[inline(always)]
                        |y, x| V::load(taps.as_ptr().add((3 * y + x) * size + i)),
                        #[inline(always)]
                        |y, x, value: V| value.store(to.add((6 * y + x) * point_step + i)),
                    );
                }
            },
        )
    }

    /// Transforms `sums` back into `channels` of the output's `tiles`.
    #[inline(never)]
    unsafe fn store<V: Vector>(&self, sums: &Spectra, tiles: Range<usize>, channels: Range<usize>) {
        let (output, outputs, finish, point_step) = (self.output, self.filters.outputs, self.finish, sums.point_step);
        V::enable(
            #[inline(always)]
            || {
                for (row, tile) in tiles.enumerate() {
                    let (pixels, from) = (self.tiling.pixels::<4>(tile), sums.at(row, 0));
                    for channel in channels.clone().step_by(V::LANES) {
                        Output::square(
                            #[inline(always)]
                            |y, x| V::load(from.add((6 * y + x) * point_step + channel - channels.start)),
                            #[inline(always)]
                            |y, x, value: V| {
                                if let Some(pixel) = pixels[y][x] {
                                    let offset = pixel * outputs + channel;
                                    finish.apply(value, channel, offset).store(output.at(offset));
                                }
                            },
                        );
                    }
                }
            },
        )
    }
}

/// Adds the products over the inputs `depths` to `sums`, for the given channels of a bank from the given row.
unsafe fn multiply<V: Vector>(
    spectra: &Spectra,
    rows: usize,
    depths: Range<usize>,
    (bank, first_row, channels): (&Spectra, usize, Range<usize>),
    sums: &Spectra,
    shared: Shared,
) {
    let (left, right, output) = (spectra.at(0, depths.start), bank.at(first_row, channels.start), sums.at(0, 0));
    for point in 0..POINTS {
        for panel in 0..channels.len().div_ceil(V::PANEL) {
            let product = Product {
                rows,
                depth: depths.len(),
                left: left.add(point * spectra.point_step),
                left_row_step: spectra.group,
                left_depth_step: 1,
                right: right.add((panel * POINTS + point) * bank.point_step),
                right_pitch: V::PANEL,
                output: output.add(point * sums.point_step + panel * V::PANEL),
                output_pitch: sums.group,
                accumulate: depths.start > 0,
                ahead: match shared {
                    Shared::Tiles => (left.wrapping_add((point + 1) * spectra.point_step), rows * spectra.group),
                    Shared::Filters => {
                        (right.wrapping_add((panel * POINTS + point + 1) * bank.point_step), depths.len() * V::PANEL)
                    }
                },
            };
            product.run::<V>(Precision::F32);
        }
    }
}
