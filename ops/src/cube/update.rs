//! The commit. A model has hundreds of small parameters, so each launch takes many tensors and shares its blocks out.

use burn::tensor::DType;
use cubecl::prelude::*;

use super::tiles::{block_sums, totals};
use super::{CubeTensor, THREADS, arg, block, count, empty, grid, owned};
use crate::{CommitSpec, Control, Rule, UpdateSpec};

/// Values that a block updates.
const UPDATED: usize = 4 * THREADS;
/// Values that a block squares and sums.
const SQUARED: usize = 32 * THREADS;

/// Tensors of one kind in a launch, of which there are up to three kinds.
fn group_size(like: &CubeTensor) -> usize {
    ((like.client.properties().hardware.max_bindings as usize).saturating_sub(1) / 3).clamp(1, 16)
}

/// `tensors`, and then `spare` to fill the group, so that one kernel serves every group. It is told how many are present.
fn padded<'a>(tensors: impl Iterator<Item = &'a CubeTensor>, spare: &'a CubeTensor) -> SequenceArg<Box<[f32]>> {
    tensors.chain(std::iter::repeat(spare)).take(group_size(spare)).map(arg).collect()
}

#[cube(launch_unchecked)]
fn squares_kernel<N: Size>(
    tensors: &Sequence<Box<[f32]>>,
    parts: &mut [Vector<f32, N>],
    present: usize,
    first_part: usize,
) {
    let mut start = 0usize;
    let mut sum = 0f32;
    #[unroll]
    for which in 0..tensors.len() {
        let values = &tensors[which];
        let end = start + select(which < present, values.len().div_ceil(SQUARED), 0usize);
        if CUBE_POS >= start && CUBE_POS < end {
            let first = (CUBE_POS - start) * SQUARED;
            for index in range_stepped(first + UNIT_POS as usize, min(first + SQUARED, values.len()), THREADS) {
                sum += values[index] * values[index];
            }
        }
        start = end;
    }
    let (total, nothing) = block_sums::<N>(Vector::new(sum), Vector::new(0f32), 1usize);
    if UNIT_POS == 0 && CUBE_POS < start {
        parts[2 * (first_part + CUBE_POS)] = total;
        parts[2 * (first_part + CUBE_POS) + 1] = nothing;
    }
}

/// At least one of `tensors` has values.
pub fn sum_squares(tensors: &[CubeTensor]) -> CubeTensor {
    let blocks = |tensors: &[CubeTensor]| tensors.iter().map(|tensor| count(tensor).div_ceil(SQUARED)).sum::<usize>();
    let (like, mut first) = (&tensors[0], 0);
    let parts = empty(like, [blocks(tensors), 2, 1], DType::F32);
    for group in tensors.chunks(group_size(like)) {
        // SAFETY: see the module above.
        unsafe {
            let (grid, values) = (grid(blocks(group)), padded(group.iter(), like));
            squares_kernel::launch_unchecked(&like.client, grid, block(), 1, values, arg(&parts), group.len(), first);
        }
        first += blocks(group);
    }
    let [total, _] = totals(&parts);
    total
}

#[cube(launch_unchecked)]
fn decide_kernel(
    evidence: &[f32],
    counters: &mut [f32],
    control: &mut [f32],
    batches: f32,
    clip_norm: f32,
    ema: f32,
    betas: Sequence<f32>,
) {
    let (rate, norm) = (evidence[0], evidence[1].sqrt() / batches);
    let mut sum = rate + norm;
    #[allow(clippy::needless_range_loop, reason = "a kernel cannot skip through an iterator")]
    for index in 2..evidence.len() {
        sum += evidence[index];
    }
    // By the exponent's bits: some shader compilers take it that no float is infinite or NaN.
    let gate = f32::cast_from((u32::reinterpret(sum) >> 23 & 255) != 255);
    let (in_stage, in_run) = (counters[0] + gate, counters[1] + gate);
    counters[0] = in_stage;
    counters[1] = in_run;
    control[0] = gate;
    control[1] = rate;
    control[2] = select(clip_norm > 0f32, min(clip_norm / (norm + 1e-6f32), 1f32), 1f32) / batches;
    control[3] = 1f32 - min(in_run / (in_run + 9f32), ema);
    #[unroll]
    for moment in 0..2usize {
        control[4 + moment] = 1f32 / (1f32 - select(betas[moment] > 0f32, betas[moment].powf(in_stage), 0f32));
    }
    control[6] = norm;
}

pub fn decide(evidence: &CubeTensor, counters: CubeTensor, spec: CommitSpec) -> (CubeTensor, CubeTensor) {
    let (counters, control) = (owned(counters), empty(evidence, [Control::FIELDS], DType::F32));
    // SAFETY: see the module above.
    unsafe {
        decide_kernel::launch_unchecked(
            &evidence.client,
            grid(1),
            CubeDim::new_1d(1),
            arg(evidence),
            arg(&counters),
            arg(&control),
            spec.batches as f32,
            spec.clip_norm,
            spec.ema,
            spec.betas.into(),
        );
    }
    (control, counters)
}

