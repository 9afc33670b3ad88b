//! Work of a fixed shape, recorded once as a CUDA graph and then replayed with one call.
//!
//! The first time that a shape comes, the work runs as usual, for real. It is then gone through again to be recorded,
//! which executes nothing. So no step is ever made twice.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use burn::tensor::{DType, Shape, Tensor, TensorData};
use burn_cubecl::CubeDevice;
use cubecl::MemoryAllocationMode;
use cubecl::client::{Client, Graph};
use cubecl::server::Handle;
use cubecl_environment::stream::StreamId;
use cudarc::driver::result as driver;
use cudarc::driver::sys::{self, CUstreamCaptureMode};

use super::arena::Arena;
use super::{aside, queue};
use crate::cube::{CubeTensor, count, to_gpu};
use crate::{Arrays, DeviceError, Readback};

/// Shapes past this many run without a graph.
const MAX_GRAPHS: usize = 64;
/// A recording can fail because its first run found things in another state than it left them, so it is tried again.
const ATTEMPTS: usize = 4;
const SPARES: usize = 64;
/// No graph is added when less than this share of the card's memory is free.
const RESERVE: f64 = 0.05;

type Work<'a> = &'a mut dyn FnMut(Arrays) -> Result<Tensor<1>, DeviceError>;
type Signature = (u64, Vec<(Shape, DType)>);

struct Recording {
    graph: Graph,
    inputs: Vec<CubeTensor>,
    output: CubeTensor,
}

pub struct Graphs {
    device: CubeDevice,
    client: Client,
    /// Graphs belong to the stream of the thread that recorded them.
    pub stream: StreamId,
    /// On a stream of its own, so that a batch goes up while the last one is worked on.
    uploader: Client,
    recordings: HashMap<Signature, Recording>,
    failures: HashMap<Signature, usize>,
    arena: Arena,
}

impl Graphs {
    pub fn new(device: CubeDevice) -> Self {
        static UPLOADS: std::sync::LazyLock<StreamId> = std::sync::LazyLock::new(StreamId::allocate);
        let (client, mut uploader) = (device.client(), device.client());
        // SAFETY: CubeCL orders the other streams' use of what is made on this one.
        unsafe { uploader.set_stream(*UPLOADS) };
        let (recordings, failures, arena) = Default::default();
        Self { device, client, stream: StreamId::current(), uploader, recordings, failures, arena }
    }

    pub fn recorded(&self) -> usize {
        self.recordings.len()
    }

    /// The share of the card's memory that is free.
    pub fn free_share(&self) -> f64 {
        queue::ask(&self.client, |_| driver::mem_get_info().ok())
            .map_or(0.0, |(free, total)| free as f64 / total as f64)
    }

