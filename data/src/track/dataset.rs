//! Opening a dataset of videos, and dividing it.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{DataError, Sequence, layouts};
use crate::files::naming::{ALL, parts, usual_split};
use crate::random::{check_share, deal};

pub(super) const SPLITS: [&str; 3] = ["train", "val", "test"];

/// How a dataset is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    /// Frames beside `groundtruth.txt` and `cover.label`.
    Got10k,
    /// `img/` beside `groundtruth.txt` and `full_occlusion.txt`.
    Lasot,
    /// `frames/<video>/` and `anno/<video>.txt`.
    TrackingNet,
    /// `img/` beside `groundtruth_rect.txt`, or users' own frames with a file of boxes.
    Otb,
    /// Frames with a `groundtruth.txt` of rotated boxes.
    Vot,
    /// `JPEGImages/` and `Annotations/`, or users' own frames with masks.
    Davis,
    /// As DAVIS, with a `meta.json`.
    YouTubeVos,
    /// A detection dataset.
    Stills,
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Got10k => "GOT-10k",
            Self::Lasot => "LaSOT",
            Self::TrackingNet => "TrackingNet",
            Self::Otb => "OTB",
            Self::Vot => "VOT",
            Self::Davis => "DAVIS",
            Self::YouTubeVos => "YouTube-VOS",
            Self::Stills => "still images",
        })
    }
}

/// How to read a dataset.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// A folder that holds, at any depth, a folder of masks named after each video.
    pub masks: Option<PathBuf>,
}

/// The index of a dataset of videos.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// How it is laid out.
    pub layout: Layout,
    root: PathBuf,
    sequences: Vec<Sequence>,
    warnings: Vec<String>,
}

impl Dataset {
    /// Recognises the layout of a dataset, a part of one or a single video's folder, and indexes it.
    ///
    /// Nothing is written, and no frame is decoded. Masks are read only where nothing else tells the objects.
    pub fn open(path: &Path, options: &Options) -> Result<Self, DataError> {
        // Absolute, since the labels of a part of a dataset lie above it.
        let root = std::path::absolute(path).map_err(|cause| DataError::unreadable(path, cause))?;
        let mut warnings = Vec::new();
        let (layout, mut sequences) = layouts::index(&root, options, &mut warnings)?;
        sequences.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Self { layout, root, sequences, warnings })
    }

    /// All sequences, sorted by name.
    pub fn sequences(&self) -> &[Sequence] {
        &self.sequences
    }

    /// What was left out or assumed in indexing.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Whether any sequence has masks.
    pub fn has_masks(&self) -> bool {
        self.sequences.iter().any(Sequence::has_masks)
    }

    /// Drops the sequences without masks and gives their names. Places from before are then void.
    pub fn keep_masked(&mut self) -> Vec<String> {
        self.sequences.extract_if(.., |sequence| !sequence.has_masks()).map(|sequence| sequence.name).collect()
    }

    /// Named lists of places in [`Self::sequences`], with `train` first. None is empty, and videos with only a first
    /// label are in none.
    ///
    /// With `own`, they are the dataset's own splits, if it has one for training and another. Otherwise `share` of the
    /// videos go to `val` by their names and the seed: at least one and never all, unless `share` is 0.
    pub fn split(&self, seed: u64, share: f64, own: bool) -> Result<Vec<(String, Vec<usize>)>, DataError> {
        check_share(share)?;
        let is_labelled = |sequence: &Sequence| sequence.is_scored() || sequence.is_still();
        let labelled = self.places(is_labelled);
        if labelled.is_empty() {
            let problem = "none of its videos is labelled beyond its first frame; give a part that is";
            return Err(DataError::Unsplittable(problem.into()));
        }
        let mut splits = SPLITS.map(|name| self.places(|at| at.split == Some(name) && is_labelled(at)));
        if !own || splits[0].is_empty() || splits[1..].iter().all(Vec::is_empty) {
            // Two targets in one video go together, under the name of the first.
            let mut firsts = HashMap::new();
            let sequences = labelled.iter().map(|&at| &self.sequences[at]);
            let videos: Vec<&str> =
                sequences.map(|at| *firsts.entry(at.origin()).or_insert(at.name.as_str())).collect();
            let names = Vec::from_iter(BTreeSet::from_iter(videos.iter().copied()));
            let [train, val] = deal(&names, seed, share).map(|dealt| {
                let dealt: BTreeSet<&str> = dealt.into_iter().map(|at| names[at]).collect();
                labelled.iter().zip(&videos).filter(|(_, video)| dealt.contains(*video)).map(|(&at, _)| at).collect()
            });
            splits = [train, val, Vec::new()];
        }
        Ok(SPLITS.map(String::from).into_iter().zip(splits).filter(|(_, places)| !places.is_empty()).collect())
    }

    /// The places of the sequences that a name stands for, in any letter case, whether or not they can be scored.
    ///
    /// That is `all`, or else one of the dataset's own splits, or else a sequence or a folder (`TRAIN_0`, `airplane`).
    pub fn select(&self, name: &str) -> Result<Vec<usize>, DataError> {
        let name = name.trim_end_matches('/');
        let is_meant = |other: &str| other.eq_ignore_ascii_case(name);
        let split = usual_split(name).filter(|_| !name.ends_with(|c: char| c.is_ascii_digit()));
        let mut selected = self.places(|sequence| is_meant(ALL) || (split.is_some() && sequence.split == split));
        // DAVIS has a video called `train`, and LaSOT a class.
        if selected.is_empty() && split.is_none() {
            selected = self.places(|at| is_meant(&at.name) || parts(&self.root, &at.origin()).any(is_meant));
        }
        if selected.is_empty() {
            let is_there = |split: &&str| self.sequences.iter().any(|sequence| sequence.split == Some(*split));
            let known = Vec::from_iter([ALL].into_iter().chain(SPLITS.into_iter().filter(is_there))).join(", ");
            let problem = format!("it has no sequence in \"{name}\"; choose from {known}, or name a sequence");
            return Err(DataError::Unsplittable(problem));
        }
        Ok(selected)
    }

    fn places(&self, is_wanted: impl Fn(&Sequence) -> bool) -> Vec<usize> {
        (0..self.sequences.len()).filter(|&at| is_wanted(&self.sequences[at])).collect()
    }
}
