//! What the ranks make of one step together, between their backward passes and the commit, and how they stay alike.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hasher};
use std::sync::Mutex;

use burn::module::Module;
use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};
use surefoot_ops::parameters::{self, Parameter};
use surefoot_ops::{Pending, Readback};

use crate::loader::lock;
use crate::optimiser::{Changes, Optimiser, scaled};
use crate::{SampleId, TrainError, Watch};

/// The values in one sum.
const BUCKET: usize = 1 << 20;

/// What a rank knows of a step without asking its device.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct News {
    pub samples: Vec<SampleId>,
    pub lost: Vec<(SampleId, String)>,
    /// Whether a checkpoint is due by the clock.
    pub is_save_due: bool,
}

/// What a step left for a parameter.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Left {
    Nothing,
    Gradient,
    /// With its share.
    Pending(f32),
}

#[derive(Serialize, Deserialize)]
struct Note {
    news: News,
    terms: Vec<String>,
    left: Vec<Left>,
}

/// A term's name as the records want it. A task has only a few.
fn lasting(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = lock(&NAMES);
    let name = names.get(name).copied().unwrap_or_else(|| name.to_owned().leak());
    names.insert(name);
    name
}

/// The sums of `parts` times `factor` over all ranks, a bucket at a time. They are written in place, which faults in no pages.
fn sum_all(mut parts: Vec<Tensor<1>>, factor: f32, watch: &Watch) -> Result<Vec<Tensor<1>>, TrainError> {
    let (mut pieces, mut total) = (Vec::new(), 0);
    for (place, part) in parts.iter().enumerate() {
        let ([length], mut start) = (part.dims(), 0);
        while start < length {
            let count = (BUCKET - total % BUCKET).min(length - start);
            pieces.push((total / BUCKET, place, start..start + count));
            (total, start) = (total + count, start + count);
        }
    }
    for bucket in pieces.chunk_by(|a, b| a.0 == b.0) {
        let own =
            Tensor::cat(bucket.iter().map(|(_, place, range)| parts[*place].clone().slice(range.clone())).collect(), 0);
        let (sum, mut start) = (watch.ranks().sum(scaled(own, factor), watch)?, 0);
        for (_, place, range) in bucket {
            // The sum holds the place, so that the part has one holder.
            let part = std::mem::replace(&mut parts[*place], sum.clone());
            parts[*place] = part.slice_assign(range.clone(), sum.clone().narrow(0, start, range.len()));
            start += range.len();
        }
    }
    Ok(parts)
}

/// Makes this rank's `changes` and `news` those of the whole batch, in which each rank counts by its samples.
///
/// Whatever any rank has takes part, in the order of the model's `parameters`, and the others give zeros for it.
pub fn reduce(
    changes: &mut Changes,
    news: &mut News,
    parameters: Vec<(Parameter, Tensor<1>)>,
    watch: &Watch,
) -> Result<(), TrainError> {
    let left = |(Parameter { id, .. }, _): &(Parameter, _)| match changes.pending.get(id) {
        _ if changes.gradients.contains_key(id) => Left::Gradient,
        Some((pending, _)) => Left::Pending(pending.share),
        None => Left::Nothing,
    };
    let (terms, left) =
        (changes.names().into_iter().map(str::to_owned).collect(), parameters.iter().map(left).collect());
    let notes = watch.ranks().gather(Note { news: news.clone(), terms, left }, watch)?;
    watch.ranks().in_step(|| sum_changes(changes, news, parameters, &notes, watch))
}

fn sum_changes(
    changes: &mut Changes,
    news: &mut News,
    parameters: Vec<(Parameter, Tensor<1>)>,
    notes: &[Note],
    watch: &Watch,
) -> Result<(), TrainError> {
    let counted = |note: &Note| if note.terms.is_empty() { 0 } else { note.news.samples.len() };
    let weight = counted(&notes[watch.ranks().index()]) as f32 / notes.iter().map(counted).sum::<usize>().max(1) as f32;
    *news = News {
        samples: notes.iter().flat_map(|note| note.news.samples.clone()).collect(),
        lost: notes.iter().flat_map(|note| note.news.lost.clone()).collect(),
        is_save_due: notes[0].news.is_save_due,
    };
    let mut names = Vec::new();
    for name in notes.iter().flat_map(|note| &note.terms) {
        names.extend((!names.contains(&&name[..])).then(|| lasting(name)));
    }
    let Some(device) = parameters.first().map(|(_, values)| values.device()) else { return Ok(()) };
    let (mut own, zeros) = (std::mem::replace(changes, Changes { batches: 1, ..Changes::default() }), |count| {
        Tensor::<1>::zeros([count], &device)
    });

    let term = |name: &&str| {
        own.terms.iter().find(|(known, _)| known == name).map_or_else(|| zeros(1), |(_, term)| term.clone())
    };
    let (mut additive, mut moves, mut trained, mut moved) =
        (names.iter().map(term).collect::<Vec<_>>(), Vec::new(), Vec::new(), Vec::new());
    for (place, (parameter, values)) in parameters.into_iter().enumerate() {
        match notes.iter().map(|note| note.left[place]).find(|left| *left != Left::Nothing) {
            Some(Left::Gradient) => {
                additive.push(own.gradients.remove(&parameter.id).unwrap_or_else(|| zeros(parameter.count())));
                trained.push(parameter.id);
            }
            // Each value takes the mean of the ranks that would move it: all for a norm, and one for a row of a table.
            Some(Left::Pending(share)) => {
                let observed = own
                    .pending
                    .remove(&parameter.id)
                    .map(|(pending, count)| scaled(pending.observed, 1.0 / count as f32));
                let distance = observed.map_or_else(|| zeros(parameter.count()), |observed| observed - values.clone());
                moves.extend([distance.clone(), distance.sign().abs()]);
                moved.push((parameter.id, values, share));
            }
            _ => {}
        }
    }
    let (additive, moves) =
        (sum_all(additive, weight / own.batches.max(1) as f32, watch)?, sum_all(moves, weight, watch)?);
    let mut additive = additive.into_iter();
    changes.terms = names.into_iter().zip(additive.by_ref()).collect();
    changes.gradients = trained.into_iter().zip(additive).collect();
    for ((id, values, share), [distance, weights]) in moved.into_iter().zip(moves.as_chunks().0) {
        let observed = values + distance.clone() / weights.clone().clamp_min(f32::EPSILON);
        changes.pending.insert(id, (Pending { id, observed, share }, 1));
    }
    Ok(())
}

/// Gives every rank the weights and the optimiser of rank 0, which alone has read them.
pub fn take_from_leader<M: Module>(model: M, optimiser: &mut Optimiser, watch: &Watch) -> Result<M, TrainError> {
    let own = |values: Tensor<1>| if watch.ranks().leads() { values } else { values.zeros_like() };
    // One at a time, since each is then updated in place.
    let spread = |values: Tensor<1>| watch.ranks().sum(own(values), watch);
    watch.ranks().in_step(|| {
        optimiser.change_state(|all| all.into_iter().map(spread).collect())?;
        parameters::try_map(model, |_, values| spread(values))
    })
}

/// Whether all ranks hold the same weights, bit for bit.
pub fn are_identical(model: &impl Module, watch: &Watch) -> Result<bool, TrainError> {
    let mut digest = DefaultHasher::new();
    for (_, values) in parameters::list(model) {
        digest.write(&Readback::start(values).finish()?.into_iter().flat_map(f32::to_le_bytes).collect::<Vec<_>>());
    }
    Ok(watch.ranks().gather(digest.finish(), watch)?.iter().all(|other| *other == digest.finish()))
}
