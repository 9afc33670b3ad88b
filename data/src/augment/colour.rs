//! Random changes of brightness, contrast, saturation and hue, all in one pass over the pixels.
//!
//! Pixels are split, a block at a time, into planes of 16-bit fixed point. Every change is then a loop without
//! branches or divisions, which the compiler vectorises eight lanes wide even for plain SSE2 and NEON.

use rand::seq::SliceRandom;

use super::{happens, uniform};
use crate::random::Random;

/// Brightness, contrast and saturation are scaled by 1 plus or minus up to this.
const MAX_GAIN: f64 = 0.5;
/// The largest turn of the hue, in sixths of the colour circle: 18 steps of 256.
const MAX_TURN: f64 = 6.0 * 18.0 / 256.0;

/// The most bits for which six times [`WHITE`], a whole colour circle, fits an `i16`.
const FRACTION_BITS: u32 = 4;
const WHITE: i16 = 255 << FRACTION_BITS;
/// Pixels per block: few enough to stay in the first-level cache.
const BLOCK: usize = 256;

/// A factor from -0.5 to 0.5, in 65536ths.
#[derive(Clone, Copy, Debug)]
struct Factor(i16);

impl Factor {
    const fn new(value: f64) -> Self {
        Self((value * 65536.0) as i16)
    }

    fn times(self, value: i16) -> i16 {
        ((i32::from(self.0) * i32::from(value)) >> 16) as i16
    }
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Brightness,
    Contrast,
    Saturation,
    Hue,
}

#[derive(Clone, Copy, Debug)]
enum Operation {
    /// Moves every value away from a level: black for brightness, the picture's mean grey for contrast.
    Stretch { level: i16 },
    /// Moves every value away from its own pixel's grey.
    Saturate,
    /// Turns the hue of HSV.
    Turn,
}

#[derive(Debug)]
struct Change {
    operation: Operation,
    /// The gain, or the sixths of a turn, once for each pixel of a block. A single factor would be widened ahead of the
    /// loop, and the compiler would then multiply in 32 bits, at half the speed.
    factors: [Factor; BLOCK],
}

/// The changes drawn for one picture, in order.
#[derive(Debug, Default)]
pub(super) struct Distortion {
    changes: Vec<Change>,
}

impl Distortion {
    /// Draws each kind of change with `probability`, in random order.
    ///
    /// `sample` gives pixels that stand for the whole picture, so that contrast does not depend on the crop.
    pub fn draw(probability: f64, sample: impl Fn() -> Vec<u8>, random: &mut Random) -> Self {
        let mut kinds = [Kind::Brightness, Kind::Contrast, Kind::Saturation, Kind::Hue];
        kinds.shuffle(random);
        let mut distortion = Self::default();
        for kind in kinds {
            if happens(probability, random) {
                distortion.push(kind, uniform(-1.0, 1.0, random), &sample);
            }
        }
        distortion
    }

    /// Adds a change whose `strength` is from -1 to 1.
    fn push(&mut self, kind: Kind, strength: f64, sample: impl Fn() -> Vec<u8>) {
        let (operation, most) = match kind {
            Kind::Brightness => (Operation::Stretch { level: 0 }, MAX_GAIN),
            Kind::Contrast => (Operation::Stretch { level: self.mean_grey_after(sample()) }, MAX_GAIN),
            Kind::Saturation => (Operation::Saturate, MAX_GAIN),
            Kind::Hue => (Operation::Turn, MAX_TURN),
        };
        self.changes.push(Change { operation, factors: [Factor::new(strength * most); BLOCK] });
    }

    fn mean_grey_after(&self, mut bytes: Vec<u8>) -> i16 {
        self.apply(&mut bytes);
        let pixels = bytes.as_chunks::<3>().0;
        let total: i64 = pixels.iter().map(|pixel| i64::from(grey(pixel.map(widen)))).sum();
        (total / pixels.len().max(1) as i64) as i16
    }

    /// Changes RGB pixels in place.
    pub fn apply(&self, bytes: &mut [u8]) {
        if self.changes.is_empty() {
            return;
        }
        let mut planes = Planes::new();
        for block in bytes.chunks_mut(3 * BLOCK) {
            planes.load(block);
            for Change { operation, factors } in &self.changes {
                match *operation {
                    Operation::Stretch { level } => planes.update(factors, |pixel, gain| stretch(pixel, level, gain)),
                    Operation::Saturate => planes.update(factors, |pixel, gain| stretch(pixel, grey(pixel), gain)),
                    Operation::Turn => planes.update(factors, turn_hue),
                }
            }
            planes.store(block);
        }
    }
}

/// A block of pixels, split by channel.
///
/// SSE2 cannot pick out every third byte, but it can split words. So pixels come and go as overlapping 32-bit words,
/// with one move each rather than three.
struct Planes {
    /// Red, green and blue, from 0 to [`WHITE`].
    channels: [[i16; BLOCK]; 3],
    words: [[u8; 4]; BLOCK],
    /// One longer than a block, for the last word's spare byte.
    bytes: [u8; 3 * BLOCK + 1],
}

impl Planes {
    fn new() -> Self {
        Self { channels: [[0; BLOCK]; 3], words: [[0; 4]; BLOCK], bytes: [0; 3 * BLOCK + 1] }
    }

    fn load(&mut self, block: &[u8]) {
        self.bytes[..block.len()].copy_from_slice(block);
        for (index, word) in self.words.iter_mut().enumerate() {
            word.copy_from_slice(&self.bytes[3 * index..3 * index + 4]);
        }
        let [red, green, blue] = &mut self.channels;
        for (index, &word) in self.words.iter().enumerate() {
            let channel = |shift: u32| widen((u32::from_le_bytes(word) >> shift) as u8);
            (red[index], green[index], blue[index]) = (channel(0), channel(8), channel(16));
        }
    }

