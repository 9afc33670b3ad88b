//! DiMP: a classifier finds the object roughly, and ascent on a predicted overlap fits its box.

mod locate;
mod refine;

use rand::RngExt;

use super::error::{TrackError, check_first_box, check_frame, check_output};
use super::memory::Memory;
use super::samples::{Surroundings, dimp_views};
use super::scores::Grid;
use super::target::{Pair, Placement, Scales, Target, each, sides};
use super::window::Window;
use super::{DimpSettings, State, Tracked};
use crate::picture::Picture;
use crate::random::{Random, keyed};
use crate::{Rect, Size};

/// Patch pixels from one score to the next.
pub(super) const STRIDE: u32 = 16;
const DROPOUT: f32 = 0.2;

/// DiMP's networks, with the features and the filter that they keep for one object.
pub trait DimpModel {
    /// Why the model failed.
    type Error;

    /// Puts the features of `patches` in slots 0 onwards, followed by a copy of the first for each list of per-channel
    /// factors in `dropped`, and runs the initialiser on them all. The IoU modulation comes from the first patch.
    ///
    /// `rects` has a box for each slot, the copies included. [`Self::learn`] is called next.
    fn start(&mut self, patches: &[Vec<f32>], rects: &[Rect], dropped: &[Vec<f32>]) -> Result<(), Self::Error>;

    /// The number of channels of the features in the memory.
    fn channels(&self) -> usize;

    /// The scores of a patch, row-major (H/16 + 1) × (W/16 + 1). Its features become the current ones.
    fn scores(&mut self, patch: &[f32]) -> Result<Vec<f32>, Self::Error>;

    /// For each (x, y, w, h) in the current patch, its predicted IoU score and that score's gradient.
    fn overlaps(&mut self, boxes: &[[f32; 4]]) -> Result<Vec<(f32, [f32; 4])>, Self::Error>;

    /// Stores the current features in a slot that is in use, or in the next free one.
    fn remember(&mut self, slot: usize);

    /// Takes steps of the filter on the memory, whose slots in use have these boxes and weights.
    fn learn(&mut self, rects: &[Rect], weights: &[f32], steps: usize) -> Result<(), Self::Error>;
}

/// Follows one box through the frames of a video.
#[derive(Debug)]
pub struct DimpTracker<M> {
    model: M,
    settings: DimpSettings,
    random: Random,
    frame_size: Size,
    frames_tracked: usize,
    target: Target,
    first_size: Pair,
    scale: f32,
    scales: Scales,
    memory: Memory,
    /// The box of each slot of the memory, in its patch.
    rects: Vec<Rect>,
}

impl<M: DimpModel> DimpTracker<M> {
    /// Learns the object in `rect` of the first frame. The same seed gives the same track.
    pub fn start(
        mut model: M,
        settings: DimpSettings,
        frame: &Picture,
        rect: Rect,
        seed: u64,
    ) -> Result<Self, TrackError<M::Error>> {
        settings.validate().map_err(TrackError::Settings)?;
        let frame_size = frame.size();
        check_first_box(rect, frame_size)?;
        let mut random = keyed(&[seed]);
        let target = Target::of(rect);
        let scales = Scales::new(target.size, settings.search_factor, settings.crop, frame_size);
        let placement = Placement::first(target, scales.first, settings.crop);
        let (surroundings, centred) = (Surroundings::cut(frame, placement), placement.rect_of(target));
        let (patches, mut rects): (Vec<_>, Vec<_>) =
            dimp_views(settings.crop, settings.random_shifts.then_some(&mut random))
                .into_iter()
                .map(|(view, [x, y])| (surroundings.sample(view, [x, y]), centred.translated(x as f32, y as f32)))
                .unzip();
        let mut factor = || if random.random::<f32>() < DROPOUT { 0.0 } else { 1.0 / (1.0 - DROPOUT) };
        let dropped: Vec<Vec<f32>> =
            (0..settings.dropout_copies).map(|_| (0..model.channels()).map(|_| factor()).collect()).collect();
        rects.resize(patches.len() + dropped.len(), centred);

        let memory = Memory::protecting(rects.len(), settings.memory);
        model.start(&patches, &rects, &dropped).map_err(TrackError::Model)?;
        model.learn(&rects, memory.weights(), settings.first_steps).map_err(TrackError::Model)?;
        let (first_size, scale) = (target.size, scales.first);
        Ok(Self {
            model,
            settings,
            random,
            frame_size,
            frames_tracked: 0,
            target,
            first_size,
            scale,
            scales,
            memory,
            rects,
        })
    }

