//! How work is dealt to ranks, and put together again.

use std::collections::HashMap;

/// The part of a batch of `draws` that falls to rank `index` of `count`. Those with the same `group` go to one rank.
pub fn share<D>(draws: Vec<D>, group: impl Fn(usize, &D) -> u64, [index, count]: [usize; 2]) -> Vec<D> {
    let groups: Vec<u64> = draws.iter().enumerate().map(|(place, draw)| group(place, draw)).collect();
    let (mut ranks, mut dealt) = (HashMap::new(), 0);
    let mut rank_of = |group: u64| {
        *ranks.entry(group).or_insert_with(|| {
            let size = groups.iter().filter(|other| **other == group).count();
            dealt += size;
            // By its middle, so that even groups are dealt evenly.
            (2 * dealt - size) * count / (2 * groups.len())
        })
    };
    draws.into_iter().zip(&groups).filter(|(_, group)| rank_of(**group) == index).map(|(draw, _)| draw).collect()
}

/// The first item of each list, then the second of each, and so on.
pub fn interleaved<T>(lists: Vec<Vec<T>>) -> impl Iterator<Item = T> {
    let (longest, mut lists): (_, Vec<_>) =
        (lists.iter().map(Vec::len).max().unwrap_or(0), lists.into_iter().map(Vec::into_iter).collect());
    (0..longest).flat_map(move |_| lists.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>())
}

/// Every rank's bytes, where ranks can only `sum` floats. Each fills a place of its own, in numbers that floats hold exactly.
pub fn gather_by_sums<E>(
    own: &[u8],
    [index, count]: [usize; 2],
    sum: impl Fn(Vec<f32>) -> Result<Vec<f32>, E>,
) -> Result<Vec<Vec<u8>>, E> {
    const PER_FLOAT: usize = 3;
    let gather = |own: &[u8], longest: usize| {
        let width = longest.div_ceil(PER_FLOAT).max(1);
        let mut values = vec![0.0; count * width];
        for (value, bytes) in values[index * width..].iter_mut().zip(own.chunks(PER_FLOAT)) {
            *value = bytes.iter().rev().fold(0, |number, byte| number << 8 | u32::from(*byte)) as f32;
        }
        let bytes = |values: &[f32]| {
            values.iter().flat_map(|value| (*value as u32).to_le_bytes().into_iter().take(PER_FLOAT)).collect()
        };
        Ok(sum(values)?.chunks(width).map(bytes).collect::<Vec<Vec<u8>>>())
    };
    let length = |bytes: &Vec<u8>| bytes.iter().take(8).rev().fold(0, |length, byte| length << 8 | usize::from(*byte));
    let lengths: Vec<usize> = gather(&(own.len() as u64).to_le_bytes(), 8)?.iter().map(length).collect();
    let mut all = gather(own, lengths.iter().copied().max().unwrap_or(0))?;
    all.iter_mut().zip(lengths).for_each(|(bytes, length)| bytes.truncate(length));
    Ok(all)
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, Mutex};

    use super::*;

    #[test]
    fn every_draw_falls_to_one_rank_with_its_group_and_in_its_order() {
        for (batch, count, people) in
            (1..20).flat_map(|batch| (1..6).flat_map(move |count| [3, 7, 100].map(|people| (batch, count, people))))
        {
            let of_rank = |index| share(Vec::from_iter(0..batch), |_, draw| draw * 11 % people, [index, count]);
            let shares: Vec<Vec<u64>> = (0..count).map(of_rank).collect();
            let rank_of = |draw| shares.iter().position(|share| share.contains(&draw)).unwrap();
            assert!(shares.concat().len() == batch as usize && shares.iter().all(|share| share.is_sorted()));
            assert!((people..batch).all(|draw| rank_of(draw) == rank_of(draw - people)));
            assert!(people < batch || shares.iter().all(|share| share.len().abs_diff(batch as usize / count) <= 1));
        }
    }

    #[test]
    fn sums_carry_any_bytes_of_any_lengths() {
        let notes = [Vec::new(), vec![255; 7], Vec::from_iter((0..70_000).map(|at| (at * 7) as u8))];
        let (barrier, given) = (Barrier::new(notes.len()), Mutex::new(vec![Vec::new(); notes.len()]));
        std::thread::scope(|scope| {
            for (index, note) in notes.iter().enumerate() {
                let (notes, barrier, given) = (&notes, &barrier, &given);
                let sum = move |values: Vec<f32>| {
                    given.lock().unwrap()[index] = values;
                    barrier.wait();
                    let all = given.lock().unwrap().clone();
                    barrier.wait();
                    Ok::<_, ()>((0..all[0].len()).map(|at| all.iter().map(|values| values[at]).sum()).collect())
                };
                scope.spawn(move || assert_eq!(gather_by_sums(note, [index, notes.len()], sum).unwrap(), notes));
            }
        });
    }
}
