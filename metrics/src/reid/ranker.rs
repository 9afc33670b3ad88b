//! Takes each query's distances to the gallery through scoring or selection.

use std::ops::ControlFlow;

use rayon::prelude::*;

use super::blocks::{DistanceBlocks, cut};
use super::judge::Judge;
use super::nearest::Nearest;
use super::progress::Reporter;
use super::rerank::Reranking;
use super::{Distance, Features, Labels, Match, Progress, Protocol, RerankConfig, Scores};
use crate::MetricError;

/// Enough for the matrix product to run at full speed.
const BLOCK_ROWS: usize = 1024;

/// Ranks a gallery for each query. It keeps no distances: each call computes them anew.
#[derive(Clone, Debug)]
pub struct Ranker<'a> {
    query: &'a Features<'a>,
    gallery: &'a Features<'a>,
    distance: Distance,
    block_rows: usize,
    reranking: Option<Reranking>,
}

impl<'a> Ranker<'a> {
    /// A ranker by plain `distance`.
    ///
    /// # Errors
    ///
    /// If the features differ in width.
    pub fn new(query: &'a Features<'a>, gallery: &'a Features<'a>, distance: Distance) -> Result<Self, MetricError> {
        query.expect_width(gallery.width())?;
        Ok(Self { query, gallery, distance, block_rows: BLOCK_ROWS, reranking: None })
    }

    /// Takes at most `rows` queries at a time, not 1,024. Fewer are slower, but need less memory and report sooner.
    #[must_use]
    pub fn with_block_rows(self, rows: usize) -> Self {
        Self { block_rows: rows, ..self }
    }

    /// A ranker by the k-reciprocal distance, which is from 0 to 1 and makes each ranking depend on the other queries.
    ///
    /// This compares all the images with one another, and holds a copy of the features meanwhile.
    ///
    /// # Errors
    ///
    /// If lambda is out of range, or `progress` cancels.
    pub fn rerank(
        &self,
        config: RerankConfig,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Self, MetricError> {
        let reranking =
            Reranking::new(self.query, self.gallery, self.distance, config, self.block_rows, &mut progress)?;
        Ok(Self { reranking: Some(reranking), ..*self })
    }

    /// Scores the rankings against the labels.
    ///
    /// # Errors
    ///
    /// If labels and features differ in number, no query has a true match, or `progress` cancels.
    pub fn score(
        &self,
        query: Labels,
        gallery: Labels,
        protocol: Protocol,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Scores, MetricError> {
        self.query.expect_labels("query", query.rows.len())?;
        self.gallery.expect_labels("gallery", gallery.rows.len())?;
        let judge = Judge::new(gallery, protocol);
        let scored = judge.count_scored(query)?;
        let outcomes = self.map_rows(&mut progress, |row, distances| judge.outcome(row, query.rows[row], distances))?;
        Ok(Scores::mean(protocol, &outcomes, scored, query.all().count() - scored))
    }

    /// For each query, its `k` nearest gallery images, nearest first; all of them if there are fewer.
    ///
    /// # Errors
    ///
    /// If `progress` cancels.
    pub fn top_k(
        &self,
        k: usize,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Vec<Vec<Match>>, MetricError> {
        self.map_rows(&mut progress, |row, distances| {
            let mut nearest = Nearest::new(k);
            distances.iter().enumerate().for_each(|(index, &distance)| nearest.offer(index, distance));
            let scale = self.reranking.as_ref().map_or(1.0, |reranking| reranking.scale(row));
            let mut ranking = nearest.into_ranking();
            ranking.iter_mut().for_each(|entry| entry.distance /= scale);
            ranking
        })
    }

    /// Applies `conclude` to each query's row and its distances `[gallery rows]`.
    fn map_rows<T: Send>(
        &self,
        progress: &mut dyn FnMut(Progress) -> ControlFlow<()>,
        conclude: impl Fn(usize, &[f32]) -> T + Sync,
    ) -> Result<Vec<T>, MetricError> {
        let (queries, columns) = (self.query.rows(), self.gallery.rows());
        let mut reporter = Reporter::start(queries as u64 * columns as u64, progress)?;
        if columns == 0 {
            return Ok((0..queries).map(|row| conclude(row, &[])).collect());
        }
        let mut blocks = DistanceBlocks::new(self.query, self.gallery, self.distance);
        let mut results = Vec::with_capacity(queries);
        for rows in cut(queries, columns, self.block_rows) {
            let block = blocks.compute(rows.clone(), 0..columns);
            results.par_extend(block.par_chunks_mut(columns).zip(rows).map(|(distances, row)| {
                if let Some(reranking) = &self.reranking {
                    reranking.blend(row, distances);
                }
                conclude(row, distances)
            }));
            reporter.advance(block.len())?;
        }
        Ok(results)
    }
}
