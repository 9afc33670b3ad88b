//! Class names: the files that list them, and their indices.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::files::{naming, text};
use super::{DataError, OpenOptions, Origin};

/// Far above any detection dataset; it keeps a stray number from being taken for that many unnamed classes.
pub(super) const MAX_CLASSES: usize = 100_000;
const NAMES_IN_MESSAGE: usize = 12;
/// By precedence. Any `*.names` file comes after these.
const LIST_FILES: [&str; 7] =
    ["label_list.txt", "labelmap.txt", "classes.txt", "obj.names", "_darknet.labels", "labels.txt", "class_names.txt"];

/// Class names in index order, and where they come from.
pub(super) struct Classes {
    pub names: Vec<String>,
    /// The file or setting, for messages.
    pub source: String,
    indices: HashMap<String, u32>,
}

impl Classes {
    pub fn new(names: Vec<String>, source: impl ToString) -> Self {
        // Reversed, so that a repeated name means its first index.
        let indices = names.iter().enumerate().rev().map(|(index, name)| (name.clone(), index as u32)).collect();
        Self { names, source: source.to_string(), indices }
    }

    /// The classes that the user set, if any.
    pub fn from_setting(options: &OpenOptions) -> Option<Self> {
        (!options.classes.is_empty()).then(|| Self::new(options.classes.clone(), "the setting `classes`"))
    }

    /// Reads a file with a name on each line.
    pub fn from_file(file: &Path) -> Result<Self, DataError> {
        let content = text::read(file, text::MAX_LABEL_BYTES)?;
        // Other tools give the same name to a plain list.
        let is_cvat_map = naming::file_name(file).eq_ignore_ascii_case("labelmap.txt")
            && text::entries(&content).any(|(_, row)| cvat_name(row).is_some());
        let mut names = Vec::new();
        for (line, row) in text::rows(&content) {
            let (origin, entry) = (|| Origin::line(file, line), text::unquoted(row));
            if entry.is_empty() || (is_cvat_map && entry.starts_with('#')) {
                continue;
            }
            let name = if is_cvat_map { cvat_name(entry) } else { Some(without_cell_marks(row)) };
            let problem =
                || format!("\"{}\" is not `name:colour:parts:actions` like the other rows", text::excerpt(row));
            names.push(text::name(name.ok_or_else(|| DataError::damaged(origin(), problem()))?, origin)?.to_owned());
        }
        Ok(Self::new(names, file.display()))
    }

    /// The dataset's own list of classes, if `files` hold one.
    pub fn find_among(files: &[PathBuf]) -> Result<Option<Self>, DataError> {
        let ranked = || files.iter().filter_map(|file| Some((list_rank(file)?, file)));
        let best = ranked().map(|(rank, _)| rank).min();
        let mut longest: Option<(&Path, Self)> = None;
        // LabelImg leaves a list in each folder, and appends to it as classes are added.
        for (_, file) in ranked().filter(|(rank, _)| Some(*rank) == best) {
            let list = Self::from_file(file)?;
            match &longest {
                Some((_, known)) if known.names.starts_with(&list.names) => {}
                Some((other, known)) if !list.names.starts_with(&known.names) => {
                    return Err(DataError::ambiguous(other, file, "list different classes; make them agree"));
                }
                _ => longest = Some((file, list)),
            }
        }
        Ok(longest.map(|(_, list)| list).filter(|list| !list.names.is_empty()))
    }

    pub fn position(&self, name: &str) -> Option<u32> {
        self.indices.get(name).copied()
    }

    /// The index of a label's class.
    pub fn index(&self, name: &str, origin: impl FnOnce() -> Origin) -> Result<u32, DataError> {
        self.position(name).ok_or_else(|| {
            let mut known: Vec<&str> = self.names.iter().take(NAMES_IN_MESSAGE).map(String::as_str).collect();
            known.extend((self.names.len() > NAMES_IN_MESSAGE).then_some("..."));
            let (name, list) = (text::excerpt(name), self.source.clone());
            DataError::UnknownClass { origin: origin(), name, list, known: known.join(", ") }
        })
    }
}

/// The name in CVAT's `name:colour:parts:actions`.
fn cvat_name(row: &str) -> Option<&str> {
    row.rsplitn(4, ':').skip(1).last()
}

/// Only a pair of quotes is taken off, since a class may be `pipe 2"`.
fn without_cell_marks(row: &str) -> &str {
    let cell = row.trim_end_matches([',', ';']);
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell)
}

/// Whether the file's name marks it as a list of classes.
pub(super) fn is_list(file: &Path) -> bool {
    list_rank(file).is_some()
}

fn list_rank(file: &Path) -> Option<usize> {
    let name = naming::file_name(file);
    let known = LIST_FILES.iter().position(|list| name.eq_ignore_ascii_case(list));
    known.or_else(|| naming::has_extension(file, "names").then_some(LIST_FILES.len()))
}

pub(super) fn check_setting(options: &OpenOptions) -> Result<(), DataError> {
    let mut seen = HashSet::new();
    let repeated = options.classes.iter().find(|name| !seen.insert(*name));
    repeated.map_or(Ok(()), |name| Err(DataError::RepeatedClass(name.clone())))
}
