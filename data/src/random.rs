//! Random numbers that depend on their keys alone, never on threads, timing or a restart.

use rand::SeedableRng;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// A small, fast generator whose stream is the same on every platform.
pub type Random = rand::rngs::Xoshiro256PlusPlus;

/// The generator for these keys, such as (seed, epoch, draw). Their order and their number both matter.
pub fn keyed(keys: &[u64]) -> Random {
    let bytes: Vec<u8> = keys.iter().flat_map(|key| key.to_le_bytes()).collect();
    Random::seed_from_u64(xxh3_64(&bytes))
}

/// Divides `0..count` into those kept and those held out, each ascending, by their names and the seed alone.
///
/// With two items or more and a share strictly between 0 and 1, neither part is empty; a lone item is kept.
pub(crate) fn deal<N: AsRef<str> + Ord>(
    count: usize,
    name: impl Fn(usize) -> N,
    seed: u64,
    held_out_share: f64,
) -> [Vec<usize>; 2] {
    let mut held_out = ((count as f64 * held_out_share).round() as usize).min(count);
    if held_out_share > 0.0 && held_out_share < 1.0 {
        held_out = held_out.max(1).min(count.saturating_sub(1));
    }
    let mut shuffled: Vec<usize> = (0..count).collect();
    shuffled.sort_by_cached_key(|&index| {
        let name = name(index);
        (xxh3_64_with_seed(name.as_ref().as_bytes(), seed), name)
    });
    let mut parts = [shuffled.split_off(held_out), shuffled];
    parts.iter_mut().for_each(|part| part.sort_unstable());
    parts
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
