//! Which training images make up each batch of an epoch.
//!
//! Every function takes the identity of each training image, and images are indices into that list.

use std::collections::BTreeMap;

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use serde::{Deserialize, Serialize};

use crate::random::Random;

/// The most images in a batch.
pub const MAX_BATCH: usize = 1 << 16;

/// How batches are drawn. The last two give P identities with K images each, an identity's images side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sampler {
    /// Each image once, without the last partial batch. K plays no part.
    Shuffle,
    /// Each identity once, as in open-reid: an epoch has about K images of each, however many there are.
    Identities,
    /// Each identity's images in groups of K, as in torchreid: an epoch has nearly every image.
    Groups,
}

impl Sampler {
    /// The batch size to train with: `batch`, or less if there are too few images or identities to fill it.
    ///
    /// `triplet` says whether the loss needs pairs of one identity. An error gives the cause and the remedy.
    pub fn fit_batch(self, identities: &[u32], batch: usize, k: usize, triplet: bool) -> Result<usize, String> {
        let people = images_by_identity(identities).len();
        if people < 2 {
            return Err(format!("training needs at least 2 identities, but there are {people}; add people"));
        }
        if !(2..=MAX_BATCH).contains(&batch) {
            return Err(format!("the batch must have from 2 to {MAX_BATCH} images, not {batch}"));
        }
        let least_k = if triplet { 2 } else { 1 };
        match self {
            Self::Shuffle if triplet => Err("the triplet loss needs the sampler \"groups\" or \"identities\"".into()),
            Self::Shuffle => Ok(batch.min(identities.len())),
            _ if k < least_k => {
                Err(format!("the images per identity must be at least {least_k} for this loss, not {k}"))
            }
            _ if !batch.is_multiple_of(k) || batch / k < 2 => Err(format!(
                "a batch of {batch} does not hold two or more identities of {k} images each; make it a multiple of \
                 {k}, such as {}",
                (batch / k).max(2).saturating_mul(k)
            )),
            _ => Ok((batch / k).min(people) * k),
        }
    }

    /// The number of batches in every epoch: at least 1 for a batch size from [`fit_batch`](Self::fit_batch), and 0
    /// for one that cannot be filled.
    pub fn batches_per_epoch(self, identities: &[u32], batch: usize, k: usize) -> usize {
        if !(1..=MAX_BATCH).contains(&batch) {
            return 0;
        }
        match self {
            Self::Shuffle => identities.len() / batch,
            _ if !batch.is_multiple_of(k) => 0,
            Self::Identities => images_by_identity(identities).len() / (batch / k),
            Self::Groups => most_batches(&images_by_identity(identities), batch / k, k),
        }
    }

    /// The batches of one epoch: exactly [`batches_per_epoch`](Self::batches_per_epoch) of `batch` images each.
    pub fn plan(self, identities: &[u32], batch: usize, k: usize, random: &mut Random) -> Vec<Vec<usize>> {
        let batches = self.batches_per_epoch(identities, batch, k);
        if batches == 0 {
            return Vec::new();
        }
        let order: Vec<usize> = match self {
            Self::Shuffle => shuffled((0..identities.len()).collect(), random),
            Self::Identities => {
                let people = shuffled(images_by_identity(identities), random);
                people.iter().flat_map(|images| group(images, k, random)).collect()
            }
            Self::Groups => deal_groups(&images_by_identity(identities), batches, batch / k, k, random),
        };
        order.chunks(batch).take(batches).map(<[usize]>::to_vec).collect()
    }
}

/// Another image of the same identity as the one at `failed`, if there is one.
pub fn replacement(identities: &[u32], failed: usize, random: &mut Random) -> Option<usize> {
    let identity = *identities.get(failed)?;
    let others: Vec<usize> = (0..identities.len()).filter(|&i| i != failed && identities[i] == identity).collect();
    others.choose(random).copied()
}

fn images_by_identity(identities: &[u32]) -> Vec<Vec<usize>> {
    let mut people: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
    for (image, &identity) in identities.iter().enumerate() {
        people.entry(identity).or_default().push(image);
    }
    people.into_values().collect()
}

fn shuffled<T>(mut items: Vec<T>, random: &mut Random) -> Vec<T> {
    items.shuffle(random);
    items
}

/// `k` of one person's images. None repeats before all are in, so that two views never become one view twice.
fn group(images: &[usize], k: usize, random: &mut Random) -> Vec<usize> {
    let mut group = shuffled(images.to_vec(), random);
    group.resize_with(k, || images[random.random_range(0..images.len())]);
    group
}

/// How many of a person's images go into groups in one epoch.
fn grouped_count(images: &[usize], k: usize) -> usize {
    (images.len() / k).max(1) * k
}

/// The most batches of `p` different identities that the groups could fill.
fn most_batches(people: &[Vec<usize>], p: usize, k: usize) -> usize {
    let groups: Vec<usize> = people.iter().map(|images| grouped_count(images, k) / k).collect();
    // A person gives each batch one group at most.
    let can_fill = |&batches: &usize| groups.iter().map(|&own| own.min(batches)).sum::<usize>() >= batches * p;
    let candidates: Vec<usize> = (1..=groups.iter().sum::<usize>() / p).collect();
    candidates.partition_point(can_fill)
}

