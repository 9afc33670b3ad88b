//! Following objects through a video: everything of DiMP, RTS and LWL except their networks.
//!
//! [`DimpTracker`] follows a box with a [`DimpModel`], and [`MaskTracker`] follows masks with a [`MaskModel`] for each.
//! The trackers cut the patches, keep the state, and decide what the model remembers and when it learns. [`Frames`]
//! reads a video and [`VideoWriter`] writes one.
//!
//! A patch is `[height, width, 3]` RGB from 0 to 255, unrounded. The boxes that a model is given are in its pixels.

mod dimp;
mod error;
mod masks;
mod memory;
mod samples;
mod scores;
mod settings;
mod target;
#[cfg(test)]
mod tests;
mod video;
mod window;

pub use dimp::{DimpModel, DimpTracker};
pub use error::{TrackError, check_first_box};
pub use masks::{MaskModel, MaskTracker, Segmented, mask_from_box};
use serde::{Deserialize, Serialize};
pub use settings::{DimpSettings, MaskSettings};
pub use video::{Frames, VideoError, VideoWriter};

use crate::Rect;

/// What a tracker makes of one object in one frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tracked {
    /// Where it is, or was last known to be if it is lost. It may reach outside the frame.
    pub rect: Rect,
    /// The highest score of the classifier, about 1 for a clear view. For LWL, the highest probability in the mask.
    pub score: f32,
    /// How far the box can be trusted.
    pub state: State,
}

/// How sure a tracker is of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Found.
    Normal,
    /// Found, with something like it nearby. DiMP only.
    HardNegative,
    /// DiMP cannot tell it from something like it; or its mask is tiny, or only one of RTS's branches sees it.
    Uncertain,
    /// Not seen in this frame. The search goes on.
    Lost,
}
