//! The weight gradient: at each point, the transformed gradient (transposed) times the transformed input.

use std::ops::Range;

use super::POINTS;
use super::spectra::Spectra;
use super::tiling::Tiling;
use super::transforms::{FilterGradient, Input, OutputGradient, Transform};
use crate::Precision;
use crate::cpu::Map;
use crate::cpu::conv::sum_parts;
use crate::cpu::memory::Buffer;
use crate::cpu::product::Product;
use crate::cpu::simd::Vector;
use crate::cpu::threads::{self, Disjoint, even_step, pieces};

/// The most tiles in one product.
const TILES: usize = 128;
/// The side of the block of weights whose sums are held at once. They stay in the second cache.
const BLOCK: usize = 32;
/// Up to this many pairs of channels, a copy of the weights for each share of the tiles costs little.
const FEW_WEIGHTS: usize = 64 * 128;

struct Job<'a> {
    input: Map<'a>,
    gradient: Map<'a>,
    tiling: Tiling,
    /// Tiles in one product.
    tile_step: usize,
}

/// The gradient at 3×3 weights, `[outputs, 3, 3, inputs]`.
pub fn weight_gradient<V: Vector>(input: Map, gradient: Map) -> Buffer {
    let (inputs, outputs) = (input.dims.channels, gradient.dims.channels);
    assert_eq!(input.dims.pixels(), gradient.dims.pixels());
    let tiling = Tiling::new(input.dims);
    let (count, length) = (tiling.count(), outputs * 9 * inputs);
    let small = inputs * outputs <= FEW_WEIGHTS && count >= TILES * threads::count();
    let tile_step = even_step(count, TILES, 1);
    let job = Job { input, gradient, tiling, tile_step };
    let spectra = || Spectra::new(tile_step, inputs, V::PANEL);

    // SAFETY: the shapes agree, and each piece of work has a part or output channels of its own.
    unsafe {
        if small {
            // Each share of the tiles sums into a copy of the weights, and no thread waits for another.
            let shares = pieces(count, count.div_ceil(8 * threads::count()).next_multiple_of(tile_step));
            let mut parts = Buffer::new(shares.len() * length);
            let scratch = || (spectra(), job.scratch::<V>());
            threads::each_with(shares.zip(parts.chunks_mut(length)), scratch, |(spectra, scratch), (share, part)| {
                for first in share.clone().step_by(tile_step) {
                    let tiles = first..share.end.min(first + tile_step);
                    job.transform_input::<V>(tiles.clone(), spectra, 0);
                    for channels in pieces(outputs, BLOCK) {
                        job.add::<V>(
                            spectra,
                            tiles.clone(),
                            channels,
                            scratch,
                            Disjoint::new(part),
                            first > share.start,
                        );
                    }
                }
            });
            return sum_parts::<V>(parts, length);
        }
        let (mut weights, spectra) = (Buffer::new(length), spectra());
        let result = Disjoint::new(&mut weights);
        for tiles in pieces(count, tile_step) {
            threads::each_with(
                pieces(tiles.len(), 4),
                || (),
                |(), rows| {
                    job.transform_input::<V>(tiles.start + rows.start..tiles.start + rows.end, &spectra, rows.start)
                },
            );
            threads::each_with(
                pieces(outputs, BLOCK),
                || job.scratch::<V>(),
                |scratch, channels| job.add::<V>(&spectra, tiles.clone(), channels, scratch, result, tiles.start > 0),
            );
        }
        weights
    }
}

struct Scratch {
    gradient: Spectra,
    sums: Spectra,
}

impl Job<'_> {
    fn scratch<V: Vector>(&self) -> Scratch {
        Scratch { gradient: Spectra::new(self.tile_step, BLOCK, V::PANEL), sums: Spectra::new(BLOCK, BLOCK, BLOCK) }
    }

    #[inline(never)]
    unsafe fn transform_input<V: Vector>(&self, tiles: Range<usize>, spectra: &Spectra, first_row: usize) {
        let (source, channels) = ((self.input, &self.tiling), 0..self.input.dims.channels);
        V::enable(
            #[inline(always)]
            || spectra.fill::<V, 6, Input>(first_row, source, tiles, channels),
        )
    }

    /// Gives the weights of `outputs` their gradient from `tiles`, whose inputs are in `spectra`.
    #[inline(never)]
    unsafe fn add<V: Vector>(
        &self,
        spectra: &Spectra,
        tiles: Range<usize>,
        outputs: Range<usize>,
        Scratch { gradient, sums }: &Scratch,
        weights: Disjoint,
        accumulate: bool,
    ) {
        let source = (self.gradient, &self.tiling);
        V::enable(
            #[inline(always)]
            || gradient.fill::<V, 4, OutputGradient>(0, source, tiles.clone(), outputs.clone()),
        );
        for inputs in pieces(self.input.dims.channels, BLOCK) {
            let (left, right, output) = (gradient.at(0, 0), spectra.at(0, inputs.start), sums.at(0, 0));
            let share = tiles.len() * V::PANEL / outputs.len().div_ceil(V::PANEL);
            for point in 0..POINTS {
                for column_panel in 0..inputs.len().div_ceil(V::PANEL) {
                    for row_panel in 0..outputs.len().div_ceil(V::PANEL) {
                        let product = Product {
                            rows: V::PANEL.min(outputs.len() - row_panel * V::PANEL),
                            depth: tiles.len(),
                            left: left.add((row_panel * POINTS + point) * gradient.point_step),
                            left_row_step: 1,
                            left_depth_step: V::PANEL,
                            right: right.add((column_panel * POINTS + point) * spectra.point_step),
                            right_pitch: V::PANEL,
                            output: output
                                .add(point * sums.point_step + (row_panel * sums.group + column_panel) * V::PANEL),
                            output_pitch: sums.group,
                            accumulate: false,
                            ahead: (
                                right.wrapping_add(
                                    (column_panel * POINTS + point + 1) * spectra.point_step + row_panel * share,
                                ),
                                share,
                            ),
                        };
                        product.run::<V>(Precision::F32);
                    }
                }
            }
            self.store::<V>(sums, outputs.clone(), inputs, weights, accumulate);
        }
    }

    /// Transforms `sums` back into a block of the weights.
    #[inline(never)]
    unsafe fn store<V: Vector>(
        &self,
        sums: &Spectra,
        outputs: Range<usize>,
        inputs: Range<usize>,
        weights: Disjoint,
        accumulate: bool,
    ) {
        let (tap_step, point_step) = (self.input.dims.channels, sums.point_step);
        V::enable(
            #[inline(always)]
            || {
                for (row, output) in outputs.enumerate() {
                    let (from, to) = (sums.at(row, 0), weights.at(output * 9 * tap_step + inputs.start));
                    for lane in (0..inputs.len()).step_by(V::LANES) {
                        FilterGradient::square(
                            #[inline(always)]
                            |y, x| V::load(from.add((6 * y + x) * point_step + lane)),
                            #[inline(always)]
                            |y, x, value: V| {
                                let place = to.add((3 * y + x) * tap_step + lane);
                                if accumulate { value.add(V::load(place)) } else { value }.store(place)
                            },
                        );
                    }
                }
            },
        )
    }
}
