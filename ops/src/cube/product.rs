//! Convolution and both its gradients as one tiled matrix product over gathered values.
//!
//! It uses no tensor cores. It serves wgpu, and CUDA without cuDNN.

use burn::tensor::DType;
use cubecl::prelude::*;

use super::conv::{Geometry, Product};
use super::tiles::totals;
use super::{CubeTensor, THREADS, arg, block, element, empty, grid};

/// A block's side in the result. Each thread has 4×4 of it.
const SIDE: usize = 64;
/// Values along the summed axis that a block holds at once.
const DEPTH: usize = 16;
/// The weights' gradient is small and its sums are long, so they are cut until there are about this many blocks.
const BUSY: usize = 512;

#[derive(CubeLaunch, CubeType)]
struct Sizes {
    height: usize,
    width: usize,
    inputs: usize,
    output_height: usize,
    output_width: usize,
    outputs: usize,
    kernel_height: usize,
    kernel_width: usize,
    stride: usize,
    padding: usize,
}

#[cube]
impl Sizes {
    /// The value of the input that `tap` of the kernel meets at an output `pixel`.
    fn input_at<F: Float>(&self, input: &[F], pixel: usize, tap: usize) -> f32 {
        let (line, place) = (pixel / self.output_width, tap / self.inputs);
        // Past the top or the left, these wrap round to large numbers.
        let y = line % self.output_height * self.stride + place / self.kernel_width - self.padding;
        let x = pixel % self.output_width * self.stride + place % self.kernel_width - self.padding;
        let mut value = 0f32;
        if y < self.height && x < self.width {
            let at = (line / self.output_height * self.height + y) * self.width + x;
            value = f32::cast_from(input[at * self.inputs + tap % self.inputs]);
        }
        value
    }

    /// The value of the output's gradient that an input `pixel` reaches through `tap`: a place and an output channel.
    fn gradient_at<F: Float>(&self, gradient: &[F], pixel: usize, tap: usize) -> f32 {
        let (line, place) = (pixel / self.width, tap / self.outputs);
        let y = line % self.height + self.padding - place / self.kernel_width;
        let x = pixel % self.width + self.padding - place % self.kernel_width;
        let (row, column) = (y / self.stride, x / self.stride);
        let mut value = 0f32;
        if y.is_multiple_of(self.stride)
            && x.is_multiple_of(self.stride)
            && row < self.output_height
            && column < self.output_width
        {
            let at = (line / self.height * self.output_height + row) * self.output_width + column;
            value = f32::cast_from(gradient[at * self.outputs + tap % self.outputs]);
        }
        value
    }
}

