//! What the names of files and folders mean. Letter case never matters.

use std::ffi::OsStr;
use std::path::Path;

/// The one split of a dataset that has none of its own.
pub const ALL: &str = "all";

/// Folders that only say that they hold images, the most usual first.
pub const IMAGE_FOLDERS: [&str; 5] = ["images", "JPEGImages", "image", "imgs", "img"];
/// Folders that only say that they hold labels, the most usual first.
pub const LABEL_FOLDERS: [&str; 8] = ["labels", "Annotations", "label", "annotation", "annots", "ann", "xmls", "xml"];

pub fn is_one_of(name: &str, known: &[&str]) -> bool {
    known.iter().any(|known| name.eq_ignore_ascii_case(known))
}

pub fn file_name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

pub fn stem(path: &Path) -> &str {
    path.file_stem().and_then(OsStr::to_str).unwrap_or_default()
}

pub fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// The names of the folders that lead from `root` to `path`, and of `path` itself.
pub fn parts<'a>(root: &Path, path: &'a Path) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
    let relative = root.ancestors().find_map(|ancestor| path.strip_prefix(ancestor).ok());
    relative.unwrap_or(path).iter().filter_map(OsStr::to_str)
}

/// The folder to which an image's name is relative, and that name. The folder is `root` unless the image lies outside.
pub fn sample_name<'a>(root: &'a Path, image: &Path) -> (&'a Path, String) {
    let base = root.ancestors().find(|ancestor| image.starts_with(ancestor)).unwrap_or(Path::new(""));
    (base, parts(base, image).collect::<Vec<_>>().join("/"))
}

/// The split that a single word stands for, with or without a year: `Train`, `valid`, `val2017`.
pub fn usual_split(word: &str) -> Option<&'static str> {
    match word.trim_end_matches(|c: char| c.is_ascii_digit()).to_ascii_lowercase().as_str() {
        "train" | "training" => Some("train"),
        "val" | "valid" | "validation" => Some("val"),
        "test" | "testing" => Some("test"),
        "trainval" => Some("trainval"),
        _ => None,
    }
}

/// The split that a longer name mentions, such as `instances_val2017`; none if it mentions two.
pub fn split_in(name: &str) -> Option<&'static str> {
    let mut mentioned = name.split(|c: char| !c.is_alphanumeric()).filter_map(usual_split);
    let first = mentioned.next()?;
    mentioned.all(|other| other == first).then_some(first)
}

/// The split that these folders lead to. A plain `val` counts for more than a `train_data` above or below it.
pub fn split_along<'a>(folders: impl Iterator<Item = &'a str>) -> Option<&'static str> {
    let folders: Vec<&str> = folders.collect();
    folders.iter().rev().find_map(|name| usual_split(name)).or_else(|| folders.iter().find_map(|name| split_in(name)))
}

/// The split to which a file's folders assign it.
pub fn split_of(root: &Path, file: &Path) -> Option<&'static str> {
    split_along(parts(root, parent(file)))
}

pub fn split_rank(name: &str) -> usize {
    ["train", "val", "test"].iter().position(|usual| *usual == name).unwrap_or(usize::MAX)
}

pub fn is_needed_for_training(split: &str) -> bool {
    matches!(split, "train" | "val" | "trainval" | ALL)
}

/// The names of the splits that `files` define, one file each (lists of images, or COCO files).
///
/// Of `train` and `train_small` in one folder the shorter is `train`, and the other keeps its name. Files in different
/// folders share a split, as the years of VOC do. If no file names a split, all of them make up `all`.
pub fn splits_defined_by(root: &Path, files: &[&Path]) -> Vec<String> {
    let usual: Vec<_> = files.iter().map(|file| split_in(stem(file)).or_else(|| split_of(root, file))).collect();
    if usual.iter().all(Option::is_none) {
        return vec![ALL.into(); files.len()];
    }
    let name = |(file, split): (&&Path, &Option<&str>)| {
        let is_plainer = |(other, its_split): (&&Path, &Option<&str>)| {
            its_split == split && other.parent() == file.parent() && stem(other).len() < stem(file).len()
        };
        split.filter(|_| !files.iter().zip(&usual).any(is_plainer)).unwrap_or(stem(file)).to_owned()
    };
    files.iter().zip(&usual).map(name).collect()
}
