//! PV-RCNN's first stage: anchors on every cell of the map, their targets, losses and proposals.

use std::collections::BTreeMap;
use std::f32::consts::{FRAC_PI_4, PI, TAU};

use burn::module::Module;
use burn::tensor::activation::log_softmax;
use burn::tensor::{Device, Tensor};
use surefoot_data::cloud::{Cuboid, wrap_angle};
use surefoot_data::lidar::{Detection, Object};
use surefoot_ops::DeviceError;

use super::PvRcnnConfig;
use super::loss::{ALPHA, Focal, constant, gather, nothing, smooth_l1};
use crate::host::{self, pick, weighted_sum};
use crate::layers::Linear;

#[allow(clippy::approx_constant, reason = "the published weights were trained with these roundings")]
const TURNS: [f32; 2] = [0.0, 1.57];
/// Where the two directions of a heading part.
#[allow(clippy::approx_constant, reason = "as above")]
const DIRECTION_OFFSET: f32 = 0.78539;
/// A box is at most e to this times as large as its anchor, so that sizes stay finite.
const MAX_LOG_SIZE: f32 = 8.0;

/// `cuboid` as it differs from `anchor`.
pub fn encode(cuboid: &Cuboid, anchor: &Cuboid) -> [f32; 7] {
    let units = units(anchor);
    let (centre, size) = (
        [0, 1, 2].map(|axis| (cuboid.centre[axis] - anchor.centre[axis]) / units[axis]),
        [0, 1, 2].map(|axis| (cuboid.size[axis].max(1e-5) / anchor.size[axis].max(1e-5)).ln()),
    );
    Cuboid { centre, size, heading: cuboid.heading - anchor.heading }.into()
}

/// The inverse of [`encode`].
pub fn decode(code: [f32; 7], anchor: &Cuboid) -> Cuboid {
    let (code, units) = (Cuboid::from(code), units(anchor));
    Cuboid {
        centre: [0, 1, 2].map(|axis| code.centre[axis] * units[axis] + anchor.centre[axis]),
        size: [0, 1, 2].map(|axis| grown(code.size[axis]) * anchor.size[axis]),
        heading: code.heading + anchor.heading,
    }
}

pub fn grown(log_size: f32) -> f32 {
    log_size.clamp(-MAX_LOG_SIZE, MAX_LOG_SIZE).exp()
}

/// The lengths that a code's offsets are in.
pub fn units(anchor: &Cuboid) -> [f32; 3] {
    let diagonal = (anchor.size[0] * anchor.size[0] + anchor.size[1] * anchor.size[1]).sqrt();
    [diagonal, diagonal, anchor.size[2]].map(|unit| unit.max(1e-5))
}

/// The footprint of `cuboid` turned to the nearest axis: the least x and y, and the greatest.
fn snapped(cuboid: &Cuboid) -> [f32; 4] {
    let ([x, y, _], [length, width, _]) = (cuboid.centre, cuboid.size);
    let [along, across] =
        if wrap_angle(cuboid.heading, 0.5, PI).abs() < FRAC_PI_4 { [length, width] } else { [width, length] };
    [x - along / 2.0, y - across / 2.0, x + along / 2.0, y + across / 2.0]
}

fn snapped_iou(a: [f32; 4], b: [f32; 4]) -> f32 {
    let area = |[left, top, right, bottom]: [f32; 4]| (right - left).max(0.0) * (bottom - top).max(0.0);
    let shared = area([a[0].max(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].min(b[3])]);
    shared / (area(a) + area(b) - shared).max(1e-6)
}

/// The anchors of a frame, in the order of row, column, class and turn.
#[derive(Clone, Copy, Debug)]
pub struct Anchors<'a>(pub &'a PvRcnnConfig);

/// What the anchors of a batch should say.
#[derive(Clone, Debug, Default)]
pub struct AnchorTargets {
    focal: Focal,
    /// The anchors that have a box, numbered across the batch.
    pub positives: Vec<u32>,
    /// Their boxes' codes.
    pub codes: Vec<[f32; 7]>,
    directions: Vec<usize>,
    weights: Vec<f32>,
}

