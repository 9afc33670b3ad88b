//! The gradients of [`Losses`], for every backend that fuses them.

use burn::backend::Autodiff;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::tensor::FloatTensor;

use super::{LossGradients, Losses};

impl<B: LossGradients, C: CheckpointStrategy> Losses for Autodiff<B, C> {
    fn slot_loss(
        logits: FloatTensor<Self>,
        layout: FloatTensor<Self>,
        positives: FloatTensor<Self>,
        truths: FloatTensor<Self>,
        ignore_iou: f32,
    ) -> FloatTensor<Self> {
        let step = SlotLoss.prepare::<C>([logits.node()]).compute_bound().stateful();
        let arguments = [logits, layout, positives, truths].map(|tensor| tensor.into_primitive());
        let [logits, layout, positives, truths] = arguments.clone();
        let terms = B::slot_loss(logits, layout, positives, truths, ignore_iou);
        match step {
            OpsKind::Tracked(step) => step.finish((arguments, ignore_iou), terms),
            OpsKind::UnTracked(step) => step.finish(terms),
        }
    }
}

#[derive(Debug)]
struct SlotLoss;

impl<B: LossGradients> Backward<B, 1> for SlotLoss {
    type State = ([FloatTensor<B>; 4], f32);

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let ((arguments, ignore_iou), gradient) = (ops.state, grads.consume::<B>(&ops.node));
        if let [Some(node)] = ops.parents {
            grads.register::<B>(node.id, B::slot_loss_gradient(gradient, arguments, ignore_iou));
        }
    }
}
