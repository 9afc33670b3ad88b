//! AVX2 and AVX-512 vectors.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::Vector;

/// Eight lanes with fused multiply-add.
#[derive(Clone, Copy)]
pub struct Avx2(__m256);

/// Sixteen lanes, with or without the bf16 dot product.
#[derive(Clone, Copy)]
pub struct Avx512<const BF16: bool>(__m512);

/// The methods that differ between the two widths only in the names of their instructions.
macro_rules! lanewise {
    ($splat:ident, $load:ident, $store:ident, $mul_add:ident, $($method:ident: $instruction:ident),*) => {
        #[inline(always)]
        unsafe fn splat(value: f32) -> Self {
            Self($splat(value))
        }
        #[inline(always)]
        unsafe fn load(from: *const f32) -> Self {
            Self($load(from))
        }
        #[inline(always)]
        unsafe fn store(self, to: *mut f32) {
            $store(to, self.0)
        }
        #[inline(always)]
        unsafe fn mul_add(self, factor: Self, addend: Self) -> Self {
            Self($mul_add(self.0, factor.0, addend.0))
        }
        $(#[inline(always)]
        unsafe fn $method(self, other: Self) -> Self {
            Self($instruction(self.0, other.0))
        })*
        #[inline(always)]
        unsafe fn transpose8(from: *const f32, from_pitch: usize, to: *mut f32, to_pitch: usize) {
            transpose8(from, from_pitch, to, to_pitch)
        }
        #[inline(always)]
        unsafe fn prefetch(address: *const f32) {
            _mm_prefetch::<_MM_HINT_T0>(address.cast())
        }
    };
}

impl Vector for Avx2 {
    const LANES: usize = 8;
    const TILE_ROWS: usize = 6;

    #[target_feature(enable = "avx2,fma")]
    unsafe fn enable<R>(code: impl FnOnce() -> R) -> R {
        code()
    }

    lanewise!(_mm256_set1_ps, _mm256_loadu_ps, _mm256_storeu_ps, _mm256_fmadd_ps,
        add: _mm256_add_ps, sub: _mm256_sub_ps, mul: _mm256_mul_ps, max: _mm256_max_ps);

    #[inline(always)]
    unsafe fn unpair(self) -> (Self, Self) {
        let bits = _mm256_castps_si256(self.0);
        let (low, high) = (_mm256_slli_epi32::<16>(bits), _mm256_and_si256(bits, _mm256_set1_epi32(!0xFFFF)));
        (Self(_mm256_castsi256_ps(low)), Self(_mm256_castsi256_ps(high)))
    }
}

#[target_feature(enable = "avx2,fma,avx512f,avx512bw,avx512dq,avx512vl")]
unsafe fn with_avx512<R>(code: impl FnOnce() -> R) -> R {
    code()
}

#[target_feature(enable = "avx2,fma,avx512f,avx512bw,avx512dq,avx512vl,avx512bf16")]
unsafe fn with_avx512_bf16<R>(code: impl FnOnce() -> R) -> R {
    code()
}

impl<const BF16: bool> Vector for Avx512<BF16> {
    const LANES: usize = 16;
    const TILE_ROWS: usize = 12;

    #[inline(always)]
    unsafe fn enable<R>(code: impl FnOnce() -> R) -> R {
        if BF16 { with_avx512_bf16(code) } else { with_avx512(code) }
    }

    lanewise!(_mm512_set1_ps, _mm512_loadu_ps, _mm512_storeu_ps, _mm512_fmadd_ps,
        add: _mm512_add_ps, sub: _mm512_sub_ps, mul: _mm512_mul_ps, max: _mm512_max_ps);

    #[inline(always)]
    unsafe fn unpair(self) -> (Self, Self) {
        let bits = _mm512_castps_si512(self.0);
        let (low, high) = (_mm512_slli_epi32::<16>(bits), _mm512_and_si512(bits, _mm512_set1_epi32(!0xFFFF)));
        (Self(_mm512_castsi512_ps(low)), Self(_mm512_castsi512_ps(high)))
    }

    #[inline(always)]
    unsafe fn dot_pairs(self, other: Self, addend: Self) -> Self {
        if BF16 {
            let (left, right) = (transmute::<__m512, __m512bh>(self.0), transmute::<__m512, __m512bh>(other.0));
            return Self(_mm512_dpbf16_ps(addend.0, left, right));
        }
        let ((low, high), (other_low, other_high)) = (self.unpair(), other.unpair());
        low.mul_add(other_low, high.mul_add(other_high, addend))
    }
}

#[inline(always)]
unsafe fn transpose8(from: *const f32, from_pitch: usize, to: *mut f32, to_pitch: usize) {
    // Loading rows i and i + 4 into one register leaves only shuffles within halves, which are the cheap ones.
    for column in [0, 4] {
        let mut rows = [_mm256_setzero_ps(); 4];
        for (i, row) in rows.iter_mut().enumerate() {
            *row = _mm256_loadu2_m128(from.add((i + 4) * from_pitch + column), from.add(i * from_pitch + column));
        }
        let (a, b) = (_mm256_unpacklo_ps(rows[0], rows[1]), _mm256_unpacklo_ps(rows[2], rows[3]));
        let (c, d) = (_mm256_unpackhi_ps(rows[0], rows[1]), _mm256_unpackhi_ps(rows[2], rows[3]));
        _mm256_storeu_ps(to.add(column * to_pitch), _mm256_shuffle_ps::<0x44>(a, b));
        _mm256_storeu_ps(to.add((column + 1) * to_pitch), _mm256_shuffle_ps::<0xEE>(a, b));
        _mm256_storeu_ps(to.add((column + 2) * to_pitch), _mm256_shuffle_ps::<0x44>(c, d));
        _mm256_storeu_ps(to.add((column + 3) * to_pitch), _mm256_shuffle_ps::<0xEE>(c, d));
    }
}
