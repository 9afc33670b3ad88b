//! Opening a dataset, and indexing its splits.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::indexer::Indexer;
use super::sources::{self, Sources};
use super::{DataError, Frames, kitti, once, plain, preset, unusable};
use crate::files::naming::{self, ALL};

/// Each class has anchors of its own in every cell, so that far fewer than this are practical.
const MAX_CLASSES: usize = 1000;
const LAYOUTS: &str = "no LiDAR dataset recognised. Known layouts: KITTI (training/velodyne), ONCE \
                       (data/SEQUENCE/lidar_roof), and clouds in points/ with a text file of boxes for each in labels/. \
                       Give the folder that holds the dataset, and unpack archives first";

/// How a dataset is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    /// KITTI's object benchmark.
    Kitti,
    /// ONCE, with its labelled and raw splits.
    Once,
    /// A user's own clouds, with or without boxes.
    Plain,
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Kitti => "KITTI",
            Self::Once => "ONCE",
            Self::Plain => "plain",
        })
    }
}

/// How to read a dataset.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// The classes to detect, in any letter case. Empty means KITTI's or ONCE's usual ones, or all that the labels name.
    pub classes: Vec<String>,
    /// Decides which frames are `val`, if the dataset does not say.
    pub seed: u64,
    /// The share of the training frames that become `val` then.
    pub held_out: f64,
    /// A folder outside the dataset in which to keep clouds that are slow to parse.
    pub cache: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self { classes: Vec::new(), seed: 0, held_out: 0.2, cache: None }
    }
}

/// A recognised dataset. A split is indexed only when it is asked for.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// The folder in which it was found.
    pub root: PathBuf,
    /// How it is laid out.
    pub layout: Layout,
    pub(super) options: Options,
    classes: Vec<String>,
    sources: Sources,
}

impl Dataset {
    /// Recognises the layout in `path` or one folder down. No cloud is opened and nothing is written.
    pub fn open(path: &Path, options: &Options) -> Result<Self, DataError> {
        let path = std::path::absolute(path).map_err(|cause| DataError::unreadable(path, cause))?;
        if !path.metadata().map_err(|cause| DataError::unreadable(&path, cause))?.is_dir() {
            return Err(unusable(&path, LAYOUTS));
        }
        let (root, layout, sources) = recognise(path)?;
        if !sources.has_clouds() {
            return Err(unusable(&root, LAYOUTS));
        }
        let classes: Vec<String> = match layout {
            _ if !options.classes.is_empty() => options.classes.iter().map(|name| name.trim().into()).collect(),
            Layout::Plain => plain::class_names(sources.all()),
            _ => preset::usual_classes(layout).iter().map(|usual| usual.name.into()).collect(),
        };
        let mut seen = HashSet::new();
        if let Some(repeated) = classes.iter().find(|name| !seen.insert(name.to_lowercase())) {
            return Err(DataError::RepeatedClass(repeated.clone()));
        }
        if classes.len() > MAX_CLASSES {
            return Err(DataError::too_large(&root, format!("{MAX_CLASSES} classes")));
        }
        Ok(Self { root, layout, options: options.clone(), classes, sources })
    }

    /// The names of the classes, by which objects are numbered. Empty for clouds without labels.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// The splits that can be asked for: `train`, `val`, the dataset's others, and `all`.
    pub fn split_names(&self) -> Vec<&str> {
        let others = self.sources.own_splits().into_iter().filter(|name| !matches!(*name, "train" | "val" | ALL));
        ["train", "val"].into_iter().chain(others).chain([ALL]).collect()
    }

    /// Whether the dataset defines this split. If it has no `val`, a seed deals one out of the training frames.
    pub fn has_own_split(&self, name: &str) -> bool {
        self.sources.own_splits().contains(&sources::split_name(name).as_str())
    }

    /// The frames of a split that have labels, all of which are read and checked.
    pub fn labelled(&self, split: &str) -> Result<Frames, DataError> {
        self.split(split, true)
    }

    /// Every cloud of a split, for pre-training or prediction. No label is read.
    pub fn clouds(&self, split: &str) -> Result<Frames, DataError> {
        self.split(split, false)
    }

    fn split(&self, name: &str, is_labelled: bool) -> Result<Frames, DataError> {
        let (name, known) = (sources::split_name(name), self.split_names());
        if !known.contains(&name.as_str()) {
            return Err(unusable(&self.root, format!("has no split \"{name}\"; choose among {}", known.join(", "))));
        }
        if !matches!(name.as_str(), "train" | "val") || self.has_own_split("val") {
            return self.index(&name, is_labelled);
        }
        let (train, val) = self.index("train", is_labelled)?.partition(self.options.seed, self.options.held_out);
        let frames = if name == "train" { train } else { val };
        if frames.is_empty() {
            let problem =
                "has too few frames to hold some out; add frames, or list them in ImageSets/train.txt and val.txt";
            return Err(unusable(&self.root, problem));
        }
        Ok(frames)
    }

    fn index(&self, split: &str, is_labelled: bool) -> Result<Frames, DataError> {
        let (sources, mut indexer) = (self.sources.of(split)?, Indexer::new(self, is_labelled));
        if split == "val" {
            // A fault in the training list is reported when that split is asked for.
            let training = self.sources.of("train").unwrap_or_default();
            let training: HashSet<&str> = training.iter().map(|source| source.key.as_str()).collect();
            let shared = sources.iter().filter(|source| training.contains(source.key.as_str()));
            shared.for_each(|source| indexer.shared_with_training.add(&source.key));
        }
        match self.layout {
            Layout::Kitti => kitti::index(&sources, &mut indexer),
            Layout::Once => once::index(&sources, self.has_own_split(split), &mut indexer),
            Layout::Plain => plain::index(&sources, &mut indexer),
        }?;
        indexer.finish(split)
    }
}

fn recognise(path: PathBuf) -> Result<(PathBuf, Layout, Sources), DataError> {
    if let Some(sources) = kitti::find(&path)? {
        return Ok((path, Layout::Kitti, sources));
    }
    if let Some(data) = once::sequences_folder(&path) {
        return Ok((path, Layout::Once, once::find(&data)?));
    }
    let is_known = |folder: &PathBuf| kitti::is_at(folder) || once::sequences_folder(folder).is_some();
    let mut below = sources::children(&path).into_iter().filter(is_known);
    match (below.next(), below.next()) {
        (Some(first), Some(second)) => {
            let conflict = format!("are both datasets; give one of them, not {}", naming::file_name(&path));
            Err(DataError::ambiguous(&first, &second, conflict))
        }
        (Some(only), None) => recognise(only),
        (None, _) => plain::find(&path).map(|sources| (path, Layout::Plain, sources)),
    }
}