/// An [`UpdateSpec`] without its rule's name, which the number of moments tells.
#[derive(CubeLaunch, CubeType)]
struct Settings {
    rate_scale: f32,
    /// Added to the gradient.
    coupled_decay: f32,
    /// Applied to the weights directly.
    direct_decay: f32,
    /// Momentum or β₁, or a blend's share.
    first: f32,
    second: f32,
    epsilon: f32,
    of_velocity: f32,
    of_gradient: f32,
}

fn settings(spec: UpdateSpec) -> SettingsLaunch {
    let UpdateSpec { rule, rate_scale, weight_decay: decay, .. } = spec;
    let [of_velocity, of_gradient] = rule.step_shares();
    match rule {
        Rule::Blend { share: first } | Rule::Sgd { momentum: first } | Rule::Nesterov { momentum: first } => {
            SettingsLaunch::new(rate_scale, decay, 0.0, first, 0.0, 0.0, of_velocity, of_gradient)
        }
        Rule::Adam { betas, epsilon, decoupled } => {
            let (coupled, direct) = if decoupled { (0.0, decay) } else { (decay, 0.0) };
            SettingsLaunch::new(rate_scale, coupled, direct, betas[0], betas[1], epsilon, of_velocity, of_gradient)
        }
    }
}

#[cube(launch_unchecked)]
fn update_kernel(
    all_weights: &mut Sequence<Box<[f32]>>,
    states: &mut Sequence<Box<[f32]>>,
    gradients: &Sequence<Box<[f32]>>,
    control: &[f32],
    rule: &Settings,
    present: usize,
    #[comptime] moments: usize,
    #[comptime] averaged: bool,
) {
    let (open, rate, gradient_scale) = (control[0] != 0f32, control[1] * rule.rate_scale, control[2]);
    let (average_share, first_correction, second_correction) = (control[3], control[4], control[5]);
    let mut start = 0usize;
    #[unroll]
    for which in 0..gradients.len() {
        let (weights, state, gradient) = (&mut all_weights[which], &mut states[which], &gradients[which]);
        let count = gradient.len();
        let end = start + select(which < present, count.div_ceil(UPDATED), 0usize);
        if open && CUBE_POS >= start && CUBE_POS < end {
            let first = (CUBE_POS - start) * UPDATED;
            for index in range_stepped(first + UNIT_POS as usize, min(first + UPDATED, count), THREADS) {
                let mut weight = weights[index];
                let mut average = 0f32;
                if averaged {
                    average = state[moments * count + index];
                }
                let change = gradient[index] * gradient_scale + weight * rule.coupled_decay;
                if comptime![moments == 0] {
                    weight += (gradient[index] - weight) * rule.first;
                } else if comptime![moments == 1] {
                    let velocity = state[index] * rule.first + change;
                    state[index] = velocity;
                    weight -= rate * (rule.of_velocity * velocity + rule.of_gradient * change);
                } else {
                    let mean = state[index] * rule.first + change * (1f32 - rule.first);
                    let square = state[count + index] * rule.second + change * change * (1f32 - rule.second);
                    state[index] = mean;
                    state[count + index] = square;
                    let direction = mean * first_correction / ((square * second_correction).sqrt() + rule.epsilon);
                    weight -= rate * (direction + weight * rule.direct_decay);
                }
                weights[index] = weight;
                if averaged {
                    state[moments * count + index] = average + (weight - average) * average_share;
                }
            }
        }
        start = end;
    }
}

/// One parameter's update. Its weights and state are [`owned`].
pub struct Update {
    pub weights: CubeTensor,
    pub state: CubeTensor,
    pub gradient: CubeTensor,
    pub spec: UpdateSpec,
}

pub fn run(mut updates: Vec<Update>, control: &CubeTensor) {
    // A launch must not claim to write `control`, so the padding points elsewhere.
    let spare = empty(control, [1], DType::F32);
    while let Some(spec) = updates.first().map(|update| update.spec) {
        let alike: Vec<Update> = updates.extract_if(.., |update| update.spec == spec).collect();
        for group in alike.chunks(group_size(control)) {
            let states = group.iter().map(|update| if spec.slots() == 0 { &spare } else { &update.state });
            // SAFETY: see the module above.
            unsafe {
                update_kernel::launch_unchecked(
                    &control.client,
                    grid(group.iter().map(|update| count(&update.weights).div_ceil(UPDATED)).sum()),
                    block(),
                    padded(group.iter().map(|update| &update.weights), &spare),
                    padded(states, &spare),
                    padded(group.iter().map(|update| &update.gradient), control),
                    arg(control),
                    settings(spec),
                    group.len(),
                    spec.slots() - usize::from(spec.averaged),
                    spec.averaged,
                );
            }
        }
    }
}
