//! The GPU kernels, bound to Burn's CubeCL tensors.

use burn::tensor::DType;
use burn_cubecl::CubeBackend;

use super::{Channels, Kernel, LayerGradients, Layers, LossGradients, Losses, NormGradients, Untracked};
use crate::cube::pointwise::recast;
use crate::cube::{CubeTensor, conv, dense, depthwise, dims, loss, norm, pointwise, resample};
use crate::{ConvSpec, Dims, NormSpec, PixelScale, PoolSpec, SlotTargets};

#[diagnostic::on_unimplemented(
    message = "Surefoot's GPU ops cannot run under Burn's `fusion`",
    note = "depend on burn with `default-features = false` and without `fusion`, or use `surefoot::burn`"
)]
trait Unfused {}

impl Unfused for CubeBackend {}

const _: () = {
    const fn require<B: Unfused>() {}
    require::<burn_cubecl::Cube>()
};

/// A dense `map` in `dtype`.
fn convert(map: CubeTensor, dtype: DType) -> CubeTensor {
    let channels = dims(&map).channels;
    recast(map, channels, dtype)
}

impl Layers for CubeBackend {
    fn conv(input: CubeTensor, weights: CubeTensor, spec: ConvSpec) -> CubeTensor {
        conv::forward(input, weights, spec)
    }

    fn norm(
        input: CubeTensor,
        residual: CubeTensor,
        gain: CubeTensor,
        bias: CubeTensor,
        mean: CubeTensor,
        variance: CubeTensor,
        spec: NormSpec,
    ) -> CubeTensor {
        norm::forward(&dense(input), &dense(residual), &Channels { gain, bias, mean, variance }.map(dense), spec)
    }

    fn depthwise(input: CubeTensor, weights: CubeTensor, stride: usize) -> CubeTensor {
        let to = dims(&input).strided(stride);
        depthwise::convolve(&dense(input), &dense(weights), stride, to, false)
    }

    fn max_pool(input: CubeTensor, spec: PoolSpec) -> CubeTensor {
        Self::max_pool_choices(input, spec).0
    }

    fn upsample_join(coarse: CubeTensor, fine: CubeTensor) -> CubeTensor {
        resample::upsample_join(&dense(coarse), &dense(fine))
    }
}

impl LayerGradients for CubeBackend {
    fn conv_factors(input: CubeTensor, weights: CubeTensor, spec: ConvSpec) -> (CubeTensor, CubeTensor) {
        conv::factors(input, weights, spec)
    }

    fn conv_input_gradient(
        gradient: CubeTensor,
        weights: CubeTensor,
        spec: ConvSpec,
        input: (Dims, DType),
        earlier: Option<CubeTensor>,
    ) -> CubeTensor {
        conv::input_gradient(gradient, &weights, spec, input, earlier)
    }

    fn conv_weight_gradient(gradient: CubeTensor, input: CubeTensor, spec: ConvSpec, kernel: Kernel) -> CubeTensor {
        conv::weight_gradient(gradient, &input, spec, kernel)
    }

    fn norm_gradients(
        gradient: CubeTensor,
        input: CubeTensor,
        output: Option<CubeTensor>,
        channels: Channels<CubeTensor>,
        spec: NormSpec,
    ) -> NormGradients<CubeTensor> {
        let gradient = convert(gradient, if spec.widens { DType::F32 } else { input.dtype });
        norm::backward(gradient, &dense(input), output, &channels.map(dense), spec)
    }

    fn depthwise_gradients(gradient: CubeTensor, factors: [CubeTensor; 2], stride: usize) -> [CubeTensor; 2] {
        let [input, weights] = factors.map(dense);
        let gradient = crate::cube::pointwise::recast(dense(gradient), dims(&input).channels, input.dtype);
        [
            depthwise::convolve(&gradient, &weights, stride, dims(&input), true),
            depthwise::weight_gradient(&input, &gradient, stride),
        ]
    }

    fn max_pool_choices(input: CubeTensor, spec: PoolSpec) -> (CubeTensor, CubeTensor) {
        resample::max_pool(&dense(input), spec)
    }

    fn max_pool_gradient(gradient: CubeTensor, choices: CubeTensor, spec: PoolSpec, input: Dims) -> CubeTensor {
        resample::max_pool_gradient(&convert(gradient, choices.dtype), &choices, spec, input)
    }

    fn upsample_join_gradients(gradient: CubeTensor, coarse: Dims) -> (CubeTensor, CubeTensor) {
        resample::upsample_join_gradients(&dense(gradient), coarse)
    }
}

impl Untracked for CubeBackend {
    fn moments(input: CubeTensor) -> (CubeTensor, CubeTensor, CubeTensor) {
        norm::moments(&dense(input)).into()
    }

    fn normalise_pixels(pixels: CubeTensor, scale: PixelScale) -> CubeTensor {
        pointwise::normalise_pixels(&dense(pixels), scale)
    }
}

impl Losses for CubeBackend {
    fn slot_loss(
        logits: CubeTensor,
        layout: CubeTensor,
        positives: CubeTensor,
        truths: CubeTensor,
        ignore_iou: f32,
    ) -> CubeTensor {
        let [layout, positives, truths] = [layout, positives, truths].map(dense);
        loss::run(&dense(logits), &SlotTargets { layout, positives, truths }, ignore_iou, None)
    }
}

impl LossGradients for CubeBackend {
    fn slot_loss_gradient(gradient: CubeTensor, arguments: [CubeTensor; 4], ignore_iou: f32) -> CubeTensor {
        let [logits, layout, positives, truths] = arguments.map(dense);
        loss::run(&logits, &SlotTargets { layout, positives, truths }, ignore_iou, Some(&dense(gradient)))
    }
}
