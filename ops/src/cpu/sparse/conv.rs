//! Sparse convolution through the dense one's microkernel, which reads each linked row where it lies.
//!
//! Only rows that meet are multiplied, and nothing is gathered or scattered.

use crate::Precision;
use crate::cpu::conv::{Filters, Finish, sum_parts};
use crate::cpu::memory::Buffer;
use crate::cpu::product::{Product, pair_neighbours, pair_rows};
use crate::cpu::simd::Vector;
use crate::cpu::threads::{self, Disjoint, even_step, pieces};
use crate::sparse::{BLOCK, Links};

/// With this many, a block's sums stay in the second cache.
const COLUMNS: usize = 256;
/// Rows that a thread converts at a time.
const ROWS: usize = 1024;

/// `source`, `[links.inputs(), filters.inputs]`, through `filters`, whose taps are the kernel's.
pub fn convolve<V: Vector>(
    source: &[f32],
    filters: &Filters,
    links: &Links,
    precision: Precision,
    finish: &Finish,
) -> Buffer {
    let (table, inputs, outputs) = (links.table(), filters.inputs, filters.outputs);
    assert!(source.len() == table.inputs * inputs && filters.tap_count() == table.taps);
    let (panels, depth) = (pack::<V>(filters, precision), inputs.div_ceil(precision.per_word()));
    let paired = (precision == Precision::Bf16).then(|| in_pairs::<V>(source, inputs));
    let source = paired.as_deref().unwrap_or(source);
    // Few rows are cut by columns too, until every thread has several blocks.
    let cuts = (4 * threads::count()).div_ceil(table.blocks.len().max(1));
    let column_step = even_step(outputs, outputs.div_ceil(cuts).clamp(V::PANEL, COLUMNS), V::PANEL);
    let pitch = column_step | 16;

    let jobs: Vec<_> = pieces(outputs, column_step)
        .flat_map(|columns| pieces(table.outputs, BLOCK).zip(&table.blocks).map(move |block| (block, columns.clone())))
        .collect();
    let mut output = Buffer::new(table.outputs * outputs);
    let results = Disjoint::new(&mut output);
    // SAFETY: a table's pairs lie within its inputs and their block, and jobs do not overlap.
    threads::each_with(
        jobs.into_iter(),
        || Buffer::new(BLOCK * pitch),
        |sums, ((rows, block), columns)| unsafe {
            V::enable(
                #[inline(always)]
                || {
                    sums[..rows.len() * pitch].fill(0.0);
                    for tap in 0..table.taps {
                        for column in columns.clone().step_by(V::PANEL) {
                            let start = |column: usize, tap: usize| {
                                (column / V::PANEL * table.taps + links.tap(tap)) * inputs * V::PANEL
                            };
                            let panel = start(column, tap);
                            let next = if column + V::PANEL < columns.end {
                                start(column + V::PANEL, tap)
                            } else {
                                start(columns.start, (tap + 1) % table.taps)
                            };
                            let product = Product {
                                rows: block.tap(tap).len(),
                                depth,
                                left: source.as_ptr(),
                                left_row_step: depth,
                                left_depth_step: 1,
                                right: panels.as_ptr().add(panel),
                                right_pitch: V::PANEL,
                                output: sums.as_mut_ptr().add(column - columns.start),
                                output_pitch: pitch,
                                accumulate: true,
                                ahead: (panels.as_ptr().wrapping_add(next), depth * V::PANEL),
                            };
                            product.run_on_rows::<V>(block.tap(tap), precision);
                        }
                    }
                    for (row, sums) in rows.zip(sums.chunks(pitch)) {
                        finish.store::<V>(
                            &sums[..columns.len()],
                            columns.start,
                            results.at(0),
                            row * outputs + columns.start,
                        );
                    }
                },
            )
        },
    );
    output
}

/// `[panels, taps, inputs, PANEL]`. In bf16 each tap's pairs fill the first half of its room.
fn pack<V: Vector>(filters: &Filters, precision: Precision) -> Buffer {
    let (inputs, size) = (filters.inputs, filters.tap_count() * filters.inputs * V::PANEL);
    let mut panels = Buffer::new(filters.outputs.div_ceil(V::PANEL) * size);
    threads::each::<V, _>(
        panels.chunks_mut(size).enumerate(),
        #[inline(always)]
        |(index, panel)| {
            // SAFETY: every panel starts at one of the outputs.
            unsafe { filters.pack::<V>(0..inputs, index * V::PANEL, panel) };
            if precision == Precision::Bf16 {
                for tap in panel.chunks_mut(inputs * V::PANEL) {
                    pair_rows(tap, inputs, V::PANEL, V::PANEL);
                }
            }
        },
    );
    panels
}

