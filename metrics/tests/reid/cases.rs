//! Queries and galleries for the tests.

use std::ops::ControlFlow;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use surefoot_metrics::MetricError;
use surefoot_metrics::reid::{
    Distance, Features, Label, Labels, Match, Progress, Protocol, Ranker, RerankConfig, Scores,
};

pub const PROTOCOLS: [Protocol; 3] = [Protocol::Market1501, Protocol::Allshots, Protocol::Cuhk03];

#[derive(Clone, Debug, Default)]
pub struct Split {
    pub values: Vec<f32>,
    pub labels: Vec<Label>,
    pub lost: Vec<Label>,
}

impl Split {
    pub fn labels(&self) -> Labels<'_> {
        Labels { rows: &self.labels, lost: &self.lost }
    }
}

#[derive(Clone, Debug)]
pub struct Case {
    pub query: Split,
    pub gallery: Split,
    pub width: usize,
    pub distance: Distance,
    pub block_rows: usize,
    pub rerank: Option<RerankConfig>,
}

impl Case {
    pub fn new(query: Split, gallery: Split, width: usize) -> Self {
        Self { query, gallery, width, distance: Distance::SquaredEuclidean, block_rows: usize::MAX, rerank: None }
    }

    /// One query, of person 0 from camera 0, that ranks a gallery of (identity, camera) in the order given.
    pub fn ranking(gallery: &[(u32, u32)]) -> Self {
        let values = (1..=gallery.len()).map(|position| position as f32).collect();
        let labels = gallery.iter().map(|&(identity, camera)| label(identity, camera)).collect();
        let query = Split { values: vec![0.0], labels: vec![label(0, 0)], lost: vec![] };
        Self::new(query, Split { values, labels, lost: vec![] }, 1)
    }

    /// Features of noise, for 10 people seen by 3 cameras.
    pub fn noise(queries: usize, gallery: usize, width: usize) -> Self {
        let split = |rows: usize, seed| Split {
            values: noise(rows * width, seed),
            labels: (0..rows as u32).map(|row| label(row % 10, row % 3)).collect(),
            lost: vec![],
        };
        Self::new(split(queries, 1), split(gallery, 2), width)
    }

    pub fn reranked(&self, k1: usize, k2: usize, lambda: f32) -> Self {
        Self { rerank: Some(RerankConfig { k1, k2, lambda }), ..self.clone() }
    }

    pub fn rank<T>(&self, conclude: impl FnOnce(&Ranker) -> Result<T, MetricError>) -> Result<T, MetricError> {
        let query = Features::new(&self.query.values, self.width)?;
        let gallery = Features::new(&self.gallery.values, self.width)?;
        let plain = Ranker::new(&query, &gallery, self.distance)?.with_block_rows(self.block_rows);
        match self.rerank {
            Some(config) => conclude(&plain.rerank(config, go_on)?),
            None => conclude(&plain),
        }
    }

    pub fn score(&self, protocol: Protocol) -> Result<Scores, MetricError> {
        self.rank(|ranker| ranker.score(self.query.labels(), self.gallery.labels(), protocol, go_on))
    }

    pub fn top_k(&self, k: usize) -> Vec<Vec<Match>> {
        self.rank(|ranker| ranker.top_k(k, go_on)).unwrap()
    }

    /// Each query's ranking of the whole gallery.
    pub fn orders(&self) -> Vec<Vec<usize>> {
        self.top_k(usize::MAX).iter().map(|ranking| ranking.iter().map(|entry| entry.index).collect()).collect()
    }

    /// The matrix `[queries, gallery]`.
    pub fn distances(&self) -> Vec<f64> {
        let mut rankings = self.top_k(usize::MAX);
        rankings.iter_mut().for_each(|ranking| ranking.sort_by_key(|entry| entry.index));
        rankings.concat().iter().map(|entry| entry.distance.into()).collect()
    }
}

pub fn label(identity: u32, camera: u32) -> Label {
    Label { identity, camera }
}

/// Uniform values from -1 to 1.
pub fn noise(count: usize, seed: u64) -> Vec<f32> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..count).map(|_| rng.random_range(-1.0..1.0)).collect()
}

pub fn go_on(_: Progress) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

pub fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

#[track_caller]
pub fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    for (position, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!((actual - expected).abs() <= tolerance, "value {position} is {actual}, not {expected}");
    }
}
