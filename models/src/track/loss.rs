//! The trackers' losses, and the statistics that are logged beside them.

use burn::tensor::Tensor;
use burn::tensor::activation::{relu, sigmoid};
use rayon::prelude::*;
use surefoot_ops::DeviceError;

use super::classifier::ON_TARGET;
use super::{Clips, Outputs};
use crate::host;

/// Errors that differ by less than one part in this many count as equal when they are ranked.
const RANKS: usize = 1 << 16;
/// Pixels in a thread's piece.
const PIECE: usize = 1 << 19;

type Terms = Vec<(&'static str, Tensor<1>)>;

fn figure(value: f32, like: &Tensor<2>) -> Tensor<1> {
    Tensor::full([1], value, &like.device().without_autodiff())
}

fn beside(values: Vec<f32>, like: &Tensor<2>) -> Tensor<2> {
    host::rows(values, like.dims()[1], &like.device().without_autodiff())
}

/// The Lovász extension of the IoU over all pixels at once, for `errors` from 0 to 1: the weight of each error.
///
/// The errors are counted into ranks in place of a sort. Within a rank the target's pixels come first, and share alike.
fn lovasz_weights(errors: &[f32], masks: &[u8]) -> Vec<f32> {
    let rank = |error: f32| ((error * RANKS as f32) as usize).min(RANKS - 1);
    let count = |(errors, masks): (&[f32], &[u8])| {
        let mut counts = vec![[0u64; 2]; RANKS];
        errors.iter().zip(masks).for_each(|(error, mask)| counts[rank(*error)][usize::from(*mask)] += 1);
        counts
    };
    let add = |a: Vec<[u64; 2]>, b: Vec<[u64; 2]>| a.iter().zip(b).map(|(a, b)| [a[0] + b[0], a[1] + b[1]]).collect();
    let counts = errors.par_chunks(PIECE).zip(masks.par_chunks(PIECE)).map(count).reduce_with(add).unwrap_or_default();
    let (targets, mut seen, mut before, mut shares) =
        (counts.iter().map(|own| own[1]).sum::<u64>(), [0; 2], 0.0, vec![[0.0; 2]; RANKS]);
    for (rank, side) in
        (0..counts.len()).rev().flat_map(|rank| [(rank, 1), (rank, 0)]).filter(|(rank, side)| counts[*rank][*side] > 0)
    {
        seen[side] += counts[rank][side];
        let loss = 1.0 - (targets - seen[1]) as f64 / (targets + seen[0]) as f64;
        (shares[rank][side], before) = (((loss - before) / counts[rank][side] as f64) as f32, loss);
    }
    errors
        .par_iter()
        .zip(masks)
        .with_min_len(PIECE)
        .map(|(error, mask)| shares[rank(*error)][usize::from(*mask)])
        .collect()
}

/// The Lovász loss of `logits`, `[frames, pixels]`, and the mean IoU of their masks.
fn mask_terms(logits: Tensor<2>, masks: &[u8]) -> Result<[Tensor<1>; 2], DeviceError> {
    let truth = beside(masks.iter().copied().map(f32::from).collect(), &logits);
    let ([frames, pixels], errors) = (logits.dims(), (sigmoid(logits) - truth).abs());
    let values = host::read(errors.clone())?;
    let iou = |(errors, masks): (&[f32], &[u8])| {
        let (wrong, found) = errors.iter().zip(masks).fold((0, 0), |(wrong, found), (error, mask)| {
            (wrong + u32::from(*error > 0.5), found + u32::from(*error <= 0.5 && *mask == 1))
        });
        if wrong + found == 0 { 1.0 } else { found as f32 / (wrong + found) as f32 }
    };
    let accuracy = values.chunks(pixels).zip(masks.chunks(pixels)).map(iou).sum::<f32>() / frames as f32;
    Ok([(errors.clone() * beside(lovasz_weights(&values, masks), &errors)).sum(), figure(accuracy, &errors)])
}

/// The hinge loss of each filter's `scores`, weighted and plain.
fn score_terms(scores: &[Tensor<2>], labels: &[f32]) -> Terms {
    let on_target = beside(labels.iter().map(|label| f32::from(*label >= ON_TARGET)).collect(), &scores[0]);
    let wanted = beside(labels.to_vec(), &scores[0]);
    let hinge = |scores: &Tensor<2>| {
        let off_target = relu(scores.clone());
        (off_target.clone() + on_target.clone() * (scores.clone() - wanted.clone() - off_target)).square().mean()
    };
    let mut losses: Vec<_> = scores.iter().map(hinge).collect();
    let (first, last) = (losses.remove(0), losses.remove(scores.len() - 2));
    let middle = (!losses.is_empty()).then(|| Tensor::cat(losses, 0).mean());
    let named = [
        ("target_clf", "stats/test_loss", 100.0, Some(last)),
        ("init_clf", "stats/test_init_loss", 100.0, Some(first)),
        ("iter_clf", "stats/test_iter_loss", 400.0, middle),
    ];
    named
        .into_iter()
        .filter_map(|(term, plain, weight, loss)| Some([(term, loss.clone()? * weight), (plain, loss?)]))
        .flatten()
        .collect()
}

/// The share of the frames whose best score is on the target, and its mean distance from the target in cells.
fn peak_terms(scores: Tensor<2>, labels: &[f32], [places, columns]: [usize; 2]) -> Result<Terms, DeviceError> {
    let (values, frames, mut sums) = (host::read(scores.clone())?, (labels.len() / places) as f32, [0.0; 2]);
    for (scores, labels) in values.chunks(places).zip(labels.chunks(places)) {
        let [found, wanted] = [scores, labels].map(host::argmax);
        sums[0] += f32::from(labels[found] >= 0.25 || labels[wanted] < 0.25);
        sums[1] += ((found % columns).abs_diff(wanted % columns) as f32)
            .hypot((found / columns).abs_diff(wanted / columns) as f32);
    }
    Ok(["stats/clf_acc", "stats/clf_peak_dist"]
        .into_iter()
        .zip(sums.map(|sum| figure(sum / frames, &scores)))
        .collect())
}

impl Outputs {
    /// The named losses on the `clips` that gave these, and the figures whose names begin with `stats/`, which are no losses.
    pub fn losses(&self, clips: &Clips) -> Result<Terms, DeviceError> {
        let mut terms = if self.scores.is_empty() { Vec::new() } else { score_terms(&self.scores, &self.labels) };
        if let Some(overlaps) = &self.overlaps {
            let wanted = beside(clips.proposals.iter().map(|(_, iou)| 2.0 * iou - 1.0).collect(), overlaps);
            terms.push(("iou", (overlaps.clone() - wanted).square().mean()));
        }
        if let Some(logits) = &self.masks {
            let [lovasz, accuracy] = mask_terms(logits.clone(), &clips.test.masks)?;
            terms.extend([
                ("segm", lovasz * if self.scores.is_empty() { 100.0 } else { 10.0 }),
                ("stats/acc", accuracy),
            ]);
            if let Some(scores) = self.scores.last() {
                terms.extend(peak_terms(
                    scores.clone(),
                    &self.labels,
                    [self.labels.len() / clips.test.rects.len(), self.score_columns],
                )?);
            }
        }
        Ok(terms)
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use surefoot_data::random;

    use super::*;

    #[test]
    fn ranks_give_the_loss_of_a_sort() {
        for target_share in [0.0, 0.1, 1.0] {
            let random = &mut random::keyed(&[1]);
            let mut pixels: Vec<(f32, u8)> =
                (0..5000).map(|_| (random.random::<f32>().powi(3), random.random_bool(target_share).into())).collect();
            let (errors, masks): (Vec<_>, Vec<_>) = pixels.iter().copied().unzip();
            let ranked: f32 =
                errors.iter().zip(lovasz_weights(&errors, &masks)).map(|(error, weight)| error * weight).sum();
            pixels.sort_by(|a, b| b.0.total_cmp(&a.0));
            let (targets, mut found, mut before, mut sorted) =
                (masks.iter().map(|mask| f32::from(*mask)).sum::<f32>(), 0.0, 0.0, 0.0);
            for (seen, (error, mask)) in (1u16..).zip(pixels) {
                found += f32::from(mask);
                let loss = 1.0 - (targets - found) / (targets + f32::from(seen) - found);
                (sorted, before) = (sorted + error * (loss - before), loss);
            }
            assert!((ranked - sorted).abs() < 3e-5, "{ranked} against {sorted}");
        }
    }
}
