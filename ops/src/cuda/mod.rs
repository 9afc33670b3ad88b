//! What only CUDA has: NVIDIA's libraries, found and loaded at run time, and graphs.

pub mod arena;
pub mod aside;
mod cublas;
mod cudnn;
pub mod graphs;
pub mod install;
pub mod nccl;
mod queue;
mod scratch;

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use burn::tensor::DType;
use burn_cubecl::CubeDevice;
use cudarc::driver::result as driver;

use crate::cube::conv::{Geometry, Product};
use crate::cube::pointwise::copy;
use crate::cube::{CubeTensor, dims, empty};
use install::Installation;

/// The libraries' state for one card.
#[derive(Default)]
struct Engines {
    blas: Option<cublas::Blas>,
    dnn: Option<cudnn::Dnn>,
    scratch: scratch::Scratch,
}

// SAFETY: NVIDIA's handles may pass between threads, and the lock lets one thread use them at a time.
unsafe impl Send for Engines {}

impl Engines {
    fn all() -> MutexGuard<'static, BTreeMap<usize, Engines>> {
        static ENGINES: Mutex<BTreeMap<usize, Engines>> = Mutex::new(BTreeMap::new());
        ENGINES.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes the handles that are missing. The card's context must be current.
    fn start(&mut self) -> Result<&mut Self, String> {
        let found = Installation::get();
        if found.cublas.is_ok() && self.blas.is_none() {
            self.blas = Some(cublas::Blas::new()?);
        }
        if found.cudnn.is_ok() && self.dnn.is_none() {
            self.dnn = Some(cudnn::Dnn::new()?);
        }
        Ok(self)
    }
}

/// Makes a `card` this thread's.
fn enter(card: usize) -> Result<(), cudarc::driver::DriverError> {
    // SAFETY: the device is the driver's own, and its primary context lives as long as the process.
    unsafe { driver::ctx::set_current(driver::primary_ctx::retain(driver::device::get(card as i32)?)?) }
}

/// Opens a `card`, and starts the libraries on it while the caller builds its model, since both take a while.
pub fn start(card: usize) -> Result<(), String> {
    enter(card).map_err(|cause| {
        format!("cuda:{card} cannot be opened ({:?}); see in `nvidia-smi` whether it is full or taken", cause.0)
    })?;
    // Whatever fails here fails again at the first convolution, and is reported there.
    let warm_up = move || enter(card).is_ok() && Engines::all().entry(card).or_default().start().is_ok();
    let _ = std::thread::Builder::new().name("cuda".into()).spawn(warm_up);
    Ok(())
}

fn card_of(tensor: &CubeTensor) -> Option<usize> {
    match &tensor.device {
        CubeDevice::Cuda(device) => Some(device.index),
        _ => None,
    }
}

/// Whether cuBLAS takes it: a 1×1 convolution of stride 1 is a plain matrix product.
fn suits_blas(geometry: Geometry) -> bool {
    (&geometry.kernel[1..3], geometry.stride, geometry.padding) == (&[1, 1], 1, 0) && Installation::get().cublas.is_ok()
}

fn multiply_matrices(card: usize, call: cublas::Call, [left, right, result]: [&CubeTensor; 3]) {
    let is_aside = aside::is_busy();
    let reads = [left, right, if call.adds { result } else { left }].map(|tensor| &tensor.handle);
    queue::enqueue(&left.client, reads, &result.handle, move |stream, [left, right, _], result| {
        let mut engines = Engines::all();
        let Engines { blas, scratch, .. } = engines.entry(card).or_default().start()?;
        blas.as_ref().ok_or("cuBLAS is not loaded")?.multiply(call, [left, right, result], (stream, is_aside), scratch)
    });
}

/// A convolution's `product` through cuBLAS or cuDNN, if the tensors are on CUDA and the library is installed.
pub fn multiply(product: Product, geometry: Geometry, left: &CubeTensor, right: &CubeTensor) -> Option<CubeTensor> {
    let (card, dtype) = (card_of(left)?, left.dtype);
    if suits_blas(geometry) {
        let result_dtype = if product == Product::WeightGradient { DType::F32 } else { dtype };
        let result = empty(left, geometry.result(product), result_dtype);
        multiply_matrices(
            card,
            cublas::Call { product, geometry, dtype, result_dtype, adds: false },
            [left, right, &result],
        );
        return Some(result);
    }
    Installation::get().cudnn.as_ref().ok()?;
    let (result, is_aside) = (empty(left, geometry.result(product), dtype), aside::is_busy());
    queue::enqueue(
        &left.client,
        [&left.handle, &right.handle],
        &result.handle,
        move |stream, [left, right], result| {
            let mut engines = Engines::all();
            let Engines { dnn, scratch, .. } = engines.entry(card).or_default().start()?;
            let call = cudnn::Call { product, geometry, dtype };
            dnn.as_mut().ok_or("cuDNN is not loaded")?.convolve(
                call,
                [left, right, result],
                (stream, is_aside),
                scratch,
            )
        },
    );
    Some(result)
}

/// Adds a convolution's input gradient to the `earlier` one in the same pass, or leaves that if it cannot.
pub fn add_input_gradient(
    geometry: Geometry,
    [gradient, weights]: [&CubeTensor; 2],
    earlier: &mut Option<CubeTensor>,
) -> Option<CubeTensor> {
    let card = card_of(gradient).filter(|_| suits_blas(geometry) && geometry.input.count() > 0)?;
    let earlier = earlier.take_if(|earlier| (dims(earlier), earlier.dtype) == (geometry.input, gradient.dtype))?;
    let sum = if earlier.is_contiguous() && arena::is_sole(&earlier) { earlier } else { copy(earlier) };
    let call = cublas::Call {
        product: Product::InputGradient,
        geometry,
        dtype: sum.dtype,
        result_dtype: sum.dtype,
        adds: true,
    };
    multiply_matrices(card, call, [gradient, weights, &sum]);
    Some(sum)
}
