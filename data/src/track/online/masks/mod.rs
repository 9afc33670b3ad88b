//! RTS and LWL: a learner segments each object, and in RTS a classifier keeps hold of it when the mask fails.

mod field;
mod follower;
mod from_box;
mod instance;
mod merge;
mod outline;

use field::Field;
use follower::Follower;
pub use from_box::mask_from_box;

use super::error::{TrackError, check_frame};
use super::{MaskSettings, Tracked};
use crate::picture::{Picture, pixel_count};
use crate::track::Mask;
use crate::{Rect, Size};

/// Patch pixels from one instance score to the next.
pub(super) const STRIDE: u32 = 32;

/// The networks of RTS or LWL, with the features and filters that they keep for one object.
pub trait MaskModel {
    /// Why the model failed.
    type Error;

    /// Whether it has RTS's instance branch. If not, the instance learner's methods are never called.
    fn has_instances(&self) -> bool;

    /// Puts the features of `patches` in the instance learner's slots 0 onwards, and runs its initialiser.
    ///
    /// [`Self::learn_instances`] is called next, then [`Self::start_masks`].
    fn start_instances(&mut self, patches: &[Vec<f32>], rects: &[Rect]) -> Result<(), Self::Error>;

    /// Puts the patch's features and its mask in the segmentation learner's slot 0.
    ///
    /// [`Self::learn_masks`] is called next.
    fn start_masks(&mut self, patch: &[f32], mask: &[f32]) -> Result<(), Self::Error>;

    /// The patch's instance scores, (H/32 + 1) × (W/32 + 1) or none, and its H × W mask logits, both row-major.
    ///
    /// Its features become the current ones.
    fn look(&mut self, patch: &[f32]) -> Result<(Vec<f32>, Vec<f32>), Self::Error>;

    /// Stores the current features with an H × W soft mask, in a slot that is in use or in the next free one.
    fn remember_mask(&mut self, slot: usize, mask: &[f32]) -> Result<(), Self::Error>;

    /// Takes steps of the segmentation learner, whose slots in use have these weights.
    fn learn_masks(&mut self, weights: &[f32], steps: usize) -> Result<(), Self::Error>;

    /// Stores the current features for the instance learner, in a slot that is in use or in the next free one.
    fn remember_instance(&mut self, slot: usize);

    /// Takes steps of the instance learner. `labels` has a Gaussian map for each slot in use, back to back.
    fn learn_instances(&mut self, labels: &[f32], weights: &[f32], steps: usize) -> Result<(), Self::Error>;
}

/// What a [`MaskTracker`] makes of a frame.
#[derive(Clone, Debug)]
pub struct Segmented {
    /// The pixels of every object. Object `k` has id `k + 1`.
    pub mask: Mask,
    /// The objects, in the order in which they were added.
    pub objects: Vec<Tracked>,
}

/// Follows the masks of up to 254 objects through the frames of a video.
#[derive(Debug)]
pub struct MaskTracker<M> {
    settings: MaskSettings,
    frame_size: Option<Size>,
    followers: Vec<Follower<M>>,
}

impl<M: MaskModel> MaskTracker<M> {
    /// A tracker with no object yet. The settings are checked when one is added.
    pub fn new(settings: MaskSettings) -> Self {
        Self { settings, frame_size: None, followers: Vec::new() }
    }

    /// Learns the object whose pixels of `frame` are set in `mask`, row by row, and gives its index.
    ///
    /// An object that appears later is added after its first frame has been tracked, and takes its pixels from the
    /// other objects. The tracker is unchanged by an error.
    pub fn add(&mut self, model: M, frame: &Picture, mask: &[bool]) -> Result<usize, TrackError<M::Error>> {
        self.settings.validate().map_err(TrackError::Settings)?;
        let size = frame.size();
        check_frame(self.frame_size.unwrap_or(size), frame)?;
        if mask.len() as u64 != pixel_count(size) {
            return Err(TrackError::MaskSize { pixels: mask.len(), frame: size });
        }
        if self.followers.len() == usize::from(Mask::VOID - 1) {
            return Err(TrackError::TooManyObjects);
        }
        let given = Field::of_mask(mask, size).ok_or(TrackError::EmptyMask)?;
        let follower = Follower::start(model, frame, given, &self.settings).map_err(TrackError::Model)?;
        self.followers.iter_mut().for_each(|other| other.cede(mask, size, &self.settings));
        self.followers.push(follower);
        self.frame_size = Some(size);
        Ok(self.followers.len() - 1)
    }

    /// Segments the objects in the next frame. After an error other than a wrong frame size, start a new tracker.
    pub fn track(&mut self, frame: &Picture) -> Result<Segmented, TrackError<M::Error>> {
        let (settings, size) = (&self.settings, frame.size());
        check_frame(*self.frame_size.get_or_insert(size), frame)?;
        let looks = self.followers.iter_mut().map(|follower| follower.look(frame, settings));
        let peaks = looks.collect::<Result<Vec<_>, _>>()?;
        let mut fields: Vec<_> = self.followers.iter_mut().map(|follower| &mut follower.field).collect();
        let ids = merge::compete(&mut fields, size);
        let objects = self.followers.iter_mut().zip(peaks).zip(1..=u8::MAX).map(|((follower, peak), id)| {
            let bounds = if settings.largest_component { outline::largest_part } else { outline::whole };
            let rect = bounds(&ids, size, &follower.field.region, id).map(|region| region.rect());
            follower.conclude(rect, peak, size, settings)
        });
        let objects = objects.collect::<Result<_, _>>().map_err(TrackError::Model)?;
        Ok(Segmented { mask: Mask { size, ids }, objects })
    }

    /// The model of an object, with what it has learned.
    pub fn model(&self, object: usize) -> Option<&M> {
        self.followers.get(object).map(|follower| &follower.model)
    }
}