impl Anchors<'_> {
    fn per_cell(self) -> usize {
        TURNS.len() * self.0.anchors.len()
    }

    /// Their number.
    pub fn count(self) -> usize {
        self.0.trunk.map_size().iter().product::<usize>() * self.per_cell()
    }

    /// Metres between neighbours along x or y. The first and the last lie on the range's ends.
    fn spacing(self, axis: usize) -> f64 {
        let range = self.0.trunk.grid.range;
        (f64::from(range[axis + 3]) - f64::from(range[axis])) / (self.0.trunk.map_size()[1 - axis] - 1) as f64
    }

    /// The one at this `place`.
    pub fn get(self, place: usize) -> Cuboid {
        let (cell, width, anchor) = (
            place / self.per_cell(),
            self.0.trunk.map_size()[1],
            self.0.anchors[place % self.per_cell() / TURNS.len()],
        );
        let [x, y] = [(0, cell % width), (1, cell / width)]
            .map(|(axis, steps)| (f64::from(self.0.trunk.grid.range[axis]) + steps as f64 * self.spacing(axis)) as f32);
        Cuboid {
            centre: [x, y, anchor.bottom + anchor.size[2] / 2.0],
            size: anchor.size,
            heading: TURNS[place % TURNS.len()],
        }
    }

    /// Those of an `object`'s class that overlap it, with their IoUs.
    fn overlapping(self, object: &Object) -> Vec<(usize, f32)> {
        let (class, footprint, [height, width]) =
            (usize::from(object.class), snapped(&object.cuboid), self.0.trunk.map_size());
        let reach = self.0.anchors[class].size[0].max(self.0.anchors[class].size[1]) / 2.0;
        let [xs, ys] = [(0, width), (1, height)].map(|(axis, cells)| {
            let steps = |place: f32| f64::from(place - self.0.trunk.grid.range[axis]) / self.spacing(axis);
            steps(footprint[axis] - reach) as usize
                ..(steps(footprint[axis + 2] + reach) as usize).saturating_add(2).min(cells)
        });
        let firsts = ys.flat_map(|y| xs.clone().map(move |x| (y * width + x) * self.per_cell() + class * TURNS.len()));
        let places = firsts.flat_map(|first| first..first + TURNS.len());
        places
            .map(|place| (place, snapped_iou(snapped(&self.get(place)), footprint)))
            .filter(|(_, iou)| *iou > 0.0)
            .collect()
    }

    /// The targets for the objects of each of a batch's `frames`.
    pub fn targets(self, frames: &[&[Object]]) -> AnchorTargets {
        let (classes, mut targets) = (self.0.classes.len(), AnchorTargets::default());
        for (frame, objects) in frames.iter().enumerate() {
            // For each anchor that overlaps anything: its best IoU, that object, and whether it is some object's best.
            let mut matches = BTreeMap::<usize, (f32, &Object, bool)>::new();
            for object in *objects {
                let overlaps = self.overlapping(object);
                let best = overlaps.iter().map(|(_, iou)| *iou).fold(0.0, f32::max);
                for (place, iou) in overlaps {
                    let own = matches.entry(place).or_insert((iou, object, false));
                    *own = if iou > own.0 {
                        (iou, object, own.2 || iou == best)
                    } else {
                        (own.0, own.1, own.2 || iou == best)
                    };
                }
            }
            let anchor = |object: &Object| self.0.anchors[usize::from(object.class)];
            let is_positive = |(iou, object, is_best): (f32, &Object, bool)| is_best || iou >= anchor(object).positive;
            let weight =
                1.0 / (matches.values().filter(|found| is_positive(**found)).count().max(1) * frames.len()) as f32;
            targets.focal.negatives.resize((frame + 1) * self.count() * classes, (1.0 - ALPHA) * weight);
            for (place, found @ (iou, object, _)) in matches {
                let (own, cuboid) = (frame * self.count() + place, object.cuboid);
                if is_positive(found) {
                    targets.focal.affirm(own * classes + usize::from(object.class), ALPHA * weight);
                    targets.positives.push(own as u32);
                    targets.codes.push(encode(&cuboid, &self.get(place)));
                    targets.directions.push(usize::from(wrap_angle(cuboid.heading - DIRECTION_OFFSET, 0.0, TAU) >= PI));
                    targets.weights.push(weight);
                } else if iou >= anchor(object).negative {
                    targets.focal.negatives[own * classes..][..classes].fill(0.0);
                }
            }
        }
        targets
    }

    /// The box that the anchor at `place` predicts with this `code` and these logits of its `direction`.
    pub fn decode(self, place: usize, code: [f32; 7], direction: [f32; 2]) -> Cuboid {
        let cuboid = decode(code, &self.get(place));
        let heading = wrap_angle(cuboid.heading - DIRECTION_OFFSET, 0.0, PI)
            + DIRECTION_OFFSET
            + PI * host::argmax(&direction) as f32;
        Cuboid { heading, ..cuboid }
    }
}

