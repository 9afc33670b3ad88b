//! The covariances of differences between training samples, without a list of all the pairs.

use std::collections::BTreeSet;

use nalgebra::DMatrix;
use rand::RngExt;

use super::algebra::{CHUNK, scatter};
use crate::MetricError;

/// More pairs of two people would cost time and memory, and barely change their covariance.
const MAX_DRAWN: u64 = 2_000_000;

/// The pairs of training samples, of which there are some of one person and some of two.
pub(super) struct Pairs {
    /// The samples of each person.
    people: Vec<Vec<usize>>,
    same: u64,
    different: u64,
}

impl Pairs {
    pub(super) fn new(identities: &[u32]) -> Result<Self, MetricError> {
        let mut samples: Vec<_> = (0..identities.len()).collect();
        samples.sort_by_key(|&sample| identities[sample]);
        let people: Vec<_> = samples.chunk_by(|&a, &b| identities[a] == identities[b]).map(<[_]>::to_vec).collect();
        let pairs_among = |count: usize| count as u64 * count.saturating_sub(1) as u64 / 2;
        let same = people.iter().map(|person| pairs_among(person.len())).sum();
        let different = pairs_among(identities.len()) - same;
        if same == 0 || different == 0 {
            return Err(MetricError::NoPairs { same, different });
        }
        Ok(Self { people, same, different })
    }

    /// How many differences within a person can be linearly independent: the highest rank of their covariance.
    pub(super) fn independent(&self) -> usize {
        self.people.iter().map(|person| person.len() - 1).sum()
    }

    /// The covariance `[width, width]` over all the pairs of one person, for `samples` `[width, rows]`.
    pub(super) fn same_covariance(&self, samples: &DMatrix<f64>) -> DMatrix<f64> {
        // The scatter of all the differences among n samples is n times their scatter about their mean.
        let mut deviations = samples.clone();
        for person in &self.people {
            let (mean, weight) = (samples.select_columns(person).column_mean(), (person.len() as f64).sqrt());
            for &sample in person {
                deviations.set_column(sample, &((samples.column(sample) - &mean) * weight));
            }
        }
        scatter(&deviations) / self.same as f64
    }

    /// The covariance over as many pairs of two people, or over all of them if they are fewer.
    pub(super) fn different_covariance(&self, samples: &DMatrix<f64>, rng: &mut impl RngExt) -> DMatrix<f64> {
        let (width, pairs) = (samples.nrows(), self.draw_different(rng));
        let mut total = DMatrix::zeros(width, width);
        for chunk in pairs.chunks(CHUNK) {
            let difference = |axis, pair: usize| samples[(axis, chunk[pair].0)] - samples[(axis, chunk[pair].1)];
            total += scatter(&DMatrix::from_fn(width, chunk.len(), difference));
        }
        total / pairs.len() as f64
    }

    fn draw_different(&self, rng: &mut impl RngExt) -> Vec<(usize, usize)> {
        // Floyd's algorithm draws distinct numbers in memory that grows only with their count.
        let mut numbers = BTreeSet::new();
        for last in self.different - self.same.min(self.different).min(MAX_DRAWN)..self.different {
            if !numbers.insert(rng.random_range(0..=last)) {
                numbers.insert(last);
            }
        }

        // The pairs are numbered person by person: each of its samples with each sample of the people after it.
        let (samples, mut pairs) = (self.people.concat(), Vec::with_capacity(numbers.len()));
        let (mut later, mut first) = (samples.as_slice(), 0);
        for person in &self.people {
            later = &later[person.len()..];
            let partners = later.len() as u64;
            let end = first + person.len() as u64 * partners;
            let offsets = numbers.range(first..end).map(|number| number - first);
            pairs.extend(offsets.map(|at| (person[(at / partners) as usize], later[(at % partners) as usize])));
            first = end;
        }
        pairs
    }
}
