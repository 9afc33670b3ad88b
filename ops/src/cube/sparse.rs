//! Sparse convolution and both its gradients: linked rows are gathered into shared memory and multiplied there.
//!
//! A block's threads work in eight teams of 32, each with 16×16 of the sums. In bf16 a team is a warp, and multiplies
//! on its tensor core. A tap that none of a tile's rows has is passed over.

use burn::backend::ops::FloatTensorOps;
use burn::tensor::{DType, Shape};
use burn_cubecl::ops::reshape;
use burn_cubecl::{CubeBackend, CubeDevice};
use cubecl::cmma::{self, MatrixIdent, MatrixLayout};
use cubecl::prelude::*;
use rayon::prelude::*;

use super::conv::Product;
use super::pointwise::{self, recast};
use super::rows::{upload, width};
use super::tiles::totals;
use super::{CubeTensor, THREADS, arg, block, element, empty, grid};
use crate::Precision;
use crate::sparse::{BLOCK, Links};

/// A tile in shared memory: rows of features, and the channels of each that it holds.
const LINES: usize = 64;
const SPAN: usize = 32;
/// Spreads a tile over the banks, and keeps the alignment that tensor cores need.
const PITCH: usize = 40;
/// In the table, where an output has no input through a tap.
const NONE: u32 = u32::MAX;
/// The weights' gradient is small and its sums are long, so they are cut until there are about this many blocks.
const BUSY: usize = 2048;

#[derive(CubeLaunch, CubeType)]
struct Sizes {
    /// The table's outputs.
    rows: usize,
    taps: usize,
    /// The kernel's tap for the table's first: 0, or the last if they are mirrored.
    mirror: usize,
    /// The kernel's channels.
    outputs: usize,
    inputs: usize,
    /// Vectors in a row of the gathered factor, and of the other.
    left_vectors: usize,
    right_vectors: usize,
    /// Tiles of rows that one block sums for the weights' gradient.
    cut: usize,
}

/// Copies `SPAN` channels from vector `first` of a `row` into `line` of `tile`, or zeros. Threads take one `place` each.
#[cube]
fn load<F: Float, N: Size>(
    tile: &mut [Vector<F, N>],
    place: usize,
    source: &[Vector<F, N>],
    is_there: bool,
    row: usize,
    first: usize,
    vectors: usize,
) {
    let lanes = N::value();
    let across = comptime![SPAN / lanes];
    let mut value = Vector::<F, N>::new(F::from_int(0));
    if is_there && first + place % across < vectors {
        value = source[row * vectors + first + place % across];
    }
    tile[place / across * comptime![PITCH / lanes] + place % across] = value;
}

/// The value at `line` and `channel` of a tile, or with the two swapped.
#[cube]
fn value_at<F: Float, N: Size>(
    tile: &[Vector<F, N>],
    start: usize,
    line: usize,
    channel: usize,
    #[comptime] swapped: bool,
) -> f32 {
    let at = start + if swapped { channel * PITCH + line } else { line * PITCH + channel };
    f32::cast_from(tile[at / N::value()].extract_dynamic(at % N::value()))
}

