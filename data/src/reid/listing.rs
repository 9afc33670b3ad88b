//! A dataset's files as sorted names, so that layouts are recognised and read without another look at the disk.

use std::collections::HashMap;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use crate::error::DataError;
use crate::files::{naming, walk};
use crate::picture::has_image_extension;

/// No file's name has this in it.
const NAME_END: char = '\0';

/// The names of the files under `folder`, relative to it and with `/` between their parts, for a [`Listing`].
///
/// They share one buffer: scattered over the heap, a million names would miss the cache at every pass.
pub(super) fn read_names(folder: &Path) -> Result<String, DataError> {
    let mut names = String::new();
    for file in walk::files_under(folder)? {
        let relative = String::from_utf8_lossy(&file.as_os_str().as_encoded_bytes()[folder.as_os_str().len()..]);
        names.push_str(&relative.trim_start_matches(MAIN_SEPARATOR).replace(MAIN_SEPARATOR, "/"));
        names.push(NAME_END);
    }
    Ok(names)
}

/// The images and the other files, each sorted.
pub(super) struct Listing<'a> {
    images: Vec<&'a str>,
    others: Vec<&'a str>,
}

impl<'a> Listing<'a> {
    pub fn new(names: &'a str) -> Self {
        let mut names: Vec<&str> = names.split_terminator(NAME_END).collect();
        names.sort_unstable();
        let (images, others) = names.into_iter().partition(|name| has_image_extension(name));
        Self { images, others }
    }

    /// The whole listing, as the folder at `path`.
    pub fn at(&self, path: PathBuf) -> Folder<'_> {
        Folder { path, images: &self.images, others: &self.others, prefix: 0 }
    }
}

/// A folder's share of a listing. Names go in whatever their letter case, and come out relative to the folder.
#[derive(Clone)]
pub(super) struct Folder<'a> {
    pub path: PathBuf,
    images: &'a [&'a str],
    others: &'a [&'a str],
    /// How many bytes of each name lead to this folder.
    prefix: usize,
}

impl<'a> Folder<'a> {
    pub fn is_named(&self, names: &[&str]) -> bool {
        naming::is_one_of(naming::file_name(&self.path), names)
    }

    /// The file of this name, not an image, that lies in the folder itself.
    pub fn file(&self, name: &str) -> Option<PathBuf> {
        let mut files = self.others.iter().map(|file| &file[self.prefix..]);
        files.find(|file| file.eq_ignore_ascii_case(name)).map(|file| self.path.join(file))
    }

    /// The images at any depth.
    pub fn images(&self) -> impl ExactSizeIterator<Item = &'a str> + use<'a> {
        let prefix = self.prefix;
        self.images.iter().map(move |image| &image[prefix..])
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
        let inside = |names: &'a [&'a str]| {
            let rest = &names[names.partition_point(|name| name[self.prefix..] < *lead)..];
            &rest[..rest.partition_point(|name| name[self.prefix..].starts_with(&lead))]
        };
        let (images, others) = (inside(self.images), inside(self.others));
        Self { path: self.path.join(subfolder), images, others, prefix: self.prefix + lead.len() }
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
