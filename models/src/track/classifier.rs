//! DiMP's target classifier, which is also RTS's instance branch.

use burn::module::{Module, Param};
use burn::tensor::activation::sigmoid;
use burn::tensor::{Device, Tensor};
use surefoot_data::Rect;
use surefoot_ops::sparse::{self, Blend, as_rows};
use surefoot_ops::{Activation, Pass, Residual};

use super::filter::{Problem, Samples, normalised};
use super::pooling::Pooling;
use super::{Kind, TrackerConfig};
use crate::host;
use crate::layers::{ConvConfig, ConvNorm, PlainConv};

/// The side of its filter.
const SIDE: usize = 4;
/// Entries of the tables over the distance from the target, and the cells between them.
const ENTRIES: usize = 100;
const SPACING: f32 = 0.1;
/// A label from this on is the target's.
pub const ON_TARGET: f32 = 0.05;

/// What DiMP learns about its own loss.
#[derive(Module, Debug)]
struct Tables {
    labels: Param<Tensor<1>>,
    leak: Param<Tensor<1>>,
    weights: Param<Tensor<1>>,
    decay: Param<Tensor<1>>,
    pace: Param<Tensor<1>>,
}

#[derive(Module, Debug)]
pub struct Classifier {
    /// A residual block before the features, on trunks of such blocks.
    block: Vec<ConvNorm>,
    features: PlainConv,
    initialiser: PlainConv,
    tables: Option<Tables>,
    /// The input's pixels to one of the features', and what the initialiser takes that for.
    pub stride: usize,
    pooled_stride: usize,
}

/// The distance of each place of the scores of maps with these `dims` from the middle of each of `rects`, in cells.
pub fn distances(rects: &[Rect], [_, height, width, _]: [usize; 4], stride: usize) -> impl Iterator<Item = f32> {
    rects.iter().flat_map(move |rect| {
        let (x, y) = rect.centre();
        (0..(height + 1) * (width + 1)).map(move |place| {
            ((place % (width + 1)) as f32 - x / stride as f32).hypot((place / (width + 1)) as f32 - y / stride as f32)
        })
    })
}

impl Classifier {
    pub fn new(config: &TrackerConfig, device: &Device) -> Self {
        let (inputs, is_dimp) = (config.channels(3), config.kind == Kind::Dimp);
        let table = |value: fn(f32) -> f32| {
            Param::from_data(&Vec::from_iter((0..ENTRIES).map(|entry| value(entry as f32 * SPACING)))[..], device)
        };
        let tables = || Tables {
            labels: table(|distance| (-distance * distance / (2.0 * 0.9 * 0.9)).exp()),
            leak: table(|distance| 3.0 * (2.0 - distance).tanh()),
            weights: table(|_| 1.0),
            decay: Param::from_data([0.1], device),
            pace: Param::from_data([0.9f32.ln()], device),
        };
        let block = (0..if is_dimp && inputs == 256 { 2 } else { 0 })
            .map(|_| ConvConfig::new([inputs; 2], 3).init_with_norm(Activation::Relu, device));
        let stride = if is_dimp { 16 } else { 32 };
        Self {
            block: block.collect(),
            features: ConvConfig::new([inputs, config.features], 3).with_stride(stride / 16).init_plain(
                false,
                Activation::Identity,
                device,
            ),
            initialiser: ConvConfig::new([config.features; 2], 3).init_plain(true, Activation::Identity, device),
            tables: is_dimp.then(tables),
            stride,
            pooled_stride: if config.compat { 16 } else { stride },
        }
    }

    /// From the trunk's third layer.
    pub fn features(&self, mut maps: Tensor<4>, pass: &mut Pass) -> Tensor<4> {
        if let [first, second] = &self.block[..] {
            maps = second.forward_adding(first.forward(maps.clone(), pass), Residual::BeforeActivation(maps), pass);
        }
        // RTS scales these as it does its mask features.
        normalised(self.features.forward(maps, pass), if self.tables.is_some() { SIDE * SIDE } else { 9 })
    }

    pub fn samples(features: Tensor<4>, sequences: usize) -> Samples {
        Samples::new(features, sequences, SIDE)
    }

    /// The first filter of each of these `sequences`, from the `features` of its frames with their targets at `rects`.
    pub fn initial(&self, features: Tensor<4>, rects: &[Rect], sequences: usize, pass: &Pass) -> Tensor<3> {
        let (dims, pooling) = (features.dims(), Pooling { bins: SIDE, stride: self.pooled_stride as f32 });
        let pooled = sparse::blend(
            as_rows(self.initialiser.forward(features, pass)),
            &pooling.blend(dims, rects.iter().copied().enumerate(), false),
        );
        let frames = host::widened(pooled).reshape([sequences, dims[0] / sequences, SIDE * SIDE * dims[3]]);
        frames.mean_dim(1).reshape([sequences, SIDE * SIDE, dims[3]]).swap_dims(1, 2)
    }

    /// DiMP's own loss on `features` with their targets at `rects`, which have these `shares` of their sequences.
    pub fn learnt_problem(
        &self,
        features: &Tensor<4>,
        rects: &[Rect],
        shares: &[f32],
        sequences: usize,
    ) -> Option<Problem> {
        let Tables { labels, leak, weights, decay, pace } = self.tables.as_ref()?;
        let between = |distance: f32| {
            let place = (distance / SPACING).min(ENTRIES as f32 - 1.0);
            let entry = (place as u32).min(ENTRIES as u32 - 2);
            [(entry, 1.0 - (place - entry as f32)), (entry + 1, place - entry as f32)]
        };
        let lookup = Blend::new(ENTRIES, distances(rects, features.dims(), self.stride).map(between));
        let found = sparse::blend(Tensor::stack(vec![labels.val(), leak.val(), weights.val()], 1), &lookup);
        let count = found.dims()[0];
        let [labels, leak, weights] =
            [0, 1, 2].map(|table| found.clone().narrow(1, table, 1).reshape([sequences, count / sequences]));
        Some(Problem {
            weights: weights * roots(shares, count, sequences, &features.device()),
            labels,
            leak: Some(sigmoid(leak)),
            decay: decay.val().square().clamp_min(1e-6),
            pace: Some(pace.val().exp()),
        })
    }

    /// RTS's loss for these Gaussian `labels`, whose frames have these `shares` of their sequences.
    pub fn fixed_problem(labels: &[f32], shares: &[f32], sequences: usize, device: &Device) -> Problem {
        let (device, leak) =
            (&device.clone().without_autodiff(), |label: &f32| if *label > ON_TARGET { 1.0 } else { 0.1 });
        let shaped = |values: Vec<f32>| host::rows(values, labels.len() / sequences, device);
        Problem {
            labels: shaped(labels.iter().map(|label| leak(label) * label).collect()),
            weights: roots(shares, labels.len(), sequences, device),
            leak: Some(shaped(labels.iter().map(leak).collect())),
            decay: Tensor::full([1], 1e-4, device),
            pace: None,
        }
    }
}

/// The root of each frame's share, spread over its part of `count` places.
fn roots(shares: &[f32], count: usize, sequences: usize, device: &Device) -> Tensor<2> {
    let roots = shares.iter().flat_map(|share| std::iter::repeat_n(share.sqrt(), count / shares.len()));
    host::rows(roots.collect(), count / sequences, &device.clone().without_autodiff())
}
