//! The second stage: a grid of points in each proposal gathers from the keypoints, and gives it a score and a better box.

use burn::module::Module;
use burn::tensor::{DType, Device, Tensor};
use rand::RngExt;
use surefoot_data::cloud::{Cuboid, Point};
use surefoot_data::random::Random;
use surefoot_ops::Pass;

use super::pool::{Pool, PoolConfig};
use super::search::Search;
use super::{Keypoints, Kind, PvRcnnConfig};
use crate::host;
use crate::layers::{Linear, LinearNorm};

/// Points along each side of a proposal.
const SIDE: usize = 6;
pub const GRID_POINTS: usize = SIDE * SIDE * SIDE;
const DROPOUT: f64 = 0.3;

/// Two layers with a dropout between them.
#[derive(Module, Debug)]
struct Pair {
    first: LinearNorm,
    second: LinearNorm,
}

impl Pair {
    fn new([inputs, width]: [usize; 2], device: &Device) -> Self {
        Self { first: LinearNorm::new([inputs, width], device), second: LinearNorm::new([width; 2], device) }
    }

    fn forward(&self, rows: Tensor<2>, random: Option<&mut Random>, pass: &mut Pass) -> Tensor<2> {
        let mut rows = self.first.forward(rows, pass);
        if let (Some(random), [count, width]) = (random, rows.dims()) {
            let kept = (0..count * width)
                .map(|_| if random.random_bool(DROPOUT) { 0.0 } else { 1.0 / (1.0 - DROPOUT) as f32 });
            let kept = host::rows(kept.collect(), width, &rows.device().without_autodiff());
            rows = rows.cast(DType::F32) * kept;
        }
        self.second.forward(rows, pass)
    }
}

#[derive(Module, Debug)]
pub struct RoiNetwork {
    pool: Pool,
    shared: Pair,
    scoring: Pair,
    score: Linear,
    refining: Pair,
    code: Linear,
}

/// What the second stage makes of a batch's proposals, frame after frame.
#[derive(Clone, Debug)]
pub struct RoiOutputs {
    /// `[proposals × 216, channels]`.
    pub pooled: Tensor<2>,
    /// `[proposals, 1]`.
    pub logits: Tensor<2>,
    /// `[proposals, 7]`: the better box as it differs from the proposal, in that one's own frame.
    pub codes: Tensor<2>,
}

fn grid(proposal: &Cuboid) -> impl Iterator<Item = Point> + use<> {
    let (to_scene, size) = (proposal.to_scene(), proposal.size);
    (0..GRID_POINTS).map(move |point| {
        let steps = [point / SIDE / SIDE, point / SIDE % SIDE, point % SIDE];
        to_scene([0, 1, 2].map(|axis| (steps[axis] as f32 + 0.5) / SIDE as f32 * size[axis] - size[axis] / 2.0))
    })
}

impl RoiNetwork {
    pub fn new(config: &PvRcnnConfig, device: &Device) -> Self {
        let (inputs, [cell, hidden, width]) =
            (config.keypoint_channels(), [32, 64, 256].map(|published| config.trunk.scaled(published)));
        let balls = PoolConfig::balls([(0.8, 16), (1.6, 16)], inputs, hidden);
        let pool = match config.kind {
            Kind::Pvrcnn => balls,
            Kind::PvrcnnPlus => PoolConfig {
                searches: [0.8, 1.6].map(|reach| Search::Choosing(3, reach)),
                reduced: inputs / 3,
                cell,
                ..balls
            },
        };
        Self {
            pool: Pool::new(pool, device),
            shared: Pair::new([GRID_POINTS * pool.outputs, width], device),
            scoring: Pair::new([width; 2], device),
            score: Linear::new([width, 1], true, device),
            refining: Pair::new([width; 2], device),
            code: Linear::new([width, 7], true, device),
        }
    }

    /// For each frame's `proposals`, of which there is at least one in all. `random` numbers turn the dropouts on.
    pub fn forward(
        &self,
        features: Tensor<2>,
        keypoints: &Keypoints,
        proposals: &[Vec<Cuboid>],
        mut random: Option<&mut Random>,
        pass: &mut Pass,
    ) -> RoiOutputs {
        let queries: Vec<Vec<Point>> = proposals.iter().map(|own| own.iter().flat_map(grid).collect()).collect();
        let found = self.pool.config.find(&queries, &keypoints.supports(), features.dims()[0]);
        let pooled = self.pool.forward(features, &found, &queries, pass);
        let [rows, channels] = pooled.dims();
        let shared = self.shared.forward(
            pooled.clone().reshape([rows / GRID_POINTS, GRID_POINTS * channels]),
            random.as_deref_mut(),
            pass,
        );
        RoiOutputs {
            pooled,
            logits: self.score.forward(self.scoring.forward(shared.clone(), random.as_deref_mut(), pass)),
            codes: self.code.forward(self.refining.forward(shared, random, pass)),
        }
    }
}
