//! LWL's few-shot learner, and the encoders that tell it what to learn.

use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor};
use surefoot_ops::{Activation, Pass, PoolSpec, Residual, max_pool};

use super::decoder::{CODE, Decoder};
use super::filter::{Problem, Samples, normalised};
use super::resize::Filter;
use super::{Kind, TrackerConfig};
use crate::host::widened;
use crate::layers::{ConvConfig, PlainConv};

/// The side of the learner's filter.
pub const SIDE: usize = 3;

#[derive(Module, Debug)]
pub struct Block {
    first: PlainConv,
    second: PlainConv,
    shortcut: PlainConv,
}

impl Block {
    pub fn new(channels: [usize; 2], stride: usize, device: &Device) -> Self {
        let strided = ConvConfig::new(channels, 3).with_stride(stride);
        Self {
            first: strided.init_plain(false, Activation::Relu, device),
            second: ConvConfig::new([channels[1]; 2], 3).init_plain(false, Activation::Relu, device),
            shortcut: strided.init_plain(true, Activation::Identity, device),
        }
    }

    pub fn forward(&self, maps: Tensor<4>, pass: &Pass) -> Tensor<4> {
        let bypass = Residual::BeforeActivation(self.shortcut.forward(maps.clone(), pass));
        self.second.forward_adding(self.first.forward(maps, pass), bypass, pass)
    }
}

/// The start of every encoder, on a map of one channel.
#[derive(Module, Debug)]
pub struct Stem {
    entry: PlainConv,
    blocks: Vec<Block>,
    stride: usize,
}

impl Stem {
    pub const CHANNELS: usize = 64;

    /// Each of its four steps has this `stride`.
    pub fn new(stride: usize, device: &Device) -> Self {
        Self {
            entry: ConvConfig::new([1, 16], 3).with_stride(stride).init_plain(true, Activation::Relu, device),
            blocks: [[16, 32], [32, Self::CHANNELS]].map(|channels| Block::new(channels, stride, device)).into(),
            stride,
        }
    }

    pub fn forward(&self, maps: Tensor<4>, pass: &Pass) -> Tensor<4> {
        let pooled =
            max_pool(self.entry.forward(maps, pass), PoolSpec { size: 3, stride: self.stride, padding: [1, 1] });
        self.blocks.iter().fold(pooled, |maps, block| block.forward(maps, pass))
    }
}

/// From a map of one channel to [`CODE`] channels.
#[derive(Module, Debug)]
pub struct Encoder {
    stem: Stem,
    labels: PlainConv,
}

impl Encoder {
    pub fn new(stride: usize, device: &Device) -> Self {
        let labels = ConvConfig::new([Stem::CHANNELS, CODE], 3).init_plain(true, Activation::Relu, device);
        Self { stem: Stem::new(stride, device), labels }
    }

    /// The labels, and the map that they were made from.
    pub fn forward(&self, maps: Tensor<4>, pass: &Pass) -> (Tensor<4>, Tensor<4>) {
        let hidden = self.stem.forward(maps, pass);
        (widened(self.labels.forward(hidden.clone(), pass)), hidden)
    }
}

/// The filters of these `sequences` after some `steps` on `features` and what was `encoded` for them, from `start` or zero.
pub fn learn(
    features: Tensor<4>,
    encoded: [Tensor<4>; 2],
    decay: Tensor<1>,
    sequences: usize,
    start: Option<Tensor<3>>,
    steps: usize,
) -> Tensor<3> {
    let start = start.unwrap_or_else(|| {
        Tensor::zeros([sequences, features.dims()[3], SIDE * SIDE * CODE], &features.device().without_autodiff())
    });
    let count = encoded[0].shape().num_elements() / sequences;
    let [labels, weights] = encoded.map(|maps| maps.reshape([sequences, count]));
    let problem = Problem { labels, weights, leak: None, decay: decay.square(), pace: None };
    problem.descend(&Samples::new(features, sequences, SIDE), start, steps).swap_remove(steps)
}

#[derive(Module, Debug)]
pub struct MaskNetwork {
    features: PlainConv,
    pub decay: Param<Tensor<1>>,
    encoder: Encoder,
    weights: PlainConv,
    decoder: Decoder,
}

/// RTS's way from the instance scores into the decoder.
#[derive(Module, Debug)]
pub struct ScoreEncoder {
    encoder: Encoder,
}

impl ScoreEncoder {
    pub fn new(config: &TrackerConfig, device: &Device) -> Option<Self> {
        (config.kind == Kind::Rts).then(|| Self { encoder: Encoder::new(1, device) })
    }

    /// `codes` with the `scores` of the same frames added in, whose maps have these `dims` less a row and a column.
    pub fn add(
        &self,
        codes: Tensor<4>,
        scores: Tensor<2>,
        [count, height, width, _]: [usize; 4],
        pass: &Pass,
    ) -> Tensor<4> {
        let (encoded, _) = self.encoder.forward(scores.reshape([count, height + 1, width + 1, 1]), pass);
        let size = [codes.dims()[1], codes.dims()[2]];
        codes + Filter::Bilinear.resize(encoded, size)
    }
}

impl MaskNetwork {
    pub fn new(config: &TrackerConfig, device: &Device) -> Self {
        Self {
            features: ConvConfig::new([config.channels(3), config.features], 3).init_plain(
                false,
                Activation::Identity,
                device,
            ),
            decay: Param::from_data([0.01], device),
            encoder: Encoder::new(2, device),
            weights: ConvConfig::new([Stem::CHANNELS, CODE], 3).init_plain(true, Activation::Identity, device),
            decoder: Decoder::new(config, CODE, device),
        }
    }

    /// From the trunk's third layer.
    pub fn features(&self, maps: Tensor<4>, pass: &Pass) -> Tensor<4> {
        normalised(self.features.forward(maps, pass), SIDE * SIDE)
    }

    /// The labels and the weights that `masks`, `[frames, height, width, 1]`, give the learner.
    pub fn encode(&self, masks: Tensor<4>, pass: &Pass) -> [Tensor<4>; 2] {
        let (labels, hidden) = self.encoder.forward(masks, pass);
        [labels, widened(self.weights.forward(hidden, pass))]
    }

    /// The response of each sequence's `filter` on its frames' `features`.
    pub fn codes(features: Tensor<4>, filter: Tensor<3>) -> Tensor<4> {
        let [count, height, width, _] = features.dims();
        Samples::new(features, filter.dims()[0], SIDE).correlate(filter).reshape([count, height, width, CODE])
    }

    /// The masks' logits, `[frames, pixels]`, from `codes` and the trunk's four `layers`.
    pub fn decode(&self, codes: Tensor<4>, layers: &[Tensor<4>], pass: &mut Pass) -> Tensor<2> {
        self.decoder.forward(codes, layers, pass)
    }
}
