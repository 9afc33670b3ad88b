//! Scores for the classes and instances of points: ScanNet's average precision, S3DIS's coverage, and mean IoU.
//!
//! | | Average precision | Coverage, precision and recall |
//! |---|---|---|
//! | Predictions | may overlap | are made disjoint, the most confident winning |
//! | A match needs the same class and an IoU | above 0.50, 0.55, …, 0.90, or 0.25 | of at least 0.5 |
//! | Instances under [`Options::min_points`] | do not count | count |
//! | Predictions under [`Options::confidence`] | count | do not count |
//! | A prediction without a match | is forgiven if it is mostly void | is wrong |
//!
//! A point is void if it has no instance, or if it or its instance is of an ignored or a background class. Predictions
//! of a background class, and those whose confidence is NaN, are not scored. Coverage leaves out ignored points.
//!
//! ```
//! use surefoot_data::segment::{Class, Instance, PointLabels, Role, Segmentation};
//! use surefoot_metrics::segment::{Evaluator, Options};
//!
//! let mut evaluator = Evaluator::new(&[Class { name: "chair".into(), role: Role::Objects }], Options::default());
//! let chair = Instance { class: 0, confidence: 0.9, points: (0..150).collect() };
//! evaluator.add(
//!     &PointLabels { classes: vec![0; 200], instances: vec![0; 200], instance_classes: vec![0] },
//!     &Segmentation { classes: vec![0; 200], instances: vec![chair] },
//! );
//! let scores = evaluator.finish()?;
//! assert_eq!((scores.ap50, scores.coverage), (Some(1.0), Some(0.75)));
//! # Ok::<(), surefoot_metrics::MetricError>(())
//! ```

mod coverage;
mod evaluator;
mod overlaps;
mod scannet;
mod scores;
mod semantic;

pub use evaluator::{Evaluator, Options};
pub use scores::{ClassScores, Scores};

/// The protocols behind [`Scores`], to print beside them.
pub const PROTOCOL: &str = "ScanNet instance AP; S3DIS coverage; point mIoU";
