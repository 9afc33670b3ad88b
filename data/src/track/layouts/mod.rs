//! From a folder to its sequences, whatever the layout.

mod boxes;
mod listing;
mod lists;
mod masks;
mod recognise;
mod stills;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use self::listing::walk;
use self::lists::Lists;
use self::recognise::Video;
use super::sequence::Frames;
use super::{DataError, Layout, Options, Sequence};
use crate::files::naming::{file_name, parts};

const SHOWN_NAMES: usize = 5;
const MAX_LOST_PERCENT: usize = 5;
/// A small dataset may lose this many training videos, up to a larger share.
const FEW_LOST: usize = 3;
const MAX_FEW_LOST_PERCENT: usize = 25;

pub(super) fn index(
    root: &Path,
    options: &Options,
    warnings: &mut Vec<String>,
) -> Result<(Layout, Vec<Sequence>), DataError> {
    root.metadata().map_err(|cause| DataError::unreadable(root, cause))?;
    let found = if root.is_dir() { walk(root, &recognise::video)? } else { Vec::new() };
    let mut videos: Vec<Video> = found.into_iter().flatten().collect();
    if let Some(folder) = &options.masks {
        attach_masks(&mut videos, folder)?;
    }
    let (mut videos, unlabelled): (Vec<Video>, Vec<Video>) = videos.into_iter().partition(Video::is_labelled);
    if videos.is_empty() {
        return Ok((Layout::Stills, stills::sequences(root)?));
    }
    let unlabelled = unlabelled.iter().map(|video| video.frames.folder.display().to_string());
    warn(warnings, "folders of images left out, as they have neither boxes nor masks", unlabelled);

    let lists = apply_lists(root, &mut videos, warnings)?;
    let read: Vec<_> = videos.par_iter_mut().map(|video| sequences(video, &lists[&video.home])).collect();
    let layout = layout_of(&videos)?;
    let mut sequences = without_damaged(&videos, read, warnings)?;
    name_apart(root, &mut sequences);
    warn_of_sparse_labels(&sequences, warnings);
    Ok((layout, sequences))
}

/// Adds one warning that counts these cases and shows the first.
fn warn(warnings: &mut Vec<String>, what: &str, cases: impl Iterator<Item = String>) {
    let cases: Vec<String> = cases.collect();
    if !cases.is_empty() {
        let more = if cases.len() > SHOWN_NAMES { ", …" } else { "" };
        warnings.push(format!("{what} ({}): {}{more}", cases.len(), cases[..cases.len().min(SHOWN_NAMES)].join(", ")));
    }
}

fn attach_masks(videos: &mut [Video], folder: &Path) -> Result<(), DataError> {
    let mut named: HashMap<String, Vec<PathBuf>> = HashMap::new();
    for path in walk(folder, &|listing| listing.path)? {
        named.entry(file_name(&path).to_lowercase()).or_default().push(path);
    }
    let mut is_used = false;
    for video in videos {
        match named.get(&video.name.to_lowercase()).map(Vec::as_slice) {
            Some([masks]) => (video.masks, is_used) = (Some(masks.clone()), true),
            Some([first, second, ..]) => {
                return Err(DataError::ambiguous(first, second, "hold masks of one video; give the folder above one"));
            }
            _ => {}
        }
    }
    let problem = "has no folder of masks named after a video of the dataset; give the folder that holds those";
    if is_used { Ok(()) } else { Err(DataError::unusable_video(folder, problem)) }
}

/// Reads the lists in each video's home, and takes its split from them.
fn apply_lists(
    root: &Path,
    videos: &mut [Video],
    warnings: &mut Vec<String>,
) -> Result<BTreeMap<PathBuf, Lists>, DataError> {
    let mut homes = BTreeMap::new();
    for video in videos.iter_mut() {
        if !homes.contains_key(&video.home) {
            homes.insert(video.home.clone(), Lists::read(&video.home, video.layout)?);
        }
        let lists = &homes[&video.home];
        let listed = lists.videos.get(&video.name.to_lowercase());
        video.split = listed.map_or(lists.rest, |split| *split).or(video.split);
    }
    let present: HashSet<_> = videos.iter().map(|video| (&video.home, video.name.to_lowercase())).collect();
    // Where only a part of the dataset was asked for, the rest is not missing.
    let whole = homes.iter().filter(|(home, _)| home.starts_with(root));
    let listed = whole.flat_map(|(home, lists)| lists.videos.keys().map(move |name| (home, name.clone())));
    warn(warnings, "listed videos that are missing", listed.filter(|key| !present.contains(key)).map(|key| key.1));
    if videos.iter().any(|video| video.split.is_some()) {
        let outside = videos.iter().filter(|video| video.split.is_none()).map(|video| video.name.clone());
        warn(warnings, "videos in none of the dataset's own splits", outside);
    }
    Ok(homes)
}

