//! The gradients of [`Layers`], for every backend that has tuned bodies.

use std::cell::Cell;

use burn::backend::autodiff::NodeId;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::ops::FloatTensorOps;
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Autodiff, TensorMetadata};

use burn::tensor::DType;

use super::{Channels, Kernel, LayerGradients, Layers};
use crate::{ConvSpec, Dims, Join, NormSpec, PoolSpec};

thread_local! {
    /// The residual that was last given a gradient. Its block's first convolution adds to that in its own pass.
    static RESIDUAL: Cell<Option<NodeId>> = const { Cell::new(None) };
}

fn dims(tensor: &impl TensorMetadata) -> Dims {
    tensor.shape().dims().into()
}

impl<B: LayerGradients, C: CheckpointStrategy> Layers for Autodiff<B, C> {
    fn conv(input: FloatTensor<Self>, weights: FloatTensor<Self>, spec: ConvSpec) -> FloatTensor<Self> {
        let step = Conv.prepare::<C>([input.node(), weights.node()]).compute_bound().stateful();
        let given = Given {
            input: dims(&input),
            dtype: input.dtype(),
            is_leaf: Self::float_is_require_grad(&input),
            kernel: Kernel { shape: weights.shape().dims(), is_leaf: Self::float_is_require_grad(&weights) },
        };
        let (input, weights) = B::conv_factors(input.into_primitive(), weights.into_primitive(), spec);
        let output = B::conv(input.clone(), weights.clone(), spec);
        match step {
            OpsKind::Tracked(step) => step.finish((input, weights, given, spec), output),
            OpsKind::UnTracked(step) => step.finish(output),
        }
    }

    fn norm(
        input: FloatTensor<Self>,
        residual: FloatTensor<Self>,
        gain: FloatTensor<Self>,
        bias: FloatTensor<Self>,
        mean: FloatTensor<Self>,
        variance: FloatTensor<Self>,
        spec: NormSpec,
    ) -> FloatTensor<Self> {
        let step =
            Norm.prepare::<C>([input.node(), residual.node(), gain.node(), bias.node()]).compute_bound().stateful();
        let (input, channels) =
            (input.into_primitive(), Channels { gain, bias, mean, variance }.map(|values| values.into_primitive()));
        let Channels { gain, bias, mean, variance } = channels.clone();
        let output = B::norm(input.clone(), residual.into_primitive(), gain, bias, mean, variance, spec);
        let kept = (spec.join == Join::BeforeActivation).then(|| output.clone());
        match step {
            OpsKind::Tracked(step) => step.finish((input, channels, kept, spec), output),
            OpsKind::UnTracked(step) => step.finish(output),
        }
    }

    fn depthwise(input: FloatTensor<Self>, weights: FloatTensor<Self>, stride: usize) -> FloatTensor<Self> {
        let step = Depthwise.prepare::<C>([input.node(), weights.node()]).compute_bound().stateful();
        let factors = [input.into_primitive(), weights.into_primitive()];
        let output = B::depthwise(factors[0].clone(), factors[1].clone(), stride);
        match step {
            OpsKind::Tracked(step) => step.finish((factors, stride), output),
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

/// A convolution's arguments as they were before they became its factors.
#[derive(Clone, Copy, Debug)]
struct Given {
    input: Dims,
    dtype: DType,
    /// A leaf's gradient cannot be taken out to be added to.
    is_leaf: bool,
    kernel: Kernel,
}

#[derive(Debug)]
struct Conv;

impl<B: LayerGradients> Backward<B, 2> for Conv {
    type State = (FloatTensor<B>, FloatTensor<B>, Given, ConvSpec);

    fn backward(self, ops: Ops<Self::State, 2>, grads: &mut Gradients, _: &mut Checkpointer) {
        let ([to_input, to_weights], (input, weights, given, spec)) = (ops.parents, ops.state);
        let gradient = grads.consume::<B>(&ops.node);
        // The weights first: that may free the input before its gradient needs as much room.
        if let Some(node) = to_weights {
            grads.register::<B>(node.id, B::conv_weight_gradient(gradient.clone(), input, spec, given.kernel));
        }
        if let Some(node) = to_input {
            let earlier = (!given.is_leaf && RESIDUAL.get() == Some(node.id)).then(|| grads.consume::<B>(&node));
            grads.register::<B>(
                node.id,
                B::conv_input_gradient(gradient, weights, spec, (given.input, given.dtype), earlier),
            );
        }
    }
}

#[derive(Debug)]
struct Norm;

impl<B: LayerGradients> Backward<B, 4> for Norm {
    type State = (FloatTensor<B>, Channels<FloatTensor<B>>, Option<FloatTensor<B>>, NormSpec);

    fn backward(self, ops: Ops<Self::State, 4>, grads: &mut Gradients, _: &mut Checkpointer) {
        let ([to_input, to_residual, to_gain, to_bias], (input, channels, output, spec)) = (ops.parents, ops.state);
        let at = B::norm_gradients(grads.consume::<B>(&ops.node), input, output, channels, spec);
        let to_residual = to_residual.filter(|_| spec.join != Join::None);
        if let Some(node) = &to_residual {
            RESIDUAL.set(Some(node.id));
        }
        for (node, gradient) in
            [(to_input, at.input), (to_residual, at.residual), (to_gain, at.gain), (to_bias, at.bias)]
        {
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

#[derive(Debug)]
struct Depthwise;

impl<B: LayerGradients> Backward<B, 2> for Depthwise {
    type State = ([FloatTensor<B>; 2], usize);

    fn backward(self, ops: Ops<Self::State, 2>, grads: &mut Gradients, _: &mut Checkpointer) {
        let gradients = B::depthwise_gradients(grads.consume::<B>(&ops.node), ops.state.0, ops.state.1);
        for (node, gradient) in ops.parents.into_iter().zip(gradients) {
            node.into_iter().for_each(|node| grads.register::<B>(node.id, gradient.clone()));
        }
    }
}
