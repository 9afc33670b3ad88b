//! k-reciprocal re-ranking: Zhong et al., 2017, <https://arxiv.org/abs/1701.08398>.
//!
//! Queries and gallery form one pool, queries first. Each image is encoded as weights on its reciprocal neighbours,
//! and two images are near when their encodings overlap.

mod encoding;
mod neighbours;

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use self::encoding::{SparseRow, encode};
use self::neighbours::Neighbours;
use super::{Distance, Features, Progress};
use crate::MetricError;

/// The settings of k-reciprocal re-ranking. The defaults are the paper's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RerankConfig {
    /// How many neighbours of an image may be reciprocal: 20. More than the pool means all of it.
    pub k1: usize,
    /// Over how many images, itself included, an image's encoding is averaged: 6. Likewise clamped.
    pub k2: usize,
    /// The weight of the plain distance, from 0 to 1: 0.3. At 1 the ranking is the plain one.
    pub lambda: f32,
}

impl Default for RerankConfig {
    fn default() -> Self {
        Self { k1: 20, k2: 6, lambda: 0.3 }
    }
}

impl RerankConfig {
    /// Checks the settings, so that a caller can refuse them before it embeds any image.
    ///
    /// # Errors
    ///
    /// If lambda is out of range.
    pub fn validate(&self) -> Result<(), MetricError> {
        if (0.0..=1.0).contains(&self.lambda) { Ok(()) } else { Err(MetricError::LambdaOutOfRange) }
    }
}

/// All that is needed to turn a query's plain distances into re-ranked ones.
#[derive(Clone, Debug)]
pub(super) struct Reranking {
    lambda: f32,
    /// The encoding of each query.
    queries: Vec<SparseRow>,
    /// The inverted index: for each image of the pool, the gallery rows that put a weight on it.
    weighted_by: Vec<SparseRow>,
    scales: Vec<f32>,
}

impl Reranking {
    pub(super) fn new(
        query: &Features,
        gallery: &Features,
        distance: Distance,
        config: RerankConfig,
        block_rows: usize,
        progress: &mut dyn FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Self, MetricError> {
        config.validate()?;
        let pooled = [query.values(0..query.rows()), gallery.values(0..gallery.rows())].concat();
        let pool = Features::new(&pooled, query.width())?;
        let (k1, k2) = (config.k1.min(pool.rows()), config.k2.max(1));
        let neighbours = Neighbours::find(&pool, distance, k2.max(k1 + 1), block_rows, progress)?;

        let mut queries = encode(&pool, distance, &neighbours, k1, k2);
        let mut weighted_by = vec![SparseRow::new(); pool.rows()];
        for (row, encoding) in queries.split_off(query.rows()).into_iter().enumerate() {
            encoding.into_iter().for_each(|(image, weight)| weighted_by[image].push((row, weight)));
        }
        let scales = (0..query.rows()).map(|row| neighbours.scale(row)).collect();
        Ok(Self { lambda: config.lambda, queries, weighted_by, scales })
    }

    /// Replaces the plain `distances` `[gallery rows]` of query `row` with the re-ranked ones times [`Self::scale`].
    ///
    /// Dividing here could round two distances into a tie, and lambda = 1 would then differ from the plain ranking.
    pub(super) fn blend(&self, row: usize, distances: &mut [f32]) {
        let mut overlaps = vec![0.0_f32; distances.len()];
        for &(image, query_weight) in &self.queries[row] {
            for &(index, gallery_weight) in &self.weighted_by[image] {
                overlaps[index] += query_weight.min(gallery_weight);
            }
        }
        let jaccard_weight = (1.0 - self.lambda) * self.scale(row);
        for (distance, overlap) in distances.iter_mut().zip(overlaps) {
            let jaccard = (1.0 - overlap / (2.0 - overlap)).max(0.0);
            *distance = jaccard_weight * jaccard + self.lambda * *distance;
        }
    }

    /// The distance from query `row` to the farthest image of the pool.
    pub(super) fn scale(&self, row: usize) -> f32 {
        self.scales[row]
    }
}
