//! The backbones of "YOLOv3: An Incremental Improvement" (Redmon and Farhadi, 2018).

use burn::tensor::Device;
use surefoot_ops::{Activation, PoolSpec};

use super::{Block, Skip};
use crate::layers::{ConvConfig, ConvNorm};

/// Of Darknet's activation, below zero.
pub const SLOPE: f32 = 0.1;

/// Darknet's convolution, norm and leaky ReLU.
pub fn unit(conv: ConvConfig, device: &Device) -> ConvNorm {
    conv.init_with_norm(Activation::Leaky(SLOPE), device)
}

pub fn darknet53(slope: f32, device: &Device) -> Vec<Vec<Block>> {
    let unit = |conv: ConvConfig| conv.init_with_norm(Activation::Leaky(slope), device);
    let stem = vec![Block::plain(unit(ConvConfig::new([3, 32], 3)))];
    let stages = [(64, 1), (128, 2), (256, 8), (512, 8), (1024, 4)].map(|(width, units)| {
        let (narrow, widen) = (ConvConfig::new([width, width / 2], 1), ConvConfig::new([width / 2, width], 3));
        let residual = |_| Block { skip: Skip::AfterActivation, ..Block::of(vec![unit(narrow), unit(widen)]) };
        [Block::plain(unit(widen.with_stride(2)))].into_iter().chain((0..units).map(residual)).collect()
    });
    [stem].into_iter().chain(stages).collect()
}

pub fn tiny(device: &Device) -> Vec<Vec<Block>> {
    let halve = Some(PoolSpec { size: 2, stride: 2, padding: [0, 0] });
    let keep_size = Some(PoolSpec { size: 2, stride: 1, padding: [0, 1] });
    let block = |pool, channels| Block { pool, ..Block::plain(unit(ConvConfig::new(channels, 3), device)) };
    vec![
        vec![
            block(None, [3, 16]),
            block(halve, [16, 32]),
            block(halve, [32, 64]),
            block(halve, [64, 128]),
            block(halve, [128, 256]),
        ],
        vec![block(halve, [256, 512]), block(keep_size, [512, 1024])],
    ]
}
