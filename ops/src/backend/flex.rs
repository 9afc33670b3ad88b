//! The CPU kernels, bound to Burn's flex tensors.

use std::mem::MaybeUninit;

use burn::backend::ops::FloatTensorOps;
use burn::backend::{Flex, TensorMetadata};
use burn::tensor::{DType, Shape, Tensor, TensorData};
use burn_flex::{FlexTensor, Layout};
use burn_std::{AccessError, AccessPolicy, AllocationController, AllocationProperty, Bytes};

use super::{Channels, Kernel, LayerGradients, Layers, NormGradients, Untracked};
use crate::cpu::conv::{self, Finish};
use crate::cpu::memory::{ALIGNMENT, Buffer};

use crate::cpu::simd::with_vectors;
use crate::cpu::{Map, depthwise, norm, pointwise, resample, update};
use crate::{Control, ConvSpec, Dims, NormSpec, PixelScale, PoolSpec, UpdateSpec};

/// Lends a pooled buffer to a tensor, which gives it back when dropped.
struct Pooled(Buffer);

impl AllocationController for Pooled {
    fn alloc_align(&self) -> usize {
        ALIGNMENT
    }

    fn property(&self) -> AllocationProperty {
        AllocationProperty::Other
    }

    unsafe fn memory_mut(&mut self, _: AccessPolicy) -> Result<&mut [MaybeUninit<u8>], AccessError> {
        // SAFETY: the same memory, which the caller promises to leave initialised.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), size_of_val(&*self.0)) })
    }

    fn memory(&self, _: AccessPolicy) -> Result<&[MaybeUninit<u8>], AccessError> {
        // SAFETY: the same memory.
        Ok(unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), size_of_val(&*self.0)) })
    }
}

fn typed(buffer: Buffer, shape: impl Into<Shape>, dtype: DType) -> FlexTensor {
    let shape = shape.into();
    let length = shape.num_elements() * dtype.size();
    assert!(length <= size_of_val(&*buffer));
    // SAFETY: a buffer is always initialised, and it is long enough.
    let bytes = unsafe { Bytes::from_controller(Box::new(Pooled(buffer)), length) };
    FlexTensor::new(bytes, Layout::contiguous(shape), dtype)
}

pub(super) fn tensor(buffer: Buffer, shape: impl Into<Shape>) -> FlexTensor {
    typed(buffer, shape, DType::F32)
}

fn small(values: Vec<f32>) -> FlexTensor {
    let count = values.len();
    FlexTensor::from_data(TensorData::new(values, [count]))
}

/// For a tensor on the CPU and outside autodiff.
pub fn to_flex<const D: usize>(tensor: Tensor<D>) -> FlexTensor {
    tensor.try_into_primitive::<Flex>().expect("an op's tensors are on one device")
}

pub fn from_flex<const D: usize>(tensor: FlexTensor) -> Tensor<D> {
    Tensor::from_primitive::<Flex>(tensor)
}

/// A tensor whose storage is exactly its values, in order.
pub(super) struct Dense(pub FlexTensor);

impl Dense {
    pub fn new(tensor: FlexTensor) -> Self {
        // By value, so that the result is the only owner if `tensor` was, and can be changed in place.
        Self(tensor.to_contiguous())
    }

    pub fn values(&self) -> &[f32] {
        self.0.storage()
    }

    pub fn values_mut(&mut self) -> &mut [f32] {
        if !self.0.is_unique() {
            let mut copy = Buffer::new(self.values().len());
            copy.copy_from_slice(self.values());
            self.0 = tensor(copy, self.0.shape());
        }
        self.0.storage_mut()
    }

    fn shape(&self) -> [usize; 4] {
        self.0.shape().dims()
    }

    fn dims(&self) -> Dims {
        self.shape().into()
    }

    fn map(&self) -> Map<'_> {
        Map::new(self.values(), self.dims())
    }
}

impl Channels<Dense> {
    pub(super) fn values(&self) -> norm::Channels<'_> {
        let [gain, bias, mean, variance] = [&self.gain, &self.bias, &self.mean, &self.variance].map(Dense::values);
        norm::Channels { gain, bias, mean, variance }
    }
}

