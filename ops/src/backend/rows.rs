//! The gradients of [`Rows`], for every backend that has tuned bodies.

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, TensorMetadata};

use super::{RowGradients, Rows};
use crate::Precision;
use crate::sparse::{Blend, Links, Segments};

impl<B: RowGradients, C: CheckpointStrategy> Rows for Autodiff<B, C> {
    fn sparse_conv(
        input: FloatTensor<Self>,
        weights: FloatTensor<Self>,
        links: Links,
        precision: Precision,
    ) -> FloatTensor<Self> {
        let step = SparseConv.prepare::<C>([input.node(), weights.node()]).compute_bound().stateful();
        let (input, weights) = (input.into_primitive(), weights.into_primitive());
        let output = B::sparse_conv(input.clone(), weights.clone(), links.clone(), precision);
        match step {
            OpsKind::Tracked(step) => step.finish((input, weights, links, precision), output),
            OpsKind::UnTracked(step) => step.finish(output),
        }
    }

    fn blend(input: FloatTensor<Self>, blend: Blend) -> FloatTensor<Self> {
        let step = Blending.prepare::<C>([input.node()]).compute_bound().stateful();
        let output = B::blend(input.into_primitive(), blend.clone());
        match step {
            OpsKind::Tracked(step) => step.finish(blend, output),
            OpsKind::UnTracked(step) => step.finish(output),
        }
    }

    fn segment_max(input: FloatTensor<Self>, segments: Segments) -> FloatTensor<Self> {
        let (step, input) =
            (SegmentMax.prepare::<C>([input.node()]).compute_bound().stateful(), input.into_primitive());
        let output = B::segment_max(input.clone(), segments.clone());
        match step {
            OpsKind::Tracked(step) => step.finish((input, output.clone(), segments), output),
            OpsKind::UnTracked(step) => step.finish(output),
        }
    }
}

#[derive(Debug)]
struct SparseConv;

impl<B: RowGradients> Backward<B, 2> for SparseConv {
    type State = (FloatTensor<B>, FloatTensor<B>, Links, Precision);

    fn backward(self, ops: Ops<Self::State, 2>, grads: &mut Gradients, _: &mut Checkpointer) {
        let ([to_input, to_weights], (input, weights, links, precision)) = (ops.parents, ops.state);
        let (gradient, dtype) = (grads.consume::<B>(&ops.node), input.dtype());
        if let Some(node) = to_weights {
            grads.register::<B>(node.id, B::sparse_weight_gradient(gradient.clone(), input, &links, precision));
        }
        if let Some(node) = to_input {
            grads.register::<B>(node.id, B::sparse_input_gradient(gradient, weights, &links, precision, dtype));
        }
    }
}

#[derive(Debug)]
struct Blending;

impl<B: RowGradients> Backward<B, 1> for Blending {
    type State = Blend;

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let gradient = grads.consume::<B>(&ops.node);
        if let [Some(node)] = ops.parents {
            grads.register::<B>(node.id, B::blend(gradient, ops.state.reversed()));
        }
    }
}

#[derive(Debug)]
struct SegmentMax;

impl<B: RowGradients> Backward<B, 1> for SegmentMax {
    type State = (FloatTensor<B>, FloatTensor<B>, Segments);

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let ((input, output, segments), gradient) = (ops.state, grads.consume::<B>(&ops.node));
        if let [Some(node)] = ops.parents {
            grads.register::<B>(node.id, B::segment_max_gradient(gradient, input, output, &segments));
        }
    }
}
