//! Dividing a dataset by whole identities, from a seed or from saved names.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::dataset::Test;
use super::{Dataset, Images, Protocol, Sample};
use crate::error::DataError;

/// Fewer identities can be neither told apart in training nor ranked.
const MIN_IDENTITIES: usize = 2;

/// How to divide a dataset.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SplitOptions {
    /// Decides, with their names alone, which identities go where.
    pub seed: u64,
    /// The share of the identities to test on, rounded up, if the dataset has no split of its own. Above 0, at most 1.
    pub test_share: f64,
    /// The training identities to validate on instead.
    pub validation: HoldOut,
    /// Which test and validation images are queries, where the dataset does not say.
    pub protocol: Protocol,
}

impl Default for SplitOptions {
    fn default() -> Self {
        Self { seed: 0, test_share: 0.5, validation: HoldOut::Identities(0), protocol: Protocol::default() }
    }
}

/// How many training identities to hold out. With none, the dataset's own validation images are used, if it has any.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HoldOut {
    /// This many.
    Identities(usize),
    /// This share of them, from 0 to below 1, rounded up and to at least two.
    Share(f64),
}

/// The names of the identities in each part: all that [`Dataset::restore`] needs to make the same split again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedSplit {
    /// The training identities, in the order of their numbers.
    pub train: Vec<String>,
    /// The identities held out of training, or those of the dataset's own validation images.
    pub validation: Vec<String>,
    /// The identities in the queries and the gallery.
    pub test: Vec<String>,
    /// Which images are queries, where the dataset does not say.
    pub protocol: Protocol,
}

/// The images to train and to test on.
#[derive(Clone, Debug, PartialEq)]
pub struct Splits {
    /// The training images, whose identities are numbered from 0 without a gap. Empty if the dataset is a test only.
    pub train: Images,
    /// The test's queries.
    pub query: Images,
    /// The images among which they are sought.
    pub gallery: Images,
    /// The images that choose the best checkpoint, if there are any.
    pub validation: Option<Validation>,
    /// What to keep with a run.
    pub saved: SavedSplit,
}

/// Queries and gallery of people that are not trained on.
#[derive(Clone, Debug, PartialEq)]
pub struct Validation {
    /// The queries.
    pub query: Images,
    /// The images among which they are sought.
    pub gallery: Images,
}

impl Dataset {
    /// The dataset's own split, or else a seeded one. [`count_queries`](super::count_queries) tells whether its test
    /// and validation can be scored.
    pub fn split(&self, options: &SplitOptions) -> Result<Splits, DataError> {
        let names = self.train.identity_names();
        let mut train: Vec<u32> = self.train.identity_set().into_iter().collect();
        train.sort_by_cached_key(|&identity| xxh3_64_with_seed(names[identity as usize].as_bytes(), options.seed));
        let test = match self.test {
            Test::Absent => train.drain(..test_count(options.test_share, train.len())?).collect(),
            _ => self.test.identities(),
        };
        let validation = match options.validation.count(train.len())? {
            0 => self.validation.identities().to_vec(),
            count => train.drain(..count).collect(),
        };
        let [train, validation, test] = [train, validation, test].map(|identities| {
            BTreeSet::from_iter(identities).into_iter().map(|identity| names[identity as usize].clone()).collect()
        });
        self.restore(&SavedSplit { train, validation, test, protocol: options.protocol })
    }

    /// The split with these identities. One that the dataset has lost is an error; one that it has gained is left out.
    pub fn restore(&self, saved: &SavedSplit) -> Result<Splits, DataError> {
        check_disjoint(saved, self.has_own_split())?;
        let tested = if self.has_own_split() { &self.test.identities() } else { self.train.identities() };
        let test = self.positions(&saved.test, tested, "test")?;
        let in_test = |images: &Images| images.filtered(|sample| test.contains_key(&sample.identity));
        let (query, gallery) = match &self.test {
            Test::Absent => saved.protocol.divide(&in_test(&self.train)),
            Test::Undivided(images) => saved.protocol.divide(&in_test(images)),
            Test::Divided { query, gallery } => (in_test(query), in_test(gallery)),
        };
        let numbers = self.positions(&saved.train, self.train.identities(), "training")?;
        let renumbered = |sample: Sample<'_>| numbers.get(&sample.identity).copied();
        let samples = self.train.iter().filter_map(|sample| Some(Sample { identity: renumbered(sample)?, ..sample }));
        let train = Images::new(&self.root, saved.train.as_slice().into(), samples);
        Ok(Splits { train, query, gallery, validation: self.restore_validation(saved)?, saved: saved.clone() })
    }

