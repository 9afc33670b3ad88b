//! Surefoot's networks as Burn modules, with their losses, decoding and weight import. Nothing here opens a dataset.
//!
//! A [`trunk::Trunk`] turns images into feature maps, [`yolo::Yolo`] detects objects on them, and [`reid::Reid`] embeds
//! people. [`softgroup::SoftGroup`] segments point clouds, and [`lidar::PvRcnn`] finds boxes in them. Maps are channels-last.
//! A forward pass changes nothing: running statistics wait in its [`surefoot_ops::Pass`].

mod host;
pub mod layers;
pub mod lidar;
pub mod reid;
pub mod softgroup;
pub mod trunk;
pub mod weights;
pub mod yolo;

/// Names the first setting whose value is not between the two that follow it.
fn check_ranges(settings: &[(&str, f64, f64, f64)]) -> Result<(), String> {
    match settings.iter().find(|(_, value, low, high)| !(low..=high).contains(&value)) {
        Some((setting, value, low, high)) => Err(format!("`{setting}` is {value}; set it from {low} to {high}")),
        None => Ok(()),
    }
}
