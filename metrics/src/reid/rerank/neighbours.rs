//! The nearest images to each image of a pool.

use std::ops::ControlFlow;

use rayon::prelude::*;

use crate::MetricError;
use crate::reid::blocks::{DistanceBlocks, cut};
use crate::reid::nearest::Nearest;
use crate::reid::progress::Reporter;
use crate::reid::{Distance, Features, Progress};

/// How many columns of a block one task takes: few enough for their searches to stay in the cache.
const STRIPE: usize = 256;

/// The neighbour list of each image.
pub(super) struct Neighbours {
    lists: Vec<Vec<usize>>,
    farthest: Vec<f32>,
}

impl Neighbours {
    /// Finds the `count` nearest images to each, itself first.
    ///
    /// Distances are symmetric, so this computes only the blocks from the diagonal on, and reads them both ways.
    pub(super) fn find(
        pool: &Features,
        distance: Distance,
        count: usize,
        block_rows: usize,
        progress: &mut dyn FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Self, MetricError> {
        let size = pool.rows();
        let total = cut(size, size, block_rows).map(|rows| rows.len() as u64 * (size - rows.start) as u64).sum();
        let mut reporter = Reporter::start(total, progress)?;
        let mut searches = vec![Search { nearest: Nearest::new(count), farthest: 0.0 }; size];
        let mut blocks = DistanceBlocks::new(pool, pool, distance);
        for rows in cut(size, size, block_rows) {
            let (start, columns) = (rows.start, size - rows.start);
            let block = blocks.compute(rows.clone(), start..size);
            // An image comes first in its own list, even among its duplicates.
            block.iter_mut().step_by(columns + 1).for_each(|own| *own = f32::NEG_INFINITY);

            let (within, later) = searches[start..].split_at_mut(rows.len());
            within.par_iter_mut().zip(block.par_chunks(columns)).for_each(|(search, distances)| {
                (start..).zip(distances).for_each(|(image, &distance)| search.offer(image, distance));
            });
            later.par_chunks_mut(STRIPE).enumerate().for_each(|(stripe, searches)| {
                for (image, distances) in rows.clone().zip(block.chunks(columns)) {
                    let distances = &distances[rows.len() + stripe * STRIPE..];
                    searches.iter_mut().zip(distances).for_each(|(search, &distance)| search.offer(image, distance));
                }
            });
            reporter.advance(block.len())?;
        }
        let (lists, farthest) = searches.into_par_iter().map(Search::conclude).unzip();
        Ok(Self { lists, farthest })
    }

    /// The `count` nearest images to `image`, or the whole pool if that is smaller.
    pub(super) fn nearest(&self, image: usize, count: usize) -> &[usize] {
        let list = &self.lists[image];
        &list[..count.min(list.len())]
    }

    /// For each image, itself and those of its `k` neighbours that have it among theirs, by ascending index.
    pub(super) fn reciprocal(&self, k: usize) -> Vec<Vec<usize>> {
        let of = |image| {
            let mut set = self.nearest(image, k + 1).to_vec();
            set.retain(|&other| self.nearest(other, k + 1).contains(&image));
            set.sort_unstable();
            set
        };
        (0..self.lists.len()).into_par_iter().map(of).collect()
    }

    /// What the distances from `image` are divided by: the largest of them, unless all are zero.
    pub(super) fn scale(&self, image: usize) -> f32 {
        if self.farthest[image] > 0.0 { self.farthest[image] } else { 1.0 }
    }
}

/// What one image has seen of the pool so far.
#[derive(Clone)]
struct Search {
    nearest: Nearest,
    farthest: f32,
}

impl Search {
    fn offer(&mut self, image: usize, distance: f32) {
        self.nearest.offer(image, distance);
        if distance > self.farthest {
            self.farthest = distance;
        }
    }

    fn conclude(self) -> (Vec<usize>, f32) {
        (self.nearest.into_ranking().iter().map(|entry| entry.index).collect(), self.farthest)
    }
}
