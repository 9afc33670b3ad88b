//! Classes and instances in point clouds, with SoftGroup.

mod segmenter;

pub use segmenter::Segmenter;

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
mod survey;
#[cfg(feature = "train")]
mod task;

#[cfg(feature = "train")]
pub use {
    check::check,
    demo::demo,
    evaluate::{Scored, evaluate},
    predict::{CloudPrediction, Found, Predictions, predict},
};
#[cfg(feature = "train")]
pub(crate) use {inference::predictor, settings::Settings, task::SegmentTask};
