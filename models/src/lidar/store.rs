//! The weights files of LiDAR models, and OpenPCDet's checkpoints.

use std::io::{self, Write};
use std::path::Path;

use burn::module::Module;
use burn::tensor::Device;
use surefoot_data::lidar::{Layout, Preset};
use surefoot_ops::parameters::Parameter;

use super::names::origin;
use super::{Kind, PointContrast, PvRcnn, PvRcnnConfig, TrunkConfig};
use crate::weights::{self, Checkpoint, Details, Transfer, WeightsError, WeightsFile};

const FIRST_KERNEL: &str = "backbone_3d.conv_input.0.weight";
/// The parts that have channels for each class.
const BY_CLASS: [&str; 2] = ["anchors", "centres.branches.4.output"];

fn is_residual(checkpoint: &Checkpoint) -> bool {
    checkpoint.shape("backbone_3d.conv1.0.bn1.weight").is_some()
}

/// Loads an OpenPCDet checkpoint into a `model` with this `trunk`, whose pools may have cubes.
fn import<M: Module>(
    model: M,
    trunk: &TrunkConfig,
    has_cubes: bool,
    file: &WeightsFile,
    may_differ: fn(&Parameter) -> bool,
) -> Result<(M, Transfer), WeightsError> {
    let checkpoint = Checkpoint::sparse(file, FIRST_KERNEL)?;
    let checkpoint =
        checkpoint.ok_or_else(|| file.misfit(format!("it is not OpenPCDet's, which has `{FIRST_KERNEL}`")))?;
    check_trunks(
        trunk,
        &TrunkConfig { residual: is_residual(&checkpoint), width: checkpoint.outputs, ..*trunk },
        file,
    )?;
    checkpoint.load_into(model, |parameter| origin(parameter, trunk.residual, has_cubes), may_differ, "backbone_3d.")
}

fn check_trunks(ours: &TrunkConfig, theirs: &TrunkConfig, file: &WeightsFile) -> Result<(), WeightsError> {
    let TrunkConfig { residual, width, .. } = *theirs;
    match (ours.residual, ours.width) == (residual, width) {
        true => Ok(()),
        false => Err(file.misfit(format!(
            "its trunk needs `--set model.trunk.residual={residual} --set model.trunk.width={width}`"
        ))),
    }
}

/// Takes what `file` has for a `model` with this `trunk`. `config` is the detector's, if it is one.
fn start<M: Module>(
    model: M,
    trunk: &TrunkConfig,
    config: Option<&PvRcnnConfig>,
    file: &WeightsFile,
) -> Result<(M, Transfer), WeightsError> {
    if file.ours().is_none() {
        let may_differ =
            |parameter: &Parameter| !parameter.is_in("trunk") || parameter.is_in("trunk.levels.0.entry.conv");
        return import(model, trunk, config.is_some_and(|config| config.kind == Kind::PvrcnnPlus), file, may_differ);
    }
    let (theirs, classes) = match file.details()? {
        Details::PvRcnn(config) => (config.trunk, config.classes),
        Details::PointContrast(trunk) => (trunk, Vec::new()),
        other => return Err(other.misfit("a LiDAR model", file)),
    };
    check_trunks(trunk, &theirs, file)?;
    let same_classes = config.is_some_and(|config| config.classes == classes);
    file.transfer(model, |parameter| same_classes || !BY_CLASS.iter().any(|part| parameter.is_in(part)))
}

impl PvRcnn {
    /// The name that OpenPCDet has for one of its parameters.
    pub fn published_name(&self, parameter: &Parameter) -> String {
        origin(parameter, self.config().trunk.residual, self.config().kind == Kind::PvrcnnPlus).names.remove(0)
    }

    /// Writes the weights with their configuration. That one file is enough to predict.
    pub fn save(&self, writer: impl Write) -> io::Result<()> {
        weights::save(self, &Details::PvRcnn(Box::new(self.config().clone())), writer)
    }

    /// Reads a file that [`save`](Self::save) wrote, or OpenPCDet's checkpoint for KITTI or ONCE.
    pub fn load(path: &Path, device: &Device) -> Result<Self, WeightsError> {
        let file = WeightsFile::open(path)?;
        let config = PvRcnnConfig::in_file(&file)?;
        match file.ours() {
            Some(_) => file.fill(config.init_blank(device), device),
            None => {
                Ok(import(config.init_blank(device), &config.trunk, config.kind == Kind::PvrcnnPlus, &file, |_| false)?
                    .0)
            }
        }
    }

    /// Takes what `file` has: a detector or a pre-trained trunk, of ours, OpenPCDet's or 3DTrans's.
    ///
    /// The trunk must be there whole. Of the rest, the layers of the same shape are taken.
    pub fn start_from(self, file: &WeightsFile) -> Result<(Self, Transfer), WeightsError> {
        let config = self.config().clone();
        start(self, &config.trunk, Some(&config), file)
    }
}

impl PvRcnnConfig {
    /// That of the detector in `file`.
    pub fn in_file(file: &WeightsFile) -> Result<Self, WeightsError> {
        match file.details()? {
            Details::PvRcnn(config) => Ok(*config),
            other => Err(other.misfit("a LiDAR detector", file)),
        }
    }

    /// The preset of a checkpoint of OpenPCDet's, told by its four columns and its number of classes.
    pub(crate) fn published(file: &WeightsFile) -> Result<Option<Self>, WeightsError> {
        let Some(checkpoint) = Checkpoint::sparse(file, FIRST_KERNEL)?.filter(|checkpoint| checkpoint.inputs == 4)
        else {
            return Ok(None);
        };
        let outputs = |name: &str| checkpoint.shape(name).and_then(|shape| shape.first().copied());
        let (kind, layout) =
            match (outputs("dense_head.conv_cls.weight"), outputs("dense_head.heads_list.0.hm.1.weight")) {
                (Some(18), _) => (Kind::Pvrcnn, Layout::Kitti),
                (Some(50), _) => (Kind::Pvrcnn, Layout::Once),
                (_, Some(3)) => (Kind::PvrcnnPlus, Layout::Kitti),
                (_, Some(5)) => (Kind::PvrcnnPlus, Layout::Once),
                _ => return Ok(None),
            };
        let Some((classes, preset)) = Preset::published(layout) else { return Ok(None) };
        let mut config = Self::new(kind, classes, &preset);
        config.trunk.residual = is_residual(&checkpoint);
        Ok(Some(if layout == Layout::Once { config.for_once() } else { config }))
    }
}

impl PointContrast {
    /// Writes the weights with their configuration.
    pub fn save(&self, writer: impl Write) -> io::Result<()> {
        weights::save(self, &Details::PointContrast(*self.config()), writer)
    }

    /// Reads a file that [`save`](Self::save) wrote.
    pub fn load(path: &Path, device: &Device) -> Result<Self, WeightsError> {
        let file = WeightsFile::open(path)?;
        match file.details()? {
            Details::PointContrast(config) => file.fill(Self::blank(&config, device), device),
            other => Err(other.misfit("a pre-trained trunk", &file)),
        }
    }

    /// Takes the trunk of a LiDAR model, of ours, OpenPCDet's or 3DTrans's.
    pub fn start_from(self, file: &WeightsFile) -> Result<(Self, Transfer), WeightsError> {
        let trunk = *self.config();
        start(self, &trunk, None, file)
    }
}
