//! One vector interface over the instruction sets, so that each kernel is written once.

#[cfg(target_arch = "aarch64")]
mod neon;
mod plain;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(target_arch = "aarch64")]
pub use neon::Neon;
pub use plain::Plain;
#[cfg(target_arch = "x86_64")]
pub use x86::{Avx2, Avx512};

/// The most lanes that any vector has.
pub const MAX_LANES: usize = 16;

/// A vector of `f32`.
///
/// # Safety
/// Every method needs a CPU with the type's instructions, which `with_vectors!` guarantees. Pointers must be valid
/// for the lanes they stand for, and need no alignment.
pub trait Vector: Copy + Send + Sync + 'static {
    /// Values in a vector.
    const LANES: usize;
    /// Rows of a product's tile: as many as the registers hold, at two vectors each.
    const TILE_ROWS: usize;
    /// Columns of a product's tile.
    const PANEL: usize = 2 * Self::LANES;

    /// Runs `code` compiled for this instruction set. It and all it calls must be `#[inline(always)]`.
    unsafe fn enable<R>(code: impl FnOnce() -> R) -> R;
    unsafe fn splat(value: f32) -> Self;
    unsafe fn load(from: *const f32) -> Self;
    unsafe fn store(self, to: *mut f32);
    unsafe fn add(self, other: Self) -> Self;
    unsafe fn sub(self, other: Self) -> Self;
    unsafe fn mul(self, other: Self) -> Self;
    /// `self * factor + addend`.
    unsafe fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// The larger value of each lane; NaN where both are.
    unsafe fn max(self, other: Self) -> Self;
    /// Widens the low and the high bf16 of each lane.
    unsafe fn unpair(self) -> (Self, Self);

    /// `self · other + addend`, where a lane of either factor holds two bf16.
    #[inline(always)]
    unsafe fn dot_pairs(self, other: Self, addend: Self) -> Self {
        let ((low, high), (other_low, other_high)) = (self.unpair(), other.unpair());
        low.mul_add(other_low, high.mul_add(other_high, addend))
    }

    /// Transposes a block of 8 by 8.
    #[inline(always)]
    unsafe fn transpose8(from: *const f32, from_pitch: usize, to: *mut f32, to_pitch: usize) {
        for row in 0..8 {
            for column in 0..8 {
                *to.add(column * to_pitch + row) = *from.add(row * from_pitch + column);
            }
        }
    }

    /// Hints that `address`, which need not be valid, will be read soon.
    #[inline(always)]
    unsafe fn prefetch(_address: *const f32) {}
}

/// Evaluates `$body` with `$vector` naming the vector type of the instruction set in use.
macro_rules! with_vectors {
    ($vector:ident => $body:expr) => {{
        use $crate::cpu::{InstructionSet, simd};
        match InstructionSet::current() {
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512Bf16 => {
                type $vector = simd::Avx512<true>;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => {
                type $vector = simd::Avx512<false>;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => {
                type $vector = simd::Avx2;
                $body
            }
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => {
                type $vector = simd::Neon;
                $body
            }
            #[cfg(test)]
            InstructionSet::PlainWide => {
                type $vector = simd::Plain<16>;
                $body
            }
            InstructionSet::Plain => {
                type $vector = simd::Plain<4>;
                $body
            }
        }
    }};
}
pub(crate) use with_vectors;
