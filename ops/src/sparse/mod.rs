//! Sparse 3D convolution, and the ops that move rows of features between points, voxels and maps.
//!
//! Features are `[rows, channels]`, and kernels `[outputs, taps, inputs]`. Which rows meet is worked out on the host,
//! from coordinates alone, so a loader can do it ahead of the step: [`Sites`] give [`Links`] for convolution, and a
//! [`Blend`] gathers, averages or interpolates. Every op takes zero rows.

mod blend;
mod links;
pub mod portable;
mod reversible;
mod sites;
#[cfg(test)]
mod tests;

use burn::backend::Dispatch;
use burn::tensor::Tensor;

pub use blend::{Blend, Segments};
pub(crate) use links::BLOCK;
pub use links::Links;
pub use sites::{Site, Sites, Voxels, Window};

use crate::backend::{self, Rows, from_flex, to_flex};
use crate::{Moments, Norm, Precision, Route, fixed_norm};

/// Features at the active sites of a grid.
#[derive(Clone, Debug)]
pub struct SparseTensor {
    /// Where each row lies.
    pub sites: Sites,
    /// `[sites, channels]`.
    pub features: Tensor<2>,
}

/// Each output row is the sum over its `links` of a tap of `weights` times a row of `input`. There is no bias.
pub fn conv(input: Tensor<2>, weights: Tensor<3>, links: &Links, precision: Precision) -> Tensor<2> {
    links.assert_fits(input.dims(), weights.dims());
    if Route::of(&input.device()) == Route::Portable {
        return portable::conv(input, weights, links, precision);
    }
    Tensor::from_dispatch(Dispatch::sparse_conv(
        input.into_dispatch(),
        weights.into_dispatch(),
        links.clone(),
        precision,
    ))
}

/// [`conv`] and then [`fixed_norm`], whose residual is [`as_map`]. On the CPU, where no gradient is needed, they are one pass.
pub fn conv_norm(
    input: Tensor<2>,
    weights: Tensor<3>,
    links: &Links,
    precision: Precision,
    norm: Norm,
    moments: Moments,
) -> Tensor<2> {
    let tracked = input.is_tracked() || weights.is_tracked() || norm.needs_autodiff();
    if tracked || Route::of(&input.device()) != Route::Cpu {
        return as_rows(fixed_norm(as_map(conv(input, weights, links, precision)), norm, moments));
    }
    links.assert_fits(input.dims(), weights.dims());
    let dims = map_dims([links.outputs(), weights.dims()[0]]);
    let (residual, channels, norm) = norm.lower(moments, false, dims, &as_map(input.clone()));
    let channels = channels.map(|values| to_flex(values.without_autodiff()));
    let maps =
        [to_flex(input.without_autodiff()), to_flex(weights.without_autodiff()), to_flex(residual.without_autodiff())];
    from_flex(backend::sparse_conv_norm(maps, channels, links, precision, norm))
}

/// Each output row is a weighted sum of rows of `input`.
pub fn blend(input: Tensor<2>, blend: &Blend) -> Tensor<2> {
    assert_eq!(input.dims()[0], blend.inputs(), "a blend was made for another number of rows");
    if Route::of(&input.device()) == Route::Portable {
        return portable::blend(input, blend);
    }
    Tensor::from_dispatch(Dispatch::blend(input.into_dispatch(), blend.clone()))
}

/// The largest value of each channel in each run of rows, and 0 for an empty run. The first of equals takes the gradient.
pub fn segment_max(input: Tensor<2>, segments: &Segments) -> Tensor<2> {
    assert_eq!(input.dims()[0], segments.rows(), "segments were made for another number of rows");
    if Route::of(&input.device()) == Route::Portable {
        return portable::segment_max(input, segments);
    }
    Tensor::from_dispatch(Dispatch::segment_max(input.into_dispatch(), segments.clone()))
}

/// `parts`, which have the same rows, side by side.
pub fn join(parts: Vec<Tensor<2>>) -> Tensor<2> {
    Tensor::cat(parts, 1)
}

/// Rows as one line of pixels, which the ops for maps take.
pub fn as_map(rows: Tensor<2>) -> Tensor<4> {
    let dims = map_dims(rows.dims());
    rows.reshape(dims)
}

/// To `reshape`, a size of zero means "as before", so it has to stay the first.
fn map_dims([count, channels]: [usize; 2]) -> [usize; 4] {
    [count.min(1), 1, count.max(1), channels]
}

/// The pixels of a map as rows.
pub fn as_rows(map: Tensor<4>) -> Tensor<2> {
    let [batch, height, width, channels] = map.dims();
    map.reshape([batch * height * width, channels])
}