/// `left` holds the gathered rows. `right` is the kernel, or the output's gradient for the weights' gradient.
///
/// The first two products give `[rows, channels]`. The third gives `[cuts, 2, outputs, taps, inputs]`, to be summed.
#[cube(launch_unchecked)]
fn sparse_kernel<F: Float, O: Float, N: Size>(
    left: &[Vector<F, N>],
    right: &[Vector<F, N>],
    table: &[u32],
    result: &mut [O],
    sizes: &Sizes,
    #[comptime] product: Product,
    #[comptime] on_cores: bool,
    #[define(F, O)] _elements: [ElemType; 2],
) {
    let of_weights = comptime![product == Product::WeightGradient];
    let of_input = comptime![product == Product::InputGradient];
    let lanes = N::value();
    let across = comptime![SPAN / lanes];
    let (unit, team) = (UNIT_POS as usize, UNIT_POS as usize / 32);
    let (tiles, output_spans, input_spans) =
        (sizes.rows.div_ceil(LINES), sizes.outputs.div_ceil(SPAN), sizes.inputs.div_ceil(SPAN));
    // A block of the first two products stays on its rows and goes through the taps; one of the third does the opposite.
    let (columns, column_spans, depth_spans) =
        if of_input { (sizes.inputs, input_spans, output_spans) } else { (sizes.outputs, output_spans, input_spans) };
    let column_span = CUBE_POS % column_spans;
    let mut own_tile = CUBE_POS / column_spans;
    let mut rounds = select(own_tile < tiles, sizes.taps, 0usize);
    let (own_span, own_tap, part) =
        (own_tile % input_spans, own_tile / input_spans % sizes.taps, own_tile / input_spans / sizes.taps);
    if of_weights {
        own_tile = min(part * sizes.cut, tiles);
        rounds = min(sizes.cut, tiles - own_tile);
    }

    let mut lefts = Shared::<[Vector<F, N>]>::new_aligned_slice(comptime![LINES * PITCH / lanes], 32usize);
    let mut rights = Shared::<[Vector<F, N>]>::new_aligned_slice(comptime![LINES * PITCH / lanes], 32usize);
    let mut finished = Shared::<[f32]>::new_aligned_slice(8usize * 256usize, 32usize);
    let mut sources = Shared::<[u32]>::new_slice(LINES);
    let mut live_round = Shared::<[u32]>::new_slice(1usize);
    if unit == 0 {
        live_round[0] = NONE;
    }
    let mut sums = Array::<f32>::new(8usize);
    #[unroll]
    for index in 0..8usize {
        sums[index] = 0f32;
    }
    let fragment = team_sums(on_cores);

    for round in 0..rounds {
        let (tile, tap) = if of_weights { (own_tile + round, own_tap) } else { (own_tile, round) };
        let kernel_tap = select(sizes.mirror == 0, tap, sizes.mirror - tap);
        sync_cube();
        if unit < LINES {
            let row = tile * LINES + unit;
            let source = table[(row / BLOCK * sizes.taps + tap) * BLOCK + row % BLOCK];
            sources[unit] = source;
            if source != NONE {
                live_round[0] = round as u32;
            }
        }
        sync_cube();
        let mut spans = depth_spans;
        if of_weights {
            spans = 1usize;
        }
        if on_cores {
            // WGSL allows no barrier behind a value from shared memory, so only CUDA can pass over a tap.
            spans = select(live_round[0] == round as u32, spans, 0usize);
        }
        for step in 0..spans {
            let span = if of_weights { own_span } else { step };
            for place in range_stepped(unit, LINES * across, THREADS) {
                let (line, source) = (place / across, sources[place / across]);
                load(&mut lefts, place, left, source != NONE, source as usize, span * across, sizes.left_vectors);
                if of_weights {
                    let (row, first) = (tile * LINES + line, column_span * across);
                    load(&mut rights, place, right, source != NONE, row, first, sizes.right_vectors);
                } else if line < SPAN {
                    let (output_span, input_span) = if of_input { (span, column_span) } else { (column_span, span) };
                    let output = output_span * SPAN + line;
                    let (row, first) = (output * sizes.taps + kernel_tap, input_span * across);
                    load(&mut rights, place, right, output < sizes.outputs, row, first, sizes.right_vectors);
                }
            }
            sync_cube();
            #[unroll]
            for half in 0..2usize {
                // The first factor is rows by depth, and the second columns by depth, unless they are swapped.
                let (first, second) = if of_weights {
                    let depth = (team / 4 * 2 + half) * 16 * PITCH;
                    (depth + team / 2 % 2 * 16, depth + team % 2 * 16)
                } else if of_input {
                    (team / 2 * 16 * PITCH + half * 16, half * 16 * PITCH + team % 2 * 16)
                } else {
                    (team / 2 * 16 * PITCH + half * 16, team % 2 * 16 * PITCH + half * 16)
                };
                let swapped = comptime![of_weights || of_input];
                #[comptime]
                match &fragment {
                    ComptimeOption::Some(fragment) => {
                        multiply_on_core(&lefts, first, of_weights, &rights, second, swapped, fragment)
                    }
                    ComptimeOption::None => {
                        for depth in 0..16usize {
                            let column = value_at(&rights, second, unit % 16, depth, swapped);
                            #[unroll]
                            for index in 0..8usize {
                                sums[index] +=
                                    value_at(&lefts, first, unit % 32 / 16 + 2 * index, depth, of_weights) * column;
                            }
                        }
                    }
                }
            }
            sync_cube();
        }
    }

    #[comptime]
    match &fragment {
        ComptimeOption::Some(fragment) => {
            cmma::store(&mut finished[team * 256..team * 256 + 256], fragment, 16, MatrixLayout::RowMajor)
        }
        ComptimeOption::None =>
        {
            #[unroll]
            for index in 0..8usize {
                finished[team * 256 + index * 32 + unit % 32] = sums[index];
            }
        }
    }
    sync_cube();
    #[unroll]
    for index in 0..8usize {
        let (line, sum) = (unit % 32 / 16 + 2 * index, O::cast_from(finished[team * 256 + index * 32 + unit % 32]));
        let column = column_span * SPAN + team % 2 * 16 + unit % 16;
        if of_weights {
            let input = own_span * SPAN + team / 2 % 2 * 16 + line;
            let tap = select(sizes.mirror == 0, own_tap, sizes.mirror - own_tap);
            if rounds > 0 && column < columns && input < sizes.inputs {
                result[(((2 * part + team / 4) * columns + column) * sizes.taps + tap) * sizes.inputs + input] = sum;
            }
        } else {
            let row = own_tile * LINES + team / 2 * 16 + line;
            if row < sizes.rows && column < columns {
                result[row * columns + column] = sum;
            }
        }
    }
}

