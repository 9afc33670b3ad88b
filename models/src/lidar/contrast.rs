//! PointContrast (Xie et al., 2020) as 3DTrans has it: a point's feature on the bird's-eye map should not depend on the view.

use burn::module::Module;
use burn::tensor::activation::relu;
use burn::tensor::{DType, Device, Tensor};
use rand::seq::index;
use surefoot_data::cloud::farthest_points;
use surefoot_data::random::Random;
use surefoot_ops::sparse::{self, Blend};
use surefoot_ops::{DeviceError, Pass};

use super::loss::gather;
use super::{Points, TrunkConfig, VoxelTrunk, Voxelised};
use crate::host::{self, weighted_sum};
use crate::layers::{products, randomise};

/// The most points of a frame that are paired, and that each view offers as negatives.
const PAIRED: usize = 2048;
const NEGATIVES: usize = 1024;
/// Pairs are drawn together to within this squared distance, and others pushed out to this distance.
const NEAR: f32 = 0.1;
const FAR: f32 = 1.4;

/// Two views of each of a batch's frames, and the points that are compared.
#[derive(Clone, Debug)]
pub struct Views {
    voxels: [Voxelised; 2],
    /// For each view: to the features of each frame's paired points, and then of its negatives.
    samplings: [Blend; 2],
    /// For each frame: the paired points, and each view's negatives.
    points: Vec<(Vec<u32>, [Vec<u32>; 2])>,
}

impl Views {
    /// In both views of one of the `frames`, a row is the same point, and there is at least one.
    pub fn new(frames: &[[Points; 2]], config: &TrunkConfig, is_training: bool, random: &mut Random) -> Self {
        let choose = |[first, _]: &[Points; 2]| {
            let count = first.positions.len();
            let negatives = [(); 2]
                .map(|()| index::sample(random, count, count.min(NEGATIVES)).iter().map(|row| row as u32).collect());
            (farthest_points(&first.positions, PAIRED), negatives)
        };
        let points: Vec<(Vec<u32>, [Vec<u32>; 2])> = frames.iter().map(choose).collect();
        let voxels = [0, 1].map(|view| Voxelised::new(frames.iter().map(|frame| &frame[view]), config, is_training));
        let samplings = [0, 1].map(|view| {
            let places = points.iter().enumerate().flat_map(|(frame, (paired, negatives))| {
                paired
                    .iter()
                    .chain(&negatives[view])
                    .map(move |row| (frame, frames[frame][view].positions[*row as usize]))
            });
            voxels[view].sampling(places)
        });
        Self { voxels, samplings, points }
    }
}

/// A trunk that learns without labels. A detector that starts from its weights takes the part `trunk`.
#[derive(Module, Debug)]
pub struct PointContrast {
    trunk: VoxelTrunk,
}

/// For each of `rows`, the nearest of `others`, through one matrix product and without a gradient.
fn nearest(rows: Tensor<2>, others: Tensor<2>) -> Result<Vec<usize>, DeviceError> {
    let others = others.without_autodiff();
    let halves = host::read(others.clone().square().sum_dim(1) / 2.0)?;
    let mut closeness = host::read(products(rows.without_autodiff(), others))?;
    let best = |own: &mut [f32]| {
        own.iter_mut().zip(&halves).for_each(|(product, half)| *product -= half);
        host::argmax(own)
    };
    Ok(closeness.chunks_mut(halves.len()).map(best).collect())
}

fn squared_distances(a: Tensor<2>, b: Tensor<2>) -> Tensor<2> {
    (a - b).square().sum_dim(1)
}

impl PointContrast {
    /// A model with random weights, which depend on `seed` alone.
    pub fn new(config: &TrunkConfig, seed: u64, device: &Device) -> Self {
        randomise(Self::blank(config, device), seed)
    }

    pub(super) fn blank(config: &TrunkConfig, device: &Device) -> Self {
        Self { trunk: VoxelTrunk::new(config, device) }
    }

    /// Its grid and its shape.
    pub fn config(&self) -> &TrunkConfig {
        self.trunk.config()
    }

    /// For each frame and view, the features of the paired points and of the negatives.
    fn features(&self, views: &Views, pass: &mut Pass, device: &Device) -> Vec<[[Tensor<2>; 2]; 2]> {
        let all = [0, 1].map(|view| {
            sparse::blend(self.trunk.forward(&views.voxels[view], pass, device).stacked, &views.samplings[view])
                .cast(DType::F32)
        });
        let mut start = 0;
        let of_frame = |(paired, negatives): &(Vec<u32>, [Vec<u32>; 2])| {
            let runs = [paired.len(), negatives[0].len()].map(|count| (start, count, start += count));
            all.clone().map(|features| runs.map(|(start, count, ())| features.clone().narrow(0, start, count)))
        };
        views.points.iter().map(of_frame).collect()
    }

    /// The named losses, as means over the frames: of pairs that are apart, and of each point's nearest negative.
    pub fn losses(
        &self,
        views: &Views,
        pass: &mut Pass,
        device: &Device,
    ) -> Result<Vec<(&'static str, Tensor<1>)>, DeviceError> {
        let (mut apart, mut close) = (Vec::new(), Vec::new());
        for (features, (paired, negatives)) in self.features(views, pass, device).into_iter().zip(&views.points) {
            apart.push(relu(squared_distances(features[0][0].clone(), features[1][0].clone()) - NEAR).mean());
            for (own, other) in [(0, 1), (1, 0)] {
                let (rows, others) = (features[own][0].clone(), features[other][1].clone());
                let hardest = nearest(rows.clone(), others.clone())?;
                let distances =
                    (squared_distances(rows, gather(others, hardest.iter().map(|row| *row as u32))) + 1e-7).sqrt();
                let counted = hardest.iter().zip(paired).map(|(negative, point)| negatives[other][*negative] != *point);
                close.push(weighted_sum(relu(FAR - distances).square(), host::averaging(counted, 0)));
            }
        }
        Ok([("positive", apart), ("negative", close)].map(|(name, terms)| (name, Tensor::cat(terms, 0).mean())).into())
    }

    /// Of the paired points in both views: those whose nearest feature in the other view is their own, and all.
    pub fn matches(&self, views: &Views, pass: &mut Pass, device: &Device) -> Result<[usize; 2], DeviceError> {
        let mut counts = [0; 2];
        for [[first, _], [second, _]] in self.features(views, pass, device) {
            for found in [nearest(first.clone(), second.clone())?, nearest(second, first)?] {
                counts = [
                    counts[0] + found.iter().enumerate().filter(|(own, found)| own == *found).count(),
                    counts[1] + found.len(),
                ];
            }
        }
        Ok(counts)
    }
}
