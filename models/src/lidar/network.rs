//! Both stages together.

use std::borrow::Cow;
use std::sync::Arc;

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use surefoot_data::cloud::{Cuboid, Suppression};
use surefoot_data::lidar::Detection;
use surefoot_data::random::Random;
use surefoot_ops::sparse::as_rows;
use surefoot_ops::{DeviceError, Pass};

use super::anchors::AnchorHead;
use super::batch::Targets;
use super::bev::BevNetwork;
use super::centres::CentreHead;
use super::keypoints::KeypointNetwork;
use super::roi::RoiNetwork;
use super::roi_targets::refined;
use super::{
    Batch, KeypointOutputs, Keypoints, Kind, PvRcnnConfig, RoiOutputs, RoiTarget, TrunkOutputs, VoxelTrunk,
    decode_centres,
};
use crate::host;
use crate::layers::{draw, fan_in, normal, uniform};

/// The most proposals of a frame that are refined at once outside training.
const REFINED: usize = 128;

/// PV-RCNN or PV-RCNN++. Its parts are `trunk`, `bev`, `anchors` or `centres`, `keypoints` and `roi`.
#[derive(Module, Debug)]
pub struct PvRcnn {
    trunk: VoxelTrunk,
    bev: BevNetwork,
    anchors: Option<AnchorHead>,
    centres: Option<CentreHead>,
    keypoints: KeypointNetwork,
    roi: RoiNetwork,
    #[module(skip)]
    config: Arc<PvRcnnConfig>,
}

/// What the first stage makes of a batch.
#[derive(Clone, Debug)]
pub struct FirstStage {
    /// The sparse levels.
    pub trunk: TrunkOutputs,
    /// `[frames, height, width, channels]`.
    pub maps: Tensor<4>,
    /// `[anchors or pixels, classes]`.
    pub logits: Tensor<2>,
    /// The centre head's `[pixels, 8]`.
    pub fields: Option<Tensor<2>>,
}

pub(super) fn suppress(found: Vec<Detection>, suppression: Suppression) -> Vec<Detection> {
    let scores: Vec<f32> = found.iter().map(|found| found.score).collect();
    suppression.run(&scores, |place| found[place].cuboid).into_iter().map(|(place, _)| found[place]).collect()
}

fn cuboids(found: &[Detection]) -> Vec<Cuboid> {
    found.iter().map(|found| found.cuboid).collect()
}

impl PvRcnnConfig {
    /// A model with random weights, which depend on `seed` alone.
    pub fn init(&self, seed: u64, device: &Device) -> PvRcnn {
        draw(self.init_blank(device), seed, |parameter, random| {
            let (path, outputs) = (parameter.path.as_str(), parameter.shape[0] as f32);
            let is_kaiming = path.contains(".groups.")
                || path.starts_with("centres.branches.") && !path.starts_with("centres.branches.4");
            Some(match path {
                "anchors.classes.bias" => vec![-99f32.ln(); parameter.count()],
                _ if parameter.shape.len() == 1 => return None,
                "anchors.boxes.weight" | "roi.code.weight" => normal(parameter, 0.001, random),
                _ if parameter.is_in("roi") => normal(parameter, (2.0 / (fan_in(parameter) + outputs)).sqrt(), random),
                _ if is_kaiming => normal(parameter, (2.0 / fan_in(parameter)).sqrt(), random),
                _ => uniform(parameter, fan_in(parameter).sqrt().recip(), random),
            })
        })
    }

    pub(super) fn init_blank(&self, device: &Device) -> PvRcnn {
        PvRcnn {
            trunk: VoxelTrunk::new(&self.trunk, device),
            bev: BevNetwork::new(&self.trunk, device),
            anchors: (self.kind == Kind::Pvrcnn).then(|| AnchorHead::new(self, device)),
            centres: (self.kind == Kind::PvrcnnPlus).then(|| CentreHead::new(self, device)),
            keypoints: KeypointNetwork::new(self, device),
            roi: RoiNetwork::new(self, device),
            config: Arc::new(self.clone()),
        }
    }
}

