//! A detector's weights file, and starting from other weights.

use std::io::{self, Write};
use std::path::Path;

use burn::tensor::{Device, Int, Tensor};
use surefoot_ops::{PixelScale, parameters};

use super::darknet::Darknet;
use super::{ANCHORS_PER_LEVEL, Anchor, FIRST_CLASS, Yolo, YoloConfig};
use crate::weights::{self, Details, Foreign, Transfer, WeightsError, WeightsFile};

impl YoloConfig {
    /// That of a whole detector in Darknet's format.
    pub(crate) fn published(file: &WeightsFile) -> Result<Option<Self>, WeightsError> {
        Ok(Darknet::of(file)?.map(|darknet| darknet.config).filter(|config| !config.classes.is_empty()))
    }

    /// How the weights in `file` want their pixels scaled.
    pub fn pixels_in(file: &WeightsFile) -> Result<PixelScale, WeightsError> {
        let stored = file.is_ours().then(|| stored_config(file)).transpose()?;
        Ok(stored
            .or(Darknet::of(file)?.map(|darknet| darknet.config))
            .map_or(PixelScale::IMAGENET, |config| config.pixels))
    }

    /// The anchors that the heads in `file` were trained with, if it has heads that could serve this detector.
    pub fn anchors_in(&self, file: &WeightsFile) -> Result<Option<Vec<Anchor>>, WeightsError> {
        if file.unnamed().is_some() {
            return Ok(Self::published(file)?.filter(|stored| stored.trunk == self.trunk).map(|stored| stored.anchors));
        }
        Ok(match file.ours() {
            Some(_) => {
                Some(stored_config(file)?).filter(|stored| stored.trunk == self.trunk).map(|stored| stored.anchors)
            }
            None => Foreign::recognise(file)?.has_neck.then(|| Self::new(self.trunk, Vec::new()).anchors),
        })
    }
}

fn stored_config(file: &WeightsFile) -> Result<YoloConfig, WeightsError> {
    match file.details()? {
        Details::Yolov3(config) => Ok(config),
        other => Err(other.misfit("a detector", file)),
    }
}

impl Yolo {
    /// Writes the weights with their configuration. That one file is enough to predict.
    pub fn save(&self, writer: impl Write) -> io::Result<()> {
        weights::save(self, &Details::Yolov3(self.config().clone()), writer)
    }

    /// Reads a file that [`save`](Self::save) wrote, or Darknet's `.weights`.
    pub fn load(path: &Path, device: &Device) -> Result<Self, WeightsError> {
        Self::from_file(&WeightsFile::open(path)?, device)
    }

    fn from_file(file: &WeightsFile, device: &Device) -> Result<Self, WeightsError> {
        let blank = stored_config(file)?.init_blank(device);
        match Darknet::of(file)? {
            Some(darknet) => Ok(darknet.load_into(blank, device).0),
            None => file.fill(blank, device),
        }
    }

    /// Takes what `file` has: a detector of ours or of Darknet's, a PaddleDetection detector, or an ImageNet trunk.
    ///
    /// Every layer that the file should have must be there and fit. The heads alone may differ: from a detector of
    /// ours they keep the box rows and the rows of classes with the same name.
    pub fn start_from(self, file: &WeightsFile) -> Result<(Self, Transfer), WeightsError> {
        let device = self.device();
        match Darknet::of(file)? {
            Some(start) if start.config.classes.is_empty() && start.config.trunk == self.config().trunk => {
                Ok(start.load_into(self, &device))
            }
            Some(start) if start.config.classes.is_empty() => {
                Err(file.misfit(format!("it has the first layers of a {:?} detector", start.config.trunk)))
            }
            darknet if darknet.is_some() || file.is_ours() => {
                self.start_from_detector(&Self::from_file(file, &device)?, file.path())
            }
            _ => {
                let foreign = Foreign::recognise(file)?;
                foreign.check_suits(self.config().trunk)?;
                foreign.load_into(self)
            }
        }
    }

    fn device(&self) -> Device {
        parameters::list(self)[0].1.device()
    }

    fn start_from_detector(self, source: &Self, path: &Path) -> Result<(Self, Transfer), WeightsError> {
        let (config, theirs) = (self.config().clone(), source.config());
        if config.trunk != theirs.trunk {
            let problem = format!("it has a {:?} trunk, and the recipe a {:?} one", theirs.trunk, config.trunk);
            return Err(WeightsError::Misfit { path: path.to_owned(), problem });
        }
        // For each row of our heads, its place among their rows followed by ours.
        let their_rows = ANCHORS_PER_LEVEL * theirs.fields();
        let origin = |row: usize| {
            let field = match row % config.fields() {
                field @ ..FIRST_CLASS => Some(field),
                field => theirs
                    .classes
                    .iter()
                    .position(|name| *name == config.classes[field - FIRST_CLASS])
                    .map(|class| FIRST_CLASS + class),
            };
            field.map_or(their_rows + row, |field| row / config.fields() * theirs.fields() + field) as i32
        };
        let origins: Vec<i32> = (0..ANCHORS_PER_LEVEL * config.fields()).map(origin).collect();
        let all_known = origins.iter().all(|row| (*row as usize) < their_rows);

        let (mut stored, mut transfer) = (parameters::list(source).into_iter(), Transfer::default());
        let model = parameters::map(self, |parameter, ours| {
            let (_, values) = stored.next().expect("one trunk gives one list of parameters");
            let is_head = parameter.path.contains(".head.");
            if is_head && !all_known { &mut transfer.fresh } else { &mut transfer.loaded }.push(parameter.path.clone());
            if !is_head {
                return values;
            }
            let (width, rows) =
                (parameter.count() / origins.len(), Tensor::<1, Int>::from_data(&origins[..], &ours.device()));
            Tensor::cat(vec![values, ours], 0)
                .reshape([their_rows + origins.len(), width])
                .select(0, rows)
                .reshape([parameter.count()])
        });
        Ok((model, transfer))
    }
}
