//! Everything about a detector except its weights.

use serde::{Deserialize, Serialize};
use surefoot_data::picture::Filter;
use surefoot_ops::PixelScale;

use super::{ANCHORS_PER_LEVEL, FIRST_CLASS};
use crate::trunk::TrunkKind;

/// Width and height, in input pixels.
pub type Anchor = [f32; 2];

const STANDARD_ANCHORS: [Anchor; 9] =
    [[10., 13.], [16., 30.], [33., 23.], [30., 61.], [62., 45.], [59., 119.], [116., 90.], [156., 198.], [373., 326.]];
const TINY_ANCHORS: [Anchor; 6] = [[10., 14.], [23., 27.], [37., 58.], [81., 82.], [135., 169.], [344., 319.]];

/// A detector's architecture, classes and preprocessing. It is stored with the weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct YoloConfig {
    /// The backbone. The tiny one also has the tiny neck, with two levels in place of three.
    pub trunk: TrunkKind,
    /// The names of the classes.
    pub classes: Vec<String>,
    /// The ids that a COCO training file gave the classes.
    pub category_ids: Option<Vec<i64>>,
    /// Three for each level, the finest level's first.
    pub anchors: Vec<Anchor>,
    /// The side of the square that images are stretched to for prediction.
    pub image_size: u32,
    /// How they are stretched.
    pub filter: Filter,
    /// How their bytes are scaled.
    pub pixels: PixelScale,
}

impl YoloConfig {
    /// The stride of the coarsest level. Input sizes are multiples of it.
    pub const STRIDE: u32 = 32;
    /// The largest input side.
    pub const MAX_SIZE: u32 = 4096;
    /// The most classes.
    pub const MAX_CLASSES: usize = 20_000;

    /// A detector with the published anchors, at 416 pixels.
    pub fn new(trunk: TrunkKind, classes: Vec<String>) -> Self {
        let anchors = if trunk == TrunkKind::DarknetTiny { TINY_ANCHORS.to_vec() } else { STANDARD_ANCHORS.to_vec() };
        Self {
            trunk,
            classes,
            category_ids: None,
            anchors,
            image_size: 416,
            filter: Filter::Bicubic,
            pixels: PixelScale::IMAGENET,
        }
    }

    /// How many maps boxes are predicted on.
    pub fn levels(&self) -> usize {
        if self.trunk == TrunkKind::DarknetTiny { 2 } else { 3 }
    }

    /// Logits in a slot's row.
    pub fn fields(&self) -> usize {
        FIRST_CLASS + self.classes.len()
    }

    /// Says what is wrong, if anything, and how to mend it.
    pub fn validate(&self) -> Result<(), String> {
        if self.trunk == TrunkKind::Inception {
            return Err("the inception trunk has no maps that suit a detector; choose a ResNet or a Darknet".into());
        }
        if !self.pixels.affine().0.iter().chain(&self.pixels.affine().1).all(|value| value.is_finite()) {
            return Err(format!("the pixels' scale {:?} must be finite, with deviations other than 0", self.pixels));
        }
        let wanted = self.levels() * ANCHORS_PER_LEVEL;
        if self.anchors.len() != wanted
            || !self.anchors.as_flattened().iter().all(|side| side.is_finite() && *side > 0.0)
        {
            return Err(format!(
                "this network needs {wanted} anchors, each a positive width and height; got {:?}",
                self.anchors
            ));
        }
        if !(1..=Self::MAX_CLASSES).contains(&self.classes.len()) {
            return Err(format!("a detector needs 1 to {} classes, not {}", Self::MAX_CLASSES, self.classes.len()));
        }
        Self::validate_size(self.image_size)
    }

    /// Checks an input side, and names the nearest valid ones.
    pub fn validate_size(size: u32) -> Result<(), String> {
        let (stride, most) = (Self::STRIDE, Self::MAX_SIZE);
        if !(stride..=most).contains(&size) {
            return Err(format!(
                "the image size {size} is out of range; use a multiple of {stride} from {stride} to {most}"
            ));
        }
        let below = size / stride * stride;
        if below != size {
            return Err(format!(
                "the image size {size} is not a multiple of {stride}; use {below} or {}",
                below + stride
            ));
        }
        Ok(())
    }
}
