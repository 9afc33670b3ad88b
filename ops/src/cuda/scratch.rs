//! Working memory for cuDNN and cuBLAS.

use std::collections::HashMap;

use cudarc::driver::result::malloc_sync;
use cudarc::driver::sys::CUstream;

use super::queue::Address;

/// What cuBLAS asks for on the largest cards.
pub const LEAST: usize = 32 << 20;

/// A buffer for each stream. One that is outgrown is not freed, since graphs may still use it; sizes double.
#[derive(Default)]
pub struct Scratch(HashMap<CUstream, (Address, usize)>);

impl Scratch {
    pub fn of(&mut self, stream: CUstream, bytes: usize) -> Result<Address, String> {
        if let Some((address, _)) = self.0.get(&stream).filter(|(_, size)| *size >= bytes) {
            return Ok(*address);
        }
        let size = bytes.max(LEAST).next_power_of_two();
        // SAFETY: the libraries write this memory before they read it.
        let address = unsafe { malloc_sync(size) }.map_err(|cause| format!("no working memory: {cause}"))?;
        self.0.insert(stream, (address, size));
        Ok(address)
    }
}