#[cube]
fn team_sums(#[comptime] on_cores: bool) -> ComptimeOption<cmma::Matrix<f32>> {
    if on_cores {
        ComptimeOption::new_Some(cmma::Matrix::<f32>::from_value(
            MatrixIdent::Accumulator,
            16usize,
            16usize,
            16usize,
            MatrixLayout::Undefined,
            0.0,
        ))
    } else {
        ComptimeOption::new_None()
    }
}

/// Adds the product of 16×16 of each tile, from the values `first` and `second`, to `sums`.
#[cube]
fn multiply_on_core<F: Float, N: Size>(
    lefts: &[Vector<F, N>],
    first: usize,
    #[comptime] left_swapped: bool,
    rights: &[Vector<F, N>],
    second: usize,
    #[comptime] right_swapped: bool,
    sums: &cmma::Matrix<f32>,
) {
    let left_layout = comptime![if left_swapped { MatrixLayout::ColMajor } else { MatrixLayout::RowMajor }];
    let right_layout = comptime![if right_swapped { MatrixLayout::RowMajor } else { MatrixLayout::ColMajor }];
    let lanes = N::value();
    let end = comptime![LINES * PITCH / lanes];
    let (lefts, rights) = (&lefts[first / lanes..end], &rights[second / lanes..end]);
    let left = cmma::Matrix::<Vector<F, N>>::from_slice(
        MatrixIdent::A,
        16usize,
        16usize,
        16usize,
        left_layout,
        lefts,
        PITCH as u32,
    );
    let right = cmma::Matrix::<Vector<F, N>>::from_slice(
        MatrixIdent::B,
        16usize,
        16usize,
        16usize,
        right_layout,
        rights,
        PITCH as u32,
    );
    cmma::execute(&left, &right, sums, sums);
}

/// A dense tensor in `dtype`, with its last side cut or padded with zeros to this many `channels`.
pub fn recast_rows(rows: CubeTensor, channels: usize, dtype: DType) -> CubeTensor {
    let (mut shape, width) = (rows.meta.shape().clone(), width(&rows));
    if (width, rows.dtype) == (channels, dtype) {
        return super::dense(rows);
    }
    let last = shape.num_dims() - 1;
    let map = reshape(super::dense(rows), Shape::new([1, 1, shape[..last].iter().product(), width]));
    shape[last] = channels;
    reshape(recast(map, channels, dtype), shape)
}

pub fn zeros(like: &CubeTensor, shape: impl Into<Shape>, dtype: DType) -> CubeTensor {
    let zeros = pointwise::zeros(like, shape);
    let width = width(&zeros);
    recast_rows(zeros, width, dtype)
}

