//! The trackers DiMP (Bhat et al., 2019), LWL (2020) and RTS (Paul et al., 2022).
//!
//! Each learns a small filter for its target from a few samples, by steps of steepest descent that are themselves part
//! of the network. DiMP scores places with its filter and refines a box by its predicted IoU. LWL decodes its filter's
//! response into a mask, and RTS adds DiMP's scores to that. A batch is laid out sequence by sequence.

mod classifier;
mod config;
mod decoder;
mod filter;
mod loss;
mod masks;
mod names;
mod network;
mod online;
mod outline;
mod overlap;
mod pooling;
mod resize;
mod store;

pub use config::{Kind, TrackerConfig};
pub use network::{Clips, Extent, Outputs, Side, Tracker};
pub use online::Following;
pub use outline::Outliner;
