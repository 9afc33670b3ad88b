//! What stands for NCCL in a build without CUDA.

use burn::tensor::{Device, Tensor};

const ABSENT: &str = "this build has no CUDA; build with `--features cuda`";

/// One process's place in a group of cards. This build has none.
pub enum Nccl {}

impl Nccl {
    /// What all members of a new group join by.
    pub fn invitation() -> Result<Vec<u8>, String> {
        Err(ABSENT.into())
    }

    /// What tells the card behind a device from every other, if NCCL can serve it.
    pub fn card(_: &Device) -> Option<Vec<u8>> {
        None
    }

    /// Joins a group.
    pub fn join(_: &[u8], _: [usize; 2], _: &Device) -> Result<Self, String> {
        Err(ABSENT.into())
    }

    /// The sum of every member's values.
    pub fn sum(&self, _: Tensor<1>) -> Tensor<1> {
        match *self {}
    }
}
