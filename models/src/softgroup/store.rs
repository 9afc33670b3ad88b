//! A SoftGroup model's weights file, and the authors' checkpoints.

use std::io::{self, Write};
use std::path::Path;

use burn::tensor::Device;
use surefoot_data::segment::Layout;
use surefoot_ops::parameters::Parameter;

use super::{SoftGroup, SoftGroupConfig};
use crate::weights::{self, Checkpoint, Details, Origin, Transfer, WeightsError, WeightsFile, norm_name};

const FIRST_KERNEL: &str = "input_conv.0.weight";
/// The points in a typical instance of each class, as the published models have them.
const S3DIS_SIZES: [u16; 13] = [34229, 39796, 12210, 7457, 5439, 10225, 6016, 1724, 5092, 7424, 5279, 6189, 1823];
const SCANNET_SIZES: [u16; 20] = [
    0, 0, 3917, 12056, 2303, 8331, 3948, 3166, 5629, 11719, 1003, 3317, 4912, 10221, 3889, 4136, 2120, 945, 3967, 2589,
];
/// The layers that have a channel for each class.
const BY_CLASS: [&str; 4] = ["points.classes.output", "refinement.output", "refinement.classes", "refinement.overlaps"];

/// The authors' name for a parameter inside a U-Net.
fn unet_name(path: &[&str]) -> String {
    let in_unit = |rest: &[&str], [norm, conv]: [u8; 2]| match rest {
        ["norm", leaf] => format!("{norm}.{}", norm_name(leaf)),
        _ => format!("{conv}.weight"),
    };
    let in_block = |rest: &[&str]| match rest {
        ["first", rest @ ..] => format!("conv_branch.{}", in_unit(rest, [0, 2])),
        ["second", rest @ ..] => format!("conv_branch.{}", in_unit(rest, [3, 5])),
        _ => "i_branch.0.weight".into(),
    };
    let within = match path {
        ["blocks", _, block, rest @ ..] => format!("blocks.block{block}.{}", in_block(rest)),
        [_, _, "tail", block, rest @ ..] => format!("blocks_tail.block{block}.{}", in_block(rest)),
        [_, _, "down", rest @ ..] => format!("conv.{}", in_unit(rest, [0, 2])),
        _ => format!("deconv.{}", in_unit(&path[3..], [0, 2])),
    };
    "u.".repeat(path[1].parse().unwrap_or(0)) + &within
}

impl SoftGroup {
    /// The names that the authors' checkpoints have had for the parameter at `path`, today's first.
    pub fn published_names(path: &str) -> Vec<String> {
        let path: Vec<&str> = path.split('.').collect();
        let leaf = norm_name(path[path.len() - 1]);
        let (modules, rest): (&[&str], String) = match path[..] {
            ["trunk", "stem", _] => (&["input_conv.0"], leaf.into()),
            ["trunk", "unet", "norm", _] => (&["output_layer.0"], leaf.into()),
            ["trunk", "unet", ..] => (&["unet"], unet_name(&path[2..])),
            ["points", head, layer, _] => {
                let place = ["hidden", "norm", "", "output"].iter().position(|name| *name == layer).unwrap_or(0);
                (if head == "classes" { &["semantic_linear"] } else { &["offset_linear"] }, format!("{place}.{leaf}"))
            }
            [_, "unet", "norm", _] => (&["tiny_unet_outputlayer.0", "intra_ins_outputlayer.0"], leaf.into()),
            [_, "unet", ..] => (&["tiny_unet", "intra_ins_unet"], unet_name(&path[2..])),
            [_, "hidden", _] => (&["mask_linear.0"], leaf.into()),
            [_, "output", _] => (&["mask_linear.2"], leaf.into()),
            [_, "classes", _] => (&["cls_linear"], leaf.into()),
            _ => (&["iou_score_linear", "score_linear"], leaf.into()),
        };
        modules.iter().map(|module| format!("{module}.{rest}")).collect()
    }

    /// Writes the weights with their configuration. That one file is enough to predict.
    pub fn save(&self, writer: impl Write) -> io::Result<()> {
        weights::save(self, &Details::SoftGroup(Box::new(self.config().clone())), writer)
    }

    /// Reads a file that [`save`](Self::save) wrote, or the authors' checkpoint for S3DIS or ScanNet.
    pub fn load(path: &Path, device: &Device) -> Result<Self, WeightsError> {
        let file = WeightsFile::open(path)?;
        let blank = SoftGroupConfig::in_file(&file)?.init_blank(device);
        if file.ours().is_some() { file.fill(blank, device) } else { Ok(blank.import(&file, |_| false)?.0) }
    }

    /// Takes what `file` has: a model of ours, of SoftGroup's authors or of HAIS.
    ///
    /// The U-Net must be there whole. The first kernel stays new for other inputs, and the last layers for other classes.
    pub fn start_from(self, file: &WeightsFile) -> Result<(Self, Transfer), WeightsError> {
        let is_by_class = |parameter: &Parameter| BY_CLASS.iter().any(|part| parameter.is_in(part));
        if file.ours().is_none() {
            return self.import(file, |parameter| !parameter.is_in("trunk.unet"));
        }
        let (ours, theirs) = (self.config().clone(), SoftGroupConfig::in_file(file)?);
        if (ours.channels, ours.levels) != (theirs.channels, theirs.levels) {
            let shape =
                |config: &SoftGroupConfig| format!("{} levels from {} channels", config.levels, config.channels);
            return Err(file.misfit(format!("it has {}, and the recipe {}", shape(&theirs), shape(&ours))));
        }
        file.transfer(self, |parameter| {
            (ours.classes == theirs.classes || !is_by_class(parameter))
                && (ours.inputs == theirs.inputs || !parameter.is_in("trunk.stem"))
        })
    }

    fn import(
        self,
        file: &WeightsFile,
        may_differ: impl Fn(&Parameter) -> bool,
    ) -> Result<(Self, Transfer), WeightsError> {
        let checkpoint = Checkpoint::sparse(file, FIRST_KERNEL)?;
        let checkpoint =
            checkpoint.ok_or_else(|| file.misfit(format!("it is not SoftGroup's, which has `{FIRST_KERNEL}`")))?;
        let origin =
            |parameter: &Parameter| Origin { names: Self::published_names(&parameter.path), ..Origin::default() };
        checkpoint.load_into(self, origin, may_differ, "unet.")
    }
}

impl SoftGroupConfig {
    /// That of the model in `file`.
    pub fn in_file(file: &WeightsFile) -> Result<Self, WeightsError> {
        match file.details()? {
            Details::SoftGroup(config) => Ok(*config),
            other => Err(other.misfit("a SoftGroup model", file)),
        }
    }

    /// The preset of one of the authors' checkpoints, told by its number of classes.
    pub(crate) fn published(file: &WeightsFile) -> Result<Option<Self>, WeightsError> {
        let Some(checkpoint) = Checkpoint::sparse(file, FIRST_KERNEL)? else { return Ok(None) };
        let preset =
            |layout: Layout, sizes: &[u16]| Self::new(layout.classes(), sizes.iter().copied().map(f32::from).collect());
        Ok(match (checkpoint.shape("semantic_linear.3.weight"), checkpoint.inputs) {
            (Some([13, 32]), 6) => Some(Self { parts: 4, ..preset(Layout::S3dis, &S3DIS_SIZES) }),
            (Some([20, 32]), 6) => {
                let mut config = preset(Layout::ScanNet, &SCANNET_SIZES);
                config.frame.centre = true;
                Some(config)
            }
            _ => None,
        })
    }
}
