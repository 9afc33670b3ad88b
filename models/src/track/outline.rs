//! The box-to-mask network (STA; Zhao et al., 2021), which gives RTS a first mask. It is only ever loaded, not trained.

use std::path::Path;

use burn::module::{Module, Param};
use burn::tensor::activation::sigmoid;
use burn::tensor::{Device, Tensor};
use surefoot_ops::{Activation, DeviceError, Pass};

use super::decoder::{CODE, Decoder};
use super::filter::normalised;
use super::masks::{Block, Encoder, MaskNetwork, SIDE, Stem, learn};
use super::names::{TRUNK, outline_origin};
use super::{Kind, TrackerConfig};
use crate::host::{self, widened};
use crate::layers::{ConvConfig, ConvNorm, PlainConv};
use crate::trunk::{Trunk, TrunkKind};
use crate::weights::{Checkpoint, WeightsError, WeightsFile};

/// The steps of each of its two learners.
const STEPS: usize = 5;
/// What tells its checkpoint from a tracker's, and gives its widths.
pub(super) const JOINING: &str = "bbox_encoder.res3.conv1.weight";

/// From a filled box and the features around it to [`CODE`] channels.
#[derive(Module, Debug)]
struct BoxEncoder {
    stem: Stem,
    joining: Block,
    labels: ConvNorm,
    weights: PlainConv,
}

impl BoxEncoder {
    fn new([inputs, width]: [usize; 2], device: &Device) -> Self {
        Self {
            stem: Stem::new(2, device),
            joining: Block::new([inputs, width], 1, device),
            labels: ConvConfig::new([width, CODE], 3).init_with_norm(Activation::Relu, device),
            weights: ConvConfig::new([width, CODE], 3).init_plain(true, Activation::Identity, device),
        }
    }

    fn forward(&self, filled: Tensor<4>, features: Tensor<4>, pass: &mut Pass) -> [Tensor<4>; 2] {
        let hidden =
            self.joining.forward(Tensor::cat(vec![widened(self.stem.forward(filled, pass)), features], 3), pass);
        [self.labels.forward(hidden.clone(), pass), self.weights.forward(hidden, pass)].map(widened)
    }
}

/// Finds the object's mask inside a box.
#[derive(Module, Debug)]
pub struct Outliner {
    trunk: Trunk,
    features: PlainConv,
    /// Of the learner that starts from the box, and of the one that starts from that one's mask.
    decays: Vec<Param<Tensor<1>>>,
    /// The box's own code, and what the first learner is to learn.
    boxes: Vec<BoxEncoder>,
    encoder: Encoder,
    weights: PlainConv,
    decoder: Decoder,
}

impl Outliner {
    fn blank(joining: [usize; 2], device: &Device) -> Self {
        let config = TrackerConfig::new(Kind::Lwl, TrunkKind::Resnet50);
        Self {
            trunk: config.trunk.init(device).with_early_strides(),
            features: ConvConfig::new([config.channels(3), config.features], SIDE).init_plain(
                false,
                Activation::Identity,
                device,
            ),
            decays: (0..2).map(|_| Param::from_data([0.0], device)).collect(),
            boxes: (0..2).map(|_| BoxEncoder::new(joining, device)).collect(),
            encoder: Encoder::new(2, device),
            weights: ConvConfig::new([Stem::CHANNELS, CODE], 3).init_plain(true, Activation::Identity, device),
            decoder: Decoder::new(&config, 2 * CODE, device),
        }
    }

    /// Reads the authors' checkpoint, `sta.pth.tar`. Every layer must be there in its shape.
    pub fn load(path: &Path, device: &Device) -> Result<Self, WeightsError> {
        let file = WeightsFile::open(path)?;
        let checkpoint = Checkpoint::dense(&file, JOINING);
        let Some((checkpoint, &[width @ ..=2048, 576, 3, 3])) =
            checkpoint.as_ref().and_then(|found| Some((found, found.shape(JOINING)?)))
        else {
            return Err(file.misfit("it is not the box-to-mask network".into()));
        };
        Ok(checkpoint
            .load_into(Self::blank([576, width], device), outline_origin, |_| false, &format!("{TRUNK}layer"))?
            .0)
    }

    /// The mask's logit at each pixel of a `patch` of this height and width, in which the box is `filled` with 1.
    ///
    /// The patch is RGB from 0 to 255, and the published weights take it as it is.
    pub fn logits(
        &self,
        patch: &[f32],
        filled: &[f32],
        [height, width]: [usize; 2],
        pass: &mut Pass,
    ) -> Result<Vec<f32>, DeviceError> {
        let map = |values: &[f32], channels| {
            host::rows(values.to_vec(), channels, &self.decays[0].device()).reshape([1, height, width, channels])
        };
        let layers = self.trunk.forward(map(patch, 3), 4, pass);
        let features = normalised(self.features.forward(layers[2].clone(), pass), SIDE * SIDE);
        let [[code, _], first] =
            [0, 1].map(|encoder| self.boxes[encoder].forward(map(filled, 1), features.clone(), pass));
        let decode = |encoded, learner: usize, pass: &mut Pass| {
            let filter = learn(features.clone(), encoded, self.decays[learner].val(), 1, None, STEPS);
            self.decoder.forward(
                Tensor::cat(vec![code.clone(), MaskNetwork::codes(features.clone(), filter)], 3),
                &layers,
                pass,
            )
        };
        let (labels, hidden) =
            self.encoder.forward(sigmoid(decode(first, 0, pass)).reshape([1, height, width, 1]), pass);
        host::read(decode([labels, widened(self.weights.forward(hidden, pass))], 1, pass))
    }
}
