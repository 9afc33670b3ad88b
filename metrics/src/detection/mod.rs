//! Average precision of detected boxes, by the COCO and VOC protocols at once.
//!
//! | | COCO | VOC |
//! |---|---|---|
//! | A match needs an IoU of | at least 0.50, 0.55, …, 0.95 | above 0.5, with sides one pixel longer |
//! | A detection goes to | the closest free box | the closest box, free or not |
//! | Detections counted | the best 100 per image and class | all |
//! | A crowd | is ignored, and absorbs detections inside it | is a difficult box |
//! | A difficult box | is an ordinary box | is ignored |
//!
//! The COCO figures are those of pycocotools. Equal scores rank in the order in which they were given.
//!
//! ```
//! use surefoot_data::{Detection, Object, Rect};
//! use surefoot_metrics::detection::Evaluator;
//!
//! let rect = Rect { x1: 10.0, y1: 10.0, x2: 30.0, y2: 30.0 };
//! let mut evaluator = Evaluator::new(1);
//! evaluator.add(
//!     &[Object { rect, class: 0, area: 400.0, crowd: false, difficult: false }],
//!     &[Detection { rect, class: 0, score: 0.9 }],
//! );
//! let scores = evaluator.finish()?;
//! assert_eq!(scores.coco.ap, Some(1.0));
//! assert_eq!(scores.coco.ap_large, None);
//! # Ok::<(), surefoot_metrics::MetricError>(())
//! ```

mod bounds;
mod coco;
mod evaluator;
mod scores;
mod voc;

pub use evaluator::Evaluator;
pub use scores::{ClassScores, CocoScores, Scores, VocScores};

/// The protocols behind [`Scores`], to print beside them.
pub const PROTOCOL: &str = "COCO bbox; VOC2007 11-point; VOC2010 all-point";
