//! Backbones. Each is stages of one kind of block, so a variant is a few lines of data.

mod darknet;
mod inception;
pub(crate) mod mobilenet;
mod resnet;

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use serde::{Deserialize, Serialize};
use surefoot_ops::{self as ops, Activation, Pass, PoolSpec, Residual};

use crate::export::{Layer, Map, Plan};
use crate::layers::{ConvNorm, chain};

/// Which backbone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TrunkKind {
    /// Darknet-53.
    Darknet53,
    /// Darknet-53 as in timm, whose leaky ReLU has a slope of 0.01.
    Darknet53Timm,
    /// The seven convolutions of YOLOv3-tiny.
    DarknetTiny,
    /// ResNet-18, as in torchvision and timm.
    Resnet18,
    /// ResNet-34, likewise.
    Resnet34,
    /// ResNet-34 as in PaddleDetection, whose first stage has a projection shortcut too.
    Resnet34Paddle,
    /// ResNet-50, with the stride in the 3×3 convolution.
    Resnet50,
    /// ResNet-101, likewise.
    Resnet101,
    /// ResNet-152, likewise.
    Resnet152,
    /// open-reid's own Inception, for re-identification.
    Inception,
    /// MobileNet-V1, with PaddleDetection's taps.
    Mobilenet,
}

impl TrunkKind {
    /// The channels of its last stage.
    pub fn channels(self) -> usize {
        match self {
            Self::Resnet18 | Self::Resnet34 | Self::Resnet34Paddle => 512,
            Self::Darknet53 | Self::Darknet53Timm | Self::DarknetTiny | Self::Mobilenet => 1024,
            Self::Inception => 1536,
            Self::Resnet50 | Self::Resnet101 | Self::Resnet152 => 2048,
        }
    }

    /// The network, with zero kernels.
    pub fn init(self, device: &Device) -> Trunk {
        let stages = match self {
            Self::Darknet53 => darknet::darknet53(darknet::SLOPE, device),
            Self::Darknet53Timm => darknet::darknet53(0.01, device),
            Self::DarknetTiny => darknet::tiny(device),
            Self::Resnet18 => resnet::Layout::basic([2, 2, 2, 2]).init(device),
            Self::Resnet34 => resnet::Layout::basic([3, 4, 6, 3]).init(device),
            Self::Resnet34Paddle => resnet::Layout::basic([3, 4, 6, 3]).always_projecting().init(device),
            Self::Resnet50 => resnet::Layout::bottleneck([3, 4, 6, 3]).init(device),
            Self::Resnet101 => resnet::Layout::bottleneck([3, 4, 23, 3]).init(device),
            Self::Resnet152 => resnet::Layout::bottleneck([3, 8, 36, 3]).init(device),
            Self::Inception => inception::init(device),
            Self::Mobilenet => mobilenet::init(device),
        };
        Trunk { stages }
    }
}

/// The output of a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tap {
    /// Its channels.
    pub channels: usize,
    /// Input pixels to one of its own.
    pub stride: usize,
}

/// A backbone.
#[derive(Module, Debug)]
pub struct Trunk {
    stages: Vec<Vec<Block>>,
}

impl Trunk {
    /// The outputs of the last `count` stages, finest first, for `images` of shape `[batch, height, width, 3]`.
    pub fn forward(&self, images: Tensor<4>, count: usize, pass: &mut Pass) -> Vec<Tensor<4>> {
        let (mut map, mut taps) = (images, Vec::new());
        for (index, stage) in self.stages.iter().enumerate() {
            map = stage.iter().fold(map, |map, block| block.forward(map, pass));
            if index + count >= self.stages.len() {
                taps.push(map.clone());
            }
        }
        taps
    }

    /// The outputs of the first `count` stages. The others are not run.
    pub(crate) fn forward_until(&self, images: Tensor<4>, count: usize, pass: &mut Pass) -> Vec<Tensor<4>> {
        let run = |map: &mut Tensor<4>, stage: &Vec<Block>| {
            *map = stage.iter().fold(map.clone(), |map, block| block.forward(map, pass));
            Some(map.clone())
        };
        self.stages.iter().take(count).scan(images, run).collect()
    }

    pub(crate) fn without_last_stage(mut self) -> Self {
        self.stages.pop();
        self
    }

    /// The same weights with each block's stride in its first convolution, as Mask R-CNN's ResNet has it.
    pub(crate) fn with_early_strides(mut self) -> Self {
        for block in self.stages.iter_mut().flatten() {
            let mut stride = block.convs.iter().map(ConvNorm::stride).product();
            block.convs.iter_mut().for_each(|conv| conv.set_stride(std::mem::replace(&mut stride, 1)));
        }
        self
    }

    /// The same weights with no stride in the convolutions that begin the last stage, so that its map is twice as fine.
    pub fn without_last_stride(mut self) -> Self {
        if let Some(block) = self.stages.last_mut().and_then(|stage| stage.first_mut()) {
            block.convs.iter_mut().chain(&mut block.shortcut).for_each(|conv| conv.set_stride(1));
        }
        self
    }

