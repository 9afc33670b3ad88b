//! What all tests share: a scratch folder to run the binary in, datasets, and readers of what it leaves behind.

pub mod clouds;
pub mod datasets;
pub mod files;
mod models;
pub mod people;
mod process;
mod run;
mod scratch;
pub mod videos;

pub use models::{learnt_weights, untrained_run};
pub use process::{Exit, Process};
pub use run::{Run, number, whole};
pub use scratch::Scratch;

/// Flags that halve a checkpoint, for tests in which the optimiser plays no part.
pub const LIGHT: &str = "--set train.optimiser.kind=sgd --set train.optimiser.ema=0";
