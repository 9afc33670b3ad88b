//! Working memory for cuDNN and cuBLAS.

use std::collections::HashMap;

use cudarc::driver::result::malloc_sync;
use cudarc::driver::sys::CUstream;

use super::queue::Address;

/// What cuBLAS asks for on the largest cards.
pub const LEAST: usize = 32 << 20;

/// A stream, and whether work is on the branch of its graph, which runs beside the main line.
pub type Lane = (CUstream, bool);

/// A buffer for each lane. One that is outgrown is not freed, since graphs may still use it; sizes double.
#[derive(Default)]
pub struct Scratch(HashMap<Lane, (Address, usize)>);

impl Scratch {
    pub fn of(&mut self, lane: Lane, bytes: usize) -> Result<Address, String> {
        if let Some((address, _)) = self.0.get(&lane).filter(|(_, size)| *size >= bytes) {
            return Ok(*address);
        }
        let size = bytes.max(LEAST).next_power_of_two();
        // SAFETY: the libraries write this memory before they read it.
        let address = unsafe { malloc_sync(size) }.map_err(|cause| format!("no working memory: {cause}"))?;
        self.0.insert(lane, (address, size));
        Ok(address)
    }
}
