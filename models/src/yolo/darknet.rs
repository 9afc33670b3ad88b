//! Reads Darknet's `.weights`, which have no names or shapes. Their length tells the network and its classes.

use std::collections::HashMap;
use std::path::Path;

use burn::tensor::{Device, Tensor, TensorData};
use surefoot_ops::PixelScale;
use surefoot_ops::parameters::{self, Parameter};

use super::{ANCHORS_PER_LEVEL, Anchor, Yolo, YoloConfig};
use crate::trunk::TrunkKind;
use crate::weights::{Transfer, WeightsError, WeightsFile, permuted};

/// For YOLOv3 and its tiny form: the values of the usual file of first layers, of a whole network without classes, and of a class.
const LENGTHS: [(TrunkKind, [usize; 3]); 2] =
    [(TrunkKind::Darknet53, [40_620_640, 61_570_957, 5385]), (TrunkKind::DarknetTiny, [7_743_344, 8_673_934, 2310])];
/// The values of the first layer with which an export scales its pixels.
const SCALING: usize = 12;
const MAX_TEXT_BYTES: u64 = 4 << 20;

/// What a file holds.
pub struct Darknet<'a> {
    /// Without classes if it has the first layers alone.
    pub config: YoloConfig,
    values: &'a [f32],
}

/// The lines of the text beside `weights` that has this `extension`, if there is one.
fn lines_beside(weights: &Path, extension: &str) -> Option<Vec<String>> {
    let path = Some(weights.with_extension(extension))
        .filter(|path| path.metadata().is_ok_and(|file| file.is_file() && file.len() < MAX_TEXT_BYTES))?;
    let bytes = std::fs::read(path).ok()?;
    Some(
        encoding_rs::UTF_8
            .decode(&bytes)
            .0
            .split(['\r', '\n'])
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .map(str::to_owned)
            .collect(),
    )
}

/// The numbers of each setting called `key` in a `.cfg`.
fn numbers(cfg: &[String], key: &str) -> Vec<Vec<f32>> {
    let values = cfg
        .iter()
        .filter_map(|line| line.split('#').next()?.split_once('='))
        .filter(|(own, _)| own.trim().eq_ignore_ascii_case(key));
    values.map(|(_, value)| value.split(',').filter_map(|number| number.trim().parse().ok()).collect()).collect()
}

impl<'a> Darknet<'a> {
    /// `None` for a file of another format. Classes come from a `.names` beside it, and anchors and size from a `.cfg`.
    pub fn of(file: &'a WeightsFile) -> Result<Option<Self>, WeightsError> {
        let Some(all) = file.unnamed() else { return Ok(None) };
        let mut readings = LENGTHS.into_iter().flat_map(|network| [(network, 0), (network, SCALING)]);
        let found =
            readings.find_map(|((trunk, [start, bare, per_class]), scaling)| match all.len().checked_sub(scaling)? {
                length if length == start => Some((trunk, scaling, 0)),
                length => length
                    .checked_sub(bare)
                    .filter(|rest| *rest > 0 && rest % per_class == 0)
                    .map(|rest| (trunk, scaling, rest / per_class)),
            });
        let Some((trunk, scaling, classes)) = found.filter(|(.., classes)| *classes <= YoloConfig::MAX_CLASSES) else {
            let [full, tiny] = LENGTHS.map(|(_, [start, bare, per_class])| {
                format!("{bare} and {per_class} for each class, or {start} for its first layers")
            });
            return Err(file.misfit(format!("it has {} values. YOLOv3 has {full}; YOLOv3-tiny has {tiny}", all.len())));
        };
        let names = lines_beside(file.path(), "names")
            .filter(|_| classes > 0)
            .unwrap_or_else(|| (0..classes).map(|class| format!("class {class}")).collect());
        if names.len() != classes {
            return Err(file.misfit(format!("it has {classes} classes, and the .names file beside it {}", names.len())));
        }
        let (first, values) = all.split_at(scaling);
        let mut config = YoloConfig { pixels: PixelScale::UNIT, ..YoloConfig::new(trunk, names) };
        if !first.is_empty() {
            let deviation = [3, 7, 11].map(|place| first[place].recip());
            config.pixels =
                PixelScale { mean: [0, 1, 2].map(|channel| -first[channel] * deviation[channel]), deviation };
        }
        if let Some(cfg) = lines_beside(file.path(), "cfg").filter(|_| classes > 0) {
            let (masks, anchors) = (numbers(&cfg, "mask"), numbers(&cfg, "anchors"));
            let level = |(mask, anchors): (&Vec<f32>, &Vec<f32>)| {
                mask.iter()
                    .filter_map(|place| anchors.as_chunks().0.get(*place as usize).copied())
                    .take(ANCHORS_PER_LEVEL + 1)
                    .collect::<Vec<Anchor>>()
            };
            config.anchors = masks.iter().zip(&anchors).rev().flat_map(level).collect();
            config.image_size =
                numbers(&cfg, "width").concat().first().map_or(config.image_size, |width| *width as u32);
            if numbers(&cfg, "height") != numbers(&cfg, "width") {
                return Err(file.misfit(
                    "the .cfg beside it has an input that is not square; make its width and height equal".into(),
                ));
            }
            config.validate().map_err(|cause| file.misfit(format!("by the .cfg beside it, {cause}")))?;
        }
        Ok(Some(Self { config, values }))
    }

    /// Gives `model` all the values, which fill it or its first layers.
    pub fn load_into(&self, model: Yolo, device: &Device) -> (Yolo, Transfer) {
        // In the file a layer's bias comes first, and its kernel last.
        const ORDER: [&str; 5] = ["bias", "gain", "mean", "variance", "weight"];
        let mut all: Vec<Parameter> = parameters::list(&model).into_iter().map(|(parameter, _)| parameter).collect();
        let parts = |parameter: &Parameter| {
            parameter
                .path
                .rsplit_once('.')
                .map(|(layer, leaf)| (layer.to_owned(), ORDER.iter().position(|own| *own == leaf)))
        };
        let layer = |parameter: &Parameter| parts(parameter).map(|(layer, _)| layer);
        all.chunk_by_mut(|a, b| layer(a) == layer(b)).for_each(|layer| layer.sort_by_key(parts));
        let (mut rest, mut transfer) = (self.values, Transfer::default());
        let found: HashMap<&str, &[f32]> = all
            .iter()
            .map_while(|parameter| Some((&parameter.path[..], rest.split_off(..parameter.count())?)))
            .collect();
        let model = parameters::map(model, |parameter, fresh| {
            let values = found.get(&parameter.path[..]);
            if values.is_some() { &mut transfer.loaded } else { &mut transfer.fresh }.push(parameter.path.clone());
            let values = values.map(|values| match parameter.shape[..] {
                [outputs, height, width, inputs] => permuted(values, [outputs, inputs, height * width], [0, 2, 1]),
                _ => values.to_vec(),
            });
            values.map_or(fresh, |values| Tensor::from_data(TensorData::new(values, [parameter.count()]), device))
        });
        (model, transfer)
    }
}
