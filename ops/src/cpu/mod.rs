//! The ops' tuned bodies for the CPU, over plain slices. Nothing here knows Burn.
//!
//! Results are the same from run to run for one instruction set and thread count: no sum depends on timing.

// The kernels are pointer arithmetic from end to end. Each safe entry point says why its calls are sound.
#![allow(unsafe_op_in_unsafe_fn)]

pub mod conv;
pub mod depthwise;
mod instruction_set;
pub mod memory;
pub mod norm;
pub mod pointwise;
mod product;
pub mod resample;
pub mod simd;
pub mod sparse;
pub mod threads;
pub mod update;
mod winograd;

pub(crate) use instruction_set::InstructionSet;

use crate::Dims;

/// A dense channels-last feature map.
#[derive(Clone, Copy)]
pub struct Map<'a> {
    values: &'a [f32],
    dims: Dims,
}

impl<'a> Map<'a> {
    pub fn new(values: &'a [f32], dims: Dims) -> Self {
        assert_eq!(values.len(), dims.count(), "the values do not fill {dims:?}");
        Self { values, dims }
    }

    #[inline(always)]
    fn pixel(&self, image: usize, y: usize, x: usize) -> &'a [f32] {
        &self.values[self.dims.offset(image, y, x)..][..self.dims.channels]
    }
}
