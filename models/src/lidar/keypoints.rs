//! The keypoints of a batch, and the features that they gather from every level.

use burn::module::Module;
use burn::tensor::activation::sigmoid;
use burn::tensor::{DType, Device, Tensor};
use rayon::prelude::*;
use surefoot_data::cloud::{Columns, Cuboid, Point, farthest_by_sector, farthest_points, near_cuboids};
use surefoot_data::lidar::Object;
use surefoot_ops::Pass;
use surefoot_ops::sparse::{self, Blend};

use super::loss::{ALPHA, Focal};
use super::pool::{Pool, PoolConfig};
use super::search::{Found, Search, Support};
use super::{Kind, Points, PvRcnnConfig, TrunkOutputs, Voxelised};
use crate::host;
use crate::layers::{Linear, LinearNorm};

/// How far from a proposal PV-RCNN++ takes keypoints.
const SAMPLED_MARGIN: f32 = 1.6;

/// Something that keypoints gather from.
struct Source {
    /// A level of the trunk, or else the raw points.
    level: Option<usize>,
    pool: PoolConfig,
    /// How far from a proposal PV-RCNN++ takes its points.
    margin: f32,
}

fn sources(config: &PvRcnnConfig) -> Vec<Source> {
    let (trunk, is_plus) = (config.trunk, config.kind == Kind::PvrcnnPlus);
    let inputs = |level: Option<usize>| level.map_or(trunk.columns - 3, |level| trunk.channels()[level]);
    let balls = |level, searches, hidden| Source {
        level,
        pool: PoolConfig::balls(searches, inputs(level), trunk.scaled(hidden)),
        margin: 0.0,
    };
    let cubes = |level: Option<usize>, searches: [(usize, f32); 2], widths: [usize; 2], margin| {
        let ([hidden, outputs], cell) = (widths.map(|width| trunk.scaled(width)), trunk.scaled(32));
        let searches = searches.map(|(side, reach)| Search::Interpolating(side, reach));
        let pool = PoolConfig {
            searches,
            inputs: inputs(level),
            reduced: level.map_or(inputs(None), |_| cell),
            cell,
            hidden,
            outputs,
        };
        Source { level, pool, margin }
    };
    if is_plus {
        return vec![
            cubes(None, [(2, 0.2), (3, 0.4)], [32, 32], 2.4),
            cubes(Some(2), [(3, 1.2), (3, 2.4)], [64, 128], 4.0),
            cubes(Some(3), [(3, 2.4), (3, 4.8)], [64, 128], 6.4),
        ];
    }
    let all = [
        balls(None, [(0.4, 16), (0.8, 16)], 16),
        balls(Some(0), [(0.4, 16), (0.8, 16)], 16),
        balls(Some(1), [(0.8, 16), (1.2, 32)], 32),
        balls(Some(2), [(1.2, 16), (2.4, 32)], 64),
        balls(Some(3), [(2.4, 16), (4.8, 32)], 64),
    ];
    all.into_iter().filter(|source| config.fine_levels || !matches!(source.level, Some(0 | 1))).collect()
}

fn select<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter().map(|row| values[*row as usize]).collect()
}

/// The keypoints of a batch, with all that they gather.
#[derive(Clone, Debug)]
pub struct Keypoints {
    /// For each frame, their rows among its points.
    pub rows: Vec<Vec<u32>>,
    pub(super) positions: Vec<Vec<Point>>,
    sampling: Blend,
    found: Vec<[Found; 2]>,
    /// `[points, columns − 3]`.
    raw_features: Vec<f32>,
}

impl Keypoints {
    /// Chooses them among the `points` of each frame: all over it, or near its `proposals` if it has a list of those.
    pub fn choose(
        points: &[&Points],
        voxels: &Voxelised,
        proposals: Option<&[Vec<Cuboid>]>,
        config: &PvRcnnConfig,
    ) -> Self {
        let of_frame = |(frame, points): (usize, &&Points)| match proposals {
            None => farthest_points(&points.positions, config.keypoints)
                .into_iter()
                .cycle()
                .take(config.keypoints)
                .collect(),
            Some(proposals) => {
                let mut near = near_cuboids(&points.positions, &proposals[frame], SAMPLED_MARGIN);
                near.extend((near.is_empty() && !points.positions.is_empty()).then_some(0));
                select(&near, &farthest_by_sector(&select(&points.positions, &near), config.keypoints))
            }
        };
        let rows: Vec<Vec<u32>> = points.par_iter().enumerate().map(of_frame).collect();
        let positions: Vec<Vec<Point>> =
            points.iter().zip(&rows).map(|(points, rows)| select(&points.positions, rows)).collect();
        let before = |frame: usize| points[..frame].iter().map(|points| points.positions.len() as u32).sum::<u32>();
        let find = |Source { level, pool, margin }: Source| {
            let support = |frame: usize| -> Support {
                let raw = || (points[frame].positions.clone(), (before(frame)..before(frame + 1)).collect());
                let (places, rows) = level.map_or_else(raw, |level| voxels.centres(level, frame));
                let Some(near) = proposals.map(|proposals| near_cuboids(&places, &proposals[frame], margin)) else {
                    return (places, rows);
                };
                (select(&places, &near), select(&rows, &near))
            };
            let count = level.map_or(before(points.len()) as usize, |level| voxels.levels[level].list().len());
            pool.find(&positions, &(0..points.len()).map(support).collect::<Vec<_>>(), count)
        };
        Self {
            rows,
            sampling: voxels.sampling(
                positions.iter().enumerate().flat_map(|(frame, own)| own.iter().map(move |place| (frame, *place))),
            ),
            found: sources(config).into_par_iter().map(find).collect(),
            raw_features: points.iter().flat_map(|points| &points.features).copied().collect(),
            positions,
        }
    }

