//! "YOLOv3: An Incremental Improvement" (Redmon and Farhadi, 2018), trained as in PaddleDetection.
//!
//! The network gives one row of logits for each slot of a [`Grid`]: tx, ty, tw, th, objectness, then the classes.

mod config;
mod darknet;
mod decode;
mod grid;
mod loss;
mod network;
mod store;
mod targets;

pub use config::{Anchor, YoloConfig};
pub use decode::{Thresholds, decode, suppress};
pub use grid::{Grid, Slot};
pub use loss::{Loss, LossConfig};
pub use network::Yolo;
pub(crate) use surefoot_ops::slots::{FIRST_CLASS, MAX_LOG_SIZE, OBJECTNESS};
pub use targets::{Positive, Targets};

pub(crate) const ANCHORS_PER_LEVEL: usize = 3;