/// Takes a group from each of `p` random people at a time. Chance leaves the last groups with fewer than `p` people,
/// and others then give a fresh group, so that every epoch has the same length.
fn deal_groups(people: &[Vec<usize>], batches: usize, p: usize, k: usize, random: &mut Random) -> Vec<usize> {
    let mut left: Vec<Vec<usize>> =
        people.iter().map(|images| group(images, grouped_count(images, k), random)).collect();
    let (mut waiting, mut spent): (Vec<usize>, Vec<usize>) = ((0..people.len()).collect(), Vec::new());
    let mut order = Vec::with_capacity(batches * p * k);
    for _ in 0..batches {
        let mut chosen = take_random(&mut waiting, p, random);
        chosen.extend(take_random(&mut spent, p - chosen.len(), random));
        for person in chosen {
            match left[person].len().checked_sub(k) {
                Some(rest) => order.extend(left[person].drain(rest..)),
                None => order.extend(group(&people[person], k, random)),
            }
            if left[person].is_empty() { &mut spent } else { &mut waiting }.push(person);
        }
    }
    order
}

fn take_random(pool: &mut Vec<usize>, most: usize, random: &mut Random) -> Vec<usize> {
    (0..most.min(pool.len())).map(|_| pool.swap_remove(random.random_range(0..pool.len()))).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::random::keyed;

    const ALL: [Sampler; 3] = [Sampler::Shuffle, Sampler::Identities, Sampler::Groups];

    fn people(counts: &[usize]) -> Vec<u32> {
        counts.iter().zip(0..).flat_map(|(&count, identity)| vec![identity; count]).collect()
    }

    #[test]
    fn epochs_have_the_known_lengths() {
        let market = people(&[17; 751]);
        assert_eq!(ALL.map(|sampler| sampler.batches_per_epoch(&market, 256, 4)), [49, 11, 46]);
        // One crowded identity does not stretch the epoch.
        assert_eq!(Sampler::Groups.batches_per_epoch(&people(&[400, 4, 4]), 8, 4), 2);
    }

    #[test]
    fn groups_cover_nearly_every_image_in_a_new_order_each_epoch() {
        let identities = people(&[8, 12, 16, 20].repeat(25));
        let plan = |epoch| Sampler::Groups.plan(&identities, 32, 4, &mut keyed(&[epoch]));
        let seen: BTreeSet<usize> = plan(0).into_iter().flatten().collect();
        assert!(seen.len() > identities.len() * 9 / 10, "{}", seen.len());
        assert_ne!(plan(0), plan(1));
    }

    #[test]
    fn batches_shrink_to_the_data_and_impossible_ones_are_refused() {
        let three = people(&[2, 1, 2]);
        assert_eq!(ALL.map(|sampler| sampler.fit_batch(&three, 64, 4, false).unwrap()), [5, 12, 12]);
        let refusal = |identities: &[u32], batch, k| Sampler::Groups.fit_batch(identities, batch, k, true).unwrap_err();
        assert!(refusal(&[7, 7], 8, 4).contains("2 identities") && refusal(&three, 1, 4).contains("from 2"));
        assert!(refusal(&three, 8, 1).contains("at least 2") && refusal(&three, 8, 0).contains("at least 2"));
        assert!(refusal(&three, 30, 4).contains("such as 28") && refusal(&three, 4, 4).contains("such as 8"));
        assert!(Sampler::Shuffle.fit_batch(&three, 8, 4, true).unwrap_err().contains("triplet"));
    }

    #[test]
    fn a_replacement_is_another_image_of_the_same_person() {
        let found = [0, 1, 2, 3].map(|failed| replacement(&[5, 6, 5], failed, &mut keyed(&[1])));
        assert_eq!(found, [Some(2), None, Some(0), None]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn every_plan_has_the_promised_whole_batches(
            counts in prop::collection::vec(prop_oneof![4 => 0..6usize, 1 => 0..60usize], 0..20),
            (p, k, spare, seed) in (0..9usize, 0..5usize, prop_oneof![4 => Just(0), 1 => 0..3usize], any::<u64>()),
        ) {
            let identities = people(&counts);
            for sampler in ALL {
                let fitted = sampler.fit_batch(&identities, p * k + spare, k, false);
                let batch = fitted.clone().unwrap_or(p * k + spare);
                let plan = sampler.plan(&identities, batch, k, &mut keyed(&[seed]));
                prop_assert_eq!(&plan, &sampler.plan(&identities, batch, k, &mut keyed(&[seed])));
                prop_assert_eq!(plan.len(), sampler.batches_per_epoch(&identities, batch, k));
                prop_assert!(fitted.is_err() || !plan.is_empty());
                prop_assert!(plan.iter().all(|images| images.len() == batch));
                if sampler == Sampler::Shuffle {
                    prop_assert_eq!(plan.iter().flatten().collect::<BTreeSet<_>>().len(), plan.len() * batch);
                    continue;
                }
                for images in &plan {
                    prop_assert_eq!(images.iter().map(|&i| identities[i]).collect::<BTreeSet<_>>().len(), batch / k);
                    for group in images.chunks(k) {
                        let identity = identities[group[0]];
                        prop_assert!(group.iter().all(|&image| identities[image] == identity));
                        prop_assert_eq!(BTreeSet::from_iter(group).len(), k.min(counts[identity as usize]));
                    }
                }
            }
        }
    }
}
