//! The GPU kernels, in CubeCL. They serve CUDA and wgpu alike.
//!
//! Each variant of a kernel costs a compilation at its first use, so sizes are launch arguments and vectors come in two
//! widths only. Launches are unchecked: every tensor is [`dense`], and each launcher derives its bounds from the shapes.

pub mod conv;
pub mod depthwise;
pub mod loss;
pub mod norm;
pub mod pointwise;
mod product;
pub mod resample;
pub mod rows;
pub mod sparse;
mod tiles;
pub mod update;

use burn::backend::cubecl::dtype_to_storage_type;
use burn::tensor::{DType, Shape, Tensor};
use burn_cubecl::CubeBackend;
pub use burn_cubecl::kernel::into_contiguous as dense;
pub use burn_cubecl::tensor::CubeTensor;
use cubecl::config::cache::CacheConfig;
use cubecl::config::{CubeClRuntimeConfig, RuntimeConfig};
use cubecl::ir::ElemType;
use cubecl::prelude::{BufferArg, CubeCount, CubeDim};
use cubecl::server::Handle;

use crate::Dims;

/// Threads in a block of any kernel here.
const THREADS: usize = 256;
/// The most blocks along one axis of a launch on any device.
const AXIS: usize = 65_535;

/// Keeps compiled kernels in the user's cache folder, unless the program has set CubeCL up by itself.
pub fn cache_kernels() {
    let mut config = CubeClRuntimeConfig::default().override_from_env();
    if let Some(folder) = crate::devices::cache_folder() {
        // wgpu leaves caching to the driver, and a build for it alone lacks the setting.
        #[cfg(feature = "cuda")]
        {
            config.compilation.cache = true;
        }

        config.environment.path = CacheConfig::Directory(folder.join("kernels"));
    }
    CubeClRuntimeConfig::try_set(config);
}

/// A dense tensor, for one on a GPU and outside autodiff. Any gradient that is still under way is waited for.
pub fn to_gpu<const D: usize>(tensor: Tensor<D>) -> CubeTensor {
    #[cfg(feature = "cuda")]
    crate::cuda::aside::join();
    dense(tensor.try_into_primitive::<CubeBackend>().expect("an op's tensors are on one device"))
}

pub fn from_gpu<const D: usize>(tensor: CubeTensor) -> Tensor<D> {
    Tensor::from_primitive::<CubeBackend>(tensor)
}

/// A dense tensor beside `like`, with any values.
pub fn empty(like: &CubeTensor, shape: impl Into<Shape>, dtype: DType) -> CubeTensor {
    let shape = shape.into();
    // Kernels index in 32 bits. A larger tensor is asked for at a size that fails, and so its batch is split.
    let bytes = match shape.num_elements() {
        count if count > i32::MAX as usize => usize::MAX >> 8,
        count => count * dtype.size(),
    };
    #[cfg(feature = "cuda")]
    let handle = crate::cuda::arena::allocate(&like.client, bytes);
    #[cfg(not(feature = "cuda"))]
    let handle = like.client.empty(bytes);
    CubeTensor::new_contiguous(like.client.clone(), like.device.clone(), shape, handle, dtype)
}

/// The dense `tensor` if it may be changed in place, and a copy of it if somebody else holds it.
pub fn owned(tensor: CubeTensor) -> CubeTensor {
    if count(&tensor) == 0 {
        return tensor;
    }
    #[cfg(feature = "cuda")]
    if crate::cuda::arena::changes_in_place(&tensor) {
        return tensor;
    }
    if tensor.can_mut() { tensor } else { dense(tensor.copy()) }
}

pub fn count(tensor: &CubeTensor) -> usize {
    tensor.meta.num_elements()
}

pub fn dims(map: &CubeTensor) -> Dims {
    map.meta.shape().dims().into()
}

/// The bytes of a dense `tensor` and no more. A kernel takes a buffer's length from these.
pub fn exact(tensor: &CubeTensor) -> Handle {
    let spare = tensor.handle.size_in_used().checked_sub((count(tensor) * tensor.dtype.size()) as u64);
    tensor.handle.clone().offset_end(spare.expect("a tensor's buffer holds all its values"))
}

fn arg(tensor: &CubeTensor) -> BufferArg {
    // SAFETY: a dense tensor's buffer holds that many values.
    unsafe { BufferArg::from_raw_parts(exact(tensor), count(tensor)) }
}

fn element(tensor: &CubeTensor) -> ElemType {
    dtype_to_storage_type(tensor.dtype)
}

/// The values in a vector for rows of this `width`: 16 bytes of `dtype` if they divide it, else one.
fn lanes(dtype: DType, width: usize) -> usize {
    let full = 16 / dtype.size();
    if width.is_multiple_of(full) { full } else { 1 }
}

fn block() -> CubeDim {
    CubeDim::new_1d(THREADS as u32)
}

/// At least `blocks` blocks.
fn grid(blocks: usize) -> CubeCount {
    let rows = blocks.div_ceil(AXIS).max(1);
    CubeCount::Static(blocks.div_ceil(rows) as u32, rows as u32, 1)
}

/// At least `threads` threads.
fn spread(threads: usize) -> CubeCount {
    grid(threads.div_ceil(THREADS))
}
