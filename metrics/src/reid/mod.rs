//! Person re-identification: ranks a gallery for each query, and scores the rankings.
//!
//! [`Features`] are checked once. A [`Ranker`] compares queries with a gallery under a [`Distance`], and gives either
//! [`Scores`] under a [`Protocol`] or each query's best [`Match`]es. [`Ranker::rerank`] makes another ranker, by
//! k-reciprocal re-ranking. [`Kissme`] learns a transform of the features, to apply before ranking.
//!
//! Distances exist only for one block of queries at a time, of at most 512 MB. Equal distances rank in the order of
//! the gallery. The work runs on Rayon's current pool, whose size has no effect on any result.
//!
//! ```
//! use std::ops::ControlFlow;
//!
//! use surefoot_metrics::reid::{Distance, Features, Label, Labels, Protocol, Ranker};
//!
//! let (query, gallery) = (Features::new(&[0.0], 1)?, Features::new(&[1.0, 2.0, 3.0, 4.0], 1)?);
//! let query_labels = [Label { identity: 7, camera: 0 }];
//! let gallery_labels = [3, 7, 3, 7].map(|identity| Label { identity, camera: 1 });
//! let ranker = Ranker::new(&query, &gallery, Distance::SquaredEuclidean)?;
//! let scores = ranker.score(Labels::new(&query_labels), Labels::new(&gallery_labels), Protocol::Market1501, |_| {
//!     ControlFlow::Continue(())
//! })?;
//! assert_eq!((scores.rank(1), scores.rank(2), scores.map), (0.0, 1.0, 0.5));
//! # Ok::<(), surefoot_metrics::MetricError>(())
//! ```

mod blocks;
mod distance;
mod features;
mod judge;
mod kissme;
mod labels;
mod nearest;
mod product;
mod progress;
mod ranker;
mod rerank;
mod scores;

pub use distance::Distance;
pub use features::Features;
pub use kissme::{Kissme, KissmeConfig};
pub use labels::{Label, Labels};
pub use nearest::Match;
pub use progress::Progress;
pub use ranker::Ranker;
pub use rerank::RerankConfig;
pub use scores::{CMC_RANKS, Protocol, Scores};