    pub fn run(&mut self, kind: u64, arrays: Vec<TensorData>, work: Work) -> Result<Readback, DeviceError> {
        let signature = (kind, arrays.iter().map(|array| (array.shape().clone(), array.dtype())).collect());
        if let Some(Recording { graph, inputs, output }) = self.recordings.get(&signature) {
            let sent = self.fill(inputs, arrays)?;
            // SAFETY: a graph holds on to all memory that it touches, and this is the stream that it was recorded on.
            unsafe { graph.replay() }?;
            return Ok(Readback::from_gpu(output).holding(sent));
        }
        let records = self.failures.get(&signature).is_none_or(|failures| *failures < ATTEMPTS)
            && self.recordings.len() < MAX_GRAPHS
            && self.free_share() > RESERVE
            && self.client.graph_prepare().is_ok();
        let outcome = match records {
            // In this mode buffers of the same size are reused exactly, so the recording finds all that it needs.
            true => {
                // SAFETY: the mode is ended as soon as the work is.
                unsafe { self.client.allocation_mode(MemoryAllocationMode::Persistent) };
                let outcome = self.run_first(Some(signature), arrays, work);
                // SAFETY: as above.
                unsafe { self.client.allocation_mode(MemoryAllocationMode::Auto) };
                outcome
            }
            false => self.run_first(None, arrays, work),
        };
        if self.client.is_capturing() {
            let _ = self.client.stop_capture();
        }
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Runs the work as usual and then, given a `signature` to keep it under, records it.
    fn run_first(
        &mut self,
        signature: Option<Signature>,
        arrays: Vec<TensorData>,
        work: Work,
    ) -> std::thread::Result<Result<Readback, DeviceError>> {
        let inputs: Vec<CubeTensor> = arrays.iter().map(|array| self.room_for(array)).collect();
        let sent = match self.fill(&inputs, arrays) {
            Ok(sent) => sent,
            Err(cause) => return Ok(Err(cause)),
        };
        // The last attempt does without a branch, in case that is what fails.
        let is_last = signature.as_ref().is_none_or(|signature| self.failures.get(signature) >= Some(&(ATTEMPTS - 1)));
        let (client, branches) = (self.client.clone(), !is_last);
        let mut attempt = |is_recorded| {
            let mut run = || catch_unwind(AssertUnwindSafe(|| work(Arrays::from_gpu(inputs.clone())).map(to_gpu)));
            if branches { aside::with_branch(&client, is_recorded, run) } else { (run(), true) }
        };
        // The first run keeps a few small buffers for good, such as kernels' shapes. These make that up to the recording.
        let spares: Vec<_> = (0..SPARES).map(|_| self.client.empty(1)).collect();
        let ((output, _), trace) = self.arena.lend(None, || attempt(false));
        if trace.moved_state {
            self.recordings.clear();
        }
        let readback = output?.map(|output| Readback::from_gpu(&output).holding(sent));
        let Some(signature) = signature else { return Ok(readback) };
        // Waiting frees the output's buffer too.
        // The work is done by now, so its failure must not pass for one that changed nothing.
        let finish = |readback: Readback| readback.finish().map_err(|cause| DeviceError::Failed(cause.to_string()));
        let readback = readback.and_then(finish).map(Readback::ready);
        drop(spares);
        if readback.is_err() {
            return Ok(readback);
        }
        if !self.begin_recording() {
            self.count_failure(signature, "the driver does not record");
            return Ok(readback);
        }

        let ((output, is_sound), recorded) = self.arena.lend(Some(trace.taken), || attempt(true));
        let cause = match (self.client.stop_capture(), output) {
            (Ok(graph), Ok(Ok(output))) if is_sound => {
                self.recordings.insert(signature, Recording { graph, inputs, output });
                return Ok(readback);
            }
            (Err(cause), _) => DeviceError::from(cause).to_string(),
            _ if !is_sound => "the driver does not take its branch".to_owned(),
            _ => "it does what a graph cannot, such as reading from the device".to_owned(),
        };
        // The other graphs use the arena too, and would meet the failure there.
        queue::absolve(&self.client, recorded.state.into_iter().chain(self.arena.bindings()).collect());
        self.count_failure(signature, &cause);
        Ok(readback)
    }

    fn count_failure(&mut self, signature: Signature, cause: &str) {
        let failures = self.failures.entry(signature).or_default();
        *failures += 1;
        match *failures {
            ATTEMPTS => tracing::warn!("a step could not be recorded as a CUDA graph, so it runs more slowly: {cause}"),
            _ => tracing::debug!("a recording failed: {cause}"),
        }
    }

    fn begin_recording(&self) -> bool {
        // CubeCL records in a mode that makes other threads' calls to the driver fail, so ours begins anew without that.
        // SAFETY: the stream is recording, and what it has recorded is empty and used by nobody.
        let relax = |stream| unsafe {
            let mut empty = std::ptr::null_mut();
            sys::cuStreamEndCapture(stream, &mut empty).result().ok()?;
            sys::cuGraphDestroy(empty);
            sys::cuStreamBeginCapture_v2(stream, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED).result().ok()
        };
        self.client.start_capture().is_ok() && queue::ask(&self.client, relax).is_some()
    }

    fn room_for(&self, array: &TensorData) -> CubeTensor {
        let (client, handle) = (self.client.clone(), self.client.empty(array.bytes().len()));
        CubeTensor::new_contiguous(client, self.device.clone(), array.shape().clone(), handle, array.dtype())
    }

    /// Sends `arrays` up through pinned memory, and copies them to `inputs` once the work before them is done.
    ///
    /// Returns the buffers in between, which no other upload may get until then.
    fn fill(&self, inputs: &[CubeTensor], arrays: Vec<TensorData>) -> Result<Vec<Handle>, DeviceError> {
        let mut buffers = Vec::new();
        for (input, array) in inputs.iter().zip(arrays).filter(|(input, _)| count(input) > 0) {
            let (bytes, sent) = (array.bytes().len(), self.uploader.create(array.into_parts().0));
            queue::enqueue(&self.client, [&sent], &input.handle, move |stream, [from], to| {
                // SAFETY: both buffers have that many bytes.
                unsafe { driver::memcpy_dtod_async(to, from, bytes, stream) }.map_err(|cause| cause.to_string())
            });
            buffers.push(sent);
        }
        // A graph would not notice by itself, and would train on the last batch again.
        self.client.check(inputs.iter().map(|input| &input.handle))?;
        Ok(buffers)
    }
}

impl Drop for Graphs {
    fn drop(&mut self) {
        (self.recordings, self.arena) = Default::default();
        // Only a cleanup gives the buffers of a recording back to the card.
        let _ = self.stream.executes(|| self.client.memory_cleanup());
    }
}
