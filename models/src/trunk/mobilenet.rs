//! "MobileNets: Efficient Convolutional Neural Networks for Mobile Vision Applications" (Howard et al., 2017).

use burn::tensor::Device;
use surefoot_ops::Activation;

use super::Block;
use crate::layers::ConvConfig;

/// Each block's width, stride, and name in PaddleDetection. A stage ends where that takes a map for its detector.
pub const STAGES: [&[(usize, usize, &str)]; 3] = [
    &[(64, 1, "2_1"), (128, 2, "2_2"), (128, 1, "3_1"), (256, 2, "3_2")],
    &[(256, 1, "4_1"), (512, 2, "4_2")],
    &[
        (512, 1, "5_1"),
        (512, 1, "5_2"),
        (512, 1, "5_3"),
        (512, 1, "5_4"),
        (512, 1, "5_5"),
        (1024, 2, "5_6"),
        (1024, 1, "6"),
    ],
];

pub(super) fn init(device: &Device) -> Vec<Vec<Block>> {
    let (unit, mut inputs) = (|conv: ConvConfig| conv.init_with_norm(Activation::Relu, device), 32);
    let stem = vec![Block::plain(unit(ConvConfig::new([3, inputs], 3).with_stride(2)))];
    let mut block = |&(width, stride, _): &(usize, usize, &str)| {
        let inputs = std::mem::replace(&mut inputs, width);
        Block::of(vec![
            unit(ConvConfig::new([1, inputs], 3).with_stride(stride)).depthwise(),
            unit(ConvConfig::new([inputs, width], 1)),
        ])
    };
    [stem].into_iter().chain(STAGES.map(|stage| stage.iter().map(&mut block).collect())).collect()
}
