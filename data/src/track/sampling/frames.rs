//! Choosing the frames of a sample.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::crop::{Cutter, View};
use super::{Crop, Sampling};
use crate::Rect;
use crate::random::Random;
use crate::track::affine::Affine;
use crate::track::{DataError, Mask, Sequence};

/// How often frames are drawn again because a mask turned out not to show the object.
const MAX_DRAWS: usize = 24;
/// An object of no more pixels counts as absent.
const SPECK: usize = 10;

/// The target in one frame, with a mask in which it alone is 1.
type Label = (Rect, Option<Mask>);

/// The crops of one labelled object. Each frame and mask is decoded once.
pub fn crops(
    cutter: &Cutter<'_>,
    sequence: &Sequence,
    with_masks: bool,
    random: &mut Random,
) -> Result<Option<Vec<Crop>>, DataError> {
    let mut labels = BTreeMap::new();
    let Some(frames) = choose(cutter.sampling, sequence, with_masks, &mut labels, random)? else { return Ok(None) };
    let mut crops = vec![None; frames.len()];
    for (frame, (rect, mask)) in labels.iter().filter(|(frame, _)| frames.contains(frame)) {
        let picture = sequence.frame(*frame)?;
        sequence.check_fit(*frame, &picture, mask.as_ref())?;
        let mask = mask.as_ref().filter(|_| with_masks);
        let view = View { picture: &picture, mask, pose: Affine::IDENTITY, rect: *rect };
        for slot in (0..frames.len()).filter(|&slot| frames[slot] == *frame) {
            crops[slot] = cutter.cut(&view, slot, random);
        }
    }
    Ok(crops.into_iter().collect())
}

/// The frame for each crop, all of which get their labels.
fn choose(
    sampling: &Sampling,
    sequence: &Sequence,
    with_masks: bool,
    labels: &mut BTreeMap<usize, Label>,
    random: &mut Random,
) -> Result<Option<Vec<usize>>, DataError> {
    let mut objects: Vec<usize> = (0..sequence.objects()).collect();
    objects.shuffle(random);
    if sequence.is_still() {
        labels.extend(sequence.rect(objects[0], 0)?.map(|rect| (0, (rect, None))));
        return Ok(Some(vec![0; sampling.frames()]));
    }
    let mut options = objects.into_iter().map(|object| (object, sequence.candidates(object, with_masks)));
    let Some((object, mut candidates)) = options.find(|(_, frames)| sampling.suffices(frames.len())) else {
        return Ok(None);
    };
    'draws: for _ in 0..MAX_DRAWS {
        let Some(frames) = draw(sampling, &candidates, random) else { break };
        for &frame in &frames {
            let Entry::Vacant(entry) = labels.entry(frame) else { continue };
            let Some(label) = label(sequence, object, frame, with_masks)? else {
                candidates.retain(|&(_, other)| other != frame);
                continue 'draws;
            };
            entry.insert(label);
        }
        return Ok(Some(frames));
    }
    Ok(None)
}

/// A base frame, the other training frames from before it, and the test frames, in order, from after it.
fn draw(sampling: &Sampling, candidates: &[(usize, usize)], random: &mut Random) -> Option<Vec<usize>> {
    let bases = sampling.train_frames.checked_sub(1)?..candidates.len().checked_sub(sampling.test_frames)?;
    let base = (!bases.is_empty()).then(|| random.random_range(bases))?;
    let ((time, frame), before, after) = (candidates[base], &candidates[..base], &candidates[base + 1..]);
    // Where the gap holds no candidate, it grows to the nearest.
    let too_early = before.partition_point(|&(other, _)| time - other > sampling.gap).min(base.saturating_sub(1));
    let soon_enough = after.partition_point(|&(other, _)| other - time < sampling.gap).max(1);
    let mut frames = vec![frame];
    for slot in 1..sampling.frames() {
        let pool = if slot < sampling.train_frames { before.get(too_early..) } else { after.get(..soon_enough) };
        frames.push(pool?.choose(random)?.1);
    }
    frames[sampling.train_frames..].sort_unstable();
    Some(frames)
}

fn label(sequence: &Sequence, object: usize, frame: usize, with_masks: bool) -> Result<Option<Label>, DataError> {
    let written = sequence.boxes.as_ref().and_then(|boxes| boxes.get(frame));
    if let Some(rect) = written.filter(|_| !with_masks) {
        return Ok(Some((rect, None)));
    }
    let Some(mut mask) = sequence.mask(frame)? else { return Ok(None) };
    let wanted = object as u8 + 1;
    mask.ids.iter_mut().for_each(|id| *id = (*id == wanted).into());
    let rect = written.or_else(|| mask.tight_box(1)).filter(|_| mask.area(1) > SPECK);
    Ok(rect.map(|rect| (rect, Some(mask))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::keyed;

    #[test]
    fn frames_lie_on_their_sides_of_the_base_and_within_the_gap_unless_it_is_empty() {
        let candidates: Vec<_> = (0..100).chain((200..2000).step_by(200)).map(|time| (time, time)).collect();
        for seed in 0..500 {
            let frames = draw(&Sampling::dimp(), &candidates, &mut keyed(&[seed])).unwrap();
            let (base, reach) = (frames[0], if frames[0] < 99 { 30 } else { 200 });
            assert!(frames[1..3].iter().all(|&frame| frame < base && base - frame <= reach), "{frames:?}");
            assert!(frames[3..].iter().all(|&frame| frame > base && frame - base <= reach), "{frames:?}");
        }
    }
}
