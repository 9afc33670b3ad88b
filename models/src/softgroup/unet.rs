//! The sparse U-Net of pre-activation blocks.

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use surefoot_ops::Pass;
use surefoot_ops::sparse::{Links, Sites, Window, join};

use crate::layers::{Linear, NormTuning, RowNorm, SparseConv};

const HALVING: Window = Window::cube(2, 2, 0);

pub fn norm(width: usize, device: &Device) -> RowNorm {
    RowNorm::with_relu(width, NormTuning { epsilon: 1e-4, momentum: 0.1 }, device)
}

/// The neighbour tables of every resolution, finest first.
#[derive(Clone, Debug)]
pub struct Pyramid {
    pub within: Vec<Links>,
    down: Vec<Links>,
}

impl Pyramid {
    pub fn new(sites: &Sites, levels: usize) -> Self {
        let (mut sites, mut pyramid) = (sites.clone(), Self { within: vec![sites.submanifold()], down: Vec::new() });
        for _ in 1..levels {
            let down;
            (sites, down) = sites.strided(HALVING);
            pyramid.down.push(down.prepared());
            pyramid.within.push(sites.submanifold());
        }
        pyramid
    }
}

/// A norm, a ReLU and a convolution.
#[derive(Module, Debug)]
struct Unit {
    norm: RowNorm,
    conv: SparseConv,
}

impl Unit {
    fn new(channels: [usize; 2], taps: usize, device: &Device) -> Self {
        Self { norm: norm(channels[0], device), conv: SparseConv::new(channels, taps, device) }
    }

    fn forward(&self, rows: Tensor<2>, links: &Links, pass: &mut Pass) -> Tensor<2> {
        self.conv.forward(self.norm.forward(rows, pass), links, pass)
    }
}

#[derive(Module, Debug)]
struct Block {
    first: Unit,
    second: Unit,
    shortcut: Option<Linear>,
}

impl Block {
    fn new([inputs, outputs]: [usize; 2], device: &Device) -> Self {
        Self {
            first: Unit::new([inputs, outputs], 27, device),
            second: Unit::new([outputs; 2], 27, device),
            shortcut: (inputs != outputs).then(|| Linear::new([inputs, outputs], false, device)),
        }
    }

    fn forward(&self, rows: Tensor<2>, links: &Links, pass: &mut Pass) -> Tensor<2> {
        let body = self.second.forward(self.first.forward(rows.clone(), links, pass), links, pass);
        let shortcut = self.shortcut.iter().fold(rows, |rows, linear| linear.forward(rows)).cast(body.dtype());
        body + shortcut
    }
}

/// The way to the next resolution and back.
#[derive(Module, Debug)]
struct Detour {
    down: Unit,
    up: Unit,
    tail: Vec<Block>,
}

#[derive(Module, Debug)]
pub struct UNet {
    /// Two blocks for each level.
    blocks: Vec<Vec<Block>>,
    detours: Vec<Detour>,
    norm: RowNorm,
}

impl UNet {
    pub fn new(channels: usize, levels: usize, device: &Device) -> Self {
        let pair = |inputs, width| vec![Block::new([inputs, width], device), Block::new([width; 2], device)];
        let detour = |width: usize| Detour {
            down: Unit::new([width, width + channels], HALVING.taps(), device),
            up: Unit::new([width + channels, width], HALVING.taps(), device),
            tail: pair(2 * width, width),
        };
        Self {
            blocks: (1..=levels).map(|level| pair(level * channels, level * channels)).collect(),
            detours: (1..levels).map(|level| detour(level * channels)).collect(),
            norm: norm(channels, device),
        }
    }

    /// `[voxels, channels]` to the same, after a last norm and ReLU.
    pub fn forward(&self, rows: Tensor<2>, pyramid: &Pyramid, pass: &mut Pass) -> Tensor<2> {
        self.norm.forward(self.level(0, rows, pyramid, pass), pass)
    }

    fn level(&self, level: usize, rows: Tensor<2>, pyramid: &Pyramid, pass: &mut Pass) -> Tensor<2> {
        let through = |blocks: &[Block], rows, pass: &mut Pass| {
            blocks.iter().fold(rows, |rows, block| block.forward(rows, &pyramid.within[level], pass))
        };
        let skip = through(&self.blocks[level], rows, pass);
        let (Some(detour), Some(links)) = (self.detours.get(level), pyramid.down.get(level)) else { return skip };
        if skip.dims()[0] == 0 {
            return skip;
        }
        let coarse = self.level(level + 1, detour.down.forward(skip.clone(), links, pass), pyramid, pass);
        let joined = join(vec![skip, detour.up.forward(coarse, &links.reversed(), pass)]);
        through(&detour.tail, joined, pass)
    }
}
