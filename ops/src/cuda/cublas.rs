//! 1×1 convolutions as cuBLAS's matrix products.

use std::ffi::c_void;

use burn::tensor::DType;
use cudarc::cublas::result::{CublasError, create_handle, gemm_ex, set_stream};
use cudarc::cublas::sys::{self, cublasComputeType_t, cublasGemmAlgo_t, cublasOperation_t, cudaDataType};

use super::queue::Address;
use super::scratch::{LEAST, Lane, Scratch};
use crate::cube::conv::{Geometry, Product};

#[derive(Clone, Copy)]
pub struct Call {
    pub product: Product,
    pub geometry: Geometry,
    pub dtype: DType,
    pub result_dtype: DType,
    /// Whether the product is added to what the result holds.
    pub adds: bool,
}

pub struct Blas(sys::cublasHandle_t);

fn failed(cause: CublasError) -> String {
    match cause.0 {
        sys::cublasStatus_t::CUBLAS_STATUS_ALLOC_FAILED => "cuBLAS is out of memory".into(),
        status => format!("cuBLAS failed: {status:?}"),
    }
}

fn format(dtype: DType) -> cudaDataType {
    if dtype == DType::BF16 { cudaDataType::CUDA_R_16BF } else { cudaDataType::CUDA_R_32F }
}

impl Blas {
    pub fn new() -> Result<Self, String> {
        create_handle().map(Self).map_err(failed)
    }

    pub fn multiply(
        &self,
        call: Call,
        [left, right, result]: [Address; 3],
        lane: Lane,
        scratch: &mut Scratch,
    ) -> Result<(), String> {
        use cublasOperation_t::{CUBLAS_OP_N as AS_IS, CUBLAS_OP_T as TRANSPOSED};
        let Geometry { input, kernel, .. } = call.geometry;
        let [pixels, inputs, outputs] = [input.pixels(), input.channels, kernel[0]].map(|size| size as i32);
        // cuBLAS is column-major, so it is asked for the transposed result: `right` comes first, with rows of `inputs`.
        let (operations, [rows, columns, depth], left_width) = match call.product {
            Product::Forward => ([TRANSPOSED, AS_IS], [outputs, pixels, inputs], inputs),
            Product::InputGradient => ([AS_IS, AS_IS], [inputs, pixels, outputs], outputs),
            Product::WeightGradient => ([AS_IS, TRANSPOSED], [inputs, outputs, pixels], outputs),
        };
        let arithmetic = match call.dtype {
            DType::BF16 => cublasComputeType_t::CUBLAS_COMPUTE_32F,
            _ => cublasComputeType_t::CUBLAS_COMPUTE_32F_FAST_TF32,
        };
        let (workspace, [one, kept]) = (scratch.of(lane, LEAST)?, [1.0, f32::from(call.adds)]);
        // SAFETY: the buffers have the geometry's sizes, and stay in place until the stream has passed this call.
        unsafe {
            set_stream(self.0, lane.0.cast()).map_err(failed)?;
            sys::cublasSetWorkspace_v2(self.0, workspace as *mut c_void, LEAST).result().map_err(failed)?;
            gemm_ex(
                self.0,
                operations[0],
                operations[1],
                rows,
                columns,
                depth,
                (&raw const one).cast(),
                right as *const c_void,
                format(call.dtype),
                inputs,
                left as *const c_void,
                format(call.dtype),
                left_width,
                (&raw const kept).cast(),
                result as *mut c_void,
                format(call.result_dtype),
                rows,
                arithmetic,
                cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            )
            .map_err(failed)
        }
    }
}
