//! The loss of a detector that predicts one box in each slot: an anchor in a cell of a grid.
//!
//! A slot's logits are tx, ty, tw, th, the objectness, and then the classes.

use burn::tensor::activation::{log_sigmoid, sigmoid};
use burn::tensor::{IndexingUpdateOp, Tensor};

/// The place of the objectness in a slot's logits.
pub const OBJECTNESS: usize = 4;
/// The place of the first class.
pub const FIRST_CLASS: usize = 5;
/// Bounds tw and th before they are exponentiated.
pub const MAX_LOG_SIZE: f32 = 10.0;
/// Where the wanted logits begin in a row of [`SlotTargets::positives`].
pub const WANTED: usize = 3;

/// What a batch should predict. Each image has the same number of rows, so that shapes seldom change.
#[derive(Clone, Debug)]
pub struct SlotTargets<Matrix = Tensor<2>, Rows = Tensor<3>> {
    /// `[5, slots]`: each slot's column, row, anchor width, anchor height and stride.
    pub layout: Matrix,
    /// `[images, rows, 3 + logits]`: a slot that has a box, the weights of its box and of its other logits, and what
    /// each should give. A spare row names the slot after the last, and has no weight.
    pub positives: Rows,
    /// `[images, rows, 4]`: the true boxes as x1, y1, x2, y2. A spare row has no area.
    pub truths: Rows,
}

/// The four terms of `logits`, `[images, slots, 5 + classes]`: centres, sizes, objectness and classes.
///
/// Each is summed over the slots and averaged over the images. A slot without a box pays nothing if its prediction
/// overlaps a true box by more than `ignore_iou`.
pub fn slot_loss(logits: Tensor<3>, targets: SlotTargets, ignore_iou: f32) -> Tensor<1> {
    let ([images, slots, fields], rows) = (logits.dims(), targets.truths.dims()[1]);
    assert_eq!(
        (targets.layout.dims(), targets.positives.dims(), targets.truths.dims()),
        ([5, slots], [images, rows, WANTED + fields], [images, rows, 4]),
        "the targets do not fit the logits"
    );
    #[cfg(feature = "cube")]
    if crate::Route::of(&logits.device()) == crate::Route::Gpu && images * slots * rows > 0 {
        let [logits, positives, truths] = [logits, targets.positives, targets.truths].map(Tensor::into_dispatch);
        let layout = targets.layout.into_dispatch();
        let terms = <burn::backend::Dispatch as crate::backend::Losses>::slot_loss(
            logits, layout, positives, truths, ignore_iou,
        );
        return Tensor::from_dispatch(terms);
    }
    portable(logits, targets, ignore_iou)
}

#[allow(missing_docs)]
pub fn portable(logits: Tensor<3>, targets: SlotTargets, ignore_iou: f32) -> Tensor<1> {
    let ([images, slots, fields], rows) = (logits.dims(), targets.truths.dims()[1]);
    let columns = |matrix: &Tensor<3>, first, count| matrix.clone().narrow(2, first, count);
    let [places, box_weights, weights] = [0, 1, 2].map(|column| columns(&targets.positives, column, 1));
    let (places, wanted) = (places.int(), columns(&targets.positives, WANTED, fields));
    let chosen = logits.clone().gather(1, places.clone().clamp_max(slots as i64 - 1).expand([images, rows, fields]));
    let errors = chosen.clone() * (1.0f32 - wanted.clone()) - log_sigmoid(chosen.clone());

    let marks = Tensor::ones([images, rows], &targets.truths.device());
    let taken = Tensor::zeros([images, slots + 1], &marks.device());
    let taken = taken.scatter(1, places.reshape([images, rows]), marks, IndexingUpdateOp::Add).narrow(1, 0, slots);
    let near = crate::best_overlap(boxes(logits.clone().without_autodiff(), targets.layout), targets.truths);
    let negatives = (1.0f32 - taken).mask_fill(near.greater_elem(ignore_iou), 0.0);
    let background = -log_sigmoid(-logits.narrow(2, OBJECTNESS, 1).reshape([images, slots])) * negatives;
    let terms = vec![
        (columns(&errors, 0, 2) * box_weights.clone()).sum(),
        ((columns(&chosen, 2, 2) - columns(&wanted, 2, 2)).abs() * box_weights).sum(),
        (columns(&errors, OBJECTNESS, 1) * weights.clone()).sum() + background.sum(),
        (columns(&errors, FIRST_CLASS, fields - FIRST_CLASS) * weights).sum(),
    ];
    Tensor::cat(terms, 0) / images.max(1) as f32
}

/// The corners that each slot predicts, `[images, 4, slots]`.
fn boxes(logits: Tensor<3>, layout: Tensor<2>) -> Tensor<3> {
    let layout = layout.unsqueeze::<3>();
    let pair = |first| (logits.clone().narrow(2, first, 2).swap_dims(1, 2), layout.clone().narrow(1, first, 2));
    let ((offsets, cells), (log_sizes, anchors)) = (pair(0), pair(2));
    let centres = (sigmoid(offsets) + cells) * layout.clone().narrow(1, 4, 1);
    let halves = log_sizes.clamp_max(MAX_LOG_SIZE).exp() * anchors * 0.5;
    Tensor::cat(vec![centres.clone() - halves.clone(), centres + halves], 1)
}
