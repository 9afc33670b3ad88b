//! PV-RCNN++'s first stage: a heat map of objects' centres, with its targets, losses and proposals.

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use surefoot_data::cloud::Cuboid;
use surefoot_data::lidar::{Detection, Object};
use surefoot_ops::sparse::as_rows;
use surefoot_ops::{Activation, Pass};

use super::PvRcnnConfig;
use super::anchors::grown;
use super::config::STRIDE;
use super::loss::{Focal, constant, gather, nothing};
use super::network::suppress;
use crate::host;
use crate::layers::{Conv, ConvConfig, ConvNorm};

/// The fields of a box: its centre within the cell, z, the logs of its sides, and its heading's cosine and sine.
const FIELDS: [usize; 4] = [2, 1, 3, 2];
/// The logit of a probability of 1 − 10⁻⁴.
const MAX_LOGIT: f32 = 9.210_24;
const LEAST_SCORE: f32 = 0.1;

#[derive(Module, Debug)]
struct Branch {
    hidden: ConvNorm,
    output: Conv,
}

#[derive(Module, Debug)]
pub struct CentreHead {
    shared: ConvNorm,
    /// One for each of [`FIELDS`], and then the heat map's.
    branches: Vec<Branch>,
}

impl CentreHead {
    pub fn new(config: &PvRcnnConfig, device: &Device) -> Self {
        let width = config.trunk.scaled(64);
        let hidden = |inputs| ConvConfig::new([inputs, width], 3).init_with_norm(Activation::Relu, device);
        let branch = |bias: Vec<f32>| Branch {
            hidden: hidden(width),
            output: ConvConfig::new([width, bias.len()], 3).init_with_bias(&bias, device),
        };
        let biases = FIELDS.map(|outputs| vec![0.0; outputs]).into_iter().chain([vec![-2.19; config.classes.len()]]);
        Self { shared: hidden(config.trunk.bev_channels()), branches: biases.map(branch).collect() }
    }

    /// From the maps to the heat map's logits, `[pixels, classes]`, and the boxes' fields, `[pixels, 8]`.
    pub fn forward(&self, maps: Tensor<4>, pass: &mut Pass) -> [Tensor<2>; 2] {
        let shared = self.shared.forward(maps, pass);
        let mut outputs: Vec<_> = self
            .branches
            .iter()
            .map(|branch| as_rows(branch.output.forward(branch.hidden.forward(shared.clone(), pass), pass)))
            .collect();
        [outputs.remove(FIELDS.len()), Tensor::cat(outputs, 1)]
    }
}

/// What the centre head should say of a batch.
#[derive(Clone, Debug, Default)]
pub struct CentreTargets {
    focal: Focal,
    /// The pixel of each box, numbered across the batch.
    pub pixels: Vec<u32>,
    /// Its fields.
    pub fields: Vec<[f32; 8]>,
}

/// The cells that a centre's bump reaches, for a box of this `length` and `width` in cells.
fn radius(length: f32, width: f32) -> usize {
    const OVERLAP: f32 = 0.1;
    let (sum, area) = (length + width, length * width * (1.0 - OVERLAP));
    let roots = [
        (sum + (sum * sum - 4.0 * area / (1.0 + OVERLAP)).sqrt()) / 2.0,
        sum + (sum * sum - 4.0 * area).sqrt(),
        ((OVERLAP * sum).powi(2) + 4.0 * OVERLAP * area).sqrt() - OVERLAP * sum,
    ];
    (roots.into_iter().fold(f32::INFINITY, f32::min) as usize).max(2)
}

