//! The files that a dataset has, and which of them make up each split.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::{DataError, plain, unusable};
use crate::cloud;
use crate::error::Origin;
use crate::files::naming::{self, ALL};
use crate::files::{text, walk};

/// What a row of a list stands for: a cloud, or one of ONCE's folders of clouds.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// Its [`plain::key`].
    pub key: String,
    pub cloud: PathBuf,
    pub labels: Option<PathBuf>,
    /// The split to which its folder assigns it.
    pub split: Option<&'static str>,
    /// False for what only a list or a label file speaks of.
    pub exists: bool,
}

/// Everything that was found, with no file read yet.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    found: Vec<Source>,
    /// KITTI's `testing` folder, whose names repeat those of `training`.
    testing: Vec<Source>,
    lists: BTreeMap<String, PathBuf>,
}

/// What is directly in a folder, sorted and without clutter; nothing if it cannot be read.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut paths: Vec<PathBuf> = entries.filter(|path| !walk::is_clutter(naming::file_name(path))).collect();
    paths.sort_unstable();
    paths
}

/// The subfolder with the first of these names that is there, in any letter case.
pub fn subfolder(folder: &Path, names: &[&str]) -> Option<PathBuf> {
    let children = children(folder);
    let named =
        |name| children.iter().find(|child| naming::is_one_of(naming::file_name(child), &[name]) && child.is_dir());
    names.iter().copied().find_map(named).cloned()
}

/// The clouds in a folder and below it. Texts count only where there is no other cloud, as labels are texts too.
pub fn clouds_in(folder: &Path) -> Result<Vec<PathBuf>, DataError> {
    let is_text = |file: &PathBuf| naming::has_extension(file, "txt") || naming::has_extension(file, "csv");
    let (texts, others): (Vec<_>, Vec<_>) = cloud::files_under(folder)?.into_iter().partition(is_text);
    Ok(if others.is_empty() { texts } else { others })
}

/// The lists in a folder's `ImageSets`.
pub fn image_sets(folder: &Path) -> Vec<PathBuf> {
    let Some(sets) = subfolder(folder, &["ImageSets"]) else { return Vec::new() };
    let mut lists = children(&subfolder(&sets, &["Main"]).unwrap_or(sets));
    lists.retain(|list| naming::has_extension(list, "txt"));
    lists
}

/// The usual name for a split that is called `Train`, `valid` or the like; others keep theirs, in lower case.
pub fn split_name(word: &str) -> String {
    let usual = naming::usual_split(word).filter(|_| word.chars().all(char::is_alphabetic));
    usual.map_or_else(|| word.to_lowercase(), str::to_owned)
}

impl Sources {
    pub fn new(found: Vec<Source>, testing: Vec<Source>, files: Vec<PathBuf>) -> Result<Self, DataError> {
        let mut lists = BTreeMap::new();
        for list in files {
            if let Some(other) = lists.insert(split_name(naming::stem(&list)), list.clone()) {
                return Err(DataError::ambiguous(&other, &list, "list the same split; remove or rename one"));
            }
        }
        Ok(Self { found, testing, lists })
    }

    pub fn all(&self) -> &[Source] {
        &self.found
    }

    pub fn has_clouds(&self) -> bool {
        self.found.iter().chain(&self.testing).any(|source| source.exists)
    }

    /// The splits that the dataset defines, by lists or by folders.
    pub fn own_splits(&self) -> Vec<&str> {
        let of_folders: HashSet<&str> = self.found.iter().filter_map(|source| source.split).collect();
        let mut names: Vec<&str> = self.lists.keys().map(String::as_str).chain(of_folders).collect();
        names.extend((!self.testing.is_empty()).then_some("test"));
        names.sort_unstable_by_key(|name| (naming::split_rank(name), *name));
        names.dedup();
        names
    }

    /// The sources of a split, in the order of their keys.
    pub fn of(&self, split: &str) -> Result<Vec<Source>, DataError> {
        let is_apart = split == "test" && !self.testing.is_empty();
        let among = if is_apart { &self.testing } else { &self.found };
        if let Some(list) = self.lists.get(split) {
            return listed(list, among);
        }
        let present = among.iter().filter(|source| source.exists);
        if is_apart || split == ALL {
            return Ok(present.cloned().collect());
        }
        let own = self.own_splits();
        if split != "train" || own.contains(&"train") {
            return Ok(present.filter(|source| source.split == Some(split)).cloned().collect());
        }
        // Training takes what is not set aside.
        let mut rest = self.of(if own.contains(&"trainval") { "trainval" } else { ALL })?;
        for other in ["val", "test"].into_iter().filter(|other| own.contains(other)) {
            let taken: HashSet<PathBuf> = self.of(other)?.into_iter().map(|source| source.cloud).collect();
            rest.retain(|source| !taken.contains(&source.cloud));
        }
        Ok(rest)
    }
}

/// A name without its folders, and without the leading zeros that a spreadsheet would drop.
fn bare(key: &str) -> &str {
    key.rsplit('/').next().unwrap_or(key).trim_start_matches('0')
}

fn listed(list: &Path, among: &[Source]) -> Result<Vec<Source>, DataError> {
    let by_key: HashMap<&str, &Source> = among.iter().map(|source| (source.key.as_str(), source)).collect();
    let mut by_bare_name: HashMap<&str, Vec<&Source>> = HashMap::new();
    among.iter().for_each(|source| by_bare_name.entry(bare(&source.key)).or_default().push(source));

    let content = text::read(list, text::MAX_LIST_BYTES)?;
    let mut sources = Vec::new();
    for (line, row) in text::rows(&content) {
        let row = text::name(row, || Origin::line(list, line))?;
        let row = row.trim_matches(|c: char| c.is_whitespace() || matches!(c, '"' | ',' | ';')).replace('\\', "/");
        let key = plain::key(&row);
        if key.is_empty() || row.starts_with('#') {
            continue;
        }
        // The row may start with folders from another machine.
        let mut endings = [0].into_iter().chain(key.match_indices('/').map(|(at, _)| at + 1)).map(|at| &key[at..]);
        let namesakes = by_bare_name.get(bare(&key)).map_or(&[][..], Vec::as_slice);
        match (endings.find_map(|ending| by_key.get(ending)), namesakes) {
            (Some(&source), _) => sources.push(source.clone()),
            (None, &[source]) if !key.contains('/') || !source.key.contains('/') => sources.push(source.clone()),
            (None, [first, second, ..]) if !key.contains('/') => {
                let conflict = format!("both fit {}; put the folder before the name there", Origin::line(list, line));
                return Err(DataError::ambiguous(&first.cloud, &second.cloud, conflict));
            }
            // A title or the heading of a column.
            (None, _) if sources.is_empty() && (row.contains(' ') || !row.contains(|c: char| c.is_ascii_digit())) => {}
            (None, _) => {
                let cloud = among.first().map_or(list.into(), |source| beside(&source.cloud, &key));
                sources.push(Source { key, cloud, labels: None, split: None, exists: false });
            }
        }
    }
    if sources.is_empty() {
        return Err(unusable(list, "names nothing that is in the dataset; list one frame or sequence on each line"));
    }
    sources.sort_by(|a, b| a.key.cmp(&b.key));
    sources.dedup_by(|a, b| a.key == b.key);
    Ok(sources)
}

/// Where a missing cloud would be, going by one that is there.
pub fn beside(example: &Path, key: &str) -> PathBuf {
    let extension = example.extension().unwrap_or_default().to_string_lossy();
    example.with_file_name(format!("{key}.{extension}"))
}
