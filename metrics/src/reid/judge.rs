//! Judges one query's distances to the gallery, without sorting them.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::labels::{OtherCameras, Person};
use super::scores::Outcome;
use super::{Label, Labels, Match, Protocol};
use crate::MetricError;

/// How many galleries the cuhk03 protocol draws for each query.
const DRAWS: usize = 10;

/// A gallery's labels, and the protocol to apply to them.
pub(super) struct Judge<'a> {
    gallery: Labels<'a>,
    people: Vec<Person>,
    protocol: Protocol,
}

impl<'a> Judge<'a> {
    pub(super) fn new(gallery: Labels<'a>, protocol: Protocol) -> Self {
        Self { gallery, people: Person::group(gallery), protocol }
    }

    /// How many of the queries have a true match, lost or not. If none has, the error says why.
    pub(super) fn count_scored(&self, query: Labels) -> Result<usize, MetricError> {
        let queries = query.all().count();
        match query.all().filter(|&label| self.true_matches(label).count() > 0).count() {
            0 if query.all().any(|label| self.person(label).is_some()) => Err(MetricError::NoOtherCamera { queries }),
            0 => Err(MetricError::NoSharedIdentity { queries, gallery: self.gallery.all().count() }),
            scored => Ok(scored),
        }
    }

    /// What query `row`, labelled `query`, earns with its `distances` `[gallery rows]`.
    pub(super) fn outcome(&self, row: usize, query: Label, distances: &[f32]) -> Outcome {
        let truth = self.true_matches(query);
        let wrong_ahead = self.wrong_ahead(query, truth, distances);
        let Some(&first) = wrong_ahead.first() else { return Outcome::default() };
        let share = 1.0 / truth.count() as f64;
        let precision = |found: usize| (found + 1) as f64 / (found + 1 + wrong_ahead[found]) as f64;
        let credits = match self.protocol {
            Protocol::Market1501 => vec![(first, 1.0)],
            Protocol::Allshots => wrong_ahead.iter().map(|&wrong| (wrong, share)).collect(),
            Protocol::Cuhk03 => self.single_shot_credits(row, query, distances),
        };
        Outcome {
            credits,
            ap: (0..wrong_ahead.len()).map(precision).sum::<f64>() / truth.count() as f64,
            inp: if wrong_ahead.len() == truth.count() { precision(truth.count() - 1) } else { 0.0 },
        }
    }

    fn person(&self, query: Label) -> Option<&Person> {
        self.people.binary_search_by_key(&query.identity, Person::identity).ok().map(|found| &self.people[found])
    }

    fn true_matches(&self, query: Label) -> OtherCameras<'_> {
        self.person(query).map(|person| person.outside(query.camera)).unwrap_or_default()
    }

    /// For each true match that is not lost, nearest first, how many images of other people rank ahead of it.
    fn wrong_ahead(&self, query: Label, truth: OtherCameras, distances: &[f32]) -> Vec<usize> {
        let mut right: Vec<_> = (0..truth.count()).filter_map(|shot| ranked(truth.index(shot), distances)).collect();
        right.sort_unstable_by(Match::order);
        let Some(last) = right.last() else { return Vec::new() };

        // First the wrong entries between each true match and the one before it, with a slot for ties after the last.
        let mut counts = vec![0; right.len() + 1];
        for (index, (&distance, label)) in distances.iter().zip(self.gallery.rows).enumerate() {
            if distance <= last.distance && label.identity != query.identity {
                counts[right.partition_point(|right| right.order(&Match { index, distance }).is_lt())] += 1;
            }
        }
        counts.pop();
        for position in 1..counts.len() {
            counts[position] += counts[position - 1];
        }
        counts
    }

    /// The credits over galleries of one image for each person, drawn from outside the query's camera.
    fn single_shot_credits(&self, row: usize, query: Label, distances: &[f32]) -> Vec<(usize, f64)> {
        // A stream for each query keeps the draws apart from the order in which threads take the queries.
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(row as u64);
        let mut draw = |shots: OtherCameras| ranked(shots.index(rng.random_range(0..shots.count())), distances);
        let truth = self.true_matches(query);
        let mut trials: Vec<_> = (0..DRAWS).filter_map(|_| draw(truth)).map(|right| (right, 0)).collect();
        let others = self.people.iter().filter(|person| person.identity() != query.identity);
        for shots in others.map(|person| person.outside(query.camera)).filter(|shots| shots.count() > 0) {
            for (right, wrong_ahead) in &mut trials {
                *wrong_ahead += usize::from(draw(shots).is_some_and(|wrong| wrong.order(right).is_lt()));
            }
        }
        trials.into_iter().map(|(_, wrong_ahead)| (wrong_ahead, 1.0 / DRAWS as f64)).collect()
    }
}

/// The entry of gallery image `index` in a ranking, unless it is lost.
fn ranked(index: usize, distances: &[f32]) -> Option<Match> {
    distances.get(index).map(|&distance| Match { index, distance })
}
