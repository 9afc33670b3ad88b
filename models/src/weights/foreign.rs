//! Loads weights that another framework saved, strictly.

use std::collections::BTreeSet;

use burn::module::Module;
use burn::tensor::{Tensor, TensorData};
use surefoot_ops::parameters::{self, Parameter};

use super::file::permuted;
use super::names::{Scheme, open_reid_head_name, paddle_neck_name};
use super::{Transfer, WeightsError, WeightsFile};
use crate::trunk::TrunkKind;

/// A file whose names were recognised.
pub struct Foreign<'a> {
    file: &'a WeightsFile,
    scheme: Scheme,
    /// What wrappers put before the trunk's names, such as `module.` or `backbone.`.
    prefix: String,
    pub(crate) has_neck: bool,
}

impl<'a> Foreign<'a> {
    /// Tells whose names `file` uses.
    pub fn recognise(file: &'a WeightsFile) -> Result<Self, WeightsError> {
        let mut names = file.names();
        names.sort();
        let has_neck = names.iter().any(|name| name.starts_with("neck.yolo_block."));
        let found = Scheme::FIRST_KERNELS.into_iter().find_map(|(scheme, first)| {
            let prefix = names.iter().find_map(|name| name.strip_suffix(first))?;
            Some(Self { file, scheme, prefix: prefix.to_owned(), has_neck })
        });
        found.ok_or_else(|| {
            let problem = "its names are not those of a ResNet, Darknet-53 or MobileNet from torchvision, timm or PaddleDetection, nor open-reid's";
            file.misfit(problem.into())
        })
    }

    /// Refuses a `trunk` that has the file's shapes and would still compute something else with its weights.
    pub fn check_suits(&self, trunk: TrunkKind) -> Result<(), WeightsError> {
        let needed = match (self.scheme, trunk) {
            (Scheme::TimmDarknet, TrunkKind::Darknet53) => "darknet53-timm",
            (Scheme::PaddleDarknet, TrunkKind::Darknet53Timm) => "darknet53",
            _ => return Ok(()),
        };
        Err(self.misfit(format!("they were trained with another activation, which `--set model.trunk={needed}` has")))
    }

    /// Loads the part of `model` named `trunk`, and a YOLOv3 neck or the layers of open-reid's head that the file has.
    ///
    /// A layer that is missing, misshapen or left over is an error. Only heads may differ, and classifiers be unused.
    pub fn load_into<M: Module>(&self, model: M) -> Result<(M, Transfer), WeightsError> {
        let mut unused: BTreeSet<String> =
            self.file.names().into_iter().filter(|name| !name.ends_with("num_batches_tracked")).collect();
        let mut transfer = Transfer::default();
        let model = parameters::try_map(model, |parameter, fresh| {
            let loaded = match self.name(parameter) {
                Some(name) => self.read(&name, parameter)?.inspect(|_| _ = unused.remove(&name)),
                None => None,
            };
            if loaded.is_some() { &mut transfer.loaded } else { &mut transfer.fresh }.push(parameter.path.clone());
            Ok(loaded.map_or(fresh.clone(), |values| {
                Tensor::from_data(TensorData::new(values, [parameter.count()]), &fresh.device())
            }))
        })?;
        // A deeper ResNet has every layer of a shallower one, so only what is left over tells them apart.
        let in_trunk = |name: &&String| {
            name.strip_prefix(&self.prefix)
                .is_some_and(|name| ["layer", "res", "stage"].iter().any(|start| name.starts_with(start)))
        };
        if let Some(name) = unused.iter().find(in_trunk) {
            return Err(self.misfit(format!("the recipe's trunk has no place for `{name}`")));
        }
        transfer.unused = unused.into_iter().collect();
        Ok((model, transfer))
    }

    fn name(&self, parameter: &Parameter) -> Option<String> {
        let in_trunk = self.scheme.trunk_name(&parameter.path).map(|name| format!("{}{name}", self.prefix));
        let in_head =
            open_reid_head_name(&parameter.path).map(|name| format!("{}{name}", self.prefix.trim_end_matches("base.")));
        in_trunk
            .or_else(|| paddle_neck_name(&parameter.path).filter(|_| self.has_neck))
            .or(in_head.filter(|name| self.file.shape(name) == Some(&parameter.shape)))
    }

    /// The values in our layout, or `None` for a head with other classes.
    fn read(&self, name: &str, parameter: &Parameter) -> Result<Option<Vec<f32>>, WeightsError> {
        let wanted = match parameter.shape[..] {
            [outputs, height, width, inputs] => vec![outputs, inputs, height, width],
            _ => parameter.shape.clone(),
        };
        match self.file.shape(name) {
            None => return Err(self.misfit(format!("it has no `{name}`"))),
            Some(shape) if shape == wanted => {}
            Some(_) if parameter.path.contains(".head.") => return Ok(None),
            Some(shape) => return Err(self.misfit(format!("`{name}` has the shape {shape:?}, not {wanted:?}"))),
        }
        let values = self.file.values(name)?;
        let [_, inputs, height, width] = wanted[..] else { return Ok(Some(values)) };
        Ok(Some(permuted(&values, [values.len() / (inputs * height * width), inputs, height * width], [0, 2, 1])))
    }

    fn misfit(&self, problem: String) -> WeightsError {
        self.file.misfit(problem)
    }
}
