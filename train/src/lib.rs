//! Surefoot's one Learner. It knows no model: implement [`Task`], and give it to a [`Training`].
//!
//! - The [`Loader`] makes batches on worker threads, in an order that depends only on the seed.
//! - A step has two phases. Forward and backward change nothing; then the commit updates weights, optimiser, average
//!   and running statistics at once, unless something is not finite.
//! - The [`RunFolder`] holds events, a summary, weights and checkpoints, from which a run resumes bit for bit.
//! - [`Ranks`] are processes that share each batch and each evaluation, through NCCL or MPI.
//! - A [`Watch`] is the caller's handle: it tells what is going on, asks for a stop, and notices a stall.
//!
//! Nothing here exits the process or takes signals.

mod adapter;
mod checkpoint;
mod config;
mod error;
mod ledger;
mod loader;
mod memory;
mod optimiser;
mod ranks;
mod records;
mod run;
mod run_folder;
mod schedule;
mod task;
mod watch;

pub use config::{Auto, Group, OptimiserConfig, OptimiserKind, Runtime, Stage, TrainConfig, within};
pub use error::TrainError;
pub use ledger::too_many_lost;
pub use loader::{Access, Loaded, Loader, Prefetch, Readers, Skip};
pub use ranks::{Ranks, launch};
pub use records::{Best, Metrics, Status, Summary};
pub use run::Training;
pub use run_folder::RunFolder;
pub use schedule::{Schedule, ScheduleKind};
pub use surefoot_report::Exhibit;
pub use task::{Context, Epoch, Evaluation, Footprint, SampleId, Source, Task, Terms};
pub use watch::{Activity, Watch};