    /// Each frame's keypoints, as the proposals' grids gather from them.
    pub(super) fn supports(&self) -> Vec<Support> {
        let mut rows = 0..;
        self.positions.iter().map(|own| (own.clone(), rows.by_ref().take(own.len()).collect())).collect()
    }

    /// The loss of their `logits` as lying in the `objects` of their frames. Those just outside one are ignored.
    pub fn loss(&self, logits: Tensor<2>, objects: &[&[Object]]) -> Tensor<1> {
        let of_frame = |(positions, objects): (&Vec<Point>, &&[Object])| {
            let columns = Columns::new(positions, 1.0);
            let [inside, near] = [0.0, 0.2].map(|more| {
                let grown = objects
                    .iter()
                    .map(|object| Cuboid { size: object.cuboid.size.map(|side| side + more), ..object.cuboid });
                columns.holders(&grown.collect::<Vec<_>>(), 1e-5)
            });
            inside.into_iter().zip(near).map(|(inside, near)| (inside.is_some(), near.is_some()))
        };
        let places: Vec<(bool, bool)> = self.positions.iter().zip(objects).flat_map(of_frame).collect();
        let weight = 1.0 / places.iter().filter(|(is_inside, _)| *is_inside).count().max(1) as f32;
        let negatives = places.iter().map(|(_, is_near)| if *is_near { 0.0 } else { (1.0 - ALPHA) * weight }).collect();
        let mut focal = Focal { negatives, positives: Vec::new() };
        (0..places.len()).filter(|place| places[*place].0).for_each(|place| focal.affirm(place, ALPHA * weight));
        focal.loss(logits)
    }
}

/// What the keypoints of a batch have gathered, frame after frame.
#[derive(Clone, Debug)]
pub struct KeypointOutputs {
    /// The features from the map, the raw points and the levels, side by side.
    pub joined: Tensor<2>,
    /// The same after one layer.
    pub fused: Tensor<2>,
    /// `[keypoints, 1]`: whether each lies in an object.
    pub logits: Tensor<2>,
}

impl KeypointOutputs {
    /// The fused features, with those off objects faded.
    pub(super) fn weighted(&self) -> Tensor<2> {
        self.fused.clone() * sigmoid(self.logits.clone())
    }
}

#[derive(Module, Debug)]
pub struct KeypointNetwork {
    pools: Vec<Pool>,
    fusion: LinearNorm,
    hidden: Vec<LinearNorm>,
    output: Linear,
}

impl PvRcnnConfig {
    /// The channels that a keypoint ends with. PV-RCNN++ has three times what its last pool reduces them to.
    pub(super) fn keypoint_channels(&self) -> usize {
        if self.kind == Kind::PvrcnnPlus { 3 * self.trunk.scaled(30) } else { self.trunk.scaled(128) }
    }
}

impl KeypointNetwork {
    pub fn new(config: &PvRcnnConfig, device: &Device) -> Self {
        let (sources, hidden) = (sources(config), config.trunk.scaled(256));
        let joined = config.trunk.stacked_channels() + sources.iter().map(|source| source.pool.outputs).sum::<usize>();
        Self {
            pools: sources.iter().map(|source| Pool::new(source.pool, device)).collect(),
            fusion: LinearNorm::new([joined, config.keypoint_channels()], device),
            hidden: [joined, hidden].map(|inputs| LinearNorm::new([inputs, hidden], device)).into(),
            output: Linear::new([hidden, 1], true, device),
        }
    }

    pub fn forward(
        &self,
        keypoints: &Keypoints,
        trunk: &TrunkOutputs,
        config: &PvRcnnConfig,
        pass: &mut Pass,
    ) -> KeypointOutputs {
        let raw = host::rows(
            keypoints.raw_features.clone(),
            config.trunk.columns - 3,
            &trunk.stacked.device().without_autodiff(),
        );
        let mut parts = vec![sparse::blend(trunk.stacked.clone(), &keypoints.sampling).cast(DType::F32)];
        for ((pool, found), source) in self.pools.iter().zip(&keypoints.found).zip(sources(config)) {
            let features = source.level.map_or(&raw, |level| &trunk.levels[level].features);
            parts.push(pool.forward(features.clone(), found, &keypoints.positions, pass));
        }
        let joined = sparse::join(parts);
        let logits =
            self.output.forward(self.hidden.iter().fold(joined.clone(), |rows, layer| layer.forward(rows, pass)));
        KeypointOutputs { fused: self.fusion.forward(joined.clone(), pass).cast(DType::F32), joined, logits }
    }
}
