//! Person re-identification.

mod embedder;

pub use embedder::Embedder;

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
mod score;
#[cfg(feature = "train")]
mod settings;
#[cfg(feature = "train")]
mod task;

#[cfg(feature = "train")]
pub use {
    check::{Checked, SplitCounts, check},
    demo::{Demo, demo},
    evaluate::{Scored, evaluate},
    predict::{GalleryMatch, ImagePrediction, Predictions, predict},
};
#[cfg(feature = "train")]
pub(crate) use {inference::predictor, settings::Settings, task::ReidTask};
