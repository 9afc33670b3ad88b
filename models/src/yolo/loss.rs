//! The four loss terms. Each is summed over the slots and averaged over the images.

use burn::tensor::activation::{log_sigmoid, sigmoid};
use burn::tensor::{Device, Int, Tensor, TensorData};
use serde::{Deserialize, Serialize};
use surefoot_ops as ops;

use super::{FIRST_CLASS, MAX_LOG_SIZE, OBJECTNESS, Targets};

/// Positives and true boxes are padded to multiples of this, so that few shapes occur and none is empty.
const BUCKET: usize = 16;

/// The settings of the targets and the loss.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LossConfig {
    /// A slot without a box of its own pays nothing if its prediction overlaps a true box by more than this.
    pub ignore_iou: f32,
    /// Besides the best anchor, those whose shape overlaps a box's by more than this take it too. 1 turns that off.
    pub extra_positive_iou: f32,
    /// Whether class targets are softened by min(1 / classes, 1 / 40).
    pub label_smoothing: bool,
}

impl Default for LossConfig {
    fn default() -> Self {
        Self { ignore_iou: 0.7, extra_positive_iou: 1.0, label_smoothing: false }
    }
}

/// The terms, each `[1]`. The loss is their sum.
#[derive(Clone, Debug)]
pub struct Loss {
    /// Centres. The targets are soft, so a perfect fit does not reach zero.
    pub xy: Tensor<1>,
    /// Sizes.
    pub wh: Tensor<1>,
    /// Whether a slot holds an object.
    pub objectness: Tensor<1>,
    /// Classes.
    pub class: Tensor<1>,
}

fn cross_entropy(logits: Tensor<2>, targets: Tensor<2>) -> Tensor<2> {
    logits.clone() * (1.0 - targets) - log_sigmoid(logits)
}

impl LossConfig {
    /// The loss of `logits`, `[images, slots, 5 + classes]`.
    pub fn loss(&self, logits: Tensor<3>, targets: &Targets) -> Loss {
        let ([images, slots, fields], device) = (logits.dims(), logits.device());
        let (rows, wanted, weights) = self.positives(targets, fields, &device);
        let chosen = logits.clone().reshape([images * slots, fields]).select(0, rows);
        let total = |terms: Tensor<2>| terms.sum() / images.max(1) as f32;
        let columns = |matrix: &Tensor<2>, first, count| matrix.clone().narrow(1, first, count);

        let errors = cross_entropy(chosen.clone(), wanted.clone()) * weights.clone();
        let size_errors = (columns(&chosen, 2, 2) - columns(&wanted, 2, 2)).abs() * columns(&weights, 2, 2);
        let objectness = logits.clone().narrow(2, OBJECTNESS, 1).reshape([images, slots]);
        let background = -log_sigmoid(-objectness) * self.negatives(logits.without_autodiff(), targets);
        Loss {
            xy: total(columns(&errors, 0, 2)),
            wh: total(size_errors),
            objectness: total(columns(&errors, OBJECTNESS, 1)) + total(background),
            class: total(columns(&errors, FIRST_CLASS, fields - FIRST_CLASS)),
        }
    }

    /// Each positive's row among the batch's slots, and the target and weight of each of its logits.
    fn positives(&self, targets: &Targets, fields: usize, device: &Device) -> (Tensor<1, Int>, Tensor<2>, Tensor<2>) {
        let count = targets.positives.len().max(1).next_multiple_of(BUCKET);
        let softening = if self.label_smoothing { 1.0 / ((fields - FIRST_CLASS) as f32).max(40.0) } else { 0.0 };
        let (mut rows, mut wanted, mut weights) =
            (vec![0; count], vec![softening; count * fields], vec![0.0; count * fields]);
        for (index, ((image, slot), positive)) in targets.positives.iter().enumerate() {
            rows[index] = (image * targets.grid.count() + slot) as i32;
            let (wanted, weights) = (&mut wanted[index * fields..][..fields], &mut weights[index * fields..][..fields]);
            wanted[..OBJECTNESS].copy_from_slice(&positive.offsets);
            wanted[OBJECTNESS] = 1.0;
            for class in &positive.classes {
                wanted[FIRST_CLASS + *class as usize] = 1.0 - softening;
            }
            weights.fill(positive.weight);
            weights[..OBJECTNESS].fill(positive.weight * positive.size_weight);
        }
        let matrix = |values| Tensor::from_data(TensorData::new(values, [count, fields]), device);
        (Tensor::from_data(TensorData::new(rows, [count]), device), matrix(wanted), matrix(weights))
    }

    /// `[images, slots]`: 1 where a slot has no box and its prediction is far from every true one, else 0.
    fn negatives(&self, logits: Tensor<3>, targets: &Targets) -> Tensor<2> {
        let ([images, slots, _], device) = (logits.dims(), logits.device());
        let mut free = vec![1.0f32; images * slots];
        for (image, slot) in targets.positives.keys() {
            free[image * slots + slot] = 0.0;
        }
        let most = targets.boxes.iter().map(Vec::len).max().unwrap_or(0).max(1).next_multiple_of(BUCKET);
        let mut truths = vec![[0.0f32; 4]; images * most];
        for (padded, boxes) in truths.chunks_mut(most).zip(&targets.boxes) {
            padded.iter_mut().zip(boxes).for_each(|(corners, rect)| *corners = [rect.x1, rect.y1, rect.x2, rect.y2]);
        }
        let truths = Tensor::from_data(TensorData::new(truths.into_flattened(), [images, most, 4]), &device);

        let mut layout = vec![0.0f32; 5 * slots];
        for (index, slot) in targets.grid.slots().enumerate() {
            let values = [slot.column as f32, slot.row as f32, slot.anchor[0], slot.anchor[1], slot.stride as f32];
            values.into_iter().enumerate().for_each(|(row, value)| layout[row * slots + index] = value);
        }
        let layout = Tensor::<3>::from_data(TensorData::new(layout, [1, 5, slots]), &device);
        let pair = |first| (logits.clone().narrow(2, first, 2).swap_dims(1, 2), layout.clone().narrow(1, first, 2));
        let ((offsets, cells), (log_sizes, anchors)) = (pair(0), pair(2));
        let centres = (sigmoid(offsets) + cells) * layout.clone().narrow(1, 4, 1);
        let halves = log_sizes.clamp_max(MAX_LOG_SIZE).exp() * anchors * 0.5;
        let predicted = Tensor::cat(vec![centres.clone() - halves.clone(), centres + halves], 1);

        let near = ops::best_overlap(predicted, truths).greater_elem(self.ignore_iou);
        Tensor::<2>::from_data(TensorData::new(free, [images, slots]), &device).mask_fill(near, 0.0)
    }
}
