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
const SIDE: usize = 3;

#[derive(Module, Debug)]
struct Block {
    first: PlainConv,
    second: PlainConv,
    shortcut: PlainConv,
}

/// From a map of one channel to [`CODE`] channels.
#[derive(Module, Debug)]
struct Encoder {
    stem: PlainConv,
    blocks: Vec<Block>,
    labels: PlainConv,
    stride: usize,
}

impl Encoder {
    /// Each of its four steps has this `stride`.
    fn new(stride: usize, device: &Device) -> Self {
        let conv = |channels| ConvConfig::new(channels, 3);
        let block = |inputs: usize| Block {
            first: conv([inputs, 2 * inputs]).with_stride(stride).init_plain(false, Activation::Relu, device),
            second: conv([2 * inputs; 2]).init_plain(false, Activation::Relu, device),
            shortcut: conv([inputs, 2 * inputs]).with_stride(stride).init_plain(true, Activation::Identity, device),
        };
        Self {
            stem: conv([1, 16]).with_stride(stride).init_plain(true, Activation::Relu, device),
            blocks: [16, 32].map(block).into(),
            labels: conv([64, CODE]).init_plain(true, Activation::Relu, device),
            stride,
        }
    }

    /// The labels, and the map that they were made from.
    fn forward(&self, maps: Tensor<4>, pass: &Pass) -> (Tensor<4>, Tensor<4>) {
        let pooled =
            max_pool(self.stem.forward(maps, pass), PoolSpec { size: 3, stride: self.stride, padding: [1, 1] });
        let hidden = self.blocks.iter().fold(pooled, |maps, Block { first, second, shortcut }| {
            second.forward_adding(
                first.forward(maps.clone(), pass),
                Residual::BeforeActivation(shortcut.forward(maps, pass)),
                pass,
            )
        });
        (widened(self.labels.forward(hidden.clone(), pass)), hidden)
    }
}

#[derive(Module, Debug)]
pub struct MaskNetwork {
    features: PlainConv,
    decay: Param<Tensor<1>>,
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
            weights: ConvConfig::new([64, CODE], 3).init_plain(true, Activation::Identity, device),
            decoder: Decoder::new(config, device),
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

    /// The filters of these `sequences` after some `steps` on `features` and what was `encoded` for them, from `start` or zero.
    pub fn learn(
        &self,
        features: Tensor<4>,
        encoded: [Tensor<4>; 2],
        sequences: usize,
        start: Option<Tensor<3>>,
        steps: usize,
    ) -> Tensor<3> {
        let start = start.unwrap_or_else(|| {
            Tensor::zeros([sequences, features.dims()[3], SIDE * SIDE * CODE], &features.device().without_autodiff())
        });
        let count = encoded[0].shape().num_elements() / sequences;
        let [labels, weights] = encoded.map(|maps| maps.reshape([sequences, count]));
        let problem = Problem { labels, weights, leak: None, decay: self.decay.val().square(), pace: None };
        problem.descend(&Samples::new(features, sequences, SIDE), start, steps).swap_remove(steps)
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
