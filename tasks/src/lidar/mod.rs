//! Boxes in LiDAR sweeps, with PV-RCNN and PV-RCNN++.

mod detector;

pub use detector::SweepDetector;

#[cfg(feature = "train")]
mod check;
#[cfg(feature = "train")]
pub(crate) mod corpus;
#[cfg(feature = "train")]
mod demo;
#[cfg(feature = "train")]
mod evaluate;
#[cfg(feature = "train")]
pub(crate) mod exhibits;
#[cfg(feature = "train")]
mod inference;
#[cfg(feature = "train")]
mod predict;
#[cfg(feature = "train")]
mod settings;
#[cfg(feature = "train")]
mod task;

#[cfg(feature = "train")]
pub use {
    check::check,
    demo::demo,
    evaluate::{Scored, evaluate},
    predict::{Found, Predictions, SweepPrediction, predict},
};
#[cfg(feature = "train")]
pub(crate) use {
    check::inventory,
    inference::predictor,
    settings::{Settings, TrunkSettings},
    task::{LidarTask, check_in_range, least_momentum},
};
