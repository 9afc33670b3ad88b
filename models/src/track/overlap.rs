//! DiMP's IoU-Net, which tells how well a box fits the target that it was shown once.

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use surefoot_data::Rect;
use surefoot_ops::sparse::{self, as_rows};
use surefoot_ops::{Activation, Pass};

use super::TrackerConfig;
use super::pooling::Pooling;
use crate::host::widened;
use crate::layers::{ConvConfig, ConvNorm, Linear, LinearNorm, chain, products};

/// For the trunk's second and third layer: how the reference box is pooled, and how a tested one is.
const REFERENCE: [Pooling; 2] = [Pooling { bins: 3, stride: 8.0 }, Pooling { bins: 1, stride: 16.0 }];
const TESTED: [Pooling; 2] = [Pooling { bins: 5, stride: 8.0 }, Pooling { bins: 3, stride: 16.0 }];

#[derive(Module, Debug)]
struct Branch {
    reference: ConvNorm,
    /// Joins the reference's bins, if there are several.
    summary: Option<LinearNorm>,
    modulation: LinearNorm,
    tested: Vec<ConvNorm>,
    boxes: LinearNorm,
}

#[derive(Module, Debug)]
pub struct IouNet {
    branches: Vec<Branch>,
    output: Linear,
}

impl IouNet {
    pub fn new(config: &TrackerConfig, device: &Device) -> Self {
        let (width, conv) =
            (config.width, |channels| ConvConfig::new(channels, 3).init_with_norm(Activation::Relu, device));
        let branch = |level: usize| {
            let (inputs, reference) = (config.channels(2 + level), if level == 0 { width / 2 } else { width });
            Branch {
                reference: conv([inputs, reference]),
                summary: (level == 0).then(|| LinearNorm::new([REFERENCE[0].bins.pow(2) * reference, width], device)),
                modulation: LinearNorm::new([2 * width, width], device),
                tested: vec![conv([inputs, width]), conv([width; 2])],
                boxes: LinearNorm::new([TESTED[level].bins.pow(2) * width, width], device),
            }
        };
        Self { branches: (0..2).map(branch).collect(), output: Linear::new([2 * width, 1], true, device) }
    }

    /// For each branch, a factor on each channel for each of the reference frames, from their `layers` and `rects`.
    pub fn modulation(&self, layers: [Tensor<4>; 2], rects: &[Rect], pass: &mut Pass) -> Vec<Tensor<2>> {
        let summarise = |((branch, maps), pooling): ((&Branch, Tensor<4>), Pooling)| {
            let maps = branch.reference.forward(maps, pass);
            let (dims, blend) = (maps.dims(), pooling.blend(maps.dims(), rects.iter().copied().enumerate(), false));
            let bins = sparse::blend(as_rows(maps), &blend).reshape([dims[0], pooling.bins.pow(2) * dims[3]]);
            widened(branch.summary.iter().fold(bins, |bins, layer| layer.forward(bins, pass)))
        };
        let joined = sparse::join(self.branches.iter().zip(layers).zip(REFERENCE).map(summarise).collect());
        self.branches.iter().map(|branch| widened(branch.modulation.forward(joined.clone(), pass))).collect()
    }

    /// The maps that boxes are tested on, from the trunk's second and third layer.
    pub fn maps(&self, layers: [Tensor<4>; 2], pass: &mut Pass) -> Vec<Tensor<4>> {
        self.branches.iter().zip(layers).map(|(branch, maps)| chain(&branch.tested, maps, pass)).collect()
    }

    /// The modulated bins of `boxes` on a branch's `maps`, a row for each box or for each of its five kinds.
    fn pooled(
        level: usize,
        maps: &[Tensor<4>],
        modulation: &[Tensor<2>],
        boxes: &[(usize, Rect)],
        with_slopes: bool,
    ) -> Tensor<2> {
        let (blend, [sequences, channels]) =
            (TESTED[level].blend(maps[level].dims(), boxes.iter().copied(), with_slopes), modulation[level].dims());
        let bins = widened(sparse::blend(as_rows(maps[level].clone()), &blend));
        let (rows, each) = (bins.dims()[0], TESTED[level].bins.pow(2));
        (bins.reshape([sequences, rows / sequences, channels]) * modulation[level].clone().unsqueeze_dim(1))
            .reshape([rows / each, each * channels])
    }

    /// Twice the IoU less one, `[boxes, 1]`, for `boxes` with the places of their maps. Each sequence has as many.
    pub fn predict(
        &self,
        maps: &[Tensor<4>],
        modulation: &[Tensor<2>],
        boxes: &[(usize, Rect)],
        pass: &mut Pass,
    ) -> Tensor<2> {
        let hidden = |(level, branch): (usize, &Branch)| {
            branch.boxes.forward(Self::pooled(level, maps, modulation, boxes, false), pass)
        };
        self.output.forward(sparse::join(self.branches.iter().enumerate().map(hidden).collect()))
    }

    /// For one sequence outside training: `[boxes, 5]` of that, and its derivatives by each box's x, y, width and height.
    pub fn predict_with_slopes(
        &self,
        maps: &[Tensor<4>],
        modulation: &[Tensor<2>],
        boxes: &[(usize, Rect)],
        pass: &mut Pass,
    ) -> Tensor<2> {
        let count = boxes.len();
        let (hidden, slopes) = self
            .branches
            .iter()
            .enumerate()
            .map(|(level, branch)| {
                // With the large weights on the left they are read where they lie, and only the few boxes are packed.
                let sums =
                    products(branch.boxes.weight.val(), Self::pooled(level, maps, modulation, boxes, true)).transpose();
                let width = sums.dims()[1];
                let sums = sums.reshape([count, 5, width]);
                let hidden = branch.boxes.norm.forward(sums.clone().narrow(1, 0, 1).reshape([count, width]), pass);
                let gains = hidden.clone().sign() * branch.boxes.norm.fixed_gain().unsqueeze();
                (hidden, (sums.narrow(1, 1, 4) * gains.unsqueeze_dim(1)).reshape([4 * count, width]))
            })
            .unzip();
        let slopes = products(sparse::join(slopes), self.output.weight.val()).reshape([count, 4]);
        sparse::join(vec![self.output.forward(sparse::join(hidden)), slopes])
    }
}
