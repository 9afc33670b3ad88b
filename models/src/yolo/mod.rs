//! "YOLOv3: An Incremental Improvement" (Redmon and Farhadi, 2018), trained as in PaddleDetection.
//!
//! The network gives one row of logits for each slot of a [`Grid`]: tx, ty, tw, th, objectness, then the classes.

mod config;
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
pub use targets::{Positive, Targets};

/// The place of the objectness in a row of logits. The box comes before it, and the classes after.
const OBJECTNESS: usize = 4;
const FIRST_CLASS: usize = 5;
const ANCHORS_PER_LEVEL: usize = 3;
/// Bounds tw and th before they are exponentiated.
const MAX_LOG_SIZE: f32 = 10.0;
