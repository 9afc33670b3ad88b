//! Object detection with YOLOv3.

mod detector;

pub use detector::Detector;

#[cfg(feature = "train")]
mod bench;
#[cfg(feature = "train")]
mod check;
#[cfg(feature = "train")]
mod corpus;
#[cfg(feature = "train")]
mod demo;
#[cfg(feature = "train")]
mod evaluate;
#[cfg(feature = "train")]
mod exhibits;
#[cfg(feature = "train")]
mod inference;
#[cfg(feature = "train")]
mod predict;
#[cfg(feature = "train")]
mod settings;
#[cfg(feature = "train")]
mod splits;
#[cfg(feature = "train")]
mod task;

#[cfg(feature = "train")]
pub use {
    crate::bench::{Speed, bench},
    crate::files::Fault,
    check::{Checked, SplitCounts, check},
    demo::{Demo, demo},
    evaluate::{Scored, evaluate},
    predict::{Found, ImagePrediction, Predictions, predict},
};
#[cfg(feature = "train")]
pub(crate) use {bench::predictor, settings::Settings, task::DetectionTask};
