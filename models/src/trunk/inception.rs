//! The Inception of open-reid (Xiao et al., "Learning Deep Feature Representations with Domain Guided Dropout", 2016).

use burn::tensor::module::avg_pool2d;
use burn::tensor::ops::AvgPoolOptions;
use burn::tensor::{DType, Device, Tensor};
use surefoot_ops::{Activation, PoolSpec};

use super::Block;
use crate::layers::ConvConfig;

pub fn init(device: &Device) -> Vec<Vec<Block>> {
    let unit = |conv: ConvConfig| conv.init_with_norm(Activation::Relu, device);
    let stem = Block::of([3, 32, 32].map(|inputs| unit(ConvConfig::new([inputs, 32], 3))).into());
    // A 1×1 convolution, and then this many 3×3 ones, of which the last has the stride.
    let branch = |inputs, width, wide: usize, stride| {
        let wide = (1..=wide)
            .map(|place| ConvConfig::new([width, width], 3).with_stride(if place == wide { stride } else { 1 }));
        Block::of([ConvConfig::new([inputs, width], 1)].into_iter().chain(wide).map(unit).collect())
    };
    let pooling = |size, stride| Some(PoolSpec { size, stride, padding: [1, 1] });
    let stages = [(32, 64), (384, 128), (768, 256)].map(|(inputs, width)| {
        let smoothed = Block { smooths: true, ..branch(inputs, width, 0, 1) };
        let keeping = [1, 2, 0].map(|wide| branch(inputs, width, wide, 1)).into_iter().chain([smoothed]);
        let pooled = Block { pool: pooling(3, 2), ..Block::of(Vec::new()) };
        let halving = [1, 2].map(|wide| branch(4 * width, width, wide, 2)).into_iter().chain([pooled]);
        let keeping = Block {
            pool: pooling(2, 2).filter(|_| inputs == 32),
            branches: keeping.collect(),
            ..Block::of(Vec::new())
        };
        vec![keeping, Block { branches: halving.collect(), ..Block::of(Vec::new()) }]
    });
    [vec![stem]].into_iter().chain(stages).collect()
}

/// The mean of each 3×3 window, in which pixels past the edge count as zeros.
pub fn smooth(map: Tensor<4>) -> Tensor<4> {
    let options = AvgPoolOptions {
        kernel_size: [3; 2],
        stride: [1; 2],
        padding: [(1, 1); 2],
        count_include_pad: true,
        ceil_mode: false,
    };
    let dtype = map.dtype();
    avg_pool2d(map.cast(DType::F32).permute([0, 3, 1, 2]), options).permute([0, 2, 3, 1]).cast(dtype)
}
