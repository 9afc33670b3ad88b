//! The gradients of [`Layers`], for every backend that has tuned bodies.

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Autodiff, TensorMetadata};

use super::{LayerGradients, Layers};
use crate::{ConvSpec, Dims, Join, NormSpec, PoolSpec};

fn dims(tensor: &impl TensorMetadata) -> Dims {
    tensor.shape().dims().into()
}

impl<B: LayerGradients, C: CheckpointStrategy> Layers for Autodiff<B, C> {
    fn conv(input: FloatTensor<Self>, weights: FloatTensor<Self>, spec: ConvSpec) -> FloatTensor<Self> {
        let step = Conv.prepare::<C>([input.node(), weights.node()]).compute_bound().stateful();
        let (input, weights) = (input.into_primitive(), weights.into_primitive());
        let output = B::conv(input.clone(), weights.clone(), spec);
        match step {
            OpsKind::Tracked(step) => step.finish((input, weights, spec), output),
            OpsKind::UnTracked(step) => step.finish(output),
        }
    }

    fn norm(
        input: FloatTensor<Self>,
        residual: FloatTensor<Self>,
        parameters: FloatTensor<Self>,
        spec: NormSpec,
    ) -> FloatTensor<Self> {
        let step = Norm.prepare::<C>([input.node(), residual.node(), parameters.node()]).compute_bound().stateful();
        let (input, parameters) = (input.into_primitive(), parameters.into_primitive());
        let output = B::norm(input.clone(), residual.into_primitive(), parameters.clone(), spec);
        // Otherwise the input alone tells which values the activation let through.
        let kept = (spec.join == Join::BeforeActivation).then(|| output.clone());
        match step {
            OpsKind::Tracked(step) => step.finish((input, parameters, kept, spec), output),
            OpsKind::UnTracked(step) => step.finish(output),
        }
    }

    fn max_pool(input: FloatTensor<Self>, spec: PoolSpec) -> FloatTensor<Self> {
        let (step, shape) = (MaxPool.prepare::<C>([input.node()]).compute_bound().stateful(), dims(&input));
        let (output, choices) = B::max_pool_choices(input.into_primitive(), spec);
        match step {
            OpsKind::Tracked(step) => step.finish((choices, spec, shape), output),
            OpsKind::UnTracked(step) => step.finish(output),
        }
    }

    fn upsample_join(coarse: FloatTensor<Self>, fine: FloatTensor<Self>) -> FloatTensor<Self> {
        let (step, shape) =
            (UpsampleJoin.prepare::<C>([coarse.node(), fine.node()]).compute_bound().stateful(), dims(&coarse));
        let output = B::upsample_join(coarse.into_primitive(), fine.into_primitive());
        match step {
            OpsKind::Tracked(step) => step.finish(shape, output),
            OpsKind::UnTracked(step) => step.finish(output),
        }
    }
}

#[derive(Debug)]
struct Conv;

impl<B: LayerGradients> Backward<B, 2> for Conv {
    type State = (FloatTensor<B>, FloatTensor<B>, ConvSpec);

    fn backward(self, ops: Ops<Self::State, 2>, grads: &mut Gradients, _: &mut Checkpointer) {
        let ([to_input, to_weights], (input, weights, spec)) = (ops.parents, ops.state);
        let (gradient, shape) = (grads.consume::<B>(&ops.node), dims(&input));
        // The weights first: that may free the input before its gradient needs as much room.
        if let Some(node) = to_weights {
            grads
                .register::<B>(node.id, B::conv_weight_gradient(gradient.clone(), input, spec, weights.shape().dims()));
        }
        if let Some(node) = to_input {
            grads.register::<B>(node.id, B::conv_input_gradient(gradient, weights, spec, shape));
        }
    }
}

#[derive(Debug)]
struct Norm;

impl<B: LayerGradients> Backward<B, 3> for Norm {
    type State = (FloatTensor<B>, FloatTensor<B>, Option<FloatTensor<B>>, NormSpec);

    fn backward(self, ops: Ops<Self::State, 3>, grads: &mut Gradients, _: &mut Checkpointer) {
        let ([to_input, to_residual, to_parameters], (input, parameters, output, mut spec)) = (ops.parents, ops.state);
        let mut gradient = grads.consume::<B>(&ops.node);
        if let Some(output) = output {
            gradient = B::activation_gradient(gradient, output, spec.slope);
            spec.slope = 1.0;
        }
        let (at_input, at_parameters) = B::norm_gradients(gradient.clone(), input, parameters, spec);
        let to_residual = to_residual.filter(|_| spec.join != Join::None);
        for (node, gradient) in [(to_input, at_input), (to_residual, gradient), (to_parameters, at_parameters)] {
            if let Some(node) = node {
                grads.register::<B>(node.id, gradient);
            }
        }
    }
}

#[derive(Debug)]
struct MaxPool;

impl<B: LayerGradients> Backward<B, 1> for MaxPool {
    type State = (IntTensor<B>, PoolSpec, Dims);

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let ((choices, spec, shape), gradient) = (ops.state, grads.consume::<B>(&ops.node));
        if let [Some(node)] = ops.parents {
            grads.register::<B>(node.id, B::max_pool_gradient(gradient, choices, spec, shape));
        }
    }
}

#[derive(Debug)]
struct UpsampleJoin;

impl<B: LayerGradients> Backward<B, 2> for UpsampleJoin {
    type State = Dims;

    fn backward(self, ops: Ops<Self::State, 2>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (coarse, fine) = B::upsample_join_gradients(grads.consume::<B>(&ops.node), ops.state);
        for (node, gradient) in ops.parents.into_iter().zip([coarse, fine]) {
            if let Some(node) = node {
                grads.register::<B>(node.id, gradient);
            }
        }
    }
}
