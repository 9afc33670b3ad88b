//! "Deep Residual Learning for Image Recognition" (He et al., 2016).

use burn::tensor::Device;
use surefoot_ops::{Activation, PoolSpec};

use super::{Block, Skip};
use crate::layers::ConvConfig;

/// A member of the family.
pub struct Layout {
    blocks: [usize; 4],
    bottleneck: bool,
    /// Whether the first block of a stage projects its input even where the shape stays.
    always_project: bool,
}

impl Layout {
    pub fn basic(blocks: [usize; 4]) -> Self {
        Self { blocks, bottleneck: false, always_project: false }
    }

    pub fn bottleneck(blocks: [usize; 4]) -> Self {
        Self { bottleneck: true, ..Self::basic(blocks) }
    }

    pub fn always_projecting(self) -> Self {
        Self { always_project: true, ..self }
    }

    pub fn init(&self, device: &Device) -> Vec<Vec<Block>> {
        let stem = ConvConfig::new([3, 64], 7).with_stride(2).init_with_norm(Activation::Relu, device);
        let (mut stages, mut inputs) = (vec![vec![Block::plain(stem)]], 64);
        for (stage, count) in self.blocks.into_iter().enumerate() {
            let width = 64 << stage;
            let outputs = if self.bottleneck { 4 * width } else { width };
            let stride = if stage == 0 { 1 } else { 2 };
            let mut first = self.block([inputs, width, outputs], stride, device);
            if stride > 1 || inputs != outputs || self.always_project {
                let projection = ConvConfig::new([inputs, outputs], 1).with_stride(stride);
                first.shortcut = Some(projection.init_with_norm(Activation::Identity, device));
            }
            first.pool = (stage == 0).then_some(PoolSpec { size: 3, stride: 2, padding: [1, 1] });
            let others = (1..count).map(|_| self.block([outputs, width, outputs], 1, device));
            stages.push([first].into_iter().chain(others).collect());
            inputs = outputs;
        }
        stages
    }

    fn block(&self, [inputs, width, outputs]: [usize; 3], stride: usize, device: &Device) -> Block {
        let conv = ConvConfig::new;
        let convs = match self.bottleneck {
            true => {
                vec![conv([inputs, width], 1), conv([width, width], 3).with_stride(stride), conv([width, outputs], 1)]
            }
            false => vec![conv([inputs, width], 3).with_stride(stride), conv([width, outputs], 3)],
        };
        let convs = convs.into_iter().map(|conv| conv.init_with_norm(Activation::Relu, device)).collect();
        Block { skip: Skip::BeforeActivation, ..Block::of(convs) }
    }
}
