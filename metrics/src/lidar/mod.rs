//! Average precision for 3D boxes, by KITTI's protocol or ONCE's.
//!
//! An [`Evaluator`] takes one frame at a time and concludes with [`Scores`]. Both protocols match in two passes: the
//! first chooses score thresholds at even steps of recall, and the second measures precision at each.

mod contest;
mod evaluator;
mod kitti;
mod once;
mod recall;
mod scores;

pub use evaluator::Evaluator;
pub use scores::{Bands, ClassScores, Curves, KittiTable, Measures, Protocol, Scores, Table};
