//! A tracker's weights file, the authors' checkpoints, and ImageNet trunks.

use std::io::{self, Write};
use std::path::Path;

use burn::tensor::Device;
use surefoot_ops::parameters::{self, Parameter};

use super::names::{TRUNK, origin};
use super::{Kind, Tracker, TrackerConfig};
use crate::trunk::TrunkKind;
use crate::weights::{self, Checkpoint, Details, Transfer, WeightsError, WeightsFile, resnet_name};

/// What every ResNet has.
const FIRST_BLOCK: &str = "layer1.0.conv1.weight";
const STEM: &str = "trunk.stages.0.0.convs.0.weight";

impl Tracker {
    fn has_block(&self) -> bool {
        self.config().kind == Kind::Dimp && self.config().trunk.channels() == 512
    }

    /// The name that the authors' checkpoints have for one of its parameters.
    pub fn published_name(&self, parameter: &Parameter) -> String {
        origin(parameter, self.has_block()).names.remove(0)
    }

    /// Writes the weights with their configuration. That one file is enough to track.
    pub fn save(&self, writer: impl Write) -> io::Result<()> {
        weights::save(self, &Details::Tracker(Box::new(self.config().clone())), writer)
    }

    /// Reads a file that [`save`](Self::save) wrote, or the authors' checkpoint of DiMP, LWL or RTS.
    pub fn load(path: &Path, device: &Device) -> Result<Self, WeightsError> {
        let file = WeightsFile::open(path)?;
        let blank = TrackerConfig::in_file(&file)?.init_blank(device);
        if file.ours().is_some() { file.fill(blank, device) } else { Ok(blank.import(&file, |_| false)?.0) }
    }

    /// Takes what `file` has: a tracker, of ours or of the authors', or an ImageNet ResNet.
    ///
    /// The trunk must be there whole. Of the rest, the layers of the same shape are taken, as RTS takes LWL's.
    pub fn start_from(self, file: &WeightsFile) -> Result<(Self, Transfer), WeightsError> {
        let is_tracker = file.ours().is_some() || TrackerConfig::published(file).is_some();
        let (ours, theirs) = (self.config(), is_tracker.then(|| TrackerConfig::in_file(file)).transpose()?);
        let (trunk, compat) = theirs.map_or((ours.trunk, false), |theirs| (theirs.trunk, theirs.compat));
        if (trunk, compat) != (ours.trunk, ours.compat) {
            let trunk = format!("{trunk:?}").to_lowercase();
            return Err(file.misfit(format!("it needs `--set model.trunk={trunk} --set model.compat={compat}`")));
        }
        let is_head = |parameter: &Parameter| !parameter.is_in("trunk");
        match Checkpoint::dense(file, FIRST_BLOCK) {
            _ if file.ours().is_some() => file.transfer(self, |_| true),
            _ if is_tracker => self.import(file, is_head),
            Some(checkpoint) => {
                checkpoint.load_into(self, |parameter| resnet_name(&parameter.path).into(), is_head, "layer3")
            }
            None => Err(file.misfit("it is neither a tracker nor a ResNet from torchvision or timm".into())),
        }
    }

    fn import(
        self,
        file: &WeightsFile,
        may_differ: impl Fn(&Parameter) -> bool,
    ) -> Result<(Self, Transfer), WeightsError> {
        let checkpoint = Checkpoint::dense(file, &format!("{TRUNK}{FIRST_BLOCK}"))
            .ok_or_else(|| file.misfit("it has no trunk".into()))?;
        let (has_block, compat) = (self.has_block(), self.config().compat);
        let (model, transfer) = checkpoint.load_into(
            self,
            |parameter| origin(parameter, has_block),
            may_differ,
            &format!("{TRUNK}layer3"),
        )?;
        // Their mask models take blue first.
        let to_rgb = |parameter: &Parameter, values: burn::tensor::Tensor<1>| match compat && parameter.path == STEM {
            true => values.reshape([parameter.count() / 3, 3]).flip([1]).reshape([parameter.count()]),
            false => values,
        };
        Ok((parameters::map(model, to_rgb), transfer))
    }
}

impl TrackerConfig {
    /// That of the tracker in `file`.
    pub fn in_file(file: &WeightsFile) -> Result<Self, WeightsError> {
        match file.details()? {
            Details::Tracker(config) => Ok(*config),
            other => Err(other.misfit("a tracker", file)),
        }
    }

    /// That of one of the authors' checkpoints, told by the parts that it has.
    pub(crate) fn published(file: &WeightsFile) -> Option<Self> {
        let checkpoint = Checkpoint::dense(file, &format!("{TRUNK}{FIRST_BLOCK}"))?;
        let has = |name: &str| checkpoint.shape(name).is_some();
        let kinds = [
            ("bb_regressor.iou_predictor.bias", Kind::Dimp),
            ("clf_encoder.label_pred.0.bias", Kind::Rts),
            ("decoder.project.conv2.bias", Kind::Lwl),
        ];
        let (_, kind) = kinds.into_iter().find(|(name, _)| has(name) && !has(super::outline::JOINING))?;
        let trunk =
            if has(&format!("{TRUNK}layer1.0.conv3.weight")) { TrunkKind::Resnet50 } else { TrunkKind::Resnet18 };
        Some(Self { compat: kind != Kind::Dimp, ..Self::new(kind, trunk) })
    }
}