impl CentreTargets {
    /// For the objects of each of a batch's `frames`.
    pub fn new(frames: &[&[Object]], config: &PvRcnnConfig) -> Self {
        let ([height, width], classes, mut targets) = (config.trunk.map_size(), config.classes.len(), Self::default());
        let mut heat = vec![0.0f32; frames.len() * height * width * classes];
        for (frame, Object { class, cuboid }) in
            frames.iter().enumerate().flat_map(|(frame, objects)| objects.iter().map(move |object| (frame, object)))
        {
            let [x, y] = [(0, width), (1, height)]
                .map(|(axis, cells)| config.trunk.on_map(axis, cuboid.centre[axis]).clamp(0.0, cells as f32 - 0.5));
            let [length, breadth] =
                [0, 1].map(|axis| cuboid.size[axis] / config.trunk.grid.voxel[axis] / STRIDE as f32);
            let (column, row, reach) = (x as usize, y as usize, radius(length, breadth).min(height + width));
            let (pixel, deviation) =
                (|row: usize, column: usize| (frame * height + row) * width + column, (2 * reach + 1) as f32 / 6.0);
            for near_row in row.saturating_sub(reach)..(row + reach + 1).min(height) {
                for near_column in column.saturating_sub(reach)..(column + reach + 1).min(width) {
                    let distance = (near_row.abs_diff(row).pow(2) + near_column.abs_diff(column).pow(2)) as f32;
                    let own = &mut heat[pixel(near_row, near_column) * classes + usize::from(*class)];
                    *own = own.max((-distance / (2.0 * deviation * deviation)).exp());
                }
            }
            let ([a, b, c], (sin, cos)) = (cuboid.size.map(f32::ln), cuboid.heading.sin_cos());
            targets.pixels.push(pixel(row, column) as u32);
            targets.fields.push([x.fract(), y.fract(), cuboid.centre[2], a, b, c, cos, sin]);
        }
        let peaks: Vec<usize> = (0..heat.len()).filter(|place| heat[*place] == 1.0).collect();
        let weight = 1.0 / peaks.len().max(1) as f32;
        targets.focal.negatives = heat.into_iter().map(|heat| (1.0 - heat).powi(4) * weight).collect();
        peaks.into_iter().for_each(|place| targets.focal.affirm(place, weight));
        targets
    }

    /// The heat map's and the boxes' loss, from `[pixels, classes]` of `logits` and `[pixels, 8]` of `fields`.
    pub fn losses(&self, logits: Tensor<2>, fields: Tensor<2>) -> [Tensor<1>; 2] {
        let heat = self.focal.loss(logits.clamp(-MAX_LOGIT, MAX_LOGIT));
        if self.pixels.is_empty() {
            return [heat, nothing(&fields)];
        }
        let errors =
            gather(fields.clone(), self.pixels.iter().copied()) - constant(self.fields.iter().copied(), &fields);
        [heat, errors.abs().sum() * (2.0 / self.pixels.len() as f32)]
    }
}

/// Each frame's proposals, best first, from the values of the centre head's `logits` and `fields`.
pub fn decode_centres(logits: &[f32], fields: &[f32], config: &PvRcnnConfig) -> Vec<Vec<Detection>> {
    let ([height, width], classes, grid, suppression) =
        (config.trunk.map_size(), config.classes.len(), config.trunk.grid, config.proposing(false));
    let of_frame = |(logits, fields): (&[f32], &[[f32; 8]])| {
        let decode = |place: usize| {
            let (pixel, [dx, dy, z, a, b, c, cos, sin]) = (place / classes, fields[place / classes]);
            let [x, y] = [(0, (pixel % width) as f32 + dx), (1, (pixel / width) as f32 + dy)]
                .map(|(axis, at)| at * STRIDE as f32 * grid.voxel[axis] + grid.range[axis]);
            let cuboid = Cuboid { centre: [x, y, z], size: [a, b, c].map(grown), heading: sin.atan2(cos) };
            Detection { class: (place % classes) as u16, score: host::sigmoid(logits[place]), cuboid }
        };
        let found = suppression.candidates(logits).into_iter().map(decode);
        suppress(
            found.filter(|found| found.score > LEAST_SCORE && grid.holds(found.cuboid.centre)).collect(),
            suppression,
        )
    };
    logits.chunks(height * width * classes).zip(fields.as_chunks().0.chunks(height * width)).map(of_frame).collect()
}
