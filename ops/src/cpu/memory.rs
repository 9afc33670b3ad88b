//! Buffers that are reused from step to step, since faulting in fresh pages costs as much as the arithmetic.
//!
//! Blocks are cut from a few large mappings and merge again when freed, so that changing shapes (multi-scale
//! training) cost no more than the largest. Pages that were never handed out take no memory.

use std::ops::{Deref, DerefMut, Range};
use std::sync::{Mutex, MutexGuard, PoisonError};

use memmap2::{MmapMut, MmapRaw};
use range_alloc::RangeAllocator;

/// A cache line, which is also the widest vector.
pub const ALIGNMENT: usize = 64;
const SMALLEST_SEGMENT: usize = 1 << 30;

struct Segment {
    memory: MmapRaw,
    free: RangeAllocator<usize>,
}

fn segments() -> MutexGuard<'static, Vec<Segment>> {
    static SEGMENTS: Mutex<Vec<Segment>> = Mutex::new(Vec::new());
    SEGMENTS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Segment {
    fn new(bytes: usize) -> Self {
        let memory = MmapMut::map_anon(bytes.max(SMALLEST_SEGMENT))
            .or_else(|_| MmapMut::map_anon(bytes))
            .unwrap_or_else(|error| panic!("out of memory: {bytes} more bytes were refused ({error})"));
        // Only a hint: without huge pages the kernels are a few percent slower.
        #[cfg(target_os = "linux")]
        let _ = memory.advise(memmap2::Advice::HugePage);
        Self { free: RangeAllocator::new(0..memory.len()), memory: memory.into() }
    }
}

/// Floats with unspecified values, which return to the pool when dropped.
pub struct Buffer {
    start: *mut f32,
    length: usize,
    segment: usize,
    bytes: Range<usize>,
}

// SAFETY: a buffer alone owns its range, like a `Box<[f32]>`.
unsafe impl Send for Buffer {}
unsafe impl Sync for Buffer {}

impl Buffer {
    pub fn new(length: usize) -> Self {
        let size = (length * size_of::<f32>()).max(1).next_multiple_of(ALIGNMENT);
        let mut segments = segments();
        for index in 0.. {
            if index == segments.len() {
                segments.push(Segment::new(size));
            }
            let segment = &mut segments[index];
            if let Ok(bytes) = segment.free.allocate_range(size) {
                let start = segment.memory.as_mut_ptr().wrapping_add(bytes.start).cast();
                return Self { start, length, segment: index, bytes };
            }
        }
        unreachable!("a new segment holds the request")
    }

    pub fn zeroed(length: usize) -> Self {
        let mut buffer = Self::new(length);
        buffer.fill(0.0);
        buffer
    }
}

impl Deref for Buffer {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        // SAFETY: segments are never unmapped, start as zeros, and any bits are a float.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [f32] {
        // SAFETY: as above, and no other buffer overlaps this one.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.length) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        segments()[self.segment].free.free_range(self.bytes.clone());
    }
}
