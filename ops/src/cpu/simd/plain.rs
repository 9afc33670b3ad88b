//! Vectors as plain arrays, for any CPU.

use super::Vector;

/// `N` lanes, left to the compiler.
#[derive(Clone, Copy)]
pub struct Plain<const N: usize>([f32; N]);

impl<const N: usize> Plain<N> {
    #[inline(always)]
    fn zip(self, other: Self, lane: impl Fn(f32, f32) -> f32) -> Self {
        Self(std::array::from_fn(|i| lane(self.0[i], other.0[i])))
    }
}

impl<const N: usize> Vector for Plain<N> {
    const LANES: usize = N;
    // The wide form has AVX-512's shapes, so that tests reach them on any CPU.
    const TILE_ROWS: usize = if N == 16 { 12 } else { 6 };

    unsafe fn enable<R>(code: impl FnOnce() -> R) -> R {
        code()
    }
    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        Self([value; N])
    }
    #[inline(always)]
    unsafe fn load(from: *const f32) -> Self {
        Self(from.cast::<[f32; N]>().read())
    }
    #[inline(always)]
    unsafe fn store(self, to: *mut f32) {
        to.cast::<[f32; N]>().write(self.0)
    }
    #[inline(always)]
    unsafe fn add(self, other: Self) -> Self {
        self.zip(other, |a, b| a + b)
    }
    #[inline(always)]
    unsafe fn sub(self, other: Self) -> Self {
        self.zip(other, |a, b| a - b)
    }
    #[inline(always)]
    unsafe fn mul(self, other: Self) -> Self {
        self.zip(other, |a, b| a * b)
    }
    #[inline(always)]
    unsafe fn mul_add(self, factor: Self, addend: Self) -> Self {
        self.mul(factor).add(addend)
    }
    #[inline(always)]
    unsafe fn max(self, other: Self) -> Self {
        self.zip(other, |a, b| if a > b { a } else { b })
    }
    #[inline(always)]
    unsafe fn unpair(self) -> (Self, Self) {
        let low = self.0.map(|pair| f32::from_bits(pair.to_bits() << 16));
        let high = self.0.map(|pair| f32::from_bits(pair.to_bits() & 0xFFFF_0000));
        (Self(low), Self(high))
    }
}