    /// Adds itself to a new `plan`, and returns the map of each stage.
    pub(crate) fn describe(&self, plan: &mut Plan) -> Vec<Map> {
        let mut map = Plan::INPUT;
        let after = |stage: &Vec<Block>| {
            map = stage.iter().fold(map, |map, block| block.describe(map, plan));
            map
        };
        self.stages.iter().map(after).collect()
    }

    /// What each stage gives, finest first.
    pub fn taps(&self) -> Vec<Tap> {
        let mut tap = Tap { channels: 3, stride: 1 };
        let after = |stage: &Vec<Block>| {
            tap = stage.iter().fold(tap, |tap, block| block.after(tap));
            tap
        };
        self.stages.iter().map(after).collect()
    }

    /// The values that a training pass keeps for its backward pass, for each input pixel.
    pub fn activations_per_pixel(&self) -> f64 {
        let (mut tap, mut total) = (Tap { channels: 3, stride: 1 }, 3.0);
        for block in self.stages.iter().flatten() {
            tap = block.after(tap);
            total += 2.0 * block.channels_made() as f64 / (tap.stride * tap.stride) as f64;
        }
        total
    }
}

/// Whether a block's input is added to its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Skip {
    None,
    BeforeActivation,
    AfterActivation,
}

/// An optional pooling, then convolutions with an optional way round them, or else branches side by side.
#[derive(Module, Debug)]
struct Block {
    #[module(skip)]
    pool: Option<PoolSpec>,
    convs: Vec<ConvNorm>,
    shortcut: Option<ConvNorm>,
    #[module(skip)]
    skip: Skip,
    /// Whether each pixel is averaged with its eight neighbours first.
    smooths: bool,
    /// Their results are joined along the channels.
    branches: Vec<Block>,
}

impl Block {
    fn plain(conv: ConvNorm) -> Self {
        Self::of(vec![conv])
    }

    fn of(convs: Vec<ConvNorm>) -> Self {
        Self { pool: None, convs, shortcut: None, skip: Skip::None, smooths: false, branches: Vec::new() }
    }

    fn channels_made(&self) -> usize {
        let own = self.convs.iter().chain(&self.shortcut).map(ConvNorm::outputs);
        own.chain(self.branches.iter().map(Self::channels_made)).sum()
    }

    fn forward(&self, input: Tensor<4>, pass: &mut Pass) -> Tensor<4> {
        let input = match self.pool {
            Some(pool) => ops::max_pool(input, pool),
            None => input,
        };
        if !self.branches.is_empty() {
            return Tensor::cat(self.branches.iter().map(|branch| branch.forward(input.clone(), pass)).collect(), 3);
        }
        let Some((last, others)) = self.convs.split_last() else { return input };
        if self.smooths {
            // A 1×1 convolution and an average may change places, and after it there are fewer channels.
            return last.forward_through(input, inception::smooth, pass);
        }
        let mut bypass =
            || self.shortcut.as_ref().map_or_else(|| input.clone(), |conv| conv.forward(input.clone(), pass));
        let residual = match self.skip {
            Skip::None => Residual::None,
            Skip::BeforeActivation => Residual::BeforeActivation(bypass()),
            Skip::AfterActivation => Residual::AfterActivation(bypass()),
        };

        last.forward_adding(chain(others, input, pass), residual, pass)
    }

    fn describe(&self, input: Map, plan: &mut Plan) -> Map {
        let input = self.pool.map_or(input, |pool| plan.add(Layer::Pool(input, pool)));
        if !self.branches.is_empty() {
            let parts = self.branches.iter().map(|branch| branch.describe(input, plan)).collect();
            return plan.add(Layer::Join(parts));
        }
        let Some((last, others)) = self.convs.split_last() else { return input };
        let bypass = self.shortcut.as_ref().map_or(input, |conv| conv.describe(input, None, plan));
        let first = if self.smooths { plan.add(Layer::Smooth(input)) } else { input };
        let inner = others.iter().fold(first, |map, conv| conv.describe(map, None, plan));
        let output = last.describe(inner, (self.skip == Skip::BeforeActivation).then_some(bypass), plan);
        if self.skip == Skip::AfterActivation {
            plan.add(Layer::Sum([output, bypass], Activation::Identity))
        } else {
            output
        }
    }

    fn after(&self, input: Tap) -> Tap {
        let pooled = Tap { stride: input.stride * self.pool.map_or(1, |pool| pool.stride), ..input };
        let branches = self.branches.iter().map(|branch| branch.after(pooled));
        let joined = branches.reduce(|joined, tap| Tap { channels: joined.channels + tap.channels, ..joined });
        self.convs.iter().fold(joined.unwrap_or(pooled), |tap, conv| Tap {
            channels: conv.outputs(),
            stride: tap.stride * conv.stride(),
        })
    }
}

pub(crate) use darknet::unit as darknet_unit;
