//! A tracker's network at work on one target: what it remembers of it, and its filters.

use burn::tensor::{Device, Tensor};
use surefoot_data::Rect;
use surefoot_data::track::online::{DimpModel, MaskModel};
use surefoot_ops::{DeviceError, Pass, Precision};

use super::Tracker;
use super::classifier::Classifier;
use super::filter::Problem;
use super::masks::MaskNetwork;
use crate::host;

const UNSTARTED: &str = "a tracker starts before it goes on, with a model of its kind";

/// The samples that a filter learns from, a slot for each.
#[derive(Clone, Debug, Default)]
struct Memory<T> {
    slots: Vec<T>,
    filter: Option<Tensor<3>>,
    /// The features of the latest patch.
    current: Option<Tensor<4>>,
}

impl<T> Memory<T> {
    fn store(&mut self, slot: usize, sample: impl FnOnce(Tensor<4>) -> T) {
        let sample = sample(self.current.clone().expect(UNSTARTED));
        match self.slots.get_mut(slot) {
            Some(old) => *old = sample,
            None => self.slots.push(sample),
        }
    }

    fn filter(&self) -> Tensor<3> {
        self.filter.clone().expect(UNSTARTED)
    }
}

/// Serves `DimpTracker` with a DiMP, and `MaskTracker` with an LWL or an RTS. Its weights are shared with the model's.
#[derive(Clone, Debug)]
pub struct Following {
    model: Tracker,
    device: Device,
    precision: Precision,
    /// A patch's height and width.
    size: [usize; 2],
    instances: Memory<Tensor<4>>,
    /// Features, with the labels and the weights that their mask gave.
    masks: Memory<[Tensor<4>; 3]>,
    modulation: Vec<Tensor<2>>,
    /// The latest patch's second and third layer, and the IoU-Net's maps of them once they are asked for.
    layers: Vec<Tensor<4>>,
    maps: Vec<Tensor<4>>,
}

impl Following {
    /// For a `model` outside autodiff on `device`, and patches of this height and width.
    pub fn new(model: &Tracker, size: [usize; 2], precision: Precision, device: &Device) -> Self {
        let (modulation, layers, maps) = Default::default();
        let (instances, masks) = (
            Memory { slots: Vec::new(), filter: None, current: None },
            Memory { slots: Vec::new(), filter: None, current: None },
        );
        Self {
            model: model.clone(),
            device: device.clone(),
            precision,
            size,
            instances,
            masks,
            modulation,
            layers,
            maps,
        }
    }

    /// The classifier's filter as it is now, `[1, channels, 16]`.
    pub fn filter(&self) -> Option<&Tensor<3>> {
        self.instances.filter.as_ref()
    }

    fn pass(&self) -> Pass {
        Pass::inference(self.precision)
    }

    fn classifier(&self) -> &Classifier {
        self.model.classifier.as_ref().expect(UNSTARTED)
    }

    fn network(&self) -> &MaskNetwork {
        self.model.masks.as_ref().expect(UNSTARTED)
    }

    /// The trunk's layers of `patches`, back to back.
    fn see(&self, patches: &[f32], all: bool) -> Vec<Tensor<4>> {
        let ([height, width], (factors, shifts)) = (self.size, self.model.config().pixels().affine());
        let pixels: Vec<[f32; 3]> = patches
            .as_chunks::<3>()
            .0
            .iter()
            .map(|rgb| [0, 1, 2].map(|at| rgb[at] * factors[at] + shifts[at]))
            .collect();
        let count = pixels.len() / (height * width);
        self.model.layers(
            host::rows(pixels.into_flattened(), 3, &self.device).reshape([count, height, width, 3]),
            all,
            &mut self.pass(),
        )
    }

    /// Fills the classifier's memory from the third `layer` of the first samples, and makes its first filter.
    fn begin(&mut self, layer: Tensor<4>, rects: &[Rect], dropped: &[Vec<f32>]) {
        let features = self.classifier().features(layer, &mut self.pass());
        let mut slots: Vec<_> = features.split(1, 0);
        let copies: Vec<_> = dropped
            .iter()
            .map(|factors| slots[0].clone() * host::rows(factors.clone(), factors.len(), &self.device).unsqueeze())
            .collect();
        slots.extend(copies);
        self.instances.filter = Some(self.classifier().initial(Tensor::cat(slots.clone(), 0), rects, 1, &self.pass()));
        self.instances.slots = slots;
    }

    /// The classifier's scores on the third `layer` of a patch, whose features become the current ones.
    fn score(&mut self, layer: Tensor<4>) -> (Tensor<2>, [usize; 4]) {
        let features = self.classifier().features(layer, &mut self.pass());
        let dims = features.dims();
        self.instances.current = Some(features.clone());
        (Classifier::samples(features, 1).correlate(self.instances.filter()), dims)
    }

    fn fit(&mut self, steps: usize, problem: impl FnOnce(&Classifier, &Tensor<4>) -> Problem) {
        let features = Tensor::cat(self.instances.slots.clone(), 0);
        let problem = problem(self.classifier(), &features);
        self.instances.filter =
            problem.descend(&Classifier::samples(features, 1), self.instances.filter(), steps).pop();
    }
}

