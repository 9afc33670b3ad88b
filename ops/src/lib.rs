//! The few ops that Surefoot's models spend their time in, as Burn backend extensions, and the devices they run on.
//!
//! Maps are channels-last, `[batch, height, width, channels]`, and convolution weights are
//! `[outputs, height, width, inputs]`. Each op has a [`portable`] body in stock Burn ops, and tuned bodies for the CPU
//! and for CUDA and wgpu. The functions here choose by the device. Shapes that do not agree are a fault of the calling
//! code, and panic.
//!
//! On CUDA at [`Precision::Bf16`], a convolution gives a bf16 map, and the ops that follow keep that format. Cast a map
//! to f32 before it meets a stock Burn op, or end with [`add_bias`].

#![allow(unsafe_code)]

pub mod archive;
mod arrays;
mod backend;
pub mod check;
mod commit;
mod cpu;
#[cfg(feature = "cube")]
mod cube;
#[cfg(feature = "cuda")]
mod cuda;
pub mod devices;
mod layers;
mod norm;
pub mod parameters;
mod pass;
pub mod portable;
mod readback;
mod replay;
pub mod slots;
pub mod sparse;
mod spec;
#[cfg(test)]
mod tests;

pub use arrays::Arrays;
pub use commit::{Updates, decide, sum_squares};
use devices::Route;
pub use devices::describe_cpu;
pub use layers::{
    add_bias, batch_norm, best_overlap, conv, conv_norm, depthwise, fixed_norm, max_pool, normalise_pixels,
    upsample_join,
};
pub use norm::{Activation, Moments, Norm, Observed, Residual};
pub use pass::{Pass, Pending};
pub use readback::{DeviceError, Readback, ensure_queued};
pub use replay::Replays;
pub use slots::{SlotTargets, slot_loss};
pub use spec::{CommitSpec, Control, ConvSpec, PixelScale, PoolSpec, Precision, Rule, UpdateSpec};
use spec::{Dims, Join, NormSpec};
