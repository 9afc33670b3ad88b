//! A trained tracker at work on one video.

use std::path::Path;

use burn::module::Module;
use burn::tensor::Device;
use surefoot_data::picture::Picture;
use surefoot_data::track::Mask;
use surefoot_data::track::online::{
    DimpTracker, MaskTracker, State, TrackError, Tracked, check_first_box, mask_from_box,
};
use surefoot_data::{Rect, Size};
use surefoot_models::track::{Following, Kind, Outliner, Tracker as Network};
use surefoot_models::weights::WeightsError;
use surefoot_ops::{DeviceError, Pass, Precision};

use crate::runner::weights_file;

/// Why a [`Tracker`] cannot start or go on.
pub type TrackerError = TrackError<DeviceError>;

/// What shows a tracker its objects.
#[derive(Clone, Copy, Debug)]
pub enum Target<'a> {
    /// A box. A mask model takes all of it for the object, unless its tracker has an [`outliner`](Tracker::outliner).
    Box(Rect),
    /// The pixels that have an object's id. DiMP takes the box around them.
    Mask(&'a Mask),
}

impl From<Rect> for Target<'_> {
    fn from(rect: Rect) -> Self {
        Self::Box(rect)
    }
}

impl<'a> From<&'a Mask> for Target<'a> {
    fn from(mask: &'a Mask) -> Self {
        Self::Mask(mask)
    }
}

/// One object in one frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Object {
    /// From 1, as in the mask.
    pub id: u8,
    /// Where it is, or was last known to be if it is lost. It may reach outside the frame.
    pub rect: Rect,
    /// About 1 for a clear view.
    pub score: f32,
    /// Whether it was found.
    pub state: State,
}

/// All objects in one frame.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tracks {
    /// In the order in which they were added.
    pub objects: Vec<Object>,
    /// Their pixels, if the model makes masks.
    pub mask: Option<Mask>,
}

#[derive(Debug)]
enum Followers {
    Boxes(Vec<DimpTracker<Following>>),
    Masks(MaskTracker<Following>),
}

/// A model with what it has learnt of its objects.
#[derive(Debug)]
pub struct Tracker {
    model: Network,
    device: Device,
    /// The format of convolutions for objects that are added from now on. It starts as the device's fastest.
    pub precision: Precision,
    /// Decides DiMP's jitter. The same seed gives the same tracks.
    pub seed: u64,
    /// Finds the first mask inside a box.
    pub outliner: Option<Outliner>,
    followers: Followers,
    latest: Tracks,
}

impl Followers {
    fn none(model: &Network) -> Self {
        match model.config().kind {
            Kind::Dimp => Self::Boxes(Vec::new()),
            Kind::Lwl | Kind::Rts => Self::Masks(MaskTracker::new(model.config().masks.clone())),
        }
    }
}

/// What the `outliner` finds in `rect`, or else all of it.
fn first_mask(
    outliner: Option<&Outliner>,
    frame: &Picture,
    rect: Rect,
    crop: Size,
    precision: Precision,
) -> Result<Vec<bool>, TrackerError> {
    if let Some(outliner) = outliner {
        let size = [crop.height as usize, crop.width as usize];
        let found = mask_from_box(frame, rect, crop, |patch, filled| {
            outliner.logits(patch, filled, size, &mut Pass::inference(precision))
        })?;
        if found.contains(&true) {
            return Ok(found);
        }
        tracing::warn!("the box-to-mask network finds nothing in a first box, so all of it is taken for the object");
    }
    Ok(Mask::filled(frame.size(), rect).ids.iter().map(|id| *id == 1).collect())
}

impl Tracker {
    /// Loads a weights file, the best weights of a run folder, or a checkpoint of the trackers' authors.
    pub fn load(model: impl AsRef<Path>, device: &Device) -> Result<Self, WeightsError> {
        Ok(Self::new(&Network::load(&weights_file(model.as_ref()), device)?, device))
    }

    /// Wraps a `model` that is on `device`. Trackers of one model share its weights.
    pub fn new(model: &Network, device: &Device) -> Self {
        Self {
            model: model.valid(),
            device: device.clone().without_autodiff(),
            precision: Precision::best_for(device),
            seed: 0,
            outliner: None,
            followers: Followers::none(model),
            latest: Tracks::default(),
        }
    }

