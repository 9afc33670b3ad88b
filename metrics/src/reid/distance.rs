//! The distances between two features.

use serde::{Deserialize, Serialize};

use super::features::Norm;

/// How far apart two features are. Neither distance is ever negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Distance {
    /// ‖q − g‖².
    SquaredEuclidean,
    /// 1 − cos(q, g). A zero feature is at 1 from everything.
    Cosine,
}

impl Distance {
    /// The distance between features with the dot product `dot` and the norms `a` and `b`.
    pub(super) fn of(self, dot: f32, a: Norm, b: Norm) -> f32 {
        let distance = match self {
            Self::SquaredEuclidean => a.squared + b.squared - 2.0 * dot,
            Self::Cosine => 1.0 - dot * (a.inverse * b.inverse),
        };
        // Rounding can take the distance between near twins below zero.
        distance.max(0.0)
    }
}
