//! One object of a mask tracker.

use std::collections::VecDeque;

use super::MaskModel;
use super::field::Field;
use super::instance::Instances;
use crate::picture::{Picture, pixel_count};
use crate::track::online::error::{TrackError, check_output};
use crate::track::online::memory::Memory;
use crate::track::online::scores::Peak;
use crate::track::online::target::{Scales, Target};
use crate::track::online::window::Window;
use crate::track::online::{MaskSettings, State, Tracked};
use crate::{Rect, Size};

/// By what share the scale may change from one frame to the next.
const MAX_SCALE_CHANGE: f32 = 0.2;
/// How many of the latest scales are kept, to widen the search for a lost object.
const HISTORY: usize = 60;
/// How many patch pixels right of and below the object the search is centred, as in the published tracker.
const SEARCH_OFFSET: f32 = 8.0;

/// An object's model and state. Each frame takes a `look` and, once the objects have shared the pixels, a `conclude`.
#[derive(Debug)]
pub struct Follower<M> {
    pub model: M,
    /// Logits after `look`, which must be probabilities by `conclude`.
    pub field: Field,
    /// The number of the latest frame, from 1.
    frame: usize,
    /// Where the latest frame was searched.
    window: Window,
    /// The box that steers the search.
    target: Target,
    /// The box to report: the latest mask's, or the instance branch's if that is newer.
    seen: Target,
    /// Where the latest mask puts the object, if it is large enough to be trusted.
    mask: Evidence,
    instance_found: bool,
    frames_lost: usize,
    scale: f32,
    scales: Scales,
    history: VecDeque<f32>,
    memory: Memory,
    instances: Option<Instances>,
}

#[derive(Clone, Copy, Debug)]
enum Evidence {
    /// No mask, or one too small to trust.
    Absent,
    /// A mask, with the box of its spread unless it is a mere line.
    Present(Option<Target>),
}

impl Evidence {
    fn of(field: &Field, settings: &MaskSettings) -> Self {
        let spread = field.spread();
        if spread.area > settings.min_area { Self::Present(spread.target) } else { Self::Absent }
    }
}

impl<M: MaskModel> Follower<M> {
    pub fn start(mut model: M, frame: &Picture, field: Field, settings: &MaskSettings) -> Result<Self, M::Error> {
        let target = Target::of(field.region.rect());
        let scales = Scales::new(target.size, settings.search_factor, settings.crop, frame.size());
        let instances = model.has_instances().then(|| Instances::start(&mut model, frame, target, scales, settings));
        let instances = instances.transpose()?;
        let window = Window::inside(target.centre.map(f32::round_ties_even), scales.first, settings.crop, frame.size());
        let memory = Memory::protecting(1, settings.mask_memory);
        model.start_masks(&window.cut(frame), &field.cut(&window))?;
        model.learn_masks(memory.weights(), settings.mask_first_steps)?;
        Ok(Self {
            model,
            mask: Evidence::of(&field, settings),
            field,
            frame: 1,
            window,
            target,
            seen: target,
            instance_found: true,
            frames_lost: 0,
            scale: scales.first,
            scales,
            history: VecDeque::new(),
            memory,
            instances,
        })
    }

    /// Gives up the pixels of the latest frame that are set in another object's first mask.
    pub fn cede(&mut self, mask: &[bool], frame: Size, settings: &MaskSettings) {
        self.field.clear_under(mask, frame);
        if let Evidence::Present(_) = self.mask {
            self.mask = Evidence::of(&self.field, settings);
        }
    }