    /// The network.
    pub fn model(&self) -> &Network {
        &self.model
    }

    /// Whether it makes masks as well as boxes.
    pub fn makes_masks(&self) -> bool {
        matches!(self.followers, Followers::Masks(_))
    }

    /// The objects in the latest frame.
    pub fn latest(&self) -> &Tracks {
        &self.latest
    }

    /// Forgets all objects.
    pub fn reset(&mut self) {
        (self.followers, self.latest) = (Followers::none(&self.model), Tracks::default());
    }

    /// Starts afresh on the first `frame` of a video: with a box as object 1, or with every object of a mask.
    pub fn init<'a>(&mut self, frame: &Picture, target: impl Into<Target<'a>>) -> Result<&Tracks, TrackerError> {
        self.reset();
        let target = target.into();
        let ids = match target {
            Target::Mask(mask) if mask.objects() > 0 => {
                (1..=mask.objects() as u8).filter(|id| mask.area(*id) > 0).collect()
            }
            _ => vec![1],
        };
        ids.into_iter().try_for_each(|id| self.add(frame, id, target))?;
        Ok(&self.latest)
    }

    /// Follows one more object, under a new `id` from 1 to 254. `frame` is the first, or the one that was just tracked.
    pub fn add<'a>(&mut self, frame: &Picture, id: u8, target: impl Into<Target<'a>>) -> Result<(), TrackerError> {
        let (target, size, config) = (target.into(), frame.size(), self.model.config());
        if !(1..Mask::VOID).contains(&id) || self.latest.objects.iter().any(|object| object.id == id) {
            return Err(TrackError::TooManyObjects);
        }
        let rect = match target {
            Target::Box(rect) => rect,
            Target::Mask(mask) if mask.size != size => {
                return Err(TrackError::MaskSize { pixels: mask.ids.len(), frame: size });
            }
            Target::Mask(mask) => mask.tight_box(id).ok_or(TrackError::EmptyMask)?,
        };
        check_first_box(rect, size)?;
        let following = |Size { width, height }| {
            Following::new(&self.model, [height as usize, width as usize], self.precision, &self.device)
        };
        match &mut self.followers {
            Followers::Boxes(trackers) => {
                trackers.push(DimpTracker::start(
                    following(config.boxes.crop),
                    config.boxes.clone(),
                    frame,
                    rect,
                    self.seed,
                )?);
            }
            Followers::Masks(tracker) => {
                let pixels: Vec<bool> = match target {
                    Target::Box(rect) => {
                        first_mask(self.outliner.as_ref(), frame, rect, config.masks.crop, self.precision)?
                    }
                    Target::Mask(mask) => mask.ids.iter().map(|own| *own == id).collect(),
                };
                tracker.add(following(config.masks.crop), frame, &pixels)?;
                let mask = self.latest.mask.get_or_insert_with(|| Mask::empty(size));
                mask.ids.iter_mut().zip(pixels).filter(|(_, is_own)| *is_own).for_each(|(pixel, _)| *pixel = id);
            }
        }
        self.latest.objects.push(Object { id, rect, score: 1.0, state: State::Normal });
        Ok(())
    }

    /// Finds the objects in the next frame. After an error other than a wrong frame size, start again.
    pub fn track(&mut self, frame: &Picture) -> Result<&Tracks, TrackerError> {
        let found = match &mut self.followers {
            Followers::Boxes(trackers) => {
                trackers.iter_mut().map(|tracker| tracker.track(frame)).collect::<Result<_, _>>()?
            }
            Followers::Masks(tracker) => {
                let (mut segmented, mut ids) = (tracker.track(frame)?, [0; 256]);
                ids[1..].iter_mut().zip(&self.latest.objects).for_each(|(id, object)| *id = object.id);
                segmented.mask.ids.iter_mut().for_each(|pixel| *pixel = ids[usize::from(*pixel)]);
                self.latest.mask = Some(segmented.mask);
                segmented.objects
            }
        };
        for (object, Tracked { rect, score, state }) in self.latest.objects.iter_mut().zip(found) {
            *object = Object { id: object.id, rect, score, state };
        }
        Ok(&self.latest)
    }
}
