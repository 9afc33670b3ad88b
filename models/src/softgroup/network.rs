//! The network and its two point heads.

use std::sync::Arc;

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use surefoot_ops::{Pass, sparse};

use super::refinement::Refinement;
use super::unet::{Pyramid, UNet, norm};
use super::{Batch, SoftGroupConfig};
use crate::host;
use crate::layers::{Linear, RowNorm, SparseConv, draw, fan_in, normal, uniform};

#[derive(Module, Debug)]
struct Trunk {
    stem: SparseConv,
    unet: UNet,
}

#[derive(Module, Debug)]
struct PointHead {
    hidden: Linear,
    norm: RowNorm,
    output: Linear,
}

impl PointHead {
    fn new(channels: usize, outputs: usize, device: &Device) -> Self {
        let [hidden, output] = [channels, outputs].map(|width| Linear::new([channels, width], true, device));
        Self { hidden, norm: norm(channels, device), output }
    }

    fn forward(&self, rows: Tensor<2>, pass: &mut Pass) -> Tensor<2> {
        self.output.forward(self.norm.forward(self.hidden.forward(rows), pass))
    }
}

#[derive(Module, Debug)]
struct PointHeads {
    classes: PointHead,
    offsets: PointHead,
}

/// The model. Its parts are `trunk`, `points` and `refinement`.
#[derive(Module, Debug)]
pub struct SoftGroup {
    trunk: Trunk,
    points: PointHeads,
    pub(super) refinement: Refinement,
    #[module(skip)]
    config: Arc<SoftGroupConfig>,
}

/// What the first half of the network makes of a batch.
#[derive(Clone, Debug)]
pub struct PointOutputs {
    /// `[voxels, channels]`.
    pub features: Tensor<2>,
    /// `[points, classes]`.
    pub logits: Tensor<2>,
    /// `[points, 3]`, in metres.
    pub offsets: Tensor<2>,
}

impl SoftGroupConfig {
    /// A model with random weights, which depend on `seed` alone.
    pub fn init(&self, seed: u64, device: &Device) -> SoftGroup {
        draw(self.init_blank(device), seed, |parameter, random| {
            let is = |layer: &str| parameter.path.ends_with(&format!(".{layer}.weight"));
            Some(match parameter.shape.len() {
                1 => return None,
                _ if is("output") || is("classes") || is("overlaps") => normal(parameter, 0.01, random),
                _ if is("hidden") => uniform(parameter, (3.0 / fan_in(parameter)).sqrt(), random),
                _ => uniform(parameter, fan_in(parameter).sqrt().recip(), random),
            })
        })
    }

    pub(super) fn init_blank(&self, device: &Device) -> SoftGroup {
        let channels = self.channels;
        SoftGroup {
            trunk: Trunk {
                stem: SparseConv::new([self.inputs.width(), channels], 27, device),
                unet: UNet::new(channels, self.levels, device),
            },
            points: PointHeads {
                classes: PointHead::new(channels, self.classes.len(), device),
                offsets: PointHead::new(channels, 3, device),
            },
            refinement: Refinement::new(channels, self.instance_classes().len() + 1, device),
            config: Arc::new(self.clone()),
        }
    }
}

impl SoftGroup {
    /// Its architecture, classes and preprocessing.
    pub fn config(&self) -> &SoftGroupConfig {
        &self.config
    }

    /// The same weights with settings that `change` has given other values, such as thresholds. It must keep their shapes.
    pub fn reconfigured(mut self, change: impl FnOnce(&mut SoftGroupConfig)) -> Self {
        change(Arc::make_mut(&mut self.config));
        self
    }

    /// The trunk and the point heads on a `batch`.
    pub fn forward(&self, batch: &Batch, pass: &mut Pass, device: &Device) -> PointOutputs {
        let features = self.features(batch.inputs.clone(), &batch.pyramid, pass, device);
        // On points and not on voxels, since the heads' norms count each point.
        let (logits, offsets) = self.heads(sparse::blend(features.clone(), &batch.copies), pass);
        PointOutputs { features, logits, offsets }
    }

    /// From `[voxels, inputs]` to `[voxels, channels]`.
    pub(super) fn features(&self, inputs: Vec<f32>, pyramid: &Pyramid, pass: &mut Pass, device: &Device) -> Tensor<2> {
        let inputs = host::rows(inputs, self.config.inputs.width(), device);
        self.trunk.unet.forward(self.trunk.stem.forward(inputs, &pyramid.within[0], pass), pyramid, pass)
    }

    /// The class logits and the offsets of each row of `features`.
    pub(super) fn heads(&self, features: Tensor<2>, pass: &mut Pass) -> (Tensor<2>, Tensor<2>) {
        let logits = self.points.classes.forward(features.clone(), pass);
        (logits, self.points.offsets.forward(features, pass) * self.config.offset_unit())
    }
}