fn convolve(input: &Dense, weights: &Dense, spec: ConvSpec, finish: &Finish) -> FlexTensor {
    let output = with_vectors!(V => conv::forward::<V>(input.map(), weights.values(), weights.shape(), spec, finish));
    tensor(output, spec.output(input.dims(), weights.shape()).array())
}

impl Layers for Flex {
    fn conv(input: FlexTensor, weights: FlexTensor, spec: ConvSpec) -> FlexTensor {
        convolve(&Dense::new(input), &Dense::new(weights), spec, &Finish::NONE)
    }

    fn norm(
        input: FlexTensor,
        residual: FlexTensor,
        gain: FlexTensor,
        bias: FlexTensor,
        mean: FlexTensor,
        variance: FlexTensor,
        spec: NormSpec,
    ) -> FlexTensor {
        let ([input, residual], channels) =
            ([input, residual].map(Dense::new), Channels { gain, bias, mean, variance }.map(Dense::new));
        tensor(
            with_vectors!(V => norm::forward::<V>(input.map(), residual.values(), channels.values(), spec)),
            input.shape(),
        )
    }

    fn depthwise(input: FlexTensor, weights: FlexTensor, stride: usize) -> FlexTensor {
        let [input, weights] = [input, weights].map(Dense::new);
        let dims = input.dims().strided(stride);
        tensor(
            with_vectors!(V => depthwise::convolve::<V>(input.map(), weights.values(), stride, dims, false)),
            dims.array(),
        )
    }

    fn max_pool(input: FlexTensor, spec: PoolSpec) -> FlexTensor {
        Self::max_pool_choices(input, spec).0
    }

    fn upsample_join(coarse: FlexTensor, fine: FlexTensor) -> FlexTensor {
        let [coarse, fine] = [coarse, fine].map(Dense::new);
        let joined = Dims { channels: coarse.dims().channels + fine.dims().channels, ..fine.dims() };
        tensor(with_vectors!(V => resample::upsample_join::<V>(coarse.map(), fine.map())), joined.array())
    }
}

impl LayerGradients for Flex {
    fn conv_input_gradient(
        gradient: FlexTensor,
        weights: FlexTensor,
        spec: ConvSpec,
        (input, _): (Dims, DType),
        earlier: Option<FlexTensor>,
    ) -> FlexTensor {
        let [gradient, weights] = [gradient, weights].map(Dense::new);
        let result = with_vectors!(V => conv::input_gradient::<V>(gradient.map(), weights.values(), weights.shape(), spec, input));
        earlier.into_iter().fold(tensor(result, input.array()), Self::float_add)
    }

    fn conv_weight_gradient(
        gradient: FlexTensor,
        input: FlexTensor,
        spec: ConvSpec,
        Kernel { shape: kernel, .. }: Kernel,
    ) -> FlexTensor {
        let [gradient, input] = [gradient, input].map(Dense::new);
        tensor(with_vectors!(V => conv::weight_gradient::<V>(input.map(), gradient.map(), kernel, spec)), kernel)
    }

    fn norm_gradients(
        gradient: FlexTensor,
        input: FlexTensor,
        output: Option<FlexTensor>,
        channels: Channels<FlexTensor>,
        mut spec: NormSpec,
    ) -> NormGradients<FlexTensor> {
        let ([mut gradient, mut input], channels) = ([gradient, input].map(Dense::new), channels.map(Dense::new));
        if let Some(output) = output.map(Dense::new) {
            with_vectors!(V => norm::activation_backward::<V>(gradient.values_mut(), output.values(), spec.slope));
            spec.slope = 1.0;
        }
        let sums =
            with_vectors!(V => norm::backward::<V>(input.values_mut(), gradient.values(), channels.values(), spec));
        let [gain, bias] = sums.map(small);
        NormGradients { input: input.0, residual: gradient.0, gain, bias }
    }

