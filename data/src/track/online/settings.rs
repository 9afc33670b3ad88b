//! The trackers' settings. The defaults are the published ones.

use std::fmt::Display;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::samples::{DIMP_VIEWS, INSTANCE_VIEWS};
use super::{dimp, masks};
use crate::Size;

const SIDES: RangeInclusive<u32> = 32..=4096;
const SEARCH_FACTORS: RangeInclusive<f32> = 1.0..=20.0;
const RATES: RangeInclusive<f32> = 1e-6..=0.9;
const SHARES: RangeInclusive<f32> = 0.0..=1.0;
const MAX_COUNT: usize = 1000;

/// How DiMP follows a box.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct DimpSettings {
    /// The size of the patches that the model sees. Its sides are multiples of 16.
    pub crop: Size,
    /// The square root of the searched area over the object's.
    pub search_factor: f32,
    /// The object is lost when the highest score is below this.
    pub lost_below: f32,
    /// A second peak above this share of the first may be the object itself.
    pub distractor_ratio: f32,
    /// A second peak above this share of the first is learned from at once.
    pub hard_negative_ratio: f32,
    /// How many samples are remembered, the first frame's among them.
    pub memory: usize,
    /// The weight with which a sample enters the memory.
    pub rate: f32,
    /// The same for a frame with a hard negative.
    pub hard_negative_rate: f32,
    /// Steps of the filter on the first frame.
    pub first_steps: usize,
    /// Steps of the filter at each regular update.
    pub update_steps: usize,
    /// Steps of the filter on a hard negative.
    pub hard_negative_steps: usize,
    /// Frames from one regular update to the next.
    pub update_interval: usize,
    /// Steps of ascent on the predicted overlap, at least 1.
    pub refine_steps: usize,
    /// The share of a refined box's change of size that is taken. Under 1, it steadies an IoU-Net that has seen little.
    pub size_rate: f32,
    /// Whether the flipped, blurred and rotated first samples are also shifted at random.
    pub random_shifts: bool,
    /// Copies of the first sample with channels dropped at random.
    pub dropout_copies: usize,
    /// Boxes jittered at random that are refined besides the current one.
    pub candidates: usize,
}

impl Default for DimpSettings {
    fn default() -> Self {
        Self {
            crop: Size::new(288, 288),
            search_factor: 5.0,
            lost_below: 0.25,
            distractor_ratio: 0.8,
            hard_negative_ratio: 0.5,
            memory: 50,
            rate: 0.01,
            hard_negative_rate: 0.02,
            first_steps: 10,
            update_steps: 2,
            hard_negative_steps: 1,
            update_interval: 20,
            refine_steps: 5,
            size_rate: 1.0,
            random_shifts: true,
            dropout_copies: 2,
            candidates: 9,
        }
    }
}

impl DimpSettings {
    /// These settings with every random part turned off, so that the seed does not matter.
    pub fn without_randomness(self) -> Self {
        Self { random_shifts: false, dropout_copies: 0, candidates: 0, ..self }
    }

    /// Checks that every setting is in range. The message starts with the name of the first that is not.
    pub fn validate(&self) -> Result<(), String> {
        check_crop(self.crop, dimp::STRIDE)?;
        check(&[("search_factor", self.search_factor)], SEARCH_FACTORS)?;
        check(&[("lost_below", self.lost_below), ("distractor_ratio", self.distractor_ratio)], SHARES)?;
        check(&[("hard_negative_ratio", self.hard_negative_ratio), ("size_rate", self.size_rate)], SHARES)?;
        check(&[("rate", self.rate), ("hard_negative_rate", self.hard_negative_rate)], RATES)?;
        check(&[("first_steps", self.first_steps), ("update_steps", self.update_steps)], 0..=MAX_COUNT)?;
        check(&[("hard_negative_steps", self.hard_negative_steps), ("candidates", self.candidates)], 0..=MAX_COUNT)?;
        check(&[("update_interval", self.update_interval), ("refine_steps", self.refine_steps)], 1..=MAX_COUNT)?;
        check(&[("dropout_copies", self.dropout_copies)], 0..=MAX_COUNT / 10)?;
        check(&[("memory", self.memory)], DIMP_VIEWS + self.dropout_copies + 1..=MAX_COUNT)
    }
}

