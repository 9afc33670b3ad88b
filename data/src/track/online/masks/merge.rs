//! Sharing a frame's pixels among the objects and the background.

use std::f32::consts::{LN_2, LOG2_E};

use super::field::Field;
use crate::Size;

/// Within this, the odds of all objects neither overflow nor become subnormal, which is slow.
const MAX_LOGIT: f32 = 40.0;
const LEAST_PROBABILITY: f32 = 1e-7;

/// Turns each object's logits into probabilities, and gives the id of the likeliest for each pixel.
///
/// Several objects share a softmax with the background, which is as likely as that all of them are absent. A lone
/// object's probability is its sigmoid.
pub fn compete(fields: &mut [&mut Field], frame: Size) -> Vec<u8> {
    let width = frame.width as usize;
    let mut ids = vec![0; width * frame.height as usize];
    let (mut best, mut total) = (vec![0.0_f32; width], vec![0.0_f32; width]);
    let is_shared = fields.len() > 1;
    for (y, ids) in ids.chunks_exact_mut(width).enumerate() {
        let present = fields.iter_mut().zip(1..=u8::MAX).filter(|(field, _)| field.region.rows.contains(&y));
        let mut rows: Vec<_> = present.map(|(field, id)| (id, field.region.columns.start, field.row_mut(y))).collect();
        let start = rows.iter().map(|(_, left, _)| *left).min().unwrap_or(0);
        let span = start..rows.iter().map(|(_, left, row)| left + row.len()).max().unwrap_or(0);

        for (_, _, row) in &mut rows {
            row.iter_mut().for_each(|value| *value = odds(*value));
        }
        best[span.clone()].fill(1.0);
        if is_shared {
            for (_, left, row) in &rows {
                best[*left..].iter_mut().zip(row.iter()).for_each(|(absent, odds)| *absent /= 1.0 + odds);
            }
            for background in &mut best[span.clone()] {
                let absent = background.clamp(LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY);
                *background = absent / (1.0 - absent);
            }
        }
        total[span.clone()].copy_from_slice(&best[span]);
        for (id, left, row) in &rows {
            total[*left..].iter_mut().zip(row.iter()).for_each(|(total, odds)| *total += odds);
            for ((best, winner), &odds) in best[*left..].iter_mut().zip(&mut ids[*left..]).zip(row.iter()) {
                (*best, *winner) = if odds > *best { (odds, *id) } else { (*best, *winner) };
            }
        }
        for (_, left, row) in &mut rows {
            row.iter_mut().zip(&total[*left..]).for_each(|(odds, total)| *odds /= total);
        }
    }
    ids
}

/// The exponential of a logit, in a form that is vectorised: `f32::exp` would take most of a frame's time here.
fn odds(logit: f32) -> f32 {
    // Adding this rounds to an integer, and leaves it in the low bits with the bias of an exponent.
    const ROUNDER: f32 = (3 << 22) as f32 + 127.0;
    let logit = logit.clamp(-MAX_LOGIT, MAX_LOGIT);
    let rounded = logit * LOG2_E + ROUNDER;
    let rest = logit - (rounded - ROUNDER) * LN_2;
    let series = [5.0, 4.0, 3.0, 2.0, 1.0].iter().fold(1.0, |sum, order| 1.0 + rest * (1.0 / order) * sum);
    series * f32::from_bits(rounded.to_bits() << 23)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odds_are_the_exponential() {
        assert_eq!(odds(0.0), 1.0);
        for logit in (-4000..=4000).map(|step| step as f32 / 100.0) {
            assert!((odds(logit) / logit.exp() - 1.0).abs() < 1e-5, "{logit}");
        }
    }
}