    fn depthwise_gradients(gradient: FlexTensor, factors: [FlexTensor; 2], stride: usize) -> [FlexTensor; 2] {
        let (gradient, [input, weights]) = (Dense::new(gradient), factors.map(Dense::new));
        let at_input =
            with_vectors!(V => depthwise::convolve::<V>(gradient.map(), weights.values(), stride, input.dims(), true));
        let at_weights = with_vectors!(V => depthwise::weight_gradient::<V>(input.map(), gradient.map(), stride));
        [tensor(at_input, input.shape()), tensor(at_weights, weights.0.shape())]
    }

    fn max_pool_choices(input: FlexTensor, spec: PoolSpec) -> (FlexTensor, FlexTensor) {
        let input = Dense::new(input);
        let ((output, choices), shape) =
            (with_vectors!(V => resample::max_pool::<V>(input.map(), spec)), spec.output(input.dims()).array());
        (tensor(output, shape), typed(choices, shape, DType::U8))
    }

    fn max_pool_gradient(gradient: FlexTensor, choices: FlexTensor, spec: PoolSpec, input: Dims) -> FlexTensor {
        let gradient = Dense::new(gradient);
        tensor(
            with_vectors!(V => resample::max_pool_backward::<V>(gradient.map(), choices.storage(), spec, input)),
            input.array(),
        )
    }

    fn upsample_join_gradients(gradient: FlexTensor, coarse: Dims) -> (FlexTensor, FlexTensor) {
        let gradient = Dense::new(gradient);
        let fine = Dims { channels: gradient.dims().channels - coarse.channels, ..gradient.dims() };
        let (first, second) = with_vectors!(V => resample::upsample_join_backward::<V>(gradient.map(), coarse));
        (tensor(first, coarse.array()), tensor(second, fine.array()))
    }
}

impl Untracked for Flex {
    fn moments(input: FlexTensor) -> (FlexTensor, FlexTensor, FlexTensor) {
        let input = Dense::new(input);
        let ([mean, variance], correction) =
            (with_vectors!(V => norm::moments::<V>(input.map())), input.dims().unbiasing());
        let unbiased = variance.iter().map(|variance| variance * correction).collect();
        [mean, variance, unbiased].map(small).into()
    }

    fn normalise_pixels(pixels: FlexTensor, scale: PixelScale) -> FlexTensor {
        let pixels = pixels.to_contiguous();
        tensor(with_vectors!(V => pointwise::normalise_pixels::<V>(pixels.storage(), scale)), pixels.shape())
    }
}

// The ops below have no gradient, and other backends do without them or cut them differently.

pub fn conv_norm(maps: [FlexTensor; 3], channels: Channels<FlexTensor>, conv: ConvSpec, norm: NormSpec) -> FlexTensor {
    let [input, weights, residual] = maps.map(Dense::new);
    let (scale, shift) = channels.map(Dense::new).values().folded(norm.epsilon);
    let finish =
        Finish { affine: Some((&scale, &shift)), slope: norm.slope, join: norm.join, residual: residual.values() };
    convolve(&input, &weights, conv, &finish)
}

pub fn best_overlap(boxes: FlexTensor, truths: FlexTensor) -> FlexTensor {
    let [images, _, count] = boxes.shape().dims();
    let [boxes, truths] = [boxes, truths].map(Dense::new);
    tensor(with_vectors!(V => pointwise::best_overlap::<V>(boxes.values(), truths.values(), images)), [images, count])
}

pub fn sum_squares(tensors: impl Iterator<Item = FlexTensor>) -> FlexTensor {
    let sums = tensors.map(Dense::new).map(|values| with_vectors!(V => update::sum_squares::<V>(values.values())));
    small(vec![sums.fold(0.0, |total, sum| total + sum)])
}

pub fn update(tensors: [FlexTensor; 4], spec: UpdateSpec) -> (FlexTensor, FlexTensor) {
    let [mut weights, mut state, gradient, control] = tensors.map(Dense::new);
    let control = Control::from_fn(|field| control.values()[field]);
    with_vectors!(V => update::update::<V>(weights.values_mut(), state.values_mut(), gradient.values(), control, spec));
    (weights.0, state.0)
}
