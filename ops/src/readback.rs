//! Results on their way to the host, and the ways in which a device fails to give them.

use burn::tensor::Tensor;

#[cfg(feature = "cube")]
use crate::Route;
#[cfg(feature = "cube")]
use crate::cube::{CubeTensor, exact, to_gpu};

/// Why a device gave no result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum DeviceError {
    /// The work did not fit. Smaller work may.
    #[error("the device is out of memory")]
    OutOfMemory,
    /// Anything else, in the backend's words.
    #[error("the device failed: {0}")]
    Failed(String),
}

impl DeviceError {
    /// From a backend's error or panic. Only the words tell a lack of memory, in all of CubeCL, cuDNN and LibTorch.
    pub fn from_message(message: &str) -> Self {
        const SIGNS: [&str; 5] =
            ["out of memory", "out of device memory", "out_of_memory", "allocation_failed", "allocate buffer of size"];
        if SIGNS.iter().any(|sign| message.to_lowercase().contains(sign)) {
            return Self::OutOfMemory;
        }
        // CubeCL wraps the first cause in an account of all that was skipped because of it.
        let cause = message.rsplit("Caused by:").next().unwrap_or(message);
        let lines = cause
            .lines()
            .map(str::trim)
            .take_while(|line| !["Backtrace", "Asked at"].iter().any(|end| line.starts_with(end)));
        Self::Failed(lines.filter(|line| !line.is_empty()).take(12).collect::<Vec<_>>().join(" "))
    }
}

#[cfg(feature = "cube")]
impl From<cubecl::server::ServerError> for DeviceError {
    fn from(cause: cubecl::server::ServerError) -> Self {
        Self::from_message(&cause.to_string())
    }
}

/// Fails if any of the work behind `tensors` could not be handed to its device. It does not wait for that work.
pub fn ensure_queued<'a>(tensors: impl IntoIterator<Item = &'a Tensor<1>>) -> Result<(), DeviceError> {
    #[cfg(feature = "cube")]
    {
        let on_gpu = tensors.into_iter().filter(|tensor| Route::of(&tensor.device()) == Route::Gpu);
        let tensors: Vec<CubeTensor> = on_gpu.map(|tensor| to_gpu(tensor.clone().without_autodiff())).collect();
        if let Some(first) = tensors.first() {
            first.client.check(tensors.iter().map(|tensor| &tensor.handle))?;
        }
    }
    #[cfg(not(feature = "cube"))]
    drop(tensors);
    Ok(())
}

/// A copy to the host that is under way. Work that is queued after its start does not delay it.
pub struct Readback(Box<dyn FnOnce() -> Result<Vec<f32>, DeviceError> + Send>);

impl Readback {
    /// Starts to copy `values`, which are f32.
    pub fn start(values: Tensor<1>) -> Self {
        let values = values.without_autodiff();
        #[cfg(feature = "cube")]
        if Route::of(&values.device()) == Route::Gpu {
            return Self::from_gpu(&to_gpu(values));
        }
        Self(Box::new(move || match values.try_into_data() {
            Ok(data) => data.try_into_vec().map_err(|cause| DeviceError::Failed(format!("{cause:?}"))),
            Err(cause) => Err(DeviceError::from_message(&cause.to_string())),
        }))
    }

    #[cfg(feature = "cube")]
    pub(crate) fn from_gpu(values: &CubeTensor) -> Self {
        use std::future::poll_fn;
        use std::task::{Context, Poll, Waker};

        let (client, handle) = (values.client.clone(), exact(values));
        // CubeCL's future borrows its client. So both live in a future of ours, which pauses once the copy is queued.
        let mut copy = Box::pin(async move {
            let (queued, mut paused) = (client.read_async(vec![handle]), false);
            poll_fn(|_| if std::mem::replace(&mut paused, true) { Poll::Ready(()) } else { Poll::Pending }).await;
            queued.await
        });
        let _ = copy.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        Self(Box::new(move || Ok(bytemuck::pod_collect_to_vec(&cubecl::future::block_on(copy)?[0][..]))))
    }

    #[cfg(feature = "cuda")]
    pub(crate) fn ready(values: Vec<f32>) -> Self {
        Self(Box::new(|| Ok(values)))
    }

    /// The same, holding on to `buffers` until the device has passed it.
    #[cfg(feature = "cuda")]
    pub(crate) fn holding(self, buffers: Vec<cubecl::server::Handle>) -> Self {
        Self(Box::new(move || (self.finish(), buffers).0))
    }

    /// Waits for the values.
    pub fn finish(self) -> Result<Vec<f32>, DeviceError> {
        self.0()
    }
}
