//! A tracker's network at work on one target: what it remembers of it, and its filters.

use burn::tensor::{Device, Tensor, s};
use surefoot_data::Rect;
use surefoot_data::track::online::{DimpModel, MaskModel};
use surefoot_ops::{DeviceError, Pass, Precision};

use super::Tracker;
use super::classifier::Classifier;
use super::filter::Problem;
use super::masks::{MaskNetwork, learn};
use crate::host;

const UNSTARTED: &str = "a tracker starts before it goes on, with a model of its kind";

/// Maps of one shape, a slot for each, in one tensor that is written in place.
#[derive(Clone, Debug, Default)]
struct Slots {
    maps: Option<Tensor<4>>,
    used: usize,
}

impl Slots {
    /// `slot` is in use, or the next free one.
    fn store(&mut self, slot: usize, map: Tensor<4>) {
        self.used = self.used.max(slot + 1);
        self.maps = Some(match self.maps.take() {
            None => map,
            Some(maps) => {
                let maps = if slot == maps.dims()[0] { maps.repeat_dim(0, 2) } else { maps };
                maps.slice_assign(s![slot..slot + 1], map)
            }
        });
    }

    fn all(&self) -> Tensor<4> {
        self.maps.clone().expect(UNSTARTED).narrow(0, 0, self.used)
    }
}

/// A filter, and the features that it learns from.
#[derive(Clone, Debug, Default)]
struct Memory {
    features: Slots,
    filter: Option<Tensor<3>>,
    /// The features of the latest patch.
    current: Option<Tensor<4>>,
}

impl Memory {
    fn store(&mut self, slot: usize) {
        self.features.store(slot, self.current.clone().expect(UNSTARTED));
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
    instances: Memory,
    masks: Memory,
    /// The labels and the weights that the mask in each slot gave.
    encoded: [Slots; 2],
    modulation: Vec<Tensor<2>>,
    /// The latest patch's second and third layer, and the IoU-Net's maps of them once they are asked for.
    layers: Vec<Tensor<4>>,
    maps: Vec<Tensor<4>>,
}

impl Following {
    /// For a `model` outside autodiff on `device`, and patches of this height and width.
    pub fn new(model: &Tracker, size: [usize; 2], precision: Precision, device: &Device) -> Self {
        let (instances, masks, encoded, modulation, layers, maps) = Default::default();
        Self {
            model: model.clone(),
            device: device.clone(),
            precision,
            size,
            instances,
            masks,
            encoded,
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
        let copy = |factors: &Vec<f32>| {
            features.clone().narrow(0, 0, 1) * host::rows(factors.clone(), factors.len(), &self.device).unsqueeze()
        };
        let all = Tensor::cat([features.clone()].into_iter().chain(dropped.iter().map(copy)).collect(), 0);
        self.instances.filter = Some(self.classifier().initial(all.clone(), rects, 1, &self.pass()));
        self.instances.features = Slots { maps: Some(all), used: rects.len() };
    }

    /// The classifier's scores on the third `layer` of a patch, whose features become the current ones.
    fn score(&mut self, layer: Tensor<4>) -> (Tensor<2>, [usize; 4]) {
        let features = self.classifier().features(layer, &mut self.pass());
        let dims = features.dims();
        self.instances.current = Some(features.clone());
        (Classifier::samples(features, 1).correlate(self.instances.filter()), dims)
    }

    fn fit(&mut self, steps: usize, problem: impl FnOnce(&Classifier, &Tensor<4>) -> Problem) {
        let features = self.instances.features.all();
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
        self.instances.store(slot);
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
        let encoded = self.network().encode(mask, &self.pass());
        self.encoded.iter_mut().zip(encoded).for_each(|(slots, map)| slots.store(slot, map));
        self.masks.store(slot);
        Ok(())
    }

    /// A sample's weights are multiplied by its share and not by the root of it, as the published models expect.
    fn learn_masks(&mut self, shares: &[f32], steps: usize) -> Result<(), DeviceError> {
        let (features, [labels, weights]) = (self.masks.features.all(), self.encoded.each_ref().map(Slots::all));
        let shares = host::rows(shares.to_vec(), 1, &self.device).reshape([shares.len(), 1, 1, 1]);
        self.masks.filter = Some(learn(
            features,
            [labels, weights * shares],
            self.network().decay.val(),
            1,
            self.masks.filter.clone(),
            steps,
        ));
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
