//! A dataset's files as sorted names, so that layouts are recognised and read without another look at the disk.

use std::collections::HashMap;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use crate::error::DataError;
use crate::files::{naming, walk};
use crate::picture::has_image_extension;

/// The files under `folder`, relative to it, with `/` between their parts, sorted.
pub(super) fn list(folder: &Path) -> Result<Vec<String>, DataError> {
    let relative = |file: PathBuf| Some(file.strip_prefix(folder).ok()?.to_str()?.replace(MAIN_SEPARATOR, "/"));
    let mut files: Vec<String> = walk::files_under(folder)?.into_iter().filter_map(relative).collect();
    files.sort_unstable();
    Ok(files)
}

/// A folder's share of such a list. Names go in whatever their letter case, and come out relative to the folder.
#[derive(Clone)]
pub(super) struct Folder<'a> {
    pub path: PathBuf,
    files: &'a [String],
    /// How many bytes of each name lead to this folder.
    prefix: usize,
}

impl<'a> Folder<'a> {
    pub fn new(path: PathBuf, files: &'a [String]) -> Self {
        Self { path, files, prefix: 0 }
    }

    pub fn is_named(&self, names: &[&str]) -> bool {
        naming::is_one_of(naming::file_name(&self.path), names)
    }

    fn files(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let prefix = self.prefix;
        self.files.iter().map(move |file| &file[prefix..])
    }

    /// The file of this name that lies in the folder itself.
    pub fn file(&self, name: &str) -> Option<PathBuf> {
        self.files().find(|file| file.eq_ignore_ascii_case(name)).map(|file| self.path.join(file))
    }

    /// The images at any depth.
    pub fn images(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.files().filter(|file| has_image_extension(file))
    }

    /// The images that lie in the folder itself.
    pub fn loose_images(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.images().filter(|image| !image.contains('/'))
    }

    /// The images under a subfolder, still relative to this folder.
    pub fn images_under(&self, subfolder: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        Self { prefix: self.prefix, ..self.enter(subfolder) }.images()
    }

    /// The names of the subfolders that hold images.
    pub fn subfolders(&self) -> Vec<&'a str> {
        let mut names: Vec<&str> = self.images().filter_map(|image| Some(image.split_once('/')?.0)).collect();
        names.dedup();
        names
    }

    /// The true name of the first of these subfolders that holds images.
    pub fn subfolder(&self, names: &[&str]) -> Option<&'a str> {
        let present = self.subfolders();
        names.iter().find_map(|name| present.iter().copied().find(|found| found.eq_ignore_ascii_case(name)))
    }

    /// The subfolder of this true name.
    pub fn enter(&self, subfolder: &str) -> Self {
        let lead = format!("{subfolder}/");
        let rest = &self.files[self.files.partition_point(|file| file[self.prefix..] < *lead)..];
        let files = &rest[..rest.partition_point(|file| file[self.prefix..].starts_with(&lead))];
        Self { path: self.path.join(subfolder), files, prefix: self.prefix + lead.len() }
    }
}

/// Finds the images that a list names by the last parts of their paths, since the first may be another machine's.
pub(super) struct Lookup<'a> {
    parts: usize,
    images: HashMap<String, &'a str>,
}

impl<'a> Lookup<'a> {
    pub fn new(images: impl Iterator<Item = &'a str>, parts: usize) -> Self {
        Self { parts, images: images.map(|image| (key(image, parts), image)).collect() }
    }

    pub fn find(&self, entry: &str) -> Option<&'a str> {
        self.images.get(&key(entry, self.parts)).copied()
    }
}

fn key(mut path: &str, parts: usize) -> String {
    while let Some((stem, _)) = path.rsplit_once('.').filter(|_| has_image_extension(path)) {
        path = stem;
    }
    path.rsplit(['/', '\\']).take(parts).collect::<Vec<_>>().join("/").to_lowercase()
}
