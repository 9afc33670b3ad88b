//! What happens to a convolution's sums on their way to memory.

use crate::Join;
use crate::cpu::simd::{Plain, Vector};

/// A folded norm, an activation and a residual, applied while the sums are still in the cache.
pub struct Finish<'a> {
    /// Scale and shift by channel. Without them the sums are stored as they are.
    pub affine: Option<(&'a [f32], &'a [f32])>,
    pub slope: f32,
    pub join: Join,
    /// Shaped like the output, unless `join` is `None`.
    pub residual: &'a [f32],
}

impl Finish<'_> {
    pub const NONE: Self = Self { affine: None, slope: 1.0, join: Join::None, residual: &[] };

    /// The final values of the vector that starts at `channel` and belongs at `offset` of the output.
    #[inline(always)]
    pub unsafe fn apply<V: Vector>(&self, sums: V, channel: usize, offset: usize) -> V {
        let Some((scale, shift)) = self.affine else { return sums };
        let mut value = sums.mul_add(V::load(scale.as_ptr().add(channel)), V::load(shift.as_ptr().add(channel)));
        if self.join == Join::BeforeActivation {
            value = value.add(V::load(self.residual.as_ptr().add(offset)));
        }
        value = value.max(value.mul(V::splat(self.slope)));
        if self.join == Join::AfterActivation {
            value = value.add(V::load(self.residual.as_ptr().add(offset)));
        }
        value
    }

    /// Finishes one pixel's `sums` for the channels from `first`, into `output` at `offset`.
    #[inline(always)]
    pub unsafe fn store<V: Vector>(&self, sums: &[f32], first: usize, output: *mut f32, offset: usize) {
        let whole = sums.len() / V::LANES * V::LANES;
        for i in (0..whole).step_by(V::LANES) {
            self.apply(V::load(sums.as_ptr().add(i)), first + i, offset + i).store(output.add(offset + i));
        }
        for (i, sum) in sums.iter().enumerate().skip(whole) {
            self.apply(Plain::<1>::splat(*sum), first + i, offset + i).store(output.add(offset + i));
        }
    }
}