    fn update(&mut self, factors: &[Factor; BLOCK], change: impl Fn([i16; 3], Factor) -> [i16; 3]) {
        let [red, green, blue] = &mut self.channels;
        for (index, &factor) in factors.iter().enumerate() {
            [red[index], green[index], blue[index]] = change([red[index], green[index], blue[index]], factor);
        }
    }

    fn store(&mut self, block: &mut [u8]) {
        let [red, green, blue] = &self.channels;
        for (index, word) in self.words.iter_mut().enumerate() {
            let channel = |plane: &[i16; BLOCK]| u32::from(narrow(plane[index]));
            *word = (channel(red) | channel(green) << 8 | channel(blue) << 16).to_le_bytes();
        }
        for (index, word) in self.words.iter().enumerate() {
            self.bytes[3 * index..3 * index + 4].copy_from_slice(word);
        }
        block.copy_from_slice(&self.bytes[..block.len()]);
    }
}

fn widen(value: u8) -> i16 {
    i16::from(value) << FRACTION_BITS
}

fn narrow(value: i16) -> u8 {
    ((value + (1 << (FRACTION_BITS - 1))) >> FRACTION_BITS) as u8
}

/// BT.601 luma, written around green because green's own weight is too large for a [`Factor`].
#[inline]
fn grey([r, g, b]: [i16; 3]) -> i16 {
    g + Factor::new(0.299).times(r - g) + Factor::new(0.114).times(b - g)
}

#[inline]
fn stretch([r, g, b]: [i16; 3], level: i16, gain: Factor) -> [i16; 3] {
    let away = |value: i16| (value + gain.times(value - level)).clamp(0, WHITE);
    [away(r), away(g), away(b)]
}

/// A turn keeps the least and the greatest channel. Measuring the hue in units of their difference, the chroma, rather
/// than in degrees spares the division by it.
#[inline]
fn turn_hue([r, g, b]: [i16; 3], sixths: Factor) -> [i16; 3] {
    let (least, greatest) = (r.min(g).min(b), r.max(g).max(b));
    let chroma = greatest - least;
    let (near_red, near_green, near_blue) = (g - b, b - r + 2 * chroma, r - g + 4 * chroma);
    let otherwise = if greatest == g { near_green } else { near_blue };
    let hue = if greatest == r { near_red } else { otherwise } + sixths.times(chroma);
    // The hue was at most five sixths, so it can leave the circle only downwards.
    let hue = hue + if hue < 0 { 6 * chroma } else { 0 };
    let distance = |sixth: i16| (hue - sixth * chroma).abs();
    let channel = |height: i16| least + height.max(0).min(chroma);
    [channel(distance(3) - chroma), channel(2 * chroma - distance(2)), channel(2 * chroma - distance(4))]
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::subsequence;

    use super::*;

    fn luma([r, g, b]: [f64; 3]) -> f64 {
        0.299 * r + 0.587 * g + 0.114 * b
    }

    /// The textbook way, to HSV and back.
    fn turned([r, g, b]: [f64; 3], sixths: f64) -> [f64; 3] {
        let (least, value) = (r.min(g).min(b), r.max(g).max(b));
        let hue = (3f64.sqrt() * (g - b)).atan2(2.0 * r - g - b).to_degrees().rem_euclid(360.0);
        let (sector, middle) = ((hue / 60.0) as usize % 6, r + g + b - least - value);
        let rise = (middle - least) / (value - least).max(1e-9);
        let hue = (sector as f64 + if sector.is_multiple_of(2) { rise } else { 1.0 - rise } + sixths).rem_euclid(6.0);
        let (up, down) = (least + (value - least) * hue.fract(), value - (value - least) * hue.fract());
        let (v, l) = (value, least);
        [[v, up, l], [down, v, l], [l, v, up], [l, down, v], [up, l, v], [v, l, down]][hue as usize % 6]
    }

    fn change_in_floats(pixels: &mut [[f64; 3]], kind: Kind, strength: f64) {
        let mean = pixels.iter().copied().map(luma).sum::<f64>() / pixels.len() as f64;
        let factor = 1.0 + strength / 2.0;
        for pixel in pixels {
            let blend = |other: f64| pixel.map(|value| (factor * value + (1.0 - factor) * other).clamp(0.0, 255.0));
            *pixel = match kind {
                Kind::Brightness => blend(0.0),
                Kind::Contrast => blend(mean),
                Kind::Saturation => blend(luma(*pixel)),
                Kind::Hue => turned(*pixel, strength * 18.0 / 256.0 * 6.0),
            };
        }
    }

    proptest! {
        #![proptest_config(crate::augment::tests::seeded())]

        #[test]
        fn any_chain_of_changes_matches_floating_point(
            pixels in vec(any::<[u8; 3]>(), 1..600),
            kinds in subsequence(&[Kind::Brightness, Kind::Contrast, Kind::Saturation, Kind::Hue], 0..=4)
                .prop_shuffle(),
            strengths in vec(-1.0..=1.0, 4),
        ) {
            let mut expected: Vec<_> = pixels.iter().map(|pixel| pixel.map(f64::from)).collect();
            let (mut bytes, mut distortion) = (pixels.concat(), Distortion::default());
            for (kind, strength) in kinds.into_iter().zip(strengths) {
                distortion.push(kind, strength, || bytes.clone());
                change_in_floats(&mut expected, kind, strength);
            }
            distortion.apply(&mut bytes);
            for (&found, &expected) in bytes.iter().zip(expected.as_flattened()) {
                prop_assert!((f64::from(found) - expected).abs() < 1.0, "{found} is not {expected}");
            }
        }
    }
}
