//! The loss of a detector's slots, or its gradient, in one pass with a thread for each slot.

use burn::tensor::DType;
use cubecl::prelude::*;

use super::tiles::{block_sums, totals};
use super::{CubeTensor, THREADS, arg, block, count, empty, grid};
use crate::slots::{FIRST_CLASS, MAX_LOG_SIZE, OBJECTNESS, SlotTargets, WANTED};

#[derive(CubeLaunch, CubeType)]
struct Batch {
    logits: Box<[f32]>,
    layout: Box<[f32]>,
    positives: Box<[f32]>,
    truths: Box<[f32]>,
    images: usize,
    slots: usize,
    fields: usize,
    capacity: usize,
    ignore_iou: f32,
}

#[cube]
fn sigmoid(logit: f32) -> f32 {
    1f32 / (1f32 + (-logit).exp())
}

#[cube]
fn cross_entropy(logit: f32, wanted: f32) -> f32 {
    max(logit, 0f32) - logit * wanted + (-logit.abs()).exp().log1p()
}

/// Whether the box that `slot` predicts from the logits at `row` is close to a true one of its `image`.
#[cube]
fn is_near(batch: &Batch, image: usize, slot: usize, row: usize) -> bool {
    let stride = batch.layout[4 * batch.slots + slot];
    let x = (sigmoid(batch.logits[row]) + batch.layout[slot]) * stride;
    let y = (sigmoid(batch.logits[row + 1]) + batch.layout[batch.slots + slot]) * stride;
    let width = min(batch.logits[row + 2], MAX_LOG_SIZE).exp() * batch.layout[2 * batch.slots + slot];
    let height = min(batch.logits[row + 3], MAX_LOG_SIZE).exp() * batch.layout[3 * batch.slots + slot];
    let mut near = false;
    for truth in 0..batch.capacity {
        let at = 4 * (image * batch.capacity + truth);
        let (left, top, right, bottom) =
            (batch.truths[at], batch.truths[at + 1], batch.truths[at + 2], batch.truths[at + 3]);
        let across = max(min(x + 0.5f32 * width, right) - max(x - 0.5f32 * width, left), 0f32);
        let shared = across * max(min(y + 0.5f32 * height, bottom) - max(y - 0.5f32 * height, top), 0f32);
        near |= shared > batch.ignore_iou * (width * height + (right - left) * (bottom - top) - shared);
    }
    near
}

/// Leaves each block's four terms in `result` or, going `backward`, the gradient at the logits given those at the `terms`.
#[cube(launch_unchecked)]
fn loss_kernel<N: Size>(batch: &Batch, terms: &[f32], result: &mut [Vector<f32, N>], #[comptime] backward: bool) {
    let (total, fields) = (batch.images * batch.slots, batch.fields);
    let image_share = 1f32 / f32::cast_from(batch.images);
    if backward {
        // Most of the gradient is zero. The block clears its rows together, which is far faster than a thread for each.
        let end = min((CUBE_POS + 1) * THREADS, total) * fields;
        for index in range_stepped(CUBE_POS * THREADS * fields + UNIT_POS as usize, end, THREADS) {
            result[index] = Vector::new(0f32);
        }
        sync_storage();
        sync_cube();
    }
    let mut sums = Array::<f32>::new(4usize);
    #[unroll]
    for term in 0..4usize {
        sums[term] = 0f32;
    }
    if ABSOLUTE_POS < total {
        let (image, slot, row) = (ABSOLUTE_POS / batch.slots, ABSOLUTE_POS % batch.slots, ABSOLUTE_POS * fields);
        let mut own = 0usize;
        let mut is_positive = false;
        for positive in 0..batch.capacity {
            let at = (image * batch.capacity + positive) * (WANTED + fields);
            if batch.positives[at] == f32::cast_from(slot) {
                own = at;
                is_positive = true;
            }
        }
        if is_positive {
            for field in 0..fields {
                let (logit, wanted) = (batch.logits[row + field], batch.positives[own + WANTED + field]);
                let weight = batch.positives[own + select(field < OBJECTNESS, 1usize, 2usize)] * image_share;
                let term = select(field < FIRST_CLASS, field / 2, 3usize);
                if backward {
                    let side = f32::cast_from(logit > wanted) - f32::cast_from(logit < wanted);
                    let slope = select(term == 1, side, sigmoid(logit) - wanted);
                    result[row + field] = Vector::new(terms[term] * weight * slope);
                } else {
                    sums[term] += weight * select(term == 1, (logit - wanted).abs(), cross_entropy(logit, wanted));
                }
            }
        } else if !is_near(batch, image, slot, row) {
            let logit = batch.logits[row + OBJECTNESS];
            if backward {
                result[row + OBJECTNESS] = Vector::new(terms[2] * image_share * sigmoid(logit));
            } else {
                sums[2usize] = image_share * cross_entropy(logit, 0f32);
            }
        }
    }
    if comptime![!backward] {
        #[unroll]
        for pair in 0..2usize {
            let (first, second) = block_sums::<N>(Vector::new(sums[2 * pair]), Vector::new(sums[2 * pair + 1]), 1usize);
            if UNIT_POS == 0 && ABSOLUTE_POS < total {
                // Partial sums come in two halves, and the second is not needed.
                result[8 * CUBE_POS + 2 * pair] = first;
                result[8 * CUBE_POS + 2 * pair + 1] = second;
                result[8 * CUBE_POS + 4 + 2 * pair] = Vector::new(0f32);
                result[8 * CUBE_POS + 5 + 2 * pair] = Vector::new(0f32);
            }
            sync_cube();
        }
    }
}

/// The four terms of at least one image or, given their gradient, the gradient at the `logits`.
pub fn run(
    logits: &CubeTensor,
    targets: &SlotTargets<CubeTensor, CubeTensor>,
    ignore_iou: f32,
    gradient: Option<&CubeTensor>,
) -> CubeTensor {
    let [images, slots, fields] = logits.meta.shape().dims();
    let (blocks, capacity) = ((images * slots).div_ceil(THREADS), count(&targets.truths) / (4 * images));
    let result = empty(logits, if gradient.is_some() { [images, slots, fields] } else { [blocks, 2, 4] }, DType::F32);
    let [values, layout, positives, truths] = [logits, &targets.layout, &targets.positives, &targets.truths].map(arg);
    let batch = BatchLaunch::new(values, layout, positives, truths, images, slots, fields, capacity, ignore_iou);
    // SAFETY: see the module above.
    unsafe {
        let (terms, backward) = (arg(gradient.unwrap_or(logits)), gradient.is_some());
        loss_kernel::launch_unchecked(&logits.client, grid(blocks), block(), 1, batch, terms, arg(&result), backward);
    }
    match gradient {
        Some(_) => result,
        None => totals(&result)[0].clone(),
    }
}
