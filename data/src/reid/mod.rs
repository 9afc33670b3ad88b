//! Person re-identification: datasets, splits, batches and augmentation.
//!
//! [`Dataset::open`] recognises a layout and indexes it without opening an image. [`Dataset::split`] gives the
//! [`Splits`] to train and test on, each a compact list of [`Images`]. A [`Sampler`] plans an epoch's batches, and
//! [`Augmentation`] turns a loaded image into a training sample.
//!
//! ```no_run
//! use surefoot_data::reid::{Dataset, SplitOptions, count_queries};
//!
//! let splits = Dataset::open("VIPeR".as_ref())?.split(&SplitOptions::default())?;
//! let counted = count_queries(&splits.query, &splits.gallery)?;
//! println!("{} people to train on, {counted} queries", splits.train.identity_names().len());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod augment;
mod dataset;
mod draft;
mod images;
mod layouts;
mod listing;
mod names;
mod queries;
mod report;
mod sampler;
mod split;

pub use augment::{Augmentation, mean_colour, stretch};
pub use dataset::Dataset;
pub use images::{Images, Sample};
pub use layouts::Layout;
pub use queries::{Protocol, count_queries};
pub use report::{Report, Tally};
pub use sampler::{MAX_BATCH, Sampler, replacement};
pub use split::{HoldOut, SavedSplit, SplitOptions, Splits, Validation};

pub use crate::error::DataError;
