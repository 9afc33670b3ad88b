//! Gives each true box a slot. This needs no device, so the loader's workers do it.

use std::collections::BTreeMap;

use surefoot_data::{Rect, WeightedBox, shape_iou};

use super::Grid;

/// A slot that must predict a box.
#[derive(Clone, Debug, PartialEq)]
pub struct Positive {
    /// The centre within its cell, and the logarithm of the size over the anchor's.
    pub offsets: [f32; 4],
    /// From 1 to 2: small boxes count for more.
    pub size_weight: f32,
    /// The box's mixup share.
    pub weight: f32,
    /// More than one if boxes of several classes fell into the slot.
    pub classes: Vec<u32>,
}

/// What a batch should predict.
#[derive(Clone, Debug)]
pub struct Targets {
    /// The slots of each image.
    pub grid: Grid,
    /// By image and slot.
    pub positives: BTreeMap<(usize, usize), Positive>,
    /// Each image's true boxes.
    pub boxes: Vec<Vec<Rect>>,
}

impl Targets {
    /// Assigns each box of each of the `images` to the anchor of the most similar shape, in the cell of its centre.
    ///
    /// Other anchors whose shape overlaps the box's by more than `extra_iou` take it too, where their slots are free.
    pub fn assign(grid: Grid, images: &[&[WeightedBox]], extra_iou: f32) -> Self {
        let mut positives = BTreeMap::<_, Positive>::new();
        for (image, boxes) in images.iter().enumerate() {
            for truth in boxes.iter().filter(|truth| truth.rect.area() > 0.0) {
                let size = [truth.rect.width(), truth.rect.height()];
                let overlaps: Vec<f32> = grid.anchors().iter().map(|anchor| shape_iou(size, *anchor)).collect();
                let best = (0..overlaps.len()).fold(0, |best, i| if overlaps[i] > overlaps[best] { i } else { best });
                for anchor in (0..overlaps.len()).filter(|&anchor| anchor == best || overlaps[anchor] > extra_iou) {
                    let (slot, mut positive) = encode(&grid, anchor, truth);
                    match positives.get(&(image, slot)) {
                        Some(_) if anchor != best => continue,
                        // The later box's geometry wins, but both classes stay on.
                        Some(earlier) => {
                            positive.classes.extend(earlier.classes.iter().filter(|class| **class != truth.class))
                        }
                        None => {}
                    }
                    positives.insert((image, slot), positive);
                }
            }
        }
        Self {
            grid,
            positives,
            boxes: images.iter().map(|boxes| boxes.iter().map(|truth| truth.rect).collect()).collect(),
        }
    }
}

fn encode(grid: &Grid, anchor: usize, truth: &WeightedBox) -> (usize, Positive) {
    let ((x, y), size) = (truth.rect.centre(), grid.size());
    let (place, slot) = grid.locate(anchor, x, y);
    let offsets = [
        x / slot.stride as f32 - slot.column as f32,
        y / slot.stride as f32 - slot.row as f32,
        (truth.rect.width() / slot.anchor[0]).ln(),
        (truth.rect.height() / slot.anchor[1]).ln(),
    ];
    let size_weight = 2.0 - truth.rect.area() / (size.width * size.height) as f32;
    (place, Positive { offsets, size_weight, weight: truth.weight, classes: vec![truth.class] })
}
