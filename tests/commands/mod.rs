//! What each command does, and what it refuses.

mod backends;
mod check;
mod doctor;
mod eval;
mod export;
mod identity;
mod labels;
mod lidar;
mod predict;
mod recipes;
mod refusals;
mod reid;
mod segment;
mod showcase;
mod track;
mod train;
mod weights;

use crate::support::LIGHT;

/// The cheapest `train` command, to which `arguments` add the data and the length.
fn train_tiny(arguments: &str) -> String {
    format!("train yolov3-tiny --image-size 32 {LIGHT} {arguments}")
}