fn sequences(video: &mut Video, lists: &Lists) -> Result<Vec<Sequence>, DataError> {
    if let Some(folder) = video.masks.as_ref().filter(|_| video.box_files.is_empty()) {
        let is_listed = video.layout == Layout::Davis && lists.videos.contains_key(&video.name.to_lowercase());
        return Ok(vec![masks::sequence(
            video,
            folder,
            lists.first_frames.get(&video.name.to_lowercase()),
            is_listed,
        )?]);
    }
    let mut sequences = boxes::sequences(video)?;
    // With several targets, nothing tells whose the masks are.
    if let (Some(folder), [Sequence { frames: Frames::Video(frames), masks, .. }]) = (&video.masks, &mut sequences[..])
    {
        *masks = masks::paired(&video.name, frames, folder)?;
    }
    Ok(sequences)
}

/// Plain boxes fit any layout of boxes. Other mixtures have no one way of scoring.
fn layout_of(videos: &[Video]) -> Result<Layout, DataError> {
    let telling = videos.iter().find(|video| video.layout != Layout::Otb).unwrap_or(&videos[0]);
    let fits = |video: &&Video| {
        video.layout == telling.layout || (video.layout == Layout::Otb && !telling.box_files.is_empty())
    };
    let Some(other) = videos.iter().find(|video| !fits(video)) else { return Ok(telling.layout) };
    let conflict = format!("are laid out as {} and as {}; give one dataset's folder", telling.layout, other.layout);
    Err(DataError::ambiguous(&telling.frames.folder, &other.frames.folder, conflict))
}

/// A few training videos with damaged labels are left out. Any other is refused, since it would change a score.
fn without_damaged(
    videos: &[Video],
    read: Vec<Result<Vec<Sequence>, DataError>>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Sequence>, DataError> {
    let training = videos.iter().filter(|video| video.split == Some("train")).count();
    let lost = read.iter().filter(|result| result.is_err()).count();
    let is_bearable = 100 * lost <= training * if lost <= FEW_LOST { MAX_FEW_LOST_PERCENT } else { MAX_LOST_PERCENT };
    let mut sequences = Vec::new();
    for (video, result) in videos.iter().zip(read) {
        match result {
            Err(error) if is_bearable && video.split == Some("train") => {
                warnings.push(format!("the sequence \"{}\" is left out: {error}", video.name));
            }
            result => sequences.extend(result?),
        }
    }
    Ok(sequences)
}

/// Names that repeat get their folders in front.
fn name_apart(root: &Path, sequences: &mut [Sequence]) {
    let mut counts: HashMap<String, usize> = HashMap::new();
    sequences.iter().for_each(|sequence| *counts.entry(sequence.name.to_lowercase()).or_default() += 1);
    for sequence in sequences.iter_mut().filter(|sequence| counts[&sequence.name.to_lowercase()] > 1) {
        let origin = sequence.origin();
        let above = parts(root, &origin).take_while(|folder| *folder != sequence.name);
        sequence.name = above.chain([sequence.name.as_str()]).collect::<Vec<_>>().join("_");
    }
}

fn warn_of_sparse_labels(sequences: &[Sequence], warnings: &mut Vec<String>) {
    let expected = |sequence: &&Sequence| sequence.split != Some("test");
    let unscored = sequences.iter().filter(expected).filter(|sequence| !sequence.is_scored());
    warn(warnings, "videos with first labels only, which cannot be scored", unscored.map(|at| at.name.clone()));
    let sparse = sequences.iter().filter(|at| at.boxes.is_none() && at.is_scored()).filter_map(|sequence| {
        let (frames, masks) = (sequence.len(), sequence.masks.as_ref()?.frames.len());
        (masks < frames).then(|| format!("{} ({frames} frames, {masks} masks)", sequence.name))
    });
    warn(warnings, "videos in which only the frames with masks are trained on and scored", sparse);
}