    /// Finds the object in the next frame.
    pub fn track(&mut self, frame: &Picture) -> Result<Tracked, TrackError<M::Error>> {
        check_frame(self.frame_size, frame)?;
        self.frames_tracked += 1;
        let (window, grid) = (self.window(), Grid::new(self.settings.crop, STRIDE));
        let placement = window.placement();
        let scores = self.model.scores(&window.cut(frame)).map_err(TrackError::Model)?;
        check_output("scores", &scores, grid.cell_count())?;
        let (peak, state) = locate::choose(&scores, grid, placement, self.target, &self.settings);
        if state != State::Lost {
            self.target = self.target.moved_to(grid.position(peak.cell, placement), self.frame_size);
            self.fit(placement)?;
            self.learn(placement, state).map_err(TrackError::Model)?;
        }
        Ok(Tracked { rect: self.target.rect(), score: peak.score, state })
    }

    /// Frame pixels for each patch pixel in the next search.
    pub fn scale(&self) -> f32 {
        self.scale
    }

    /// The part of the next frame that will be searched.
    pub fn search_region(&self) -> Rect {
        self.window().rect()
    }

    /// The weights of the memory's slots that are in use.
    pub fn memory_weights(&self) -> &[f32] {
        self.memory.weights()
    }

    /// The model, with what it has learned.
    pub fn model(&self) -> &M {
        &self.model
    }

    fn window(&self) -> Window {
        Window::around(self.target.centre, self.scale, self.settings.crop, self.frame_size)
    }

    /// Refines the box. If no candidate is plausible, the classifier's position stands.
    fn fit(&mut self, placement: Placement) -> Result<(), TrackError<M::Error>> {
        let boxes = refine::candidates(placement.rect_of(self.target), self.settings.candidates, &mut self.random);
        let climbed = refine::climb(&mut self.model, boxes, self.settings.refine_steps)?;
        if let Some(best) = refine::consensus(climbed, self.first_size) {
            let Target { centre, size } = placement.target_of(best);
            let kept = 1.0 - self.settings.size_rate;
            let size = each(|axis| size[axis] * (self.target.size[axis] / size[axis]).powf(kept));
            let size = each(|axis| size[axis].min(sides(self.frame_size)[axis].max(self.first_size[axis])));
            self.target = Target { centre, size }.moved_to(centre, self.frame_size);
            self.scale = self.scales.limited(self.scales.of(size));
        }
        Ok(())
    }

    fn learn(&mut self, placement: Placement, state: State) -> Result<(), M::Error> {
        let settings = &self.settings;
        let is_due = self.frames_tracked.is_multiple_of(settings.update_interval);
        let (rate, steps) = match state {
            State::Normal => (settings.rate, if is_due { settings.update_steps } else { 0 }),
            State::HardNegative => (settings.hard_negative_rate, settings.hard_negative_steps),
            State::Uncertain | State::Lost => return Ok(()),
        };
        let (slot, rect) = (self.memory.insert(rate), placement.rect_of(self.target));
        self.rects.resize(self.memory.weights().len(), rect);
        self.rects[slot] = rect;
        self.model.remember(slot);
        if steps > 0 { self.model.learn(&self.rects, self.memory.weights(), steps) } else { Ok(()) }
    }
}
