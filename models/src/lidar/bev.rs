//! The dense network on the bird's-eye maps.

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use surefoot_ops::sparse::{self, Blend, Links, as_rows};
use surefoot_ops::{Activation, Pass};

use super::trunk::{SLOW_NORM, Unit};
use super::{TrunkConfig, Voxelised};
use crate::layers::{ConvConfig, ConvNorm, chain};

#[derive(Module, Debug)]
pub struct BevNetwork {
    /// Six layers at the map's size, and six at half of it.
    blocks: Vec<Vec<ConvNorm>>,
    lift: ConvNorm,
    /// A transposed convolution, in which each pixel takes one tap of one coarse pixel.
    double: Unit,
}

impl TrunkConfig {
    pub(super) fn bev_channels(&self) -> usize {
        2 * self.scaled(256)
    }
}

impl BevNetwork {
    pub fn new(config: &TrunkConfig, device: &Device) -> Self {
        let [fine, coarse] = [128, 256].map(|published| config.scaled(published));
        let layer = |conv: ConvConfig| conv.init_with_norm(Activation::Relu, device).tuned(SLOW_NORM);
        let block = |inputs, outputs, stride| {
            let first = ConvConfig::new([inputs, outputs], 3).with_stride(stride);
            [first].into_iter().chain([ConvConfig::new([outputs; 2], 3); 5]).map(layer).collect()
        };
        Self {
            blocks: vec![block(config.stacked_channels(), fine, 1), block(fine, coarse, 2)],
            lift: layer(ConvConfig::new([fine, coarse], 1)),
            double: Unit::new([coarse; 2], 4, device),
        }
    }

    /// From the trunk's `stacked` cells to `[frames, height, width, channels]`.
    pub fn forward(
        &self,
        stacked: Tensor<2>,
        voxels: &Voxelised,
        [height, width]: [usize; 2],
        pass: &mut Pass,
    ) -> Tensor<4> {
        let ([count, channels], frames) = (stacked.dims(), voxels.appearance.len());
        let spread = Blend::new(count, voxels.occupied.iter().map(|cell| cell.map(|row| (row, 1.0))));
        let fine =
            chain(&self.blocks[0], sparse::blend(stacked, &spread).reshape([frames, height, width, channels]), pass);
        let coarse = as_rows(chain(&self.blocks[1], fine.clone(), pass));
        let parent = |pixel: usize| {
            let (line, x) = (pixel / width, pixel % width);
            Some(((line / 2 * (width / 2) + x / 2) as u32, line % 2 * 2 + x % 2))
        };
        let links = Links::single(coarse.dims()[0], 4, &(0..frames * height * width).map(parent).collect::<Vec<_>>());
        let halves = vec![as_rows(self.lift.forward(fine, pass)), self.double.forward(coarse, &links, None, pass)];
        let joined = sparse::join(halves);
        let channels = joined.dims()[1];
        joined.reshape([frames, height, width, channels])
    }
}