/// Rows of this `width` as bf16 pairs of neighbours.
fn in_pairs<V: Vector>(rows: &[f32], width: usize) -> Buffer {
    let mut paired = Buffer::new(rows.len() / width * width.div_ceil(2));
    threads::each::<V, _>(
        paired.chunks_mut(ROWS * width.div_ceil(2)).zip(rows.chunks(ROWS * width)),
        #[inline(always)]
        |(paired, rows)| {
            let mut line = vec![0.0; width + 32];
            for (paired, row) in paired.chunks_mut(width.div_ceil(2)).zip(rows.chunks(width)) {
                line[..width].copy_from_slice(row);
                pair_neighbours(&mut line, width);
                paired.copy_from_slice(&line[..paired.len()]);
            }
        },
    );
    paired
}

/// `[outputs, taps, inputs]`, from the `gradient` at the output. It is always f32, since linked rows cannot be paired in place.
pub fn weight_gradient<V: Vector>(source: &[f32], gradient: &[f32], links: &Links, kernel: [usize; 3]) -> Buffer {
    let (table, [outputs, taps, inputs]) = (links.table(), kernel);
    assert!(source.len() == table.inputs * inputs && gradient.len() == table.outputs * outputs && taps == table.taps);
    let (size, pitch) = (outputs * taps * inputs, inputs.next_multiple_of(V::PANEL));
    if table.outputs == 0 {
        return Buffer::zeroed(size);
    }
    let padded = (pitch != inputs).then(|| {
        let mut padded = Buffer::zeroed(table.inputs * pitch);
        padded.chunks_mut(pitch).zip(source.chunks(inputs)).for_each(|(to, from)| to[..inputs].copy_from_slice(from));
        padded
    });
    let source = padded.as_deref().unwrap_or(source);
    // A job's sums stay in the second cache, and the blocks are shared out only as far as the threads need.
    let tap_step = even_step(taps, (COLUMNS * BLOCK / (outputs * pitch)).max(1), 1);
    let share_count = (4 * threads::count()).div_ceil(taps.div_ceil(tap_step));
    let shares = pieces(table.blocks.len(), table.blocks.len().div_ceil(share_count));
    let mut parts = Buffer::new(shares.len() * size);
    let jobs: Vec<_> =
        shares.enumerate().flat_map(|share| pieces(taps, tap_step).map(move |own| (share.clone(), own))).collect();

    let results = Disjoint::new(&mut parts);
    // SAFETY: as for the convolution.
    threads::each_with(
        jobs.into_iter(),
        || Buffer::new(tap_step * outputs * pitch),
        |sums, ((part, blocks), own)| unsafe {
            sums.fill(0.0);
            for block in blocks {
                for (tap, sums) in own.clone().zip(sums.chunks_mut(outputs * pitch)) {
                    let pairs = table.blocks[block].tap(links.tap(tap));
                    for column in (0..pitch).step_by(V::PANEL).filter(|_| !pairs.is_empty()) {
                        let product = Product {
                            rows: outputs,
                            depth: pairs.len(),
                            left: gradient.as_ptr().add(block * BLOCK * outputs),
                            left_row_step: 1,
                            left_depth_step: outputs,
                            right: source.as_ptr().add(column),
                            right_pitch: pitch,
                            output: sums.as_mut_ptr().add(column),
                            output_pitch: pitch,
                            accumulate: true,
                            ahead: (source.as_ptr(), 0),
                        };
                        product.run_down_pairs::<V>(pairs);
                    }
                }
            }
            for (tap, sums) in own.zip(sums.chunks(outputs * pitch)) {
                for (output, sums) in sums.chunks(pitch).enumerate() {
                    sums.as_ptr()
                        .copy_to_nonoverlapping(results.at(part * size + (output * taps + tap) * inputs), inputs);
                }
            }
        },
    );
    sum_parts::<V>(parts, size)
}