impl AnchorTargets {
    /// The class, box and direction loss, from the `logits` of all anchors and the `codes` and `directions` of the positives.
    pub fn losses(&self, logits: Tensor<2>, codes: Tensor<2>, directions: Tensor<2>) -> [Tensor<1>; 3] {
        if self.positives.is_empty() {
            return [self.focal.loss(logits), nothing(&codes), nothing(&codes)];
        }
        let errors = codes.clone() - constant(self.codes.iter().copied(), &codes);
        let errors = Tensor::cat(vec![errors.clone().narrow(1, 0, 6), errors.narrow(1, 6, 1).sin()], 1);
        [
            self.focal.loss(logits),
            weighted_sum(smooth_l1(errors, 1.0 / 9.0).sum_dim(1), self.weights.clone()) * 2.0,
            weighted_sum(pick(log_softmax(directions, 1), self.directions.iter().copied()), self.weights.clone())
                * -0.2,
        ]
    }
}

/// Only the classes are predicted for every anchor. Boxes are worked out for those that need one.
#[derive(Module, Debug)]
pub struct AnchorHead {
    classes: Linear,
    boxes: Linear,
    directions: Linear,
    per_cell: usize,
}

impl AnchorHead {
    pub fn new(config: &PvRcnnConfig, device: &Device) -> Self {
        let per_cell = Anchors(config).per_cell();
        let [classes, boxes, directions] = [config.classes.len(), 7, 2]
            .map(|width| Linear::new([config.trunk.bev_channels(), per_cell * width], true, device));
        Self { classes, boxes, directions, per_cell }
    }

    /// From the maps' pixels as `rows` to `[anchors, classes]`.
    pub fn logits(&self, rows: Tensor<2>) -> Tensor<2> {
        self.by_anchor(self.classes.forward(rows))
    }

    /// The codes and the direction logits of the anchors at these `places` of the batch.
    pub fn boxes(&self, rows: Tensor<2>, places: &[u32]) -> [Tensor<2>; 2] {
        let per_cell = self.per_cell as u32;
        let cells = gather(rows, places.iter().map(|place| place / per_cell));
        let own = || (0..).zip(places).map(|(row, place)| row * per_cell + place % per_cell);
        [&self.boxes, &self.directions].map(|layer| gather(self.by_anchor(layer.forward(cells.clone())), own()))
    }

    fn by_anchor(&self, cells: Tensor<2>) -> Tensor<2> {
        let [count, width] = cells.dims();
        cells.reshape([count * self.per_cell, width / self.per_cell])
    }

    /// Each frame's proposals, best first, with their logits as scores.
    pub fn propose(
        &self,
        rows: Tensor<2>,
        logits: Tensor<2>,
        config: &PvRcnnConfig,
        is_training: bool,
    ) -> Result<Vec<Vec<Detection>>, DeviceError> {
        let (anchors, suppression, classes, logits) =
            (Anchors(config), config.proposing(is_training), config.classes.len(), host::read(logits)?);
        let scores: Vec<f32> = logits.chunks(classes).map(|own| own[host::argmax(own)]).collect();
        let best: Vec<Vec<usize>> =
            scores.chunks(anchors.count()).map(|scores| suppression.candidates(scores)).collect();
        let places: Vec<u32> = best
            .iter()
            .enumerate()
            .flat_map(|(frame, own)| own.iter().map(move |place| (frame * anchors.count() + place) as u32))
            .collect();
        let [codes, directions] = self.boxes(rows.detach(), &places).map(host::read);
        let (codes, directions) = (codes?, directions?);
        let mut found = places.iter().zip(codes.as_chunks().0.iter().zip(directions.as_chunks().0)).map(
            |(place, (code, direction))| {
                let (place, cuboid) =
                    (*place as usize, anchors.decode(*place as usize % anchors.count(), *code, *direction));
                Detection {
                    class: host::argmax(&logits[place * classes..][..classes]) as u16,
                    score: scores[place],
                    cuboid,
                }
            },
        );
        Ok(best
            .iter()
            .map(|own| super::network::suppress(found.by_ref().take(own.len()).collect(), suppression))
            .collect())
    }
}
