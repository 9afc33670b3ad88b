//! The five losses. Each is 0 where it has nothing to learn from.

use burn::tensor::activation::{log_sigmoid, log_softmax};
use burn::tensor::{Device, Tensor};
use rand::RngExt;
use rand::seq::index;
use surefoot_data::random::Random;
use surefoot_data::segment::{IGNORED, NO_INSTANCE, PointLabels};
use surefoot_ops::{DeviceError, Pass};

use super::{Batch, PointOutputs, Proposal, Refined, SoftGroup, group};
use crate::host::{self, averaging, pick, weighted_sum};

/// The most proposals that a step refines.
const MAX_PROPOSALS: usize = 200;
/// A proposal is of an instance from this IoU on.
const POSITIVE: f32 = 0.5;

impl PointOutputs {
    /// The semantic and the offset loss.
    pub fn losses(&self, batch: &Batch) -> [Tensor<1>; 2] {
        let PointLabels { classes, instances, .. } = &batch.labels;
        let own = pick(
            log_softmax(self.logits.clone(), 1),
            classes.iter().map(|class| if *class == IGNORED { 0 } else { usize::from(*class) }),
        );
        let targets = host::rows(batch.offsets.as_flattened().to_vec(), 3, &self.offsets.device().without_autodiff());
        let errors = (self.offsets.clone() - targets).abs().sum_dim(1);
        [
            -weighted_sum(own, averaging(classes.iter().map(|class| *class != IGNORED), 0)),
            weighted_sum(errors, averaging(instances.iter().map(|instance| *instance != NO_INSTANCE), 0))
                / batch.offset_unit,
        ]
    }
}

/// The instance that overlaps `points` most, of those that can be matched, with their IoU.
fn best_match(points: impl Iterator<Item = u32>, labels: &PointLabels, sizes: &[u32]) -> (u32, f32) {
    let (mut shared, mut count) = (vec![0; sizes.len()], 0);
    for point in points {
        count += 1;
        shared.get_mut(labels.instances[point as usize] as usize).into_iter().for_each(|shared| *shared += 1);
    }
    let overlap = |at: usize| shared[at] as f32 / ((count + sizes[at] - shared[at]) as f32 + 1e-5);
    let matchable = (0..sizes.len()).filter(|at| labels.instance_classes[*at] != IGNORED);
    matchable.fold((NO_INSTANCE, 0.0), |best, at| if overlap(at) > best.1 { (at as u32, overlap(at)) } else { best })
}

impl Refined {
    /// The class, the mask and the IoU loss of `proposals`, for a model with these `instance_classes`.
    pub fn losses(
        &self,
        proposals: &[Proposal],
        labels: &PointLabels,
        instance_classes: &[u16],
    ) -> Result<[Tensor<1>; 3], DeviceError> {
        let (sizes, none, cells) = (labels.instance_sizes(), instance_classes.len(), self.mask_logits.dims()[0]);
        let matched = |members: &Proposal| {
            let (instance, _) =
                Some(best_match(members.iter().copied(), labels, &sizes)).filter(|(_, iou)| *iou >= POSITIVE)?;
            Some((instance, instance_classes.binary_search(&labels.instance_classes[instance as usize]).ok()?))
        };
        let matches: Vec<Option<(u32, usize)>> = proposals.iter().map(matched).collect();
        let channels = || matches.iter().map(|matched| matched.map_or(none, |(_, channel)| channel));

        // Members that share a cell share its logit, so the cell takes their counts outside and inside the instance.
        let (mut cell_channels, mut counts, mut total) = (vec![none; cells], [vec![0.0; cells], vec![0.0; cells]], 1.0);
        for ((members, cells), matched) in proposals.iter().zip(&self.cells).zip(&matches) {
            let Some((instance, channel)) = matched else { continue };
            for (member, cell) in members.iter().zip(cells) {
                cell_channels[*cell as usize] = *channel;
                counts[usize::from(labels.instances[*member as usize] == *instance)][*cell as usize] += 1.0;
            }
            total += members.len() as f32;
        }
        let masks = pick(self.mask_logits.clone(), cell_channels.into_iter());
        let (logits, [outside, inside]) = (host::read(masks.clone())?, counts);
        let overlap = |(members, cells): (&Proposal, &Vec<u32>)| {
            let kept = members.iter().zip(cells).filter(|(_, cell)| logits[**cell as usize] > 0.0);
            best_match(kept.map(|(member, _)| *member), labels, &sizes).1
        };
        let overlaps =
            host::rows(proposals.iter().zip(&self.cells).map(overlap).collect(), 1, &masks.device().without_autodiff());
        Ok([
            -pick(log_softmax(self.class_logits.clone(), 1), channels()).mean(),
            (weighted_sum(log_sigmoid(masks.clone()), inside) + weighted_sum(log_sigmoid(-masks), outside)) / -total,
            weighted_sum(
                (pick(self.overlaps.clone(), channels()) - overlaps).square(),
                averaging(matches.iter().map(Option::is_some), 1),
            ),
        ])
    }
}

impl SoftGroup {
    /// The named losses on a `batch` of at least one point. With `random` numbers, the refinement's three are among them.
    pub fn losses(
        &self,
        batch: &Batch,
        random: Option<&mut Random>,
        pass: &mut Pass,
        device: &Device,
    ) -> Result<Vec<(&'static str, Tensor<1>)>, DeviceError> {
        const NAMES: [&str; 5] = ["semantic", "offset", "class", "mask", "iou"];
        let outputs = self.forward(batch, pass, device);
        let mut terms = Vec::from(outputs.losses(batch));
        if let Some(random) = random {
            let proposals = self.propose(&outputs, batch, random)?;
            terms.extend(if proposals.is_empty() {
                [(); 3].map(|()| Tensor::zeros([1], device))
            } else {
                let refined = self.refine(
                    outputs.features,
                    &batch.voxel_of_points,
                    &batch.positions,
                    &proposals,
                    random.random(),
                    pass,
                );
                refined.losses(&proposals, &batch.labels, &self.config().instance_classes())?
            });
        }
        Ok(NAMES.into_iter().zip(terms).collect())
    }

    /// Of too many, a random share, since the first would all be of the first classes.
    fn propose(
        &self,
        outputs: &PointOutputs,
        batch: &Batch,
        random: &mut Random,
    ) -> Result<Vec<Proposal>, DeviceError> {
        let classes = self.config().classes.len();
        let (mut scores, offsets) = (host::read(outputs.logits.clone())?, host::read(outputs.offsets.clone())?);
        host::softmax(&mut scores, classes);
        let shifted = |point: usize| [0, 1, 2].map(|axis| batch.positions[point][axis] + offsets[3 * point + axis]);
        let mut all = group(self.config(), &batch.scenes, |point, class| scores[point * classes + class], shifted);
        let chosen = index::sample(random, all.len(), all.len().min(MAX_PROPOSALS));
        Ok(chosen.into_iter().map(|place| std::mem::take(&mut all[place])).collect())
    }
}
