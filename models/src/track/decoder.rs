//! From the learner's response and the trunk's layers to a mask, coarsest level first.

use burn::module::{Module, Param};
use burn::tensor::activation::{relu, sigmoid};
use burn::tensor::{Device, Tensor};
use surefoot_ops::sparse::{self, as_rows};
use surefoot_ops::{Activation, Pass, Residual};

use super::TrackerConfig;
use super::resize::Filter;
use crate::host::widened;
use crate::layers::{ConvConfig, ConvNorm, Linear, PlainConv, products};

/// The channels of the learner's response.
pub const CODE: usize = 16;

fn through(layers: &[PlainConv], maps: Tensor<4>, pass: &Pass) -> Tensor<4> {
    layers.iter().fold(maps, |maps, layer| layer.forward(maps, pass))
}

/// The mean pixel of each map, `[maps, channels]`.
fn means(maps: Tensor<4>) -> Tensor<2> {
    let [count, height, width, _] = maps.dims();
    let pixels = (height * width) as u32;
    // Line by line first, so that no sum is so long that a GPU's thread would be alone with it.
    let lines =
        sparse::Blend::means(pixels as usize, (0..pixels).step_by(width).map(|start| start..start + width as u32));
    let whole = sparse::Blend::means(height, std::iter::once(0..height as u32));
    sparse::blend(widened(sparse::blend(as_rows(maps), &lines.repeated(count))), &whole.repeated(count))
}

#[derive(Module, Debug)]
struct Refining {
    entry: PlainConv,
    first: ConvNorm,
    second: PlainConv,
}

impl Refining {
    fn new(width: usize, device: &Device) -> Self {
        Self {
            entry: ConvConfig::new([width; 2], 1).init_plain(true, Activation::Identity, device),
            first: ConvConfig::new([width; 2], 3).init_with_norm(Activation::Relu, device),
            second: ConvConfig::new([width; 2], 3).init_plain(false, Activation::Relu, device),
        }
    }

    fn forward(&self, maps: Tensor<4>, pass: &mut Pass) -> Tensor<4> {
        let entered = self.entry.forward(maps, pass);
        self.second.forward_adding(self.first.forward(entered.clone(), pass), Residual::BeforeActivation(entered), pass)
    }
}

#[derive(Module, Debug)]
struct Level {
    reduce: Vec<PlainConv>,
    /// From the coarser level, if there is one.
    context: Option<PlainConv>,
    transform: Vec<PlainConv>,
    before: Refining,
    gate: Vec<Linear>,
    after: Refining,
}

impl Level {
    fn forward(&self, layer: Tensor<4>, codes: Tensor<4>, coarser: Option<Tensor<4>>, pass: &mut Pass) -> Tensor<4> {
        let reduced = through(&self.reduce, layer, pass);
        let [count, height, width, channels] = reduced.dims();
        let (context_means, context) =
            match self.context.as_ref().zip(coarser).map(|(conv, maps)| conv.forward(maps, pass)) {
                Some(context) => (means(context.clone()), Filter::Bilinear.resize(context, [height, width])),
                None => {
                    let means = means(reduced.clone());
                    (means.clone(), means.reshape([count, 1, 1, channels]))
                }
            };
        let codes = Filter::Bilinear.resize(codes, [height, width]).cast(reduced.dtype());
        let both = channels + codes.dims()[3];
        let joined = sparse::join(vec![as_rows(reduced), as_rows(codes)]).reshape([count, height, width, both]);
        let hidden = self.before.forward(through(&self.transform, joined, pass), pass);
        let gate =
            self.gate[1].forward(relu(self.gate[0].forward(sparse::join(vec![means(hidden.clone()), context_means]))));
        let dtype = hidden.dtype();
        self.after
            .forward(hidden * sigmoid(gate).reshape([count, 1, 1, channels]).cast(dtype) + context.cast(dtype), pass)
    }
}

#[derive(Module, Debug)]
pub struct Decoder {
    /// From the trunk's fourth layer to its first.
    levels: Vec<Level>,
    hidden: PlainConv,
    /// A 3×3 convolution to one channel, `[1, 3, 3, channels]`.
    weight: Param<Tensor<4>>,
    bias: Param<Tensor<1>>,
}

impl Decoder {
    /// For codes of this many channels.
    pub fn new(config: &TrackerConfig, code: usize, device: &Device) -> Self {
        let widths = [1, 2, 2, 4].map(|share| config.width / share);
        let conv = |channels, size, activation| ConvConfig::new(channels, size).init_plain(true, activation, device);
        let level = |(level, width): (usize, usize)| Level {
            reduce: vec![
                conv([config.channels(4 - level), width], 1, Activation::Relu),
                conv([width; 2], 1, Activation::Identity),
            ],
            context: level.checked_sub(1).map(|coarser| conv([widths[coarser], width], 1, Activation::Relu)),
            transform: [width + code, width + code, width]
                .map(|outputs| conv([width + code, outputs], 3, Activation::Relu))
                .into(),
            before: Refining::new(width, device),
            gate: [2 * width, width].map(|inputs| Linear::new([inputs, width], true, device)).into(),
            after: Refining::new(width, device),
        };
        Self {
            levels: widths.into_iter().enumerate().map(level).collect(),
            hidden: conv([widths[3], widths[3] / 2], 3, Activation::Relu),
            weight: Param::from_tensor(Tensor::zeros([1, 3, 3, widths[3] / 2], device)),
            bias: Param::from_data([0.0], device),
        }
    }

    /// The logits of masks of four times the first layer's sides, `[frames, pixels]`.
    pub fn forward(&self, codes: Tensor<4>, layers: &[Tensor<4>], pass: &mut Pass) -> Tensor<2> {
        let levels = self.levels.iter().zip(layers.iter().rev());
        let finest = levels
            .fold(None, |coarser, (level, layer)| Some(level.forward(layer.clone(), codes.clone(), coarser, pass)));
        let [count, height, width, _] = layers[0].dims();
        let hidden = self
            .hidden
            .forward(Filter::Bicubic.resize(finest.expect("a decoder has levels"), [2 * height, 2 * width]), pass);
        let taps =
            products(as_rows(hidden), self.weight.val().flatten(0, 2)).reshape([count, 2 * height, 2 * width, 9]);
        Filter::Bicubic.resize_taps(taps, [4 * height, 4 * width]) + self.bias.val().unsqueeze()
    }
}
