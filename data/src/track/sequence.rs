//! One video and its labels.

use std::path::PathBuf;
use std::sync::Arc;

use super::numbered::Images;
use super::{DataError, Mask, Sampling};
use crate::Rect;
use crate::detection::Split;
use crate::picture::Picture;

/// A video with the boxes or masks of its objects, or a still image as a video of one frame.
#[derive(Clone, Debug)]
pub struct Sequence {
    /// Unique in its dataset, and fit to be a file's name.
    pub name: String,
    pub(super) split: Option<&'static str>,
    pub(super) frames: Frames,
    /// The first frame of each object.
    pub(super) starts: Vec<Option<usize>>,
    pub(super) boxes: Option<Boxes>,
    pub(super) masks: Option<Masks>,
}

#[derive(Clone, Debug)]
pub(super) enum Frames {
    Video(Images),
    Still(Arc<Split>, usize),
}

/// A box for each frame of a video's one object, or for each object of a still image.
#[derive(Clone, Debug)]
pub(super) struct Boxes {
    /// Without area where the object is absent.
    pub rects: Vec<Rect>,
    /// The places, ascending, of boxes that are scored but not trained on.
    pub hidden: Vec<u32>,
}

#[derive(Clone, Debug)]
pub(super) struct Masks {
    pub images: Images,
    /// The frame of each image, ascending.
    pub frames: Vec<u32>,
}

impl Boxes {
    pub const ABSENT: Rect = Rect::new(0.0, 0.0, 0.0, 0.0);

    pub fn get(&self, place: usize) -> Option<Rect> {
        self.rects.get(place).copied().filter(|rect| rect.area() > 0.0)
    }
}

impl Sequence {
    /// The number of frames.
    #[expect(clippy::len_without_is_empty, reason = "a sequence has at least one frame")]
    pub fn len(&self) -> usize {
        match &self.frames {
            Frames::Video(images) => images.len(),
            Frames::Still(..) => 1,
        }
    }

    /// Where a frame is, or ought to be.
    ///
    /// # Panics
    /// If `index` is not below [`Self::len`].
    pub fn frame_path(&self, index: usize) -> PathBuf {
        assert!(index < self.len(), "{} has no frame {index}", self.name);
        match &self.frames {
            Frames::Video(images) => images.path(index),
            Frames::Still(split, place) => split.get(*place).path(),
        }
    }

    /// Decodes a frame. Its file may be a pipe, so the caller needs a deadline.
    ///
    /// # Panics
    /// If `index` is not below [`Self::len`].
    pub fn frame(&self, index: usize) -> Result<Picture, DataError> {
        let path = self.frame_path(index);
        let picture = match &self.frames {
            Frames::Video(_) => Picture::open(&path),
            Frames::Still(split, place) => split.get(*place).load().map(|(picture, _)| picture),
        };
        picture.map_err(|error| DataError::unusable_video(&path, format!("{error}; restore the frame")))
    }

    /// A frame, with its mask if it has one, which must be of its size.
    pub fn labelled_frame(&self, index: usize) -> Result<(Picture, Option<Mask>), DataError> {
        let (picture, mask) = (self.frame(index)?, self.mask(index)?);
        self.check_fit(index, &picture, mask.as_ref()).map(|()| (picture, mask))
    }

    pub(super) fn check_fit(&self, index: usize, picture: &Picture, mask: Option<&Mask>) -> Result<(), DataError> {
        let Some((mask, path)) = mask.filter(|mask| mask.size != picture.size()).zip(self.mask_path(index)) else {
            return Ok(());
        };
        let problem = format!("the mask is {}, but its frame is {}; export it again", mask.size, picture.size());
        Err(DataError::unusable_video(&path, problem))
    }

    /// The number of objects, counting any that the ids of its masks skip.
    pub fn objects(&self) -> usize {
        self.starts.len()
    }

    /// The first frame in which an object is labelled; `None` for a skipped id.
    pub fn start(&self, object: usize) -> Option<usize> {
        *self.starts.get(object)?
    }

    /// An object's true box in a frame; `None` where it is absent or unlabelled. Without a file of boxes, this reads
    /// the mask.
    ///
    /// As in the GOT-10k toolkit, a cover of 0 makes an object absent, and LaSOT's flags do not.
    pub fn rect(&self, object: usize, index: usize) -> Result<Option<Rect>, DataError> {
        if object >= self.objects() || index >= self.len() {
            return Ok(None);
        }
        match &self.boxes {
            Some(boxes) => Ok(boxes.get(object * self.len() + index)),
            None => Ok(self.mask(index)?.and_then(|mask| mask.tight_box(object as u8 + 1))),
        }
    }

    /// A frame's mask, if it has one. Object `k` has the id `k + 1`.
    pub fn mask(&self, index: usize) -> Result<Option<Mask>, DataError> {
        let Some(path) = self.mask_path(index) else { return Ok(None) };
        let mut mask = Mask::open(path)?;
        // Beside a file of boxes there is one object, whatever value marks it.
        if self.boxes.is_some() {
            mask.ids.iter_mut().for_each(|id| *id = (*id).min(1));
        }
        Ok(Some(mask))
    }

    /// Where a frame's mask is, if it has one.
    pub fn mask_path(&self, index: usize) -> Option<PathBuf> {
        let masks = self.masks.as_ref()?;
        Some(masks.images.path(masks.frames.binary_search(&index.try_into().ok()?).ok()?))
    }

    /// Whether any frame has a mask.
    pub fn has_masks(&self) -> bool {
        self.masks.is_some()
    }

    /// Whether there are labels beyond those that a tracker starts from.
    pub fn is_scored(&self) -> bool {
        match (&self.boxes, &self.masks) {
            (Some(boxes), _) => self.len() > 1 && boxes.rects.len() > 1,
            (None, masks) => {
                masks.iter().flat_map(|masks| &masks.frames).any(|&at| !self.starts.contains(&Some(at as usize)))
            }
        }
    }

    /// Whether it is a still image, or shows an object in over twice as many frames as a sample has.
    ///
    /// No mask is read: without a file of boxes, an object counts as shown from its first mask on.
    pub fn is_trainable(&self, sampling: &Sampling) -> bool {
        let suffices = |object| sampling.suffices(self.candidates(object, self.has_masks()).len());
        self.is_still() || sampling.random_targets >= 1.0 || (0..self.objects()).any(suffices)
    }

    /// Whether it is a still image.
    pub fn is_still(&self) -> bool {
        matches!(self.frames, Frames::Still(..))
    }

    /// The frames that may show an object, each after its place among the labelled frames.
    pub(super) fn candidates(&self, object: usize, with_masks: bool) -> Vec<(usize, usize)> {
        let Some(start) = self.start(object) else { return Vec::new() };
        let may_show = |&(_, frame): &(usize, usize)| match &self.boxes {
            Some(boxes) => boxes.get(frame).is_some() && boxes.hidden.binary_search(&(frame as u32)).is_err(),
            None => frame >= start,
        };
        match self.masks.as_ref().filter(|_| with_masks || self.boxes.is_none()) {
            Some(masks) => masks.frames.iter().map(|&frame| frame as usize).enumerate().filter(may_show).collect(),
            None => (0..self.len()).enumerate().filter(may_show).collect(),
        }
    }

    /// The folder of a video's frames, or a still image's file: what a split must not divide.
    pub fn origin(&self) -> PathBuf {
        match &self.frames {
            Frames::Video(images) => images.folder.clone(),
            Frames::Still(..) => self.frame_path(0),
        }
    }
}