impl DimpModel for Following {
    type Error = DeviceError;

    fn start(&mut self, patches: &[Vec<f32>], rects: &[Rect], dropped: &[Vec<f32>]) -> Result<(), DeviceError> {
        let layers = self.see(&patches.concat(), false);
        let first = [1, 2].map(|layer| layers[layer].clone().narrow(0, 0, 1));
        self.modulation =
            self.model.overlap.as_ref().expect(UNSTARTED).modulation(first, &rects[..1], &mut self.pass());
        self.begin(layers[2].clone(), rects, dropped);
        Ok(())
    }

    fn channels(&self) -> usize {
        self.model.config().features
    }

    fn scores(&mut self, patch: &[f32]) -> Result<Vec<f32>, DeviceError> {
        (self.layers, self.maps) = (self.see(patch, false).split_off(1), Vec::new());
        host::read(self.score(self.layers[1].clone()).0)
    }

    fn overlaps(&mut self, boxes: &[[f32; 4]]) -> Result<Vec<(f32, [f32; 4])>, DeviceError> {
        let (overlap, pass) = (self.model.overlap.as_ref().expect(UNSTARTED), &mut self.pass());
        if self.maps.is_empty() {
            self.maps = overlap.maps([0, 1].map(|layer| self.layers[layer].clone()), pass);
        }
        let boxes: Vec<_> =
            boxes.iter().map(|[x, y, width, height]| (0, Rect::new(*x, *y, x + width, y + height))).collect();
        let values = host::read(overlap.predict_with_slopes(&self.maps, &self.modulation, &boxes, pass))?;
        Ok(values.as_chunks::<5>().0.iter().map(|[score, slopes @ ..]| (*score, *slopes)).collect())
    }

    fn remember(&mut self, slot: usize) {
        self.instances.store(slot, |features| features);
    }

    fn learn(&mut self, rects: &[Rect], weights: &[f32], steps: usize) -> Result<(), DeviceError> {
        self.fit(steps, |classifier, features| {
            classifier.learnt_problem(features, rects, weights, 1).expect(UNSTARTED)
        });
        Ok(())
    }
}

impl MaskModel for Following {
    type Error = DeviceError;

    fn has_instances(&self) -> bool {
        self.model.scores.is_some()
    }

    fn start_instances(&mut self, patches: &[Vec<f32>], rects: &[Rect]) -> Result<(), DeviceError> {
        self.begin(self.see(&patches.concat(), false).remove(2), rects, &[]);
        Ok(())
    }

    fn start_masks(&mut self, patch: &[f32], mask: &[f32]) -> Result<(), DeviceError> {
        self.masks.current = Some(self.network().features(self.see(patch, false).remove(2), &self.pass()));
        self.remember_mask(0, mask)
    }

    fn look(&mut self, patch: &[f32]) -> Result<(Vec<f32>, Vec<f32>), DeviceError> {
        let (layers, pass) = (self.see(patch, true), &mut self.pass());
        let features = self.network().features(layers[2].clone(), pass);
        self.masks.current = Some(features.clone());
        let (mut codes, scored) = (
            MaskNetwork::codes(features, self.masks.filter()),
            self.has_instances().then(|| self.score(layers[2].clone())),
        );
        if let Some((encoder, (scores, dims))) = self.model.scores.as_ref().zip(scored.clone()) {
            codes = encoder.add(codes, scores, dims, pass);
        }
        let logits = self.network().decode(codes, &layers, pass);
        Ok((scored.map_or(Ok(Vec::new()), |(scores, _)| host::read(scores))?, host::read(logits)?))
    }

    /// A mask is encoded once, when it is stored.
    fn remember_mask(&mut self, slot: usize, mask: &[f32]) -> Result<(), DeviceError> {
        let mask = host::rows(mask.to_vec(), 1, &self.device).reshape([1, self.size[0], self.size[1], 1]);
        let [labels, weights] = self.network().encode(mask, &self.pass());
        self.masks.store(slot, |features| [features, labels, weights]);
        Ok(())
    }

    /// A sample's weights are multiplied by its share and not by the root of it, as the published models expect.
    fn learn_masks(&mut self, shares: &[f32], steps: usize) -> Result<(), DeviceError> {
        let [features, labels, weights] =
            [0, 1, 2].map(|part| Tensor::cat(self.masks.slots.iter().map(|slot| slot[part].clone()).collect(), 0));
        let shares = host::rows(shares.to_vec(), 1, &self.device).reshape([shares.len(), 1, 1, 1]);
        self.masks.filter =
            Some(self.network().learn(features, [labels, weights * shares], 1, self.masks.filter.clone(), steps));
        Ok(())
    }

    fn remember_instance(&mut self, slot: usize) {
        self.remember(slot);
    }

    fn learn_instances(&mut self, labels: &[f32], weights: &[f32], steps: usize) -> Result<(), DeviceError> {
        self.fit(steps, |_, features| Classifier::fixed_problem(labels, weights, 1, &features.device()));
        Ok(())
    }
}