impl PvRcnn {
    /// Its architecture, classes and preprocessing.
    pub fn config(&self) -> &PvRcnnConfig {
        &self.config
    }

    /// The same weights with settings that `change` has given other values, such as thresholds. It must keep their shapes and grid.
    pub fn reconfigured(mut self, change: impl FnOnce(&mut PvRcnnConfig)) -> Self {
        change(Arc::make_mut(&mut self.config));
        self
    }

    /// The trunk, the maps and the dense head.
    pub fn first_stage(&self, batch: &Batch, pass: &mut Pass, device: &Device) -> FirstStage {
        let trunk = self.trunk.forward(&batch.voxels, pass, device);
        let maps = self.bev.forward(trunk.stacked.clone(), &batch.voxels, self.config.trunk.map_size(), pass);
        let (logits, fields) = match (&self.anchors, self.centres.as_ref().map(|head| head.forward(maps.clone(), pass)))
        {
            (_, Some([logits, fields])) => (logits, Some(fields)),
            (head, None) => {
                (head.as_ref().expect("a detector has one of the heads").logits(as_rows(maps.clone())), None)
            }
        };
        FirstStage { trunk, maps, logits, fields }
    }

    /// Each frame's proposals, best first. Training takes more of them.
    pub fn propose(&self, first: &FirstStage, is_training: bool) -> Result<Vec<Vec<Detection>>, DeviceError> {
        match &self.anchors {
            Some(head) => head.propose(as_rows(first.maps.clone()), first.logits.clone(), &self.config, is_training),
            None => {
                let fields = first.fields.clone().map_or(Ok(Vec::new()), host::read)?;
                Ok(decode_centres(&host::read(first.logits.clone())?, &fields, &self.config))
            }
        }
    }

    /// The first stage's named losses on a batch for training.
    pub fn first_losses(&self, first: &FirstStage, batch: &Batch) -> Vec<(&'static str, Tensor<1>)> {
        match (&batch.targets, &self.anchors, first.fields.clone()) {
            (Targets::Anchors(targets), Some(head), _) => {
                let [codes, directions] = head.boxes(as_rows(first.maps.clone()), &targets.positives);
                ["class", "box", "direction"]
                    .into_iter()
                    .zip(targets.losses(first.logits.clone(), codes, directions))
                    .collect()
            }
            (Targets::Centres(targets), _, Some(fields)) => {
                ["heat", "box"].into_iter().zip(targets.losses(first.logits.clone(), fields)).collect()
            }
            _ => panic!("the batch was not made for training this model"),
        }
    }

