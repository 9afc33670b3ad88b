//! Max pooling and upsampling. A thread makes one vector of the result, so no two write to the same place.

use cubecl::prelude::*;

use super::{CubeTensor, arg, block, count, dims, element, empty, lanes, spread};
use crate::{Dims, PoolSpec};

/// A map's size, with its channels in vectors.
#[derive(CubeLaunch, CubeType)]
pub struct Extent {
    pub height: usize,
    pub width: usize,
    pub vectors: usize,
}

pub fn extent(dims: Dims, lanes: usize) -> ExtentLaunch {
    ExtentLaunch::new(dims.height, dims.width, dims.channels / lanes)
}

#[cube]
impl Extent {
    /// The image, row, column and vector of `index`.
    fn locate(&self, index: usize) -> (usize, usize, usize, usize) {
        let pixel = index / self.vectors;
        let line = pixel / self.width;
        (line / self.height, line % self.height, pixel % self.width, index % self.vectors)
    }

    fn index(&self, image: usize, y: usize, x: usize, vector: usize) -> usize {
        ((image * self.height + y) * self.width + x) * self.vectors + vector
    }
}

/// `choices` are places in the window, of which even bf16 holds all 256 exactly.
#[cube(launch_unchecked)]
fn pool_kernel<F: Float, N: Size>(
    input: &[Vector<F, N>],
    output: &mut [Vector<F, N>],
    choices: &mut [Vector<F, N>],
    from: &Extent,
    to: &Extent,
    #[comptime] spec: PoolSpec,
    #[define(F)] _element: ElemType,
) {
    let (size, stride, padding) = (comptime![spec.size], comptime![spec.stride], comptime![spec.padding[0]]);
    if ABSOLUTE_POS < output.len() {
        let (image, y, x, vector) = to.locate(ABSOLUTE_POS);
        let mut best = Vector::<f32, N>::new(0f32);
        let mut choice = Vector::<f32, N>::new(0f32);
        let mut begun = false;
        #[unroll(size <= 3)]
        for place in 0..size * size {
            let (row, column) = (y * stride + place / size, x * stride + place % size);
            if row >= padding && row < from.height + padding && column >= padding && column < from.width + padding {
                let value =
                    Vector::<f32, N>::cast_from(input[from.index(image, row - padding, column - padding, vector)]);
                let wins = value.greater_than(&best).or(value.is_nan()).or(Vector::new(!begun));
                best = select_many(wins, value, best);
                choice = select_many(wins, Vector::new(f32::cast_from(place)), choice);
                begun = true;
            }
        }
        output[ABSOLUTE_POS] = Vector::cast_from(best);
        choices[ABSOLUTE_POS] = Vector::cast_from(choice);
    }
}

pub fn max_pool(input: &CubeTensor, spec: PoolSpec) -> (CubeTensor, CubeTensor) {
    let (from, to) = (dims(input), spec.output(dims(input)));
    let (lanes, [output, choices]) =
        (lanes(input.dtype, to.channels), [(); 2].map(|()| empty(input, to.array(), input.dtype)));
    if to.count() > 0 {
        // SAFETY: see the module above.
        unsafe {
            pool_kernel::launch_unchecked(
                &input.client,
                spread(to.count() / lanes),
                block(),
                lanes,
                arg(input),
                arg(&output),
                arg(&choices),
                extent(from, lanes),
                extent(to, lanes),
                spec,
                element(input),
            );
        }
    }
    (output, choices)
}

#[cube(launch_unchecked)]
fn unpool_kernel<F: Float, N: Size>(
    gradient: &[Vector<F, N>],
    choices: &[Vector<F, N>],
    result: &mut [Vector<F, N>],
    from: &Extent,
    to: &Extent,
    #[comptime] spec: PoolSpec,
    #[define(F)] _element: ElemType,
) {
    let (size, stride, padding) = (comptime![spec.size], comptime![spec.stride], comptime![spec.padding[0]]);
    // Windows along one axis that can hold a pixel.
    let reach = comptime![spec.size.div_ceil(spec.stride)];
    if ABSOLUTE_POS < result.len() {
        let (image, y, x, vector) = from.locate(ABSOLUTE_POS);
        let mut sum = Vector::<f32, N>::new(0f32);
        #[unroll(reach <= 3)]
        for window in 0..reach * reach {
            let down = (y + padding) % stride + window / reach * stride;
            let along = (x + padding) % stride + window % reach * stride;
            if down < size && along < size && down <= y + padding && along <= x + padding {
                let (row, column) = ((y + padding - down) / stride, (x + padding - along) / stride);
                if row < to.height && column < to.width {
                    let index = to.index(image, row, column, vector);
                    let place = Vector::<f32, N>::new(f32::cast_from(down * size + along));
                    let chosen = Vector::<f32, N>::cast_from(choices[index]).equal(&place);
                    sum += select_many(chosen, Vector::cast_from(gradient[index]), Vector::new(0f32));
                }
            }
        }
        result[ABSOLUTE_POS] = Vector::cast_from(sum);
    }
}

