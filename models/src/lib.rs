//! Surefoot's networks as Burn modules, with their losses, decoding and weight import. Nothing here opens a dataset.
//!
//! A [`trunk::Trunk`] turns images into feature maps, [`yolo::Yolo`] detects objects on them, and [`reid::Reid`] embeds
//! people. Maps are channels-last.
//! A forward pass changes nothing: running statistics wait in its [`surefoot_ops::Pass`].

pub mod layers;
pub mod reid;
pub mod trunk;
pub mod weights;
pub mod yolo;
