//! The order of a ranking, and its first few entries.

use std::cmp::Ordering;

use serde::Serialize;

/// A gallery image in one query's ranking.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Match {
    /// Its row in the gallery's features.
    pub index: usize,
    /// Its distance from the query.
    pub distance: f32,
}

impl Match {
    /// Nearest first, and then by gallery order.
    pub(super) fn order(&self, other: &Self) -> Ordering {
        self.distance.total_cmp(&other.distance).then(self.index.cmp(&other.index))
    }
}

/// Keeps the `k` nearest of the entries that it is offered.
#[derive(Clone, Debug)]
pub(super) struct Nearest {
    k: usize,
    /// Up to `2k` entries, so that pruning is rare.
    kept: Vec<Match>,
    /// `k` entries are known to be at least this near.
    bound: f32,
}

impl Nearest {
    pub(super) fn new(k: usize) -> Self {
        Self { k, kept: Vec::new(), bound: f32::INFINITY }
    }

    /// Entries must come by ascending `index`, since one that ties with the bound is taken to lose.
    pub(super) fn offer(&mut self, index: usize, distance: f32) {
        if distance < self.bound {
            self.kept.push(Match { index, distance });
            if self.kept.len() / 2 >= self.k {
                self.prune();
            }
        }
    }

    pub(super) fn into_ranking(mut self) -> Vec<Match> {
        self.prune();
        self.kept.shrink_to_fit();
        self.kept
    }

    fn prune(&mut self) {
        self.kept.sort_unstable_by(Match::order);
        self.kept.truncate(self.k);
        self.bound = self.kept.last().map_or(f32::NEG_INFINITY, |last| last.distance);
    }
}
