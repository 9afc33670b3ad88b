//! The sparse trunk, which ends at an eighth of the grid with its planes stacked.

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use surefoot_ops::Pass;
use surefoot_ops::sparse::{self, Links, SparseTensor};

use super::voxels::WINDOWS;
use super::{TrunkConfig, Voxelised};
use crate::host;
use crate::layers::{NormTuning, RowNorm, SparseConv};

pub const SLOW_NORM: NormTuning = NormTuning { epsilon: 1e-3, momentum: 0.01 };

/// A sparse convolution, a norm and a ReLU.
#[derive(Module, Debug)]
pub struct Unit {
    conv: SparseConv,
    norm: RowNorm,
}

impl Unit {
    pub fn new(channels: [usize; 2], taps: usize, device: &Device) -> Self {
        Self { conv: SparseConv::new(channels, taps, device), norm: RowNorm::with_relu(channels[1], SLOW_NORM, device) }
    }

    pub fn forward(&self, rows: Tensor<2>, links: &Links, residual: Option<Tensor<2>>, pass: &mut Pass) -> Tensor<2> {
        self.conv.forward_normed(rows, links, &self.norm, residual, pass)
    }
}

#[derive(Module, Debug)]
struct Level {
    entry: Unit,
    /// In a residual trunk, each pair is a block.
    units: Vec<Unit>,
}

/// The trunk of both detectors, and all that PointContrast trains.
#[derive(Module, Debug)]
pub struct VoxelTrunk {
    levels: Vec<Level>,
    #[module(skip)]
    config: TrunkConfig,
}

/// What the trunk makes of a batch.
#[derive(Clone, Debug)]
pub struct TrunkOutputs {
    /// At strides 1, 2, 4, 8 and 8.
    pub levels: Vec<SparseTensor>,
    /// The occupied cells of the bird's-eye maps, `[cells, channels × planes]`.
    pub stacked: Tensor<2>,
}

impl TrunkConfig {
    /// The channels of each level.
    pub(super) fn channels(&self) -> [usize; 5] {
        [16, 32, 64, if self.residual { 128 } else { 64 }, 128].map(|published| self.scaled(published))
    }

    pub(super) fn stacked_channels(&self) -> usize {
        self.channels()[4] * self.planes()
    }
}

impl VoxelTrunk {
    pub(super) fn new(config: &TrunkConfig, device: &Device) -> Self {
        let (channels, depths) = (config.channels(), if config.residual { [4, 4, 4, 4, 0] } else { [1, 2, 2, 2, 0] });
        let level = |level: usize| {
            let (inputs, taps) =
                level.checked_sub(1).map_or((config.columns, 27), |last| (channels[last], WINDOWS[last].taps()));
            let units = (0..depths[level]).map(|_| Unit::new([channels[level]; 2], 27, device)).collect();
            Level { entry: Unit::new([inputs, channels[level]], taps, device), units }
        };
        Self { levels: (0..channels.len()).map(level).collect(), config: *config }
    }

    /// Its grid and its shape.
    pub fn config(&self) -> &TrunkConfig {
        &self.config
    }

    /// Every level's features, and the bird's-eye maps.
    pub fn forward(&self, voxels: &Voxelised, pass: &mut Pass, device: &Device) -> TrunkOutputs {
        let (mut rows, mut levels) = (host::rows(voxels.features.clone(), self.config.columns, device), Vec::new());
        for ((level, [entry, within]), sites) in self.levels.iter().zip(&voxels.links).zip(&voxels.levels) {
            rows = level.entry.forward(rows, entry, None, pass);
            let mut shortcut = None;
            for unit in &level.units {
                let residual = shortcut.take();
                shortcut = (self.config.residual && residual.is_none()).then(|| rows.clone());
                rows = unit.forward(rows, within, residual, pass);
            }
            levels.push(SparseTensor { sites: sites.clone(), features: rows.clone() });
        }
        let (slots, planes) = (sparse::blend(rows, &voxels.stacking), self.config.planes());
        let [count, channels] = slots.dims();
        let stacked = slots
            .reshape([count / planes, planes, channels])
            .swap_dims(1, 2)
            .reshape([count / planes, channels * planes]);
        TrunkOutputs { levels, stacked }
    }
}
