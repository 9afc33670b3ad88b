//! SoftGroup (Vu et al., 2022), which finds the class of each point of a cloud and the instances among them.
//!
//! A sparse U-Net gives each point class scores and an offset to its instance's middle. [`group`] floods the shifted
//! points of each likely class into proposals, and a small U-Net classifies, masks and scores each of them.

mod batch;
mod config;
mod grouping;
mod loss;
mod network;
mod refinement;
mod segment;
mod store;
mod unet;

pub use batch::{Batch, Scene};
pub use config::{GroupingConfig, Inputs, MaskConfig, SoftGroupConfig};
pub use grouping::{Proposal, group};
pub use network::{PointOutputs, SoftGroup};
pub use refinement::Refined;
pub use segment::{SceneOutputs, SegmentError};
