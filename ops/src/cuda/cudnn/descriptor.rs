//! The objects of cuDNN's graph interface, which are all bags of attributes.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use cudarc::cudnn::sys::cudnnBackendAttributeType_t::*;
use cudarc::cudnn::sys::{self, cudnnBackendAttributeName_t as Name, cudnnBackendAttributeType_t, cudnnStatus_t};

pub fn check(status: cudnnStatus_t) -> Result<(), String> {
    if status == cudnnStatus_t::CUDNN_STATUS_SUCCESS {
        return Ok(());
    }
    let mut detail = [0u8; 512];
    // SAFETY: it writes at most that many bytes.
    unsafe { sys::cudnnGetLastErrorString(detail.as_mut_ptr().cast(), detail.len() - 1) };
    let detail = CStr::from_bytes_until_nul(&detail).map(CStr::to_string_lossy).unwrap_or_default();
    Err(format!("cuDNN failed: {status:?} {detail}"))
}

/// A type that an attribute can have.
pub trait Value: Copy {
    const TYPE: cudnnBackendAttributeType_t;
}

macro_rules! values {
    ($($type:ty => $name:ident),*) => {
        $(impl Value for $type {
            const TYPE: cudnnBackendAttributeType_t = $name;
        })*
    };
}

values! {
    i64 => CUDNN_TYPE_INT64,
    f32 => CUDNN_TYPE_FLOAT,
    Pointer => CUDNN_TYPE_VOID_PTR,
    Note => CUDNN_TYPE_NUMERICAL_NOTE,
    Behaviour => CUDNN_TYPE_BEHAVIOR_NOTE,
    sys::cudnnHandle_t => CUDNN_TYPE_HANDLE,
    sys::cudnnDataType_t => CUDNN_TYPE_DATA_TYPE,
    sys::cudnnConvolutionMode_t => CUDNN_TYPE_CONVOLUTION_MODE,
    sys::cudnnBackendHeurMode_t => CUDNN_TYPE_HEUR_MODE,
    sys::cudnnBackendDescriptor_t => CUDNN_TYPE_BACKEND_DESCRIPTOR
}

/// An address on the device.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Pointer(pub u64);

/// An engine's numerical note. It is a number, since a later cuDNN may give one that our bindings lack.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Note(pub u32);

/// Likewise for its notes on behaviour.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Behaviour(pub u32);

pub struct Descriptor(sys::cudnnBackendDescriptor_t);

// SAFETY, for all calls below: the descriptor is live, and each array has the type and length that are given with it.
impl Descriptor {
    pub fn new(kind: sys::cudnnBackendDescriptorType_t) -> Result<Self, String> {
        let mut raw = null_mut();
        check(unsafe { sys::cudnnBackendCreateDescriptor(kind, &mut raw) }).map(|()| Self(raw))
    }

    pub fn raw(&self) -> sys::cudnnBackendDescriptor_t {
        self.0
    }

    pub fn with<T: Value>(self, name: Name, values: &[T]) -> Result<Self, String> {
        let values_at: *const c_void = values.as_ptr().cast();
        check(unsafe { sys::cudnnBackendSetAttribute(self.0, name, T::TYPE, values.len() as i64, values_at) })
            .map(|()| self)
    }

    pub fn finish(self) -> Result<Self, String> {
        check(unsafe { sys::cudnnBackendFinalize(self.0) }).map(|()| self)
    }

    /// Fills the start of `values`, and returns that part.
    pub fn get<'a, T: Value>(&self, name: Name, values: &'a mut [T]) -> Result<&'a [T], String> {
        let (room, mut count) = (values.len() as i64, 0);
        check(unsafe {
            sys::cudnnBackendGetAttribute(self.0, name, T::TYPE, room, &mut count, values.as_mut_ptr().cast())
        })?;
        Ok(&values[..count.clamp(0, room) as usize])
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: it is live, and not used again.
        unsafe { sys::cudnnBackendDestroyDescriptor(self.0) };
    }
}
