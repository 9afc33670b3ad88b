//! Everything that rebuilds a SoftGroup model and prepares its input.

use serde::{Deserialize, Serialize};
use surefoot_data::segment::{Class, Frame, LabelScheme, Role};

/// What the network is told about each point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Inputs {
    /// Red, green and blue.
    pub colours: bool,
    /// The strength of a laser's return.
    pub intensities: bool,
    /// x, y and z. Without them a model does not depend on where a scene lies.
    pub positions: bool,
}

impl Inputs {
    /// The first convolution's inputs. With nothing to tell, it is given a constant.
    pub fn width(self) -> usize {
        (3 * usize::from(self.colours) + usize::from(self.intensities) + 3 * usize::from(self.positions)).max(1)
    }

    /// Says what a cloud lacks, given whether it has colours and intensities.
    pub fn check(self, has: [bool; 2]) -> Result<(), String> {
        let wanted = [(self.colours, "colours"), (self.intensities, "intensities")];
        match wanted.into_iter().zip(has).find(|((is_wanted, _), has)| *is_wanted && !has) {
            Some(((_, name), _)) => Err(format!(
                "has no {name}, which the model takes. Give clouds with them, or train with other `model.inputs`"
            )),
            None => Ok(()),
        }
    }
}

/// How points become proposals.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GroupingConfig {
    /// A point takes part in each class whose probability is above this.
    pub threshold: f32,
    /// Shifted points are neighbours within this many voxels.
    pub radius: f32,
    /// The most neighbours that a point has, taken in the points' order. 0 is all of them.
    pub neighbours: usize,
    /// A class with fewer points than this is passed over.
    pub min_points: usize,
    /// A proposal has at least this share of its class's mean size.
    pub min_share: f32,
}

/// How refined proposals become instances.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MaskConfig {
    /// A proposal gives an instance of each class whose probability is above this.
    pub class_threshold: f32,
    /// The instance has the members whose mask logit is above this.
    pub mask_threshold: f32,
    /// Smaller instances are dropped.
    pub min_points: usize,
}

/// A SoftGroup model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SoftGroupConfig {
    /// The kinds of point.
    pub classes: Vec<Class>,
    /// The points in a typical instance of each class, as training saw them.
    pub mean_sizes: Vec<f32>,
    /// How the files that it was trained on hold their labels.
    pub labels: LabelScheme,
    /// From a file's coordinates to the network's.
    pub frame: Frame,
    /// A voxel's side in metres.
    pub voxel: f64,
    /// The first convolution's inputs.
    pub inputs: Inputs,
    /// The U-Net's channels at its first level. Each further level has as many more.
    pub channels: usize,
    /// The U-Net's resolutions.
    pub levels: usize,
    /// To predict, a scene's points are dealt into this many parts, as thin as the scenes that were trained on.
    pub parts: usize,
    /// How points become proposals.
    pub grouping: GroupingConfig,
    /// How those become instances.
    pub masks: MaskConfig,
}

impl SoftGroupConfig {
    /// The most classes.
    pub const MAX_CLASSES: usize = 1000;

    /// The published network and thresholds for these `classes`, on coloured clouds in metres with z up.
    pub fn new(classes: Vec<Class>, mean_sizes: Vec<f32>) -> Self {
        Self {
            classes,
            mean_sizes,
            labels: LabelScheme::default(),
            frame: Frame { unit: 1.0, up: [0.0, 0.0, 1.0], centre: false, turn: 0.35 * std::f32::consts::PI },
            voxel: 0.02,
            inputs: Inputs { colours: true, intensities: false, positions: true },
            channels: 32,
            levels: 7,
            parts: 1,
            grouping: GroupingConfig {
                threshold: 0.2,
                radius: 2.0,
                neighbours: 1000,
                min_points: 100,
                min_share: 0.05,
            },
            masks: MaskConfig { class_threshold: 0.001, mask_threshold: -0.5, min_points: 100 },
        }
    }

    /// The metres in a unit of the offset head and its loss. A network on finer voxels than the published 2 cm sees its
    /// scenes magnified, and in plain metres it would hardly learn their small offsets.
    pub(super) fn offset_unit(&self) -> f32 {
        (self.voxel / 0.02).min(1.0) as f32
    }

    /// The classes that have instances. The refinement has a channel for each, and then one for none.
    pub fn instance_classes(&self) -> Vec<u16> {
        (0..).zip(&self.classes).filter(|(_, class)| class.role != Role::Background).map(|(place, _)| place).collect()
    }

    /// Roughly the most bytes that each point adds to a batch, and to what a step on it keeps.
    pub fn bytes_per_point(&self) -> [usize; 2] {
        // A level keeps about 21 values for each voxel and channel, and the coarser ones of a surface as much again.
        [200, size_of::<f32>() * ((2 * 21 + 8) * self.channels + 6 * self.classes.len())]
    }

    /// Says which setting is out of range, if any.
    pub fn validate(&self) -> Result<(), String> {
        let GroupingConfig { threshold, radius, min_share, .. } = self.grouping;
        let ranges = [
            ("data.labels.classes", self.classes.len() as f64, 1.0, Self::MAX_CLASSES as f64),
            ("model.voxel", self.voxel, 1e-5, 100.0),
            ("model.channels", self.channels as f64, 1.0, 256.0),
            ("model.levels", self.levels as f64, 1.0, 8.0),
            ("model.parts", self.parts as f64, 1.0, 100.0),
            ("model.grouping.threshold", threshold.into(), 0.0, 1.0),
            ("model.grouping.radius", radius.into(), 0.01, 100.0),
            ("model.grouping.min_share", min_share.into(), 0.0, 1.0),
            ("model.masks.class_threshold", self.masks.class_threshold.into(), 0.0, 1.0),
            ("model.masks.mask_threshold", self.masks.mask_threshold.into(), -100.0, 100.0),
        ];
        crate::check_ranges(&ranges)?;
        if self.mean_sizes.len() != self.classes.len() || !self.mean_sizes.iter().all(|size| (0.0..1e12).contains(size))
        {
            return Err(format!(
                "`model.mean_sizes` needs a number of points for each of the {} classes",
                self.classes.len()
            ));
        }
        self.frame.validate().map_err(|cause| format!("data.{cause}"))
    }
}
