//! Detection in LiDAR sweeps with PV-RCNN (Shi et al., 2020) and PV-RCNN++ (2022), and PointContrast for their trunk.
//!
//! A sparse [`VoxelTrunk`] ends in a bird's-eye map, on which an anchor or a centre head proposes boxes. Keypoints gather
//! features from the raw points and the trunk's levels, and a grid in each proposal gathers from them to refine it.
//! Searches over coordinates run on the host, and give the device lists of rows.

mod anchors;
mod batch;
mod bev;
mod centres;
mod config;
mod contrast;
mod keypoints;
mod loss;
mod names;
mod network;
mod pool;
mod roi;
mod roi_targets;
mod search;
mod store;
mod trunk;
mod voxels;

pub use anchors::{AnchorTargets, Anchors};
pub use batch::{Batch, Frame};
pub use centres::{CentreTargets, decode_centres};
pub use config::{Kind, PvRcnnConfig, TrunkConfig};
pub use contrast::{PointContrast, Views};
pub use keypoints::{KeypointOutputs, Keypoints};
pub use network::{FirstStage, PvRcnn};
pub use roi::RoiOutputs;
pub use roi_targets::RoiTarget;
pub use trunk::{TrunkOutputs, VoxelTrunk};
pub use voxels::{Points, Voxelised};