/// `result[row, column]` is the sum over `depth` values of `left × right`, in cuts of `cut` values, `spacing` apart.
#[cube(launch_unchecked)]
fn product_kernel<F: Float, O: Float>(
    left: &[F],
    right: &[F],
    result: &mut [O],
    sizes: &Sizes,
    rows: usize,
    columns: usize,
    depth: usize,
    cut: usize,
    #[comptime] product: Product,
    #[comptime] is_cut: bool,
    #[define(F, O)] _elements: [ElemType; 2],
) {
    let unit = UNIT_POS as usize;
    let (across, down) = (columns.div_ceil(SIDE), rows.div_ceil(SIDE));
    let (top, side, part) = (CUBE_POS / across % down * SIDE, CUBE_POS % across * SIDE, CUBE_POS / (across * down));
    let end = min((part + 1) * cut, depth);
    // One spare value in each line spreads a tile over the banks.
    let mut lefts = Shared::new_slice(DEPTH * (SIDE + 1));
    let mut rights = Shared::new_slice(DEPTH * (SIDE + 1));
    let mut sums = Array::<f32>::new(16usize);
    #[unroll]
    for index in 0..16usize {
        sums[index] = 0f32;
    }
    for start in range_stepped(part * cut, end, DEPTH) {
        #[unroll]
        for quarter in 0..4usize {
            // Neighbouring threads go along the channels, which are adjacent in memory.
            let mut level = unit % DEPTH;
            let mut place = unit / DEPTH + 16 * quarter;
            if comptime![product == Product::WeightGradient] {
                level = unit / 16;
                place = unit % 16 + 16 * quarter;
            }
            let (along, row, column) = (start + level, top + place, side + place);
            let mut first = 0f32;
            let mut second = 0f32;
            if along < end && row < rows {
                if comptime![product == Product::Forward] {
                    first = sizes.input_at::<F>(left, row, along);
                } else if comptime![product == Product::InputGradient] {
                    first = sizes.gradient_at::<F>(left, row, along);
                } else {
                    first = f32::cast_from(left[along * rows + row]);
                }
            }
            if along < end && column < columns {
                if comptime![product == Product::Forward] {
                    second = f32::cast_from(right[column * depth + along]);
                } else if comptime![product == Product::InputGradient] {
                    let tap = along % sizes.outputs * sizes.kernel_height * sizes.kernel_width + along / sizes.outputs;
                    second = f32::cast_from(right[tap * columns + column]);
                } else {
                    second = sizes.input_at::<F>(right, along, column);
                }
            }
            lefts[level * (SIDE + 1) + place] = first;
            rights[level * (SIDE + 1) + place] = second;
        }
        sync_cube();
        for level in 0..DEPTH {
            #[unroll]
            for index in 0..16usize {
                let line = level * (SIDE + 1);
                sums[index] += lefts[line + unit / 16 + 16 * (index / 4)] * rights[line + unit % 16 + 16 * (index % 4)];
            }
        }
        sync_cube();
    }
    #[unroll]
    for index in 0..16usize {
        let (row, column) = (top + unit / 16 + 16 * (index / 4), side + unit % 16 + 16 * (index % 4));
        if row < rows && column < columns && part * cut < depth {
            if is_cut {
                // Partial sums come in two halves, and the second is not needed.
                result[(2 * part * rows + row) * columns + column] = O::cast_from(sums[index]);
                result[((2 * part + 1) * rows + row) * columns + column] = O::from_int(0);
            } else {
                result[row * columns + column] = O::cast_from(sums[index]);
            }
        }
    }
}

/// See [`Product`] for the factors. The weights' gradient is f32.
pub fn run(product: Product, geometry: Geometry, left: &CubeTensor, right: &CubeTensor) -> CubeTensor {
    let (Geometry { input, kernel, stride, padding }, output) = (geometry, geometry.output());
    let [outputs, kernel_height, kernel_width, inputs] = kernel;
    let places = kernel_height * kernel_width;
    let (rows, columns, depth) = match product {
        Product::Forward => (output.pixels(), outputs, places * inputs),
        Product::InputGradient => (input.pixels(), inputs, places * outputs),
        Product::WeightGradient => (outputs, places * inputs, output.pixels()),
    };
    let tiles = rows.div_ceil(SIDE) * columns.div_ceil(SIDE);
    let cut =
        if product == Product::WeightGradient { depth.div_ceil(BUSY.div_ceil(tiles)).max(THREADS) } else { depth };
    let result = match product {
        _ if cut < depth => empty(left, [depth.div_ceil(cut), 2, rows * columns], DType::F32),
        Product::WeightGradient => empty(left, kernel, DType::F32),
        _ => empty(left, geometry.result(product), left.dtype),
    };
    let sizes = SizesLaunch::new(
        input.height,
        input.width,
        inputs,
        output.height,
        output.width,
        outputs,
        kernel_height,
        kernel_width,
        stride,
        padding,
    );
    // SAFETY: see the module above.
    unsafe {
        product_kernel::launch_unchecked(
            &left.client,
            grid(tiles * depth.div_ceil(cut)),
            block(),
            arg(left),
            arg(right),
            arg(&result),
            sizes,
            rows,
            columns,
            depth,
            cut,
            product,
            cut < depth,
            [left, &result].map(element),
        );
    }
    if cut < depth { burn_cubecl::ops::reshape(totals(&result)[0].clone(), kernel.into()) } else { result }
}
