//! Detection datasets, read as their owners or a labelling tool laid them out.
//!
//! [`Dataset::open`] recognises the layouts of each [`Format`], reads every label, mends what can be mended (see
//! [`Report`]) and refuses what cannot (see [`DataError`]). The result is one compact [`Split`] per subset. Images are
//! decoded only by [`Record::load`], so one that is missing or damaged stays in its split and fails there, by name.
//!
//! ```no_run
//! use surefoot_data::detection::{Dataset, OpenOptions};
//!
//! let dataset = Dataset::open("BCCD".as_ref(), &OpenOptions::default())?;
//! for record in dataset.splits[0].iter() {
//!     let (picture, objects) = record.load()?;
//!     println!("{}: {} objects in {}", record.name, objects.len(), picture.size());
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod anchors;
mod classes;
mod coco;
mod cvat;
mod dataset;
mod draft;
mod files;
mod labelme;
mod named;
mod options;
mod recognise;
mod record;
mod repair;
mod report;
mod split;
mod voc;
mod yolo;

pub use anchors::cluster_anchors;
pub use dataset::{Dataset, Format};
pub use options::{Exif, MissingLabels, OpenOptions};
pub use record::Record;
pub use report::{Finding, Note, Report};
pub use split::Split;

pub use crate::error::{DataError, Origin, Position};
