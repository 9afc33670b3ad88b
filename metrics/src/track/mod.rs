//! Scores for trackers: success and precision for boxes, and DAVIS's J and F for masks.
//!
//! An object's frames begin with the first in which it has a true box.
//!
//! | Protocol | That first frame | A frame without a true box | Boxes | Mean over |
//! |---|---|---|---|---|
//! | OTB, LaSOT | is a perfect hit | is a miss | as given | frames, then objects |
//! | GOT-10k | is left out | is left out | moved and cut into the frame | all frames at once |
//! | DAVIS | is left out | is left out | as given | frames, then objects |
//!
//! A frame without a predicted box, or with one that is not finite, is a miss. Masks are scored from the frame after an
//! object's first up to the one before the last, and void counts as background.
//!
//! ```
//! use surefoot_data::{Rect, Size};
//! use surefoot_metrics::track::{Evaluator, Protocol};
//!
//! let mut evaluator = Evaluator::new(Protocol::Got10k);
//! let (truth, half) = (Some(Rect::new(0.0, 0.0, 8.0, 8.0)), Some(Rect::new(0.0, 0.0, 8.0, 4.0)));
//! evaluator.add_boxes(&[truth; 3], &[truth, half, None], Size::new(64, 48));
//! assert_eq!(evaluator.finish()?.ao, 0.25);
//! # Ok::<(), surefoot_metrics::MetricError>(())
//! ```

mod boundary;
mod boxes;
mod evaluator;
mod plot;
mod scores;
#[cfg(test)]
mod tests;
mod video;

pub use evaluator::Evaluator;
pub use plot::success_plot;
pub use scores::{Protocol, Scores};
pub use video::Video;
