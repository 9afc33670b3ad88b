//! Anchor sizes that suit a dataset.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::shape_iou;

type Shape = [f32; 2];

/// More boxes than this no longer move the clusters.
const SAMPLE_SIZE: usize = 20_000;
const RESTARTS: usize = 4;
const MAX_ROUNDS: usize = 50;

/// Clusters box sizes (`[width, height]`) into `count` anchors, sorted by area: k-means with the distance 1 − IoU.
///
/// Sizes that are not positive and finite are ignored. `None` if there are fewer distinct sizes than `count`, or if
/// `count` is 0.
pub fn cluster_anchors(sizes: &[[f32; 2]], count: usize, seed: u64) -> Option<Vec<[f32; 2]>> {
    let usable: Vec<Shape> =
        sizes.iter().copied().filter(|&[w, h]| w > 0.0 && h > 0.0 && (w * h).is_normal()).collect();
    let distinct = first_distinct(&usable, count).filter(|_| count > 0)?;
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let sample = if usable.len() <= SAMPLE_SIZE {
        usable
    } else {
        // The distinct sizes go in too, since a sample may miss rare ones and leave too few.
        (0..SAMPLE_SIZE).map(|_| usable[rng.random_range(0..usable.len())]).chain(distinct).collect()
    };
    let (_, mut anchors) = (0..RESTARTS)
        .map(|_| refine(&sample, spread_out(&sample, count, &mut rng)))
        .map(|anchors| (sample.iter().map(|&size| f64::from(nearest(&anchors, size).1)).sum::<f64>(), anchors))
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    anchors.sort_by(|a, b| (a[0] * a[1]).total_cmp(&(b[0] * b[1])));
    Some(anchors)
}

fn first_distinct(sizes: &[Shape], count: usize) -> Option<Vec<Shape>> {
    let mut distinct = Vec::new();
    for size in sizes {
        if distinct.len() < count && !distinct.contains(size) {
            distinct.push(*size);
        }
    }
    (distinct.len() == count).then_some(distinct)
}

/// The index of the anchor that fits best, and its IoU.
fn nearest(anchors: &[Shape], size: Shape) -> (usize, f32) {
    let overlaps = anchors.iter().map(|&anchor| shape_iou(anchor, size)).enumerate();
    overlaps.fold((0, 0.0), |best, next| if next.1 > best.1 { next } else { best })
}

/// The k-means++ start: each anchor is drawn in proportion to its squared distance from those before it.
fn spread_out(sizes: &[Shape], count: usize, rng: &mut Xoshiro256PlusPlus) -> Vec<Shape> {
    let mut weights = vec![1.0_f64; sizes.len()];
    let mut draw = || {
        let mut remaining = rng.random::<f64>() * weights.iter().sum::<f64>();
        let drawn = weights.iter().position(|weight| {
            remaining -= weight;
            remaining < 0.0
        });
        let anchor = sizes[drawn.unwrap_or(0)];
        for (weight, &size) in weights.iter_mut().zip(sizes) {
            *weight = weight.min(f64::from(1.0 - shape_iou(anchor, size)).powi(2));
        }
        anchor
    };
    (0..count).map(|_| draw()).collect()
}

fn refine(sizes: &[Shape], mut anchors: Vec<Shape>) -> Vec<Shape> {
    for _ in 0..MAX_ROUNDS {
        let mut sums = vec![[0.0_f64; 3]; anchors.len()];
        for &size in sizes {
            let [width, height, members] = &mut sums[nearest(&anchors, size).0];
            *width += f64::from(size[0]);
            *height += f64::from(size[1]);
            *members += 1.0;
        }
        let mean_or_kept = |(&[width, height, members], &kept): (&[f64; 3], &Shape)| {
            if members > 0.0 { [(width / members) as f32, (height / members) as f32] } else { kept }
        };
        let moved: Vec<Shape> = sums.iter().zip(&anchors).map(mean_or_kept).collect();
        if moved == anchors {
            break;
        }
        anchors = moved;
    }
    anchors
}