/// How RTS and LWL follow masks. LWL ignores `lost_below` and the settings of the instance learner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct MaskSettings {
    /// The size of the patches that the model sees. Its sides are multiples of 32.
    pub crop: Size,
    /// The square root of the searched area over the object's.
    pub search_factor: f32,
    /// The instance is lost when its highest score is below this.
    pub lost_below: f32,
    /// A mask of no more pixels than this does not steer the search.
    pub min_area: f32,
    /// How many samples the segmentation learner remembers.
    pub mask_memory: usize,
    /// The weight with which a sample enters that memory.
    pub mask_rate: f32,
    /// Steps of the segmentation learner on the first frame.
    pub mask_first_steps: usize,
    /// Steps of the segmentation learner at each update.
    pub mask_update_steps: usize,
    /// How many samples the instance learner remembers.
    pub instance_memory: usize,
    /// The weight with which a sample enters that memory.
    pub instance_rate: f32,
    /// Steps of the instance learner on the first frame.
    pub instance_first_steps: usize,
    /// Steps of the instance learner at each update.
    pub instance_update_steps: usize,
    /// Before this frame of an object, counted from 1, the learners are updated at every frame.
    pub early_frames: usize,
    /// Frames from one update to the next after that.
    pub update_interval: usize,
    /// Whether a box covers only the largest connected part of its mask. The mask itself stays whole.
    pub largest_component: bool,
    /// Whether even the early frames are learned from only if the object was found in them.
    pub strict: bool,
}

impl Default for MaskSettings {
    fn default() -> Self {
        Self {
            crop: Size::new(832, 480),
            search_factor: 6.0,
            lost_below: 0.3,
            min_area: 100.0,
            mask_memory: 32,
            mask_rate: 0.1,
            mask_first_steps: 20,
            mask_update_steps: 3,
            instance_memory: 50,
            instance_rate: 0.01,
            instance_first_steps: 10,
            instance_update_steps: 2,
            early_frames: 100,
            update_interval: 20,
            largest_component: false,
            strict: false,
        }
    }
}

impl MaskSettings {
    /// Checks that every setting is in range. The message starts with the name of the first that is not.
    pub fn validate(&self) -> Result<(), String> {
        check_crop(self.crop, masks::STRIDE)?;
        check(&[("search_factor", self.search_factor)], SEARCH_FACTORS)?;
        check(&[("lost_below", self.lost_below)], SHARES)?;
        check(&[("min_area", self.min_area)], 0.0..=1e6)?;
        check(&[("mask_memory", self.mask_memory)], 2..=MAX_COUNT)?;
        check(&[("instance_memory", self.instance_memory)], INSTANCE_VIEWS.len()..=MAX_COUNT)?;
        check(&[("mask_rate", self.mask_rate), ("instance_rate", self.instance_rate)], RATES)?;
        let steps = [
            ("mask_first_steps", self.mask_first_steps),
            ("mask_update_steps", self.mask_update_steps),
            ("instance_first_steps", self.instance_first_steps),
            ("instance_update_steps", self.instance_update_steps),
        ];
        check(&steps, 0..=MAX_COUNT)?;
        check(&[("update_interval", self.update_interval)], 1..=MAX_COUNT)
    }

    /// Whether the learners take steps at this frame of an object, counted from 1.
    pub(super) fn updates_at(&self, frame: usize) -> bool {
        frame < self.early_frames || (frame - 1).is_multiple_of(self.update_interval)
    }
}

fn check<T: PartialOrd + Display>(settings: &[(&str, T)], range: RangeInclusive<T>) -> Result<(), String> {
    match settings.iter().find(|(_, value)| !range.contains(value)) {
        Some((name, value)) => Err(format!("{name} must be from {} to {}, not {value}", range.start(), range.end())),
        None => Ok(()),
    }
}

fn check_crop(crop: Size, stride: u32) -> Result<(), String> {
    if [crop.width, crop.height].iter().all(|side| SIDES.contains(side) && side.is_multiple_of(stride)) {
        return Ok(());
    }
    let (least, most) = SIDES.into_inner();
    Err(format!("crop must have sides that are multiples of {stride} from {least} to {most}, not {crop}"))
}
