//! The optimiser's pass over one parameter.

use super::simd::Vector;
use super::threads;
use crate::{Control, Rule, UpdateSpec};

/// Small enough that a piece of the weights is still in the first cache when its average is taken.
const BLOCK: usize = 1 << 10;
const PIECE: usize = 1 << 15;

/// The sum of squares, in an order that does not depend on the threads.
pub fn sum_squares<V: Vector>(values: &[f32]) -> f32 {
    let mut sums = vec![0.0f64; values.len().div_ceil(PIECE)];
    threads::each::<V, _>(
        values.chunks(PIECE).zip(&mut sums),
        #[inline(always)]
        |(values, sum)| {
            let mut lanes = [0.0f32; 64];
            let (blocks, rest) = values.as_chunks::<64>();
            for block in blocks {
                for (lane, value) in lanes.iter_mut().zip(block) {
                    *lane += value * value;
                }
            }
            *sum = lanes.into_iter().chain(rest.iter().map(|value| value * value)).map(f64::from).sum();
        },
    );
    sums.iter().sum::<f64>() as f32
}

/// Updates `weights` and their `state` (`[slots, weights]`) in place.
pub fn update<V: Vector>(
    weights: &mut [f32],
    state: &mut [f32],
    gradient: &[f32],
    control: Control<f32>,
    spec: UpdateSpec,
) {
    if control.gate == 0.0 || weights.is_empty() {
        return;
    }
    let mut slots: Vec<_> = state.chunks_mut(weights.len()).map(|slot| slot.chunks_mut(PIECE)).collect();
    let mut average = spec.averaged.then(|| slots.pop()).flatten();
    let pieces = weights.chunks_mut(PIECE).zip(gradient.chunks(PIECE)).map(move |(weights, gradient)| {
        let moments = [0, 1].map(|slot| slots.get_mut(slot).and_then(Iterator::next).unwrap_or_default());
        (weights, gradient, moments, average.as_mut().and_then(Iterator::next).unwrap_or_default())
    });
    threads::each::<V, _>(
        pieces,
        #[inline(always)]
        |(weights, gradient, [first, second], average)| {
            for (index, weights) in weights.chunks_mut(BLOCK).enumerate() {
                let start = index * BLOCK;
                let (first, second) = (from(first, start), from(second, start));
                apply(weights, &gradient[start..], first, second, control, spec);
                for (average, weight) in from(average, start).iter_mut().zip(weights) {
                    *average += (*weight - *average) * control.average_share;
                }
            }
        },
    );
}

/// A slot from `start` on. One that the rule does not have is empty.
#[inline(always)]
fn from(slot: &mut [f32], start: usize) -> &mut [f32] {
    slot.get_mut(start..).unwrap_or_default()
}

#[inline(always)]
fn apply(
    weights: &mut [f32],
    gradient: &[f32],
    first: &mut [f32],
    second: &mut [f32],
    control: Control<f32>,
    spec: UpdateSpec,
) {
    let (rate, scale, decay) = (control.rate * spec.rate_scale, control.gradient_scale, spec.weight_decay);
    let values = weights.iter_mut().zip(gradient);
    match spec.rule {
        Rule::Blend { share } => {
            for (weight, observed) in values {
                *weight += (observed - *weight) * share;
            }
        }
        Rule::Sgd { momentum } | Rule::Nesterov { momentum } => {
            let [of_velocity, of_gradient] = spec.rule.step_shares();
            for ((weight, gradient), velocity) in values.zip(first) {
                let gradient = gradient * scale + decay * *weight;
                *velocity = momentum * *velocity + gradient;
                *weight -= rate * (of_velocity * *velocity + of_gradient * gradient);
            }
        }
        Rule::Adam { betas, epsilon, decoupled } => {
            let (coupled, kept) = if decoupled { (0.0, 1.0 - rate * decay) } else { (decay, 1.0) };
            let (step, correction) = (rate * control.first_correction, control.second_correction);
            for (((weight, gradient), mean), square) in values.zip(first).zip(second) {
                let gradient = gradient * scale + coupled * *weight;
                *mean = betas[0] * *mean + (1.0 - betas[0]) * gradient;
                *square = betas[1] * *square + (1.0 - betas[1]) * gradient * gradient;
                *weight = *weight * kept - step * *mean / ((*square * correction).sqrt() + epsilon);
            }
        }
    }
}
