//! A whole tracker, and its pass over a batch of clips.

use std::sync::Arc;

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use surefoot_data::Rect;
use surefoot_ops::Pass;

use super::classifier::{Classifier, distances};
use super::masks::{MaskNetwork, ScoreEncoder, learn};
use super::overlap::IouNet;
use super::{Kind, TrackerConfig};
use crate::host;
use crate::layers::{draw, fan_in, normal};
use crate::trunk::Trunk;

/// DiMP's parts are `trunk`, `classifier` and `overlap`, and LWL's `trunk` and `masks`. RTS adds `classifier` and `scores`.
#[derive(Module, Debug)]
pub struct Tracker {
    trunk: Trunk,
    pub(super) classifier: Option<Classifier>,
    pub(super) overlap: Option<IouNet>,
    pub(super) masks: Option<MaskNetwork>,
    pub(super) scores: Option<ScoreEncoder>,
    #[module(skip)]
    config: Arc<TrackerConfig>,
}

/// The frames of a batch that the filters learn from, or those that they are tested on.
#[derive(Clone, Debug)]
pub struct Side {
    /// `[frames, height, width, 3]`, normalised.
    pub images: Tensor<4>,
    /// The target in each.
    pub rects: Vec<Rect>,
    /// For a mask model, 1 at each of their pixels that is the target's.
    pub masks: Vec<u8>,
}

/// A batch for training. Every sequence has as many frames on each side.
#[derive(Clone, Debug)]
pub struct Clips {
    /// Their number.
    pub sequences: usize,
    /// What the filters learn from.
    pub train: Side,
    /// What they are tested on.
    pub test: Side,
    /// For DiMP, as many boxes in each test frame, with their IoUs.
    pub proposals: Vec<(Rect, f32)>,
    /// The deviation of the Gaussian labels, in cells.
    pub deviation: f32,
}

/// How much of a mask model a training pass takes in. DiMP always runs whole, on the batch's statistics.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    /// Whether RTS runs its instance branch, and then keeps its decoder's statistics. Otherwise it is LWL.
    pub instances: bool,
    /// Whether the trunk keeps its statistics, as one that was trained before should.
    pub fixed_trunk: bool,
}

/// What a tracker makes of the test frames of some clips.
#[derive(Clone, Debug, Default)]
pub struct Outputs {
    /// The scores of the first filter and after each step, `[sequences, frames × places]`.
    pub scores: Vec<Tensor<2>>,
    /// The labels of those places.
    pub labels: Vec<f32>,
    pub(super) score_columns: usize,
    /// `[proposals, 1]`.
    pub overlaps: Option<Tensor<2>>,
    /// The logits of the masks, `[frames, pixels]`.
    pub masks: Option<Tensor<2>>,
}

impl TrackerConfig {
    /// A model with random weights, which depend on `seed` alone.
    pub fn init(&self, seed: u64, device: &Device) -> Tracker {
        draw(self.init_blank(device), seed, |parameter, random| {
            let by_outputs = || (2.0 * parameter.shape[3] as f32 / parameter.count() as f32).sqrt();
            Some(match parameter.path.as_str() {
                "masks.weights.bias" => vec![1.0; parameter.count()],
                "masks.weights.weight" => return None,
                _ if parameter.shape.len() == 1 => return None,
                _ if parameter.is_in("overlap") => normal(parameter, (2.0 / fan_in(parameter)).sqrt(), random),
                // With less, its masks start out flat, which is a corner of the Lovász loss that training is slow to leave.
                _ if parameter.is_in("masks.decoder") => normal(parameter, (1.5 / fan_in(parameter)).sqrt(), random),
                _ => normal(parameter, by_outputs(), random),
            })
        })
    }

    pub(super) fn init_blank(&self, device: &Device) -> Tracker {
        let (is_dimp, trunk) = (self.kind == Kind::Dimp, self.trunk.init(device));
        Tracker {
            trunk: if is_dimp {
                trunk.without_last_stage()
            } else if self.compat {
                trunk.with_early_strides()
            } else {
                trunk
            },
            classifier: (self.kind != Kind::Lwl).then(|| Classifier::new(self, device)),
            overlap: is_dimp.then(|| IouNet::new(self, device)),
            masks: (!is_dimp).then(|| MaskNetwork::new(self, device)),
            scores: ScoreEncoder::new(self, device),
            config: Arc::new(self.clone()),
        }
    }
}

impl Tracker {
    /// Its architecture, preprocessing and way of tracking.
    pub fn config(&self) -> &TrackerConfig {
        &self.config
    }

