//! The GPU's sparse kernels, bound to Burn's CubeCL tensors.

use burn::tensor::DType;
use burn_cubecl::CubeBackend;

use super::{RowGradients, Rows};
use crate::Precision;
use crate::cube::sparse::{self, recast_rows};
use crate::cube::{CubeTensor, dense, rows};
use crate::sparse::{Blend, Links, Segments};

impl Rows for CubeBackend {
    fn sparse_conv(input: CubeTensor, weights: CubeTensor, links: Links, precision: Precision) -> CubeTensor {
        sparse::forward(input, weights, &links, precision)
    }

    fn blend(input: CubeTensor, blend: Blend) -> CubeTensor {
        rows::blend(&dense(input), &blend)
    }

    fn segment_max(input: CubeTensor, segments: Segments) -> CubeTensor {
        rows::segment_max(&dense(input), &segments)
    }
}

impl RowGradients for CubeBackend {
    fn sparse_input_gradient(
        gradient: CubeTensor,
        weights: CubeTensor,
        links: &Links,
        precision: Precision,
        dtype: DType,
    ) -> CubeTensor {
        sparse::input_gradient(gradient, weights, links, precision, dtype)
    }

    fn sparse_weight_gradient(
        gradient: CubeTensor,
        input: CubeTensor,
        links: &Links,
        precision: Precision,
    ) -> CubeTensor {
        sparse::weight_gradient(gradient, input, links, precision)
    }

    fn segment_max_gradient(
        gradient: CubeTensor,
        input: CubeTensor,
        output: CubeTensor,
        segments: &Segments,
    ) -> CubeTensor {
        let gradient = recast_rows(gradient, rows::width(&input), input.dtype);
        rows::segment_max_gradient(&gradient, &dense(input), &dense(output), segments)
    }
}
