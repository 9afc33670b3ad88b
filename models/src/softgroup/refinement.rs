//! The second half of the network: each proposal in a small grid of its own.

use burn::module::Module;
use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor};
use surefoot_data::cloud::{Point, bounds};
use surefoot_ops::Pass;
use surefoot_ops::sparse::{self, Blend, Site, Voxels};

use super::unet::{Pyramid, UNet};
use super::{Proposal, SoftGroup};
use crate::layers::Linear;

/// Cells along each axis of a proposal's grid.
const GRID: u32 = 20;
const LEVELS: usize = 2;

#[derive(Module, Debug)]
pub struct Refinement {
    unet: UNet,
    hidden: Linear,
    output: Linear,
    classes: Linear,
    overlaps: Linear,
}

impl Refinement {
    pub fn new(channels: usize, outputs: usize, device: &Device) -> Self {
        let [hidden, output, classes, overlaps] =
            [channels, outputs, outputs, outputs].map(|width| Linear::new([channels, width], true, device));
        Self { unet: UNet::new(channels, LEVELS, device), hidden, output, classes, overlaps }
    }
}

/// What the refinement makes of proposals. Its channels are the classes with instances, and then one for none.
#[derive(Clone, Debug)]
pub struct Refined {
    /// `[proposals, channels]`.
    pub class_logits: Tensor<2>,
    /// `[proposals, channels]`: the IoU that each mask is expected to have with the truth.
    pub overlaps: Tensor<2>,
    /// `[cells, channels]`.
    pub mask_logits: Tensor<2>,
    /// For each proposal, the cell of each of its members.
    pub cells: Vec<Vec<u32>>,
}

/// The cell of each of `members` in their own grid, in which a voxel is no smaller than in the scene's.
fn cells(members: &[u32], positions: &[Point], voxel: f64, shift: [f32; 3]) -> impl Iterator<Item = [u32; 3]> {
    let places = members.iter().map(|member| positions[*member as usize]);
    let ([low, high], side) = (bounds(places.clone()).unwrap_or_default(), GRID as f32);
    let longest = (0..3).map(|axis| (high[axis] - low[axis]) / side).fold(0.0, f32::max);
    // Just short of the grid, however large the proposal is.
    let scale = (longest.recip() - 0.01).max(0.99 / longest).min(voxel.recip() as f32);
    let start = [0, 1, 2].map(|axis| {
        low[axis] * scale - (side - (high[axis] * scale - low[axis] * scale) - 0.001).max(0.0) * shift[axis]
    });
    places.map(move |place| [0, 1, 2].map(|axis| ((place[axis] * scale - start[axis]) as u32).min(GRID - 1)))
}

impl SoftGroup {
    /// Refines from 1 to [`Site::MAX_SAMPLES`] `proposals` of points at `positions`, which have these `rows` of `features`.
    ///
    /// A `shift` from 0 to 1 moves each proposal through the room that its grid leaves.
    pub fn refine(
        &self,
        features: Tensor<2>,
        rows: &[u32],
        positions: &[Point],
        proposals: &[Proposal],
        shift: [f32; 3],
        pass: &mut Pass,
    ) -> Refined {
        let (Refinement { unet, hidden, output, classes, overlaps }, voxel) = (&self.refinement, self.config().voxel);
        let sites = proposals.iter().enumerate().flat_map(|(sample, members)| {
            cells(members, positions, voxel, shift).map(move |cell| Site::new(sample, cell))
        });
        let (voxels, sources): (_, Vec<u32>) = (
            Voxels::group(sites, [GRID; 3]),
            proposals.iter().flatten().map(|member| rows[*member as usize]).collect(),
        );
        let means = Blend::means(
            features.dims()[0],
            voxels.members().map(|entries| entries.iter().map(|entry| sources[*entry as usize])),
        );
        let refined = unet.forward(sparse::blend(features, &means), &Pyramid::new(&voxels.sites, LEVELS), pass);

        let own = (0..proposals.len()).map(|sample| voxels.sites.of_sample(sample).map(|cell| cell as u32));
        let pooled = sparse::blend(refined.clone(), &Blend::means(voxels.sites.list().len(), own));
        let mut cells = voxels.of_points().into_iter();
        Refined {
            class_logits: classes.forward(pooled.clone()),
            overlaps: overlaps.forward(pooled),
            mask_logits: output.forward(relu(hidden.forward(refined))),
            cells: proposals.iter().map(|members| cells.by_ref().take(members.len()).collect()).collect(),
        }
    }
}
