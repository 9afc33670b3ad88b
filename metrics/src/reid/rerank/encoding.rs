//! Encodes each image as weights on its reciprocal neighbours.

use rayon::prelude::*;

use super::neighbours::Neighbours;
use crate::reid::product::dot;
use crate::reid::{Distance, Features};

/// The positions and values of a row's non-zero entries, by ascending position.
pub(super) type SparseRow = Vec<(usize, f32)>;

/// The encoding `[pool rows]` of each image of the pool. Each sums to 1.
pub(super) fn encode(
    pool: &Features,
    distance: Distance,
    neighbours: &Neighbours,
    k1: usize,
    k2: usize,
) -> Vec<SparseRow> {
    let half = (k1 as f64 / 2.0).round_ties_even() as usize;
    let (wide, narrow) = (neighbours.reciprocal(k1), neighbours.reciprocal(half));
    let weigh = |image: usize| {
        let weight = |other: usize| {
            let apart = distance.of(dot(pool.row(image), pool.row(other)), pool.norms()[image], pool.norms()[other]);
            // Among near twins the scale is rounding error, which this product, rounded otherwise, may far exceed.
            if other == image { 1.0 } else { (-(apart / neighbours.scale(image)).min(1.0)).exp() }
        };
        normalised(expand(&wide[image], &narrow).into_iter().map(|other| (other, weight(other))).collect())
    };
    let rows: Vec<_> = (0..pool.rows()).into_par_iter().map(weigh).collect();
    (0..pool.rows()).into_par_iter().map(|image| mean(&rows, neighbours.nearest(image, k2))).collect()
}

/// Joins to the sorted `set` the `narrow` set of each member, where more than two thirds of that lie in it already.
fn expand(set: &[usize], narrow: &[Vec<usize>]) -> Vec<usize> {
    let mut expanded = set.to_vec();
    for candidate in set.iter().map(|&member| &narrow[member]) {
        let shared = candidate.iter().filter(|image| set.binary_search(image).is_ok()).count();
        if 3 * shared > 2 * candidate.len() {
            expanded.extend(candidate);
        }
    }
    expanded.sort_unstable();
    expanded.dedup();
    expanded
}

fn normalised(mut row: SparseRow) -> SparseRow {
    let total: f32 = row.iter().map(|(_, weight)| weight).sum();
    row.iter_mut().for_each(|(_, weight)| *weight /= total);
    row
}

/// The mean of the `chosen` ones among `rows`.
fn mean(rows: &[SparseRow], chosen: &[usize]) -> SparseRow {
    let mut entries: Vec<_> = chosen.iter().flat_map(|&row| &rows[row]).copied().collect();
    entries.sort_by_key(|&(position, _)| position);
    let merge = |run: &[(usize, f32)]| (run[0].0, run.iter().map(|entry| entry.1).sum::<f32>() / chosen.len() as f32);
    entries.chunk_by(|a, b| a.0 == b.0).map(merge).collect()
}
