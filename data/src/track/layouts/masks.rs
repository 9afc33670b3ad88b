//! Pairing masks with frames, and finding where objects start.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::listing::Listing;
use super::lists::FirstFrames;
use super::recognise::Video;
use crate::error::DataError;
use crate::files::naming::{has_extension, stem};
use crate::track::numbered::{Images, number};
use crate::track::sequence::{Frames, Masks};
use crate::track::{Mask, Sequence};

/// The masks in `folder`, each with the frame of the same name or else of the same number; `None` if it has none.
pub fn paired(name: &str, frames: &Images, folder: &Path) -> Result<Option<Masks>, DataError> {
    let mut names = Listing::read(folder)?.images;
    names.retain(|name| has_extension(Path::new(name), "png"));
    let images = Images::new(folder, names);
    let by_name = places(frames, &images, |name| Some(stem(Path::new(name)).to_lowercase()));
    match by_name.or_else(|_| places(frames, &images, number)) {
        Ok(frames) => Ok((!frames.is_empty()).then_some(Masks { images, frames })),
        Err(stray) => Err(DataError::unusable_video(
            &stray,
            format!(
                "the sequence \"{name}\" has {} frames and {} masks, and this mask has no frame of its own; name each \
                 mask after its frame",
                frames.len(),
                images.len()
            ),
        )),
    }
}

/// The ascending place of each mask's frame, or the first mask without one.
fn places<Key: Eq + std::hash::Hash>(
    frames: &Images,
    masks: &Images,
    key: impl Fn(&str) -> Option<Key>,
) -> Result<Vec<u32>, PathBuf> {
    let known: HashMap<Key, u32> =
        (0..frames.len()).filter_map(|at| Some((key(&frames.name(at))?, at as u32))).collect();
    let mut last = None;
    let place = |at: usize| {
        last = key(&masks.name(at)).and_then(|key| known.get(&key).copied()).filter(|&frame| Some(frame) > last);
        last.ok_or_else(|| masks.path(at))
    };
    (0..masks.len()).map(place).collect()
}

/// A video that has only masks. `first_frames` is from YouTube-VOS's `meta.json`. In a video that DAVIS lists, the
/// first mask has all objects; otherwise every mask is read.
pub fn sequence(
    video: &Video,
    folder: &Path,
    first_frames: Option<&FirstFrames>,
    is_listed: bool,
) -> Result<Sequence, DataError> {
    let without_objects = || {
        let problem = "no mask shows an object; give objects the palette indices from 1 to 254, or white on black";
        DataError::unusable_video(folder, problem)
    };
    let masks = paired(&video.name, &video.frames, folder)?.ok_or_else(without_objects)?;
    let starts = match first_frames.and_then(|first_frames| listed_starts(&masks, first_frames)) {
        Some(starts) => starts,
        None => found_starts(&masks, is_listed)?,
    };
    if starts.is_empty() {
        return Err(without_objects());
    }
    let frames = Frames::Video(video.frames.clone());
    Ok(Sequence { name: video.name.clone(), split: video.split, frames, starts, boxes: None, masks: Some(masks) })
}

/// `None` unless each object's first frame has a mask.
fn listed_starts(masks: &Masks, first_frames: &FirstFrames) -> Option<Vec<Option<usize>>> {
    let mut starts = vec![None; first_frames.keys().copied().max().filter(|&id| id != Mask::VOID)?.into()];
    for (&id, first) in first_frames {
        let at = (0..masks.frames.len()).find(|&at| stem(Path::new(&masks.images.name(at))) == first)?;
        *starts.get_mut(usize::from(id).checked_sub(1)?)? = Some(masks.frames[at] as usize);
    }
    Some(starts)
}

fn found_starts(masks: &Masks, all_start_together: bool) -> Result<Vec<Option<usize>>, DataError> {
    let mut starts = [None; 256];
    let objects = 1..usize::from(Mask::VOID);
    for (at, &frame) in masks.frames.iter().enumerate() {
        let path = masks.images.path(at);
        let mask = if path.is_file() { Mask::open(&path) } else { Err(DataError::NotAFile(path)) };
        let mask = match mask {
            // It fails again when it is needed.
            Err(_) if starts[objects.clone()].iter().any(Option::is_some) => continue,
            mask => mask?,
        };
        for run in mask.ids.chunk_by(|a, b| a == b) {
            starts[usize::from(run[0])].get_or_insert(frame as usize);
        }
        if all_start_together && mask.objects() > 0 {
            break;
        }
    }
    let highest = objects.rev().find(|&id| starts[id].is_some()).unwrap_or(0);
    Ok(starts[1..highest + 1].to_vec())
}
