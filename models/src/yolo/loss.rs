//! The four loss terms. Each is summed over the slots and averaged over the images.

use burn::tensor::{Tensor, TensorData};
use serde::{Deserialize, Serialize};
use surefoot_ops::slots::WANTED;
use surefoot_ops::{self as ops, Arrays, SlotTargets};

use super::{FIRST_CLASS, OBJECTNESS, Targets};

/// Each image's targets are padded to this many rows, or 4, 16, … times as many, so that a run sees very few shapes.
const LEAST_ROWS: usize = 128;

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

impl LossConfig {
    /// The loss of `logits`, `[images, slots, 5 + classes]`.
    pub fn loss(&self, logits: Tensor<3>, targets: &Targets) -> Loss {
        let mut arrays = Arrays::new(self.arrays(targets, logits.dims()[2] - FIRST_CLASS));
        self.loss_from(logits, &mut arrays)
    }

    /// The same, against targets that are the first three of `arrays`, as [`arrays`](Self::arrays) made them.
    pub fn loss_from(&self, logits: Tensor<3>, arrays: &mut Arrays) -> Loss {
        let device = logits.device().without_autodiff();
        let (layout, positives, truths) =
            (arrays.float(0, &device), arrays.float(1, &device), arrays.float(2, &device));
        let terms = ops::slot_loss(logits, SlotTargets { layout, positives, truths }, self.ignore_iou);
        let [xy, wh, objectness, class] = [0, 1, 2, 3].map(|term| terms.clone().narrow(0, term, 1));
        Loss { xy, wh, objectness, class }
    }

    /// `targets` as the fields of [`SlotTargets`]. This needs no device, so the loader's workers do it.
    pub fn arrays(&self, targets: &Targets, classes: usize) -> [TensorData; 3] {
        let (images, slots, width) = (targets.boxes.len(), targets.grid.count(), WANTED + FIRST_CLASS + classes);
        let of_image = |image| targets.positives.range((image, 0)..(image + 1, 0));
        let most =
            targets.boxes.iter().enumerate().map(|(image, boxes)| boxes.len().max(of_image(image).count())).max();
        let mut rows = LEAST_ROWS;
        while Some(rows) < most {
            rows *= 4;
        }

        let mut layout = vec![0.0f32; 5 * slots];
        for (index, slot) in targets.grid.slots().enumerate() {
            let values = [slot.column as f32, slot.row as f32, slot.anchor[0], slot.anchor[1], slot.stride as f32];
            values.into_iter().enumerate().for_each(|(row, value)| layout[row * slots + index] = value);
        }
        let softening = if self.label_smoothing { 1.0 / (classes as f32).max(40.0) } else { 0.0 };
        let mut spare = vec![softening; width];
        spare[..WANTED].copy_from_slice(&[slots as f32, 0.0, 0.0]);
        let (mut positives, mut truths) = (spare.repeat(images * rows), vec![[0.0f32; 4]; images * rows]);
        for (image, boxes) in targets.boxes.iter().enumerate() {
            for (row, ((_, slot), positive)) in positives[image * rows * width..].chunks_mut(width).zip(of_image(image))
            {
                let (head, wanted) = row.split_at_mut(WANTED);
                head.copy_from_slice(&[*slot as f32, positive.weight * positive.size_weight, positive.weight]);
                wanted[..OBJECTNESS].copy_from_slice(&positive.offsets);
                wanted[OBJECTNESS] = 1.0;
                positive.classes.iter().for_each(|class| wanted[FIRST_CLASS + *class as usize] = 1.0 - softening);
            }
            truths[image * rows..]
                .iter_mut()
                .zip(boxes)
                .for_each(|(corners, rect)| *corners = [rect.x1, rect.y1, rect.x2, rect.y2]);
        }
        [
            TensorData::new(layout, [5, slots]),
            TensorData::new(positives, [images, rows, width]),
            TensorData::new(truths.into_flattened(), [images, rows, 4]),
        ]
    }
}