    /// Learns from the previous frame and searches this one. Gives the instance branch's peak, if there is one.
    pub fn look(&mut self, frame: &Picture, settings: &MaskSettings) -> Result<Option<Peak>, TrackError<M::Error>> {
        self.frame += 1;
        self.learn_mask(settings).map_err(TrackError::Model)?;
        self.steer();
        let centre = self.target.centre.map(|place| place + SEARCH_OFFSET * self.scale);
        self.window = Window::inside(centre, self.scale, settings.crop, frame.size());
        let (scores, logits) = self.model.look(&self.window.cut(frame)).map_err(TrackError::Model)?;
        check_output("mask logits", &logits, pixel_count(settings.crop) as usize)?;
        self.field = Field::pasted(&logits, self.window.placement(), frame.size());
        let Some(Instances { grid, .. }) = &self.instances else { return Ok(None) };
        check_output("instance scores", &scores, grid.cell_count())?;
        Ok(Some(grid.peak(&scores, |_| false)))
    }

    /// Settles where the object is, given the box of the pixels that it won, and teaches the instance learner.
    pub fn conclude(
        &mut self,
        rect: Option<Rect>,
        peak: Option<Peak>,
        frame: Size,
        settings: &MaskSettings,
    ) -> Result<Tracked, M::Error> {
        self.mask = rect.map_or(Evidence::Absent, |_| Evidence::of(&self.field, settings));
        self.seen = rect.map_or(self.seen, Target::of);
        let found = peak.filter(|peak| peak.score >= settings.lost_below);
        self.instance_found = found.is_some() || peak.is_none();
        if let (Some(instances), Some(peak)) = (&mut self.instances, found) {
            let placement = self.window.placement();
            if rect.is_none() {
                self.seen.size = self.scales.base.map(|side| side * self.scales.limited(placement.scale));
                self.seen = self.seen.moved_to(instances.grid.position(peak.cell, placement), frame);
            }
            instances.remember(&mut self.model, self.seen.centre, placement, settings.instance_rate);
            if settings.updates_at(self.frame) {
                instances.learn(&mut self.model, settings.instance_update_steps)?;
            }
        }
        let state = match (rect, found) {
            (None, None) => State::Lost,
            _ if self.is_sure() => State::Normal,
            _ => State::Uncertain,
        };
        let score = peak.map_or_else(|| self.field.highest(), |peak| peak.score);
        Ok(Tracked { rect: self.seen.rect(), score, state })
    }

    fn is_sure(&self) -> bool {
        self.instance_found && matches!(self.mask, Evidence::Present(_))
    }

    fn learn_mask(&mut self, settings: &MaskSettings) -> Result<(), M::Error> {
        let is_early = self.frame < settings.early_frames && !settings.strict;
        // The first frame is in the memory already.
        if self.frame > 2 && (is_early || self.is_sure()) {
            self.model.remember_mask(self.memory.insert(settings.mask_rate), &self.field.cut(&self.window))?;
            if settings.updates_at(self.frame) {
                self.model.learn_masks(self.memory.weights(), settings.mask_update_steps)?;
            }
        }
        Ok(())
    }

    /// Chooses the place and scale of the search from what the previous frame showed.
    fn steer(&mut self) {
        if !self.instance_found {
            return self.widen();
        }
        self.target = match self.mask {
            Evidence::Present(spread) => spread.unwrap_or(self.target),
            Evidence::Absent if self.instances.is_some() => self.seen,
            Evidence::Absent => return,
        };
        let [least, most] = [1.0 - MAX_SCALE_CHANGE, 1.0 + MAX_SCALE_CHANGE].map(|factor| factor * self.scale);
        self.scale = self.scales.of(self.target.size).max(least).min(most);
        self.frames_lost = 0;
        if self.history.len() == HISTORY {
            self.history.pop_front();
        }
        self.history.push_back(self.scale);
    }

    /// An object shrinks as it is covered, so the search goes back to the larger scales from before.
    fn widen(&mut self) {
        self.frames_lost += 1;
        let Some(&newest) = self.history.back() else { return };
        let larger = self.history.iter().rev().filter(|&&scale| scale >= newest).take(self.frames_lost.clamp(2, 30));
        self.scale = larger.clone().sum::<f32>() / larger.count() as f32;
    }
}
