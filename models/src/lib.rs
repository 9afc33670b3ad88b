//! Surefoot's networks as Burn modules, with their losses, decoding and weight import. Nothing here opens a dataset.
//!
//! A [`trunk::Trunk`] turns images into feature maps, [`yolo::Yolo`] detects objects on them, and [`reid::Reid`] embeds
//! people. [`track::Tracker`] follows them through videos. [`softgroup::SoftGroup`] segments point clouds, and
//! [`lidar::PvRcnn`] finds boxes in them. Maps are channels-last.
//! A forward pass changes nothing: running statistics wait in its [`surefoot_ops::Pass`].

pub mod export;
mod host;
pub mod layers;
pub mod lidar;
pub mod reid;
pub mod softgroup;
pub mod track;
pub mod trunk;
pub mod weights;
pub mod yolo;

/// Names the first setting whose value is not between the two that follow it.
fn check_ranges(settings: &[(&str, f64, f64, f64)]) -> Result<(), String> {
    // Most settings are `f32`, in which 0.01 is under 0.01.
    match settings.iter().find(|(_, value, low, high)| !(*low as f32..=*high as f32).contains(&(*value as f32))) {
        Some((setting, value, low, high)) => {
            Err(format!("`{setting}` is {}; set it from {low} to {high}", *value as f32))
        }
        None => Ok(()),
    }
}