    /// The keypoints of a batch that is not empty, given each frame's `proposals`, and what they gather.
    pub fn gather<'a>(
        &self,
        batch: &'a Batch,
        trunk: &TrunkOutputs,
        proposals: &[Vec<Cuboid>],
        pass: &mut Pass,
    ) -> (Cow<'a, Keypoints>, KeypointOutputs) {
        let near_proposals =
            || Cow::Owned(Keypoints::choose(&batch.points(), &batch.voxels, Some(proposals), &self.config));
        let keypoints = batch.keypoints.as_ref().map_or_else(near_proposals, Cow::Borrowed);
        let outputs = self.keypoints.forward(&keypoints, trunk, &self.config, pass);
        (keypoints, outputs)
    }

    /// The second stage on each frame's `proposals`, of which there is at least one in all, without dropout.
    pub fn refine(
        &self,
        keypoints: &Keypoints,
        gathered: &KeypointOutputs,
        proposals: &[Vec<Cuboid>],
        pass: &mut Pass,
    ) -> RoiOutputs {
        self.roi.forward(gathered.weighted(), keypoints, proposals, None, pass)
    }

    /// All named losses on a batch for training that is not empty. Those of the second stage are 0 without proposals.
    pub fn losses(
        &self,
        batch: &Batch,
        random: &mut Random,
        pass: &mut Pass,
        device: &Device,
    ) -> Result<Vec<(&'static str, Tensor<1>)>, DeviceError> {
        let first = self.first_stage(batch, pass, device);
        let sample = |(proposals, objects): (Vec<Detection>, &&[_])| {
            let all: Vec<_> = proposals.iter().map(|proposal| RoiTarget::new(proposal, objects)).collect();
            RoiTarget::sample(&all, self.config.trained_proposals, random)
        };
        let (objects, mut terms) = (batch.objects(), self.first_losses(&first, batch));
        let targets: Vec<Vec<RoiTarget>> = self.propose(&first, true)?.into_iter().zip(&objects).map(sample).collect();
        let proposals: Vec<Vec<Cuboid>> =
            targets.iter().map(|own| own.iter().map(|target| target.proposal).collect()).collect();
        let ((keypoints, gathered), targets) = (self.gather(batch, &first.trunk, &proposals, pass), targets.concat());
        terms.push(("keypoint", keypoints.loss(gathered.logits.clone(), &objects)));
        let second = if targets.is_empty() {
            [(); 3].map(|()| Tensor::zeros([1], device))
        } else {
            let RoiOutputs { logits, codes, .. } =
                self.roi.forward(gathered.weighted(), &keypoints, &proposals, Some(random), pass);
            RoiTarget::losses(&targets, logits, codes)
        };
        terms.extend(["roi_score", "roi_box", "roi_corner"].into_iter().zip(second));
        Ok(terms)
    }

    /// Each frame's detections, best first. One without a voxel has none.
    pub fn detect(&self, batch: &Batch, pass: &mut Pass, device: &Device) -> Result<Vec<Vec<Detection>>, DeviceError> {
        if batch.is_empty() {
            return Ok(vec![Vec::new(); batch.voxels.appearance.len()]);
        }
        let first = self.first_stage(batch, pass, device);
        let mut proposals = self.propose(&first, false)?;
        proposals
            .iter_mut()
            .zip(&batch.voxels.appearance)
            .filter(|(_, voxels)| voxels.is_empty())
            .for_each(|(own, _)| own.clear());
        let FirstStage { trunk, .. } = first;
        self.detect_among(batch, &trunk, proposals, pass)
    }

    /// The detections that come of these `proposals`.
    pub fn detect_among(
        &self,
        batch: &Batch,
        trunk: &TrunkOutputs,
        mut proposals: Vec<Vec<Detection>>,
        pass: &mut Pass,
    ) -> Result<Vec<Vec<Detection>>, DeviceError> {
        let (keypoints, gathered) =
            self.gather(batch, trunk, &proposals.iter().map(|own| cuboids(own)).collect::<Vec<_>>(), pass);
        for start in (0..proposals.iter().map(Vec::len).max().unwrap_or(0)).step_by(REFINED) {
            let mut pieces: Vec<&mut [Detection]> = proposals
                .iter_mut()
                .map(|own| own.chunks_mut(REFINED).nth(start / REFINED).unwrap_or_default())
                .collect();
            let outputs =
                self.refine(&keypoints, &gathered, &pieces.iter().map(|own| cuboids(own)).collect::<Vec<_>>(), pass);
            let (logits, codes) = (host::read(outputs.logits)?, host::read(outputs.codes)?);
            for (found, (logit, code)) in
                pieces.iter_mut().flat_map(|own| own.iter_mut()).zip(logits.into_iter().zip(codes.as_chunks().0))
            {
                *found = Detection { score: host::sigmoid(logit), cuboid: refined(&found.cuboid, *code), ..*found };
            }
        }
        let suppression = Suppression { before: 4096, after: 500, iou: self.config.nms_iou };
        let sure = |own: Vec<Detection>| own.into_iter().filter(|found| found.score >= self.config.threshold).collect();
        Ok(proposals.into_iter().map(|own| suppress(sure(own), suppression)).collect())
    }
}
