//! Following objects through videos, with DiMP, LWL and RTS.

mod tracker;

pub use surefoot_data::track::online::State;
pub use tracker::{Object, Target, Tracker, TrackerError, Tracks};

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
mod follow;
#[cfg(feature = "train")]
mod inference;
#[cfg(feature = "train")]
mod output;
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
    evaluate::{Scored, TrackScores, VideoScores, evaluate},
    output::{Found, FramePrediction, VideoPrediction},
    predict::{Predictions, Start, predict},
};
#[cfg(feature = "train")]
pub(crate) use {
    inference::predictor,
    settings::{Settings, resize},
    task::TrackTask,
};
