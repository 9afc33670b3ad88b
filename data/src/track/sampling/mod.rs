//! Training samples: crops around one target, from a few frames of a video.

mod crop;
mod frames;
mod invented;
mod proposals;
#[cfg(test)]
mod tests;
mod tint;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use self::crop::Cutter;
pub use self::proposals::proposals;
use super::{DataError, Sequence};
use crate::augment::{check_probabilities, happens};
use crate::picture::at_least_one_pixel;
use crate::random::Random;
use crate::{Rect, Size};

const MAX_FRAMES: usize = 64;

/// How the frames of a sample are chosen, cropped and changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sampling {
    /// The frames from which the target is learnt.
    pub train_frames: usize,
    /// The later frames in which it is sought.
    pub test_frames: usize,
    /// How many labelled frames the others may lie before or after the last training frame.
    pub gap: usize,
    /// The range over which a crop's centre moves, in target sizes: for training and for test frames, in x and y.
    pub centre_jitter: [[f32; 2]; 2],
    /// The deviation of the logarithm of each side of the target, as the crop assumes it: for training and test frames.
    pub scale_jitter: [f32; 2],
    /// The root of a crop's area over that of its target.
    pub search: f32,
    /// Whether a crop is shrunk and slid to lie inside its frame, as far as its shape allows.
    pub inside: bool,
    /// The probability that a sample loses its colour.
    pub grey: f64,
    /// Each crop's brightness is scaled by 1 plus or minus up to this.
    pub brightness: f32,
    /// The probability of mirroring, drawn once for the training frames and once for the test frames.
    pub flip: f64,
    /// The most that each crop is turned by, in degrees.
    pub rotate: f32,
    /// The most that the logarithm of each crop's scale changes by.
    pub zoom: f32,
    /// From 0 to 1, the strength of a change of hue, saturation and balance that a sample's crops share.
    pub colour: f32,
    /// The share of samples whose target is made up from a random part of a frame.
    pub random_targets: f64,
}

/// Views of one target.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// The training frames, and then the test frames.
    pub crops: Vec<Crop>,
}

/// A part of a frame around the target.
#[derive(Clone, Debug, PartialEq)]
pub struct Crop {
    /// The bytes, as `[height, width, 3]`.
    pub pixels: Vec<u8>,
    /// The target, at least a pixel each way of which lies in the crop. It is clipped only with `rotate` or `zoom`.
    pub rect: Rect,
    /// 1 on the target and 0 elsewhere, as `[height, width]`; empty unless masks were asked for.
    pub mask: Vec<u8>,
}

impl Sampling {
    /// As DiMP was trained.
    pub fn dimp() -> Self {
        Self {
            train_frames: 3,
            test_frames: 3,
            gap: 30,
            centre_jitter: [[3.0; 2], [4.5; 2]],
            scale_jitter: [0.25, 0.5],
            search: 5.0,
            inside: false,
            grey: 0.05,
            brightness: 0.2,
            flip: 0.0,
            rotate: 0.0,
            zoom: 0.0,
            colour: 0.0,
            random_targets: 0.0,
        }
    }

    /// As RTS was trained.
    pub fn rts() -> Self {
        let centre_jitter = [[3.0; 2], [5.5, 4.5]];
        Self {
            train_frames: 1,
            gap: 100,
            centre_jitter,
            inside: true,
            flip: 0.5,
            rotate: 15.0,
            zoom: 0.2,
            ..Self::dimp()
        }
    }

    /// Names the first setting that is out of range.
    pub fn validate(&self) -> Result<(), String> {
        check_probabilities(&[("grey", self.grey), ("flip", self.flip), ("random_targets", self.random_targets)])?;
        if self.gap == 0 {
            return Err("gap must be at least 1".into());
        }
        let mut ranges = vec![
            ("train_frames", self.train_frames as f32, 1.0, MAX_FRAMES as f32),
            ("test_frames", self.test_frames as f32, 1.0, MAX_FRAMES as f32),
            ("search", self.search, 1.0, 20.0),
            ("brightness", self.brightness, 0.0, 1.0),
            ("rotate", self.rotate, 0.0, 180.0),
            ("zoom", self.zoom, 0.0, 1.0),
            ("colour", self.colour, 0.0, 1.0),
        ];
        ranges.extend(self.scale_jitter.map(|value| ("scale_jitter", value, 0.0, 2.0)));
        // Any further, and most crops would miss their target.
        ranges
            .extend(self.centre_jitter.as_flattened().iter().map(|&at| ("centre_jitter", at, 0.0, 2.0 * self.search)));
        match ranges.into_iter().find(|&(_, value, least, most)| !(least..=most).contains(&value)) {
            Some((name, value, least, most)) => Err(format!("{name} must be from {least} to {most}, not {value}")),
            None => Ok(()),
        }
    }

    /// Draws a sample of one of the sequence's objects, with crops of this size, under settings that are valid.
    ///
    /// `None` is an unlucky draw, or a sequence that is not [trainable](Sequence::is_trainable).
    pub fn sample(
        &self,
        sequence: &Sequence,
        size: Size,
        with_masks: bool,
        random: &mut Random,
    ) -> Result<Option<Sample>, DataError> {
        if with_masks && !sequence.has_masks() {
            let problem =
                format!("the sequence \"{}\" has no masks; give their folder, or leave it out", sequence.name);
            return Err(DataError::unusable_video(&sequence.origin(), problem));
        }
        let cutter = Cutter::new(self, at_least_one_pixel(size), random);
        let crops = match (happens(self.random_targets, random), with_masks) {
            (true, true) => invented::blob(&cutter, sequence, true, random),
            // A rectangle takes its surroundings along, and a blob does not. Real objects lie between the two.
            (true, false) if happens(0.5, random) => invented::rectangle(&cutter, sequence, random),
            (true, false) => invented::blob(&cutter, sequence, false, random),
            (false, _) => frames::crops(&cutter, sequence, with_masks, random),
        };
        Ok(crops?.map(|crops| Sample { crops }))
    }

    fn frames(&self) -> usize {
        self.train_frames + self.test_frames
    }

    /// Whether an object seen in this many frames gives varied samples.
    pub(super) fn suffices(&self, shown: usize) -> bool {
        shown > 2 * self.frames()
    }
}

/// Uniform from `-most` to `most`.
fn either_way(most: f32, random: &mut Random) -> f32 {
    most * (2.0 * random.random::<f32>() - 1.0)
}