fn product_type(like: &CubeTensor, precision: Precision) -> DType {
    if matches!(like.device, CubeDevice::Cuda(_)) && precision == Precision::Bf16 { DType::BF16 } else { DType::F32 }
}

/// The input of each output row through each tap, `[blocks, taps, BLOCK]`. It is sent once for all layers.
fn table_on(like: &CubeTensor, links: &Links) -> CubeTensor {
    let table = links.table();
    let send = || {
        let mut sources = vec![NONE; table.blocks.len() * table.taps * BLOCK];
        sources.par_chunks_mut(table.taps * BLOCK).zip(&table.blocks).for_each(|(sources, block)| {
            for (tap, sources) in sources.chunks_mut(BLOCK).enumerate() {
                block.tap(tap).iter().for_each(|[input, output]| sources[*output as usize] = *input);
            }
        });
        upload(like, sources)
    };
    Some(table.on_gpu.get_or_init(send)).filter(|sent| sent.device == like.device).cloned().unwrap_or_else(send)
}

/// The result is in `dtype`. The kernel has these `[outputs, inputs]`.
fn run(
    product: Product,
    factors: [CubeTensor; 2],
    links: &Links,
    [outputs, inputs]: [usize; 2],
    precision: Precision,
    dtype: DType,
) -> CubeTensor {
    let (rows, taps, factor_type) = (links.outputs(), links.table().taps, product_type(&factors[0], precision));
    let (lanes, tiles, [output_spans, input_spans]) =
        (16 / factor_type.size(), rows.div_ceil(LINES), [outputs, inputs].map(|channels| channels.div_ceil(SPAN)));
    let cut = tiles.div_ceil(BUSY.div_ceil(taps * output_spans * input_spans)).max(4);
    let (blocks, shape): (_, Shape) = match product {
        Product::Forward => (tiles * output_spans, [rows, outputs].into()),
        Product::InputGradient => (tiles * input_spans, [rows, inputs].into()),
        Product::WeightGradient => {
            let cuts = tiles.div_ceil(cut).max(1);
            (cuts * taps * output_spans * input_spans, [cuts, 2, outputs * taps * inputs].into())
        }
    };
    if rows == 0 || links.inputs() == 0 {
        return zeros(&factors[0], shape, dtype);
    }
    let [left, right] = factors.map(|factor| {
        let channels = width(&factor).next_multiple_of(lanes);
        recast_rows(factor, channels, factor_type)
    });
    let (table, result) = (table_on(&left, links), empty(&left, shape, dtype));
    let sizes =
        SizesLaunch::new(rows, taps, links.tap(0), outputs, inputs, width(&left) / lanes, width(&right) / lanes, cut);
    // SAFETY: see the module above. A table's rows lie within its inputs.
    unsafe {
        sparse_kernel::launch_unchecked(
            &left.client,
            grid(blocks),
            block(),
            lanes,
            arg(&left),
            arg(&right),
            arg(&table),
            arg(&result),
            sizes,
            product,
            factor_type == DType::BF16,
            [&left, &result].map(element),
        );
    }
    result
}

fn channels(weights: &CubeTensor) -> [usize; 2] {
    let [outputs, _, inputs] = weights.meta.shape().dims();
    [outputs, inputs]
}

pub fn forward(input: CubeTensor, weights: CubeTensor, links: &Links, precision: Precision) -> CubeTensor {
    let (channels, dtype) = (channels(&weights), product_type(&input, precision));
    run(Product::Forward, [input, weights], links, channels, precision, dtype)
}

pub fn input_gradient(
    gradient: CubeTensor,
    weights: CubeTensor,
    links: &Links,
    precision: Precision,
    dtype: DType,
) -> CubeTensor {
    let channels = channels(&weights);
    run(Product::InputGradient, [gradient, weights], &links.reversed(), channels, precision, dtype)
}

pub fn weight_gradient(gradient: CubeTensor, input: CubeTensor, links: &Links, precision: Precision) -> CubeTensor {
    let [outputs, inputs] = [&gradient, &input].map(width);
    let parts = run(Product::WeightGradient, [input, gradient], links, [outputs, inputs], precision, DType::F32);
    let [first, second] = totals(&parts);
    reshape(CubeBackend::float_add(first, second), Shape::new([outputs, links.table().taps, inputs]))
}