    fn restore_validation(&self, saved: &SavedSplit) -> Result<Option<Validation>, DataError> {
        if saved.validation.is_empty() {
            return Ok(None);
        }
        let positions_in = |images: &Images| self.positions(&saved.validation, images.identities(), "validation");
        let (source, members) = match positions_in(&self.validation) {
            Ok(members) => (&self.validation, members),
            Err(_) => (&self.train, positions_in(&self.train)?),
        };
        let (query, gallery) = saved.protocol.divide(&source.filtered(|sample| members.contains_key(&sample.identity)));
        Ok(Some(Validation { query, gallery }))
    }

    /// Maps the identity of each name to its position in `names`. All must be among `present`.
    fn positions(&self, names: &[String], present: &[u32], part: &str) -> Result<HashMap<u32, u32>, DataError> {
        let present: BTreeSet<u32> = present.iter().copied().collect();
        let identity_of = |name: &String| {
            let identity = self.train.identity_names().binary_search(name).ok().map(|identity| identity as u32);
            identity.filter(|identity| present.contains(identity)).ok_or_else(|| {
                DataError::Unsplittable(format!(
                    "the saved {part} identity \"{name}\" has no such images in {}; restore them, or start a new run",
                    self.root.display()
                ))
            })
        };
        names.iter().zip(0..).map(|(name, position)| Ok((identity_of(name)?, position))).collect()
    }
}

/// A dataset's own test may share identities with training, which its report tells.
fn check_disjoint(saved: &SavedSplit, has_own_test: bool) -> Result<(), DataError> {
    let test = if has_own_test { &[][..] } else { &saved.test };
    let mut seen = BTreeSet::new();
    match saved.train.iter().chain(&saved.validation).chain(test).find(|name| !seen.insert(*name)) {
        Some(name) => Err(DataError::Unsplittable(format!("the saved split has \"{name}\" twice; name it once"))),
        None => Ok(()),
    }
}

/// Rounded up, but not for the error that makes 0.07 × 100 a little over 7.
fn share_of(share: f64, total: usize) -> usize {
    ((total as f64 * share - 1e-6).ceil() as usize).max(MIN_IDENTITIES)
}

fn test_count(share: f64, total: usize) -> Result<usize, DataError> {
    if !(share > 0.0 && share <= 1.0) {
        return Err(DataError::Unsplittable(format!("test_share must be above 0 and at most 1, not {share}")));
    }
    let count = share_of(share, total);
    if count + if share < 1.0 { MIN_IDENTITIES } else { 0 } > total {
        return Err(DataError::Unsplittable(format!(
            "training and test need {MIN_IDENTITIES} identities each, but there are {total} in all and test_share is \
             {share}; add people, or change test_share"
        )));
    }
    Ok(count)
}

impl HoldOut {
    fn count(self, total: usize) -> Result<usize, DataError> {
        let count = match self {
            Self::Identities(0) | Self::Share(0.0) => return Ok(0),
            Self::Identities(count) => count,
            Self::Share(share @ 0.0..1.0) => share_of(share, total),
            Self::Share(share) => {
                return Err(DataError::Unsplittable(format!(
                    "a validation share must be from 0 to below 1, not {share}"
                )));
            }
        };
        if count < MIN_IDENTITIES || total.saturating_sub(count) < MIN_IDENTITIES {
            return Err(DataError::Unsplittable(format!(
                "validation would take {count} of the {total} training identities, but it and training need \
                 {MIN_IDENTITIES} each; hold out another number, or none"
            )));
        }
        Ok(count)
    }
}