pub fn max_pool_gradient(gradient: &CubeTensor, choices: &CubeTensor, spec: PoolSpec, input: Dims) -> CubeTensor {
    let (result, lanes) = (empty(gradient, input.array(), gradient.dtype), lanes(gradient.dtype, input.channels));
    if input.count() > 0 {
        // SAFETY: see the module above.
        unsafe {
            unpool_kernel::launch_unchecked(
                &gradient.client,
                spread(input.count() / lanes),
                block(),
                lanes,
                arg(gradient),
                arg(choices),
                arg(&result),
                extent(input, lanes),
                extent(dims(gradient), lanes),
                spec,
                element(gradient),
            );
        }
    }
    result
}

/// Fills `joined` from the other two or, going `backward`, sums it into them.
#[cube(launch_unchecked)]
fn join_kernel<F: Float, N: Size>(
    coarse: &mut [Vector<F, N>],
    fine: &mut [Vector<F, N>],
    joined: &mut [Vector<F, N>],
    small: &Extent,
    large: &Extent,
    #[comptime] backward: bool,
    #[define(F)] _element: ElemType,
) {
    if ABSOLUTE_POS < joined.len() {
        let (image, y, x, vector) = large.locate(ABSOLUTE_POS);
        if vector >= small.vectors {
            let index = ABSOLUTE_POS / large.vectors * (large.vectors - small.vectors) + vector - small.vectors;
            if backward {
                fine[index] = joined[ABSOLUTE_POS];
            } else {
                joined[ABSOLUTE_POS] = fine[index];
            }
        } else if backward {
            if y % 2 == 0 && x % 2 == 0 {
                let mut sum = Vector::<f32, N>::new(0f32);
                #[unroll]
                for corner in 0..4usize {
                    sum += Vector::cast_from(joined[large.index(image, y + corner / 2, x + corner % 2, vector)]);
                }
                coarse[small.index(image, y / 2, x / 2, vector)] = Vector::cast_from(sum);
            }
        } else {
            joined[ABSOLUTE_POS] = coarse[small.index(image, y / 2, x / 2, vector)];
        }
    }
}

fn join([coarse, fine, joined]: [&CubeTensor; 3], backward: bool) {
    let lanes = lanes(joined.dtype, dims(coarse).channels).min(lanes(joined.dtype, dims(fine).channels));
    if count(joined) > 0 {
        // SAFETY: see the module above.
        unsafe {
            join_kernel::launch_unchecked(
                &joined.client,
                spread(count(joined) / lanes),
                block(),
                lanes,
                arg(coarse),
                arg(fine),
                arg(joined),
                extent(dims(coarse), lanes),
                extent(dims(joined), lanes),
                backward,
                element(joined),
            );
        }
    }
}

/// Both maps have the same format.
pub fn upsample_join(coarse: &CubeTensor, fine: &CubeTensor) -> CubeTensor {
    let channels = dims(coarse).channels + dims(fine).channels;
    let joined = empty(fine, Dims { channels, ..dims(fine) }.array(), fine.dtype);
    join([coarse, fine, &joined], false);
    joined
}

pub fn upsample_join_gradients(gradient: &CubeTensor, coarse: Dims) -> (CubeTensor, CubeTensor) {
    let fine = Dims { channels: dims(gradient).channels - coarse.channels, ..dims(gradient) };
    let [coarse, fine] = [coarse, fine].map(|dims| empty(gradient, dims.array(), gradient.dtype));
    join([&coarse, &fine, gradient], true);
    (coarse, fine)
}
