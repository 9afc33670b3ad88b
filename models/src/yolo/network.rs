//! The trunk, neck and heads.

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use surefoot_data::Size;
use surefoot_ops::{self as ops, Arrays, Pass};

use super::{ANCHORS_PER_LEVEL, OBJECTNESS, YoloConfig};
use crate::export::{Layer, Plan};
use crate::layers::{Conv, ConvConfig, ConvNorm, chain, pixel_array, randomise};
use crate::trunk::{Trunk, TrunkKind, darknet_unit};

/// A prior of 0.01, so that thousands of negatives do not swamp the first steps.
const OBJECTNESS_BIAS: f32 = -4.6;

/// One level of the neck, with its head.
#[derive(Module, Debug)]
struct Level {
    /// Narrows the coarser level's route before it is upsampled. The coarsest level has none.
    lateral: Option<ConvNorm>,
    route: Vec<ConvNorm>,
    tip: ConvNorm,
    head: Conv,
}

/// A YOLOv3 detector.
#[derive(Module, Debug)]
pub struct Yolo {
    trunk: Trunk,
    levels: Vec<Level>,
    #[module(skip)]
    config: YoloConfig,
}

impl YoloConfig {
    /// A detector with random weights, which depend only on `seed`.
    pub fn init(&self, seed: u64, device: &Device) -> Yolo {
        randomise(self.init_blank(device), seed)
    }

    pub(super) fn init_blank(&self, device: &Device) -> Yolo {
        let trunk = self.trunk.init(device);
        let unit = |channels, size| darknet_unit(ConvConfig::new(channels, size), device);
        let bias = |field| if field % self.fields() == OBJECTNESS { OBJECTNESS_BIAS } else { 0.0 };
        let bias: Vec<f32> = (0..ANCHORS_PER_LEVEL * self.fields()).map(bias).collect();
        let (mut levels, mut coarser) = (Vec::new(), None);
        for (level, tap) in trunk.taps().into_iter().rev().take(self.levels()).enumerate() {
            let lateral = coarser.map(|channels| unit([channels, channels / 2], 1));
            let inputs = tap.channels + lateral.as_ref().map_or(0, ConvNorm::outputs);
            let (width, sizes): (usize, &[usize]) = match (self.trunk, level) {
                (TrunkKind::DarknetTiny, 0) => (256, &[1]),
                (TrunkKind::DarknetTiny, _) => (128, &[]),
                _ => (512 >> level, &[1, 3, 1, 3, 1]),
            };
            let (mut route, mut channels) = (Vec::new(), inputs);
            for &size in sizes {
                let outputs = if size == 1 { width } else { 2 * width };
                route.push(unit([channels, outputs], size));
                channels = outputs;
            }
            let head = ConvConfig::new([2 * width, bias.len()], 1).init_with_bias(&bias, device);
            levels.push(Level { lateral, route, tip: unit([channels, 2 * width], 3), head });
            coarser = Some(channels);
        }
        Yolo { trunk, levels, config: self.clone() }
    }
}

impl Yolo {
    /// Its architecture, classes and preprocessing.
    pub fn config(&self) -> &YoloConfig {
        &self.config
    }

    /// Its backbone.
    pub fn trunk(&self) -> &Trunk {
        &self.trunk
    }

    /// The RGB bytes of images of one `size`, back to back, as the input of [`forward`](Self::forward).
    pub fn input(&self, pixels: Vec<u8>, size: Size, device: &Device) -> Tensor<4> {
        ops::normalise_pixels(Arrays::new([pixel_array(pixels, size)]).int(0, device), self.config.pixels)
    }

    /// Normalised `images`, `[batch, height, width, 3]`, to logits, `[batch, slots, 5 + classes]`.
    pub fn forward(&self, images: Tensor<4>, pass: &mut Pass) -> Tensor<3> {
        let taps = self.trunk.forward(images, self.levels.len(), pass);
        let (mut logits, mut coarser) = (Vec::new(), None);
        for (level, tap) in self.levels.iter().zip(taps.into_iter().rev()) {
            let input = match level.lateral.as_ref().zip(coarser) {
                Some((lateral, coarser)) => ops::upsample_join(lateral.forward(coarser, pass), tap),
                None => tap,
            };
            let route = chain(&level.route, input, pass);
            let head = level.head.forward(level.tip.forward(route.clone(), pass), pass);
            let [batch, rows, columns, _] = head.dims();
            logits.push(head.reshape([batch, rows * columns * ANCHORS_PER_LEVEL, self.config.fields()]));
            coarser = Some(route);
        }
        Tensor::cat(logits, 1)
    }

    /// Its layers, in the order of Darknet's files.
    pub(crate) fn plan(&self) -> Plan {
        let (mut plan, mut coarser) = (Plan::new(), None);
        for (level, mut map) in self.levels.iter().zip(self.trunk.describe(&mut plan).into_iter().rev()) {
            if let Some((lateral, coarser)) = level.lateral.as_ref().zip(coarser) {
                let narrowed = lateral.describe(coarser, None, &mut plan);
                let doubled = plan.add(Layer::Upsample(narrowed));
                map = plan.add(Layer::Join(vec![doubled, map]));
            }
            let route = level.route.iter().fold(map, |map, conv| conv.describe(map, None, &mut plan));
            let logits = level.head.describe(level.tip.describe(route, None, &mut plan), &mut plan);
            plan.add(Layer::Head(logits));
            coarser = Some(route);
        }
        plan
    }

    /// About how many values a training pass holds at its peak, for each input pixel.
    pub fn activations_per_pixel(&self) -> f64 {
        /// The logits, and the copies of them that the loss and its gradient make.
        const LOGIT_COPIES: usize = 6;
        let neck = self.levels.iter().enumerate().map(|(index, level)| {
            let channels: usize = level.route.iter().chain([&level.tip]).map(ConvNorm::outputs).sum();
            let values = 2 * channels + LOGIT_COPIES * ANCHORS_PER_LEVEL * self.config.fields();
            values as f64 / f64::from((YoloConfig::STRIDE >> index).pow(2))
        });
        self.trunk.activations_per_pixel() + neck.sum::<f64>()
    }
}
