//! Changes of colour, as one matrix.

use std::array::from_fn;
use std::f32::consts::PI;

use super::either_way;
use crate::random::Random;

const LUMA: [f32; 3] = [0.299, 0.587, 0.114];
const FRACTION_BITS: u32 = 12;
/// At full strength, the most that the logarithms of the saturation and of each channel's gain change by.
const MAX_SATURATION: f32 = 0.7;
const MAX_GAIN: f32 = 0.3;

/// The matrix that mixes the channels, unless they stay as they are.
pub struct Tint(Option<[[f32; 3]; 3]>);

impl Tint {
    /// At a `strength` of 1, the hue may turn to any other.
    pub fn random(strength: f32, is_grey: bool, random: &mut Random) -> Self {
        if is_grey || strength == 0.0 {
            return Self(is_grey.then_some([LUMA; 3]));
        }
        let (sin, cos) = either_way(strength * PI, random).sin_cos();
        let saturation = either_way(strength * MAX_SATURATION, random).exp();
        // A turn about the grey axis, and a stretch away from it.
        let turn = [2.0 * cos / 3.0, -cos / 3.0 - sin / 3f32.sqrt(), -cos / 3.0 + sin / 3f32.sqrt()];
        Self(Some(from_fn(|row| {
            let gain = either_way(strength * MAX_GAIN, random).exp();
            from_fn(|column| gain * (1.0 / 3.0 + saturation * turn[(3 + column - row) % 3]))
        })))
    }

    /// Changes RGB pixels in place, and scales their brightness.
    pub fn apply(&self, brightness: f32, bytes: &mut [u8]) {
        let weight = |value: f32| (value * brightness * (1 << FRACTION_BITS) as f32).round() as i16;
        let product = |weight: i16, value: u8| i32::from(weight) * i32::from(value);
        let narrow = |sum: i32| ((sum + (1 << (FRACTION_BITS - 1))) >> FRACTION_BITS).clamp(0, 255) as u8;
        let Some(matrix) = self.0.map(|matrix| matrix.map(|row| row.map(weight))) else {
            let gain = weight(1.0);
            return bytes.iter_mut().for_each(|value| *value = narrow(product(gain, *value)));
        };
        for pixel in bytes.as_chunks_mut::<3>().0 {
            let [red, green, blue] = *pixel;
            *pixel = from_fn(|at| {
                narrow(product(matrix[at][0], red) + product(matrix[at][1], green) + product(matrix[at][2], blue))
            });
        }
    }
}
