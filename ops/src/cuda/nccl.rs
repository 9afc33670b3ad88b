//! Sums over the cards of several processes, queued on CubeCL's stream.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use burn::tensor::{DType, Device, Tensor};
use cudarc::driver::result as driver;
use cudarc::nccl::sys::{ncclComm_t, ncclDataType_t, ncclRedOp_t, ncclUniqueId};
use libloading::Library;

use super::{install, queue};
use crate::cube::{count, empty, from_gpu, to_gpu};

type GetId = unsafe extern "C" fn(*mut ncclUniqueId) -> c_int;
type Join = unsafe extern "C" fn(*mut ncclComm_t, c_int, ncclUniqueId, c_int) -> c_int;
type Reduce = unsafe extern "C" fn(
    *const c_void,
    *mut c_void,
    usize,
    ncclDataType_t,
    ncclRedOp_t,
    ncclComm_t,
    *mut c_void,
) -> c_int;

/// cudarc looks for `libnccl.so`, which neither pip nor a run-time package has, so only its types are used.
fn symbol<T: Copy>(name: &str) -> Result<T, String> {
    static LIBRARY: OnceLock<Option<Library>> = OnceLock::new();
    // SAFETY: NVIDIA's libraries are made to be loaded, and each name is asked for with its type in `nccl.h`.
    let library = LIBRARY.get_or_init(|| unsafe { Library::new(install::load("nccl", 2, &[])?) }.ok());
    let found = library.as_ref().and_then(|library| unsafe { library.get::<T>(name.as_bytes()) }.ok());
    found.map(|symbol| *symbol).ok_or("NCCL, which joins several cards, was not found; `pip install nvidia-nccl-cu13`, or nvidia-nccl-cu12 for CUDA 12".into())
}

fn checked(status: c_int) -> Result<(), String> {
    if status == 0 { Ok(()) } else { Err(format!("NCCL failed with status {status}; NCCL_DEBUG=WARN shows why")) }
}

/// Whether the library is there, or else the remedy.
pub fn find() -> Result<String, String> {
    symbol::<GetId>("ncclGetUniqueId").map(|_| "libnccl.so.2".into())
}

/// One process's place in a group of cards.
#[derive(Clone, Copy)]
pub struct Nccl {
    /// The communicator's address. It lasts as long as the process.
    communicator: usize,
    reduce: Reduce,
}

impl Nccl {
    /// What all members of a new group join by. The process that asks must outlive their joining.
    pub fn invitation() -> Result<Vec<u8>, String> {
        let mut id = ncclUniqueId { internal: [0; 128] };
        // SAFETY: the call only writes the id.
        checked(unsafe { symbol::<GetId>("ncclGetUniqueId")?(&mut id) })?;
        Ok(id.internal.iter().map(|byte| u8::from_ne_bytes(byte.to_ne_bytes())).collect())
    }

    /// What tells the card behind `device` from every other, if NCCL can serve it.
    pub fn card(device: &Device) -> Option<Vec<u8>> {
        let (index, _) = crate::devices::cuda_card(device)?;
        let uuid = driver::device::get(index as i32).and_then(driver::device::get_uuid).ok()?;
        Some(uuid.bytes.iter().flat_map(|byte| byte.to_ne_bytes()).collect())
    }

    /// Joins as member `index` of `members`, each of which has a card of its own. It waits for them all.
    pub fn join(invitation: &[u8], [index, members]: [usize; 2], device: &Device) -> Result<Self, String> {
        let (card, _) = crate::devices::cuda_card(device).ok_or("NCCL joins CUDA devices only")?;
        let bytes: [u8; 128] = invitation.try_into().map_err(|_| "NCCL's id is damaged")?;
        let (id, mut communicator) = (ncclUniqueId { internal: bytemuck::cast(bytes) }, std::ptr::null_mut());
        super::enter(card).map_err(|cause| format!("cuda:{card} cannot be opened ({:?})", cause.0))?;
        // SAFETY: the card's context is current, and the call only writes the communicator.
        checked(unsafe {
            symbol::<Join>("ncclCommInitRank")?(&mut communicator, members as c_int, id, index as c_int)
        })?;
        Ok(Self { communicator: communicator as usize, reduce: symbol("ncclAllReduce")? })
    }

    /// The sum of every member's `values`, which are f32 and on its card. It does not wait.
    pub fn sum(&self, values: Tensor<1>) -> Tensor<1> {
        let values = to_gpu(values);
        let (sum, length, Self { communicator, reduce }) =
            (empty(&values, [count(&values)], DType::F32), count(&values), *self);
        queue::enqueue(&values.client, [&values.handle], &sum.handle, move |stream, [values], sum| {
            let (float, add) = (ncclDataType_t::ncclFloat32, ncclRedOp_t::ncclSum);
            // SAFETY: both buffers have that length, and stay in place until the stream has passed this call.
            checked(unsafe { reduce(values as _, sum as _, length, float, add, communicator as _, stream.cast()) })
        });
        from_gpu(sum)
    }
}
