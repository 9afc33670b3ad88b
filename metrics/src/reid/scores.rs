//! The protocols and results of a re-identification evaluation.

use serde::{Deserialize, Serialize};

/// The length of [`Scores::cmc`].
pub const CMC_RANKS: usize = 100;

/// How a ranking earns credit on the CMC curve. It has no effect on mAP and mINP.
///
/// Each protocol first removes the images that share both the query's identity and its camera.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// All the credit goes to the first true match. This is the "rank-1" of most papers.
    #[default]
    Market1501,
    /// The true matches share the credit, each ranked among the wrong entries alone.
    Allshots,
    /// The mean over 10 galleries of one image for each person, none from the query's camera. The seed is fixed.
    Cuhk03,
}

impl Protocol {
    /// The name that files use, to print beside the scores.
    pub fn name(self) -> &'static str {
        match self {
            Self::Market1501 => "market1501",
            Self::Allshots => "allshots",
            Self::Cuhk03 => "cuhk03",
        }
    }
}

/// Every figure of an evaluation, as a mean over the scored queries.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Scores {
    /// The protocol behind `cmc`.
    pub protocol: Protocol,
    /// The credit earned up to each of the ranks 1 to [`CMC_RANKS`]. It is level past the end of a short gallery.
    pub cmc: Vec<f64>,
    /// Mean average precision: the precision at each true match, averaged without interpolation.
    pub map: f64,
    /// Mean inverse negative penalty: the precision at the last true match, or 0 if one is lost.
    pub minp: f64,
    /// The number of queries that have a true match, lost queries among them.
    pub scored: usize,
    /// The number of queries that have none, and so are in no figure.
    pub skipped: usize,
}

/// What one query earns. By default, nothing.
#[derive(Clone, Debug, Default)]
pub(super) struct Outcome {
    /// Ranks from 0, and the credit at each.
    pub(super) credits: Vec<(usize, f64)>,
    pub(super) ap: f64,
    pub(super) inp: f64,
}

impl Scores {
    /// The CMC at rank `k`, counted from 1. Past [`CMC_RANKS`] it gives the last value, which is a lower bound.
    pub fn rank(&self, k: usize) -> f64 {
        self.cmc.iter().take(k).next_back().copied().unwrap_or(0.0)
    }

    /// The usual figures, under the keys that Surefoot's files use.
    pub fn named(&self) -> Vec<(&'static str, f64)> {
        vec![
            ("map", self.map),
            ("minp", self.minp),
            ("rank1", self.rank(1)),
            ("rank5", self.rank(5)),
            ("rank10", self.rank(10)),
        ]
    }

    /// Those of the `scored` queries that have no outcome are misses.
    pub(super) fn mean(protocol: Protocol, outcomes: &[Outcome], scored: usize, skipped: usize) -> Self {
        let (mut credits, mut ap, mut inp) = ([0.0; CMC_RANKS], 0.0, 0.0);
        for outcome in outcomes {
            for &(rank, credit) in outcome.credits.iter().filter(|(rank, _)| *rank < CMC_RANKS) {
                credits[rank] += credit;
            }
            ap += outcome.ap;
            inp += outcome.inp;
        }
        // Shares of a credit can add up to a hair over 1.
        let mean = |total: f64| (total / scored as f64).min(1.0);
        let cmc = credits.iter().scan(0.0, |total, credit| {
            *total += credit;
            Some(mean(*total))
        });
        Self { protocol, cmc: cmc.collect(), map: mean(ap), minp: mean(inp), scored, skipped }
    }
}
