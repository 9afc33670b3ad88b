//! What RTS's instance learner is taught.

use super::{MaskModel, STRIDE};
use crate::picture::Picture;
use crate::track::online::MaskSettings;
use crate::track::online::memory::Memory;
use crate::track::online::samples::{INSTANCE_VIEWS, Surroundings};
use crate::track::online::scores::{Grid, distance};
use crate::track::online::target::{Pair, Placement, Scales, Target, mean_side};

/// The deviation of a label, in sides of the object.
const LABEL_DEVIATION: f32 = 0.25;

/// The instance learner's memory, with a label for each slot.
#[derive(Debug)]
pub struct Instances {
    pub grid: Grid,
    memory: Memory,
    labels: Vec<f32>,
    /// In cells.
    deviation: f32,
}

impl Instances {
    pub fn start<M: MaskModel>(
        model: &mut M,
        frame: &Picture,
        target: Target,
        scales: Scales,
        settings: &MaskSettings,
    ) -> Result<Self, M::Error> {
        let placement = Placement::first(target, scales.first, settings.crop);
        let surroundings = Surroundings::cut(frame, placement);
        let patches = INSTANCE_VIEWS.map(|view| surroundings.sample(view, [0, 0]));
        model.start_instances(&patches, &INSTANCE_VIEWS.map(|_| placement.rect_of(target)))?;
        let mut instances = Self {
            grid: Grid::new(settings.crop, STRIDE),
            memory: Memory::new(patches.len(), settings.instance_memory),
            labels: Vec::new(),
            deviation: LABEL_DEVIATION * mean_side(scales.base) / STRIDE as f32,
        };
        instances.labels = instances.label(target.centre, placement).repeat(patches.len());
        instances.learn(model, settings.instance_first_steps)?;
        Ok(instances)
    }

    /// Stores the model's current features, in which the object is at `position` of the frame.
    pub fn remember(&mut self, model: &mut impl MaskModel, position: Pair, placement: Placement, rate: f32) {
        let (slot, label) = (self.memory.insert(rate), self.label(position, placement));
        self.labels.resize(self.memory.weights().len() * label.len(), 0.0);
        self.labels[slot * label.len()..][..label.len()].copy_from_slice(&label);
        model.remember_instance(slot);
    }

    pub fn learn<M: MaskModel>(&self, model: &mut M, steps: usize) -> Result<(), M::Error> {
        model.learn_instances(&self.labels, self.memory.weights(), steps)
    }

    fn label(&self, position: Pair, placement: Placement) -> Vec<f32> {
        let peak = self.grid.cell(position, placement);
        self.grid.cells().map(|cell| (-0.5 * (distance(cell, peak) / self.deviation).powi(2)).exp()).collect()
    }
}
