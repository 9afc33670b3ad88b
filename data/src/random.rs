//! Random numbers that depend on their keys alone, never on threads, timing or a restart.

use rand::SeedableRng;
use xxhash_rust::xxh3::xxh3_64;

/// A small, fast generator whose stream is the same on every platform.
pub type Random = rand::rngs::Xoshiro256PlusPlus;

/// The generator for these keys, such as (seed, epoch, draw). Their order and their number both matter.
pub fn keyed(keys: &[u64]) -> Random {
    let bytes: Vec<u8> = keys.iter().flat_map(|key| key.to_le_bytes()).collect();
    Random::seed_from_u64(xxh3_64(&bytes))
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
