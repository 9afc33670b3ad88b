//! A run as a web page and as TensorBoard files.
//!
//! A [`History`] follows a run folder's `events.jsonl` and copies its figures to `tensorboard/`. [`History::page`]
//! draws them, with an evaluation's [`Exhibit`]s, as one HTML file that needs neither script nor network.

mod chart;
mod exhibit;
mod history;
mod html;
mod log;
mod page;
mod series;
mod tensorboard;

pub use exhibit::Exhibit;
pub use history::History;
