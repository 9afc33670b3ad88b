//! Calls into NVIDIA's libraries, queued on CubeCL's stream like any kernel: in order, without a wait, and recordable.

use cubecl::client::Client;
use cubecl::prelude::KernelId;
use cubecl::server::{BufferBinding, Handle, ServerError};
use cubecl_common::device_handle::DeviceHandle;
use cubecl_environment::backtrace::BackTrace;
use cubecl_environment::stream::StreamId;
use cubecl_server::runtime::Runtime;
use cubecl_server::server::ServerStorage;
use cubecl_server::stream::{ExecuteScope, FailureStore, WriteScoped};
use cudarc::driver::sys::CUstream;

type Server = <cubecl_cuda::CudaRuntime as Runtime>::Server;

/// An address on the device.
pub type Address = u64;

fn server(client: &Client) -> DeviceHandle<Server> {
    DeviceHandle::new(client.service_id().device)
}

fn raw_stream(server: &mut Server, stream: StreamId) -> Result<CUstream, ServerError> {
    Ok(server.write_streams().resolve(stream, [].into_iter())?.current().sys)
}

fn address(server: &mut Server, buffer: &BufferBinding, stream: StreamId) -> Result<Address, ServerError> {
    let address = server.get_resource(buffer.clone(), stream)?.resource().ptr;
    // A graph keeps the memory in place that it is told of.
    if let Some(capture) = server.capturing(stream) {
        capture.touch(buffer.stream, buffer.memory.descriptor().location());
    }
    Ok(address)
}

/// Runs `call` with the stream and the buffers' addresses. If it fails, or a buffer that it `reads` holds a failure, the
/// one that it `writes` holds that failure, and so does whatever is computed from it.
pub fn enqueue<const N: usize>(
    client: &Client,
    reads: [&Handle; N],
    writes: &Handle,
    call: impl FnOnce(CUstream, [Address; N], Address) -> Result<(), String> + Send + 'static,
) {
    struct LibraryCall;
    let (reads, writes) = (reads.map(|handle| handle.clone().binding()), writes.clone().binding());
    let stream = StreamId::current();
    server(client).submit(move |server| {
        // Before the scope opens, for inside it CubeCL takes the written buffer for spoilt.
        let addresses = (|| {
            let mut addresses = [0; N];
            for (found, buffer) in addresses.iter_mut().zip(&reads) {
                *found = address(server, buffer, stream)?;
            }
            server.write_streams().written([&writes].into_iter());
            Ok::<_, ServerError>((addresses, address(server, &writes, stream)?))
        })();
        let id = KernelId::new::<LibraryCall>();
        ExecuteScope::launching(server, id, stream, reads.iter(), vec![writes.clone()]).execute(|server| {
            let (addresses, result) = addresses?;
            // Held over the call: when it goes, other streams may take their buffers back.
            let mut streams = server.write_streams().resolve(stream, reads.iter())?;
            call(streams.current().sys, addresses, result)
                .map_err(|reason| ServerError::Generic { reason, backtrace: BackTrace::capture() })
        });
    });
}

/// Runs `call` on the device's thread, after all that is queued there, and waits for it but not for the device.
pub fn ask<T: Send + 'static>(client: &Client, call: impl FnOnce(CUstream) -> Option<T> + Send + 'static) -> Option<T> {
    let stream = StreamId::current();
    server(client).submit_blocking(move |server| call(raw_stream(server, stream).ok()?)).ok()?
}

/// Makes whatever reads `buffer` fail, until it is absolved.
pub fn forbid(client: &Client, buffer: BufferBinding) {
    let cause = ServerError::Generic {
        reason: "a gradient was read before the commit".into(),
        backtrace: BackTrace::capture(),
    };
    server(client).submit(move |server| server.write_streams().taint(cause, [&buffer].into_iter()));
}

/// Clears the failures that `buffers` hold, as when a recording came to nothing and so left them as they were.
pub fn absolve(client: &Client, buffers: Vec<BufferBinding>) {
    server(client).submit(move |server| server.write_streams().written(buffers.iter()));
}