    /// The same weights with settings that `change` has given other values, such as thresholds. It must keep their shapes.
    pub fn reconfigured(mut self, change: impl FnOnce(&mut TrackerConfig)) -> Self {
        change(Arc::make_mut(&mut self.config));
        self
    }

    /// About the values that a training pass keeps for its backward pass, for each input pixel.
    pub fn activations_per_pixel(&self) -> f64 {
        let heads = if self.masks.is_some() { 0.6 } else { 0.15 };
        self.trunk.activations_per_pixel() + heads * self.config.width as f64
    }

    /// The trunk's layers from the first, on `images`. Those after the third are left out unless they are `all` wanted.
    pub(super) fn layers(&self, images: Tensor<4>, all: bool, pass: &mut Pass) -> Vec<Tensor<4>> {
        self.trunk.forward_until(images, if all { 5 } else { 4 }, pass).split_off(1)
    }

    /// The pass over `clips`.
    pub fn forward(&self, clips: &Clips, extent: Extent, pass: &mut Pass) -> Outputs {
        let (Clips { sequences, train, test, .. }, steps, fixed) =
            (clips, self.config.inner_steps, &mut Pass::inference(pass.precision));
        let trunk_pass = if self.masks.is_some() && extent.fixed_trunk { &mut *fixed } else { &mut *pass };
        let (known, tested) = (
            self.layers(train.images.clone(), false, trunk_pass),
            self.layers(test.images.clone(), self.masks.is_some(), trunk_pass),
        );
        let (mut outputs, mut scored, frames) = (Outputs::default(), [0; 4], train.rects.len() / sequences);
        if let Some(classifier) = self.classifier.as_ref().filter(|_| extent.instances || self.masks.is_none()) {
            let [known, tested] = [&known, &tested].map(|layers| classifier.features(layers[2].clone(), pass));
            let labels = |rects| {
                distances(rects, known.dims(), classifier.stride)
                    .map(|distance| (-(distance / clips.deviation).powi(2) / 2.0).exp())
                    .collect::<Vec<_>>()
            };
            let shares = vec![1.0 / frames as f32; train.rects.len()];
            let problem = classifier.learnt_problem(&known, &train.rects, &shares, *sequences);
            let problem = problem.unwrap_or_else(|| {
                Classifier::fixed_problem(&labels(&train.rects), &shares, *sequences, &known.device())
            });
            let first = classifier.initial(known.clone(), &train.rects, *sequences, pass);
            (outputs.labels, outputs.score_columns, scored) = (labels(&test.rects), known.dims()[2] + 1, tested.dims());
            let [known, tested] = [known, tested].map(|features| Classifier::samples(features, *sequences));
            outputs.scores =
                problem.descend(&known, first, steps).into_iter().map(|filter| tested.correlate(filter)).collect();
        }
        if let Some(overlap) = &self.overlap {
            let firsts = |layer: &Tensor<4>| {
                let [_, height, width, channels] = layer.dims();
                layer.clone().reshape([*sequences, frames * height, width, channels]).narrow(1, 0, height)
            };
            let modulation = overlap.modulation(
                [&known[1], &known[2]].map(firsts),
                &Vec::from_iter(train.rects.iter().copied().step_by(frames)),
                pass,
            );
            let each = clips.proposals.len() / test.rects.len();
            let boxes: Vec<_> =
                clips.proposals.iter().enumerate().map(|(place, (rect, _))| (place / each, *rect)).collect();
            let maps = overlap.maps([tested[1].clone(), tested[2].clone()], pass);
            outputs.overlaps = Some(overlap.predict(&maps, &modulation, &boxes, pass));
        }
        if let Some(network) = &self.masks {
            let ([count, height, width, _], device) = (train.images.dims(), train.images.device().without_autodiff());
            let masks = host::rows(train.masks.iter().copied().map(f32::from).collect(), 1, &device)
                .reshape([count, height, width, 1]);
            let filter = learn(
                network.features(known[2].clone(), pass),
                network.encode(masks, pass),
                network.decay.val(),
                *sequences,
                None,
                steps,
            );
            let codes = MaskNetwork::codes(network.features(tested[2].clone(), pass), filter);
            outputs.masks = Some(match self.scores.as_ref().zip(outputs.scores.last()) {
                Some((encoder, scores)) => {
                    network.decode(encoder.add(codes, scores.clone(), scored, pass), &tested, fixed)
                }
                None => network.decode(codes, &tested, pass),
            });
        }
        outputs
    }
}
