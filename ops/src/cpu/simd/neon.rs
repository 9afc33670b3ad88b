//! NEON vectors.

use std::arch::aarch64::*;

use super::Vector;

/// Two registers as one vector, so that a tile fills 24 of NEON's 32.
#[derive(Clone, Copy)]
pub struct Neon(float32x4_t, float32x4_t);

impl Vector for Neon {
    const LANES: usize = 8;
    const TILE_ROWS: usize = 6;

    unsafe fn enable<R>(code: impl FnOnce() -> R) -> R {
        code()
    }
    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        Self(vdupq_n_f32(value), vdupq_n_f32(value))
    }
    #[inline(always)]
    unsafe fn load(from: *const f32) -> Self {
        Self(vld1q_f32(from), vld1q_f32(from.add(4)))
    }
    #[inline(always)]
    unsafe fn store(self, to: *mut f32) {
        vst1q_f32(to, self.0);
        vst1q_f32(to.add(4), self.1);
    }
    #[inline(always)]
    unsafe fn add(self, other: Self) -> Self {
        Self(vaddq_f32(self.0, other.0), vaddq_f32(self.1, other.1))
    }
    #[inline(always)]
    unsafe fn sub(self, other: Self) -> Self {
        Self(vsubq_f32(self.0, other.0), vsubq_f32(self.1, other.1))
    }
    #[inline(always)]
    unsafe fn mul(self, other: Self) -> Self {
        Self(vmulq_f32(self.0, other.0), vmulq_f32(self.1, other.1))
    }
    #[inline(always)]
    unsafe fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(vfmaq_f32(addend.0, self.0, factor.0), vfmaq_f32(addend.1, self.1, factor.1))
    }
    #[inline(always)]
    unsafe fn max(self, other: Self) -> Self {
        Self(vmaxq_f32(self.0, other.0), vmaxq_f32(self.1, other.1))
    }
    #[inline(always)]
    unsafe fn unpair(self) -> (Self, Self) {
        let low = |half| vreinterpretq_f32_u32(vshlq_n_u32::<16>(vreinterpretq_u32_f32(half)));
        let high = |half| vreinterpretq_f32_u32(vandq_u32(vreinterpretq_u32_f32(half), vdupq_n_u32(0xFFFF_0000)));
        (Self(low(self.0), low(self.1)), Self(high(self.0), high(self.1)))
    }
}
