//! Random numbers that depend on their keys alone, never on threads, timing or a restart.

use rand::SeedableRng;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::error::DataError;

/// A small, fast generator whose stream is the same on every platform.
pub type Random = rand::rngs::Xoshiro256PlusPlus;

/// The generator for these keys, such as (seed, epoch, draw). Their order and their number both matter.
pub fn keyed(keys: &[u64]) -> Random {
    let bytes: Vec<u8> = keys.iter().flat_map(|key| key.to_le_bytes()).collect();
    Random::seed_from_u64(xxh3_64(&bytes))
}

/// Refuses a share to hold out that would leave nothing to train on.
pub(crate) fn check_share(share: f64) -> Result<(), DataError> {
    if !(0.0..1.0).contains(&share) {
        return Err(DataError::Unsplittable(format!("the share to hold out is {share}; give one from 0 to below 1")));
    }
    Ok(())
}

/// The places of the names that are kept and of those held out, each ascending, by the names and the seed alone.
///
/// With a share strictly between 0 and 1, a lone name is kept and two or more leave neither part empty.
pub(crate) fn deal(names: &[&str], seed: u64, held_out_share: f64) -> [Vec<usize>; 2] {
    let mut count = ((names.len() as f64 * held_out_share).round() as usize).min(names.len());
    if held_out_share > 0.0 && held_out_share < 1.0 {
        count = count.max(1).min(names.len().saturating_sub(1));
    }
    let mut held_out: Vec<usize> = (0..names.len()).collect();
    held_out.sort_by_cached_key(|&index| (xxh3_64_with_seed(names[index].as_bytes(), seed), names[index]));
    let mut kept = held_out.split_off(count);
    kept.sort_unstable();
    held_out.sort_unstable();
    [kept, held_out]
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use rand::Rng;

    use super::*;

    #[test]
    fn value_order_and_number_of_keys_all_matter() {
        let keys: [&[u64]; 7] = [&[], &[0], &[0, 0], &[0, 1], &[1, 0], &[1], &[1, 1]];
        let firsts: HashSet<u64> = keys.iter().map(|keys| keyed(keys).next_u64()).collect();
        assert_eq!(firsts.len(), keys.len());
    }

    /// An upgrade that changed the stream would change what a resumed run trains on.
    #[test]
    fn the_stream_is_pinned() {
        assert_eq!(keyed(&[1, 2, 3]).next_u64(), 4_618_513_576_501_138_467);
    }
}
