//! Resolves paths that were written on another machine: other letter case, backslashes, folders that are not here.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{naming, walk};

/// How many entries of a list are tried to learn where its files are.
const PROBES: usize = 64;

/// Looks names up in the listings of folders, which it keeps. It opens no file.
#[derive(Default)]
pub struct Finder {
    listings: HashMap<OsString, Vec<Listed>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Listed {
    lower_case: String,
    name: String,
    may_be_folder: bool,
}

/// The names in a path as written on any system.
pub fn steps(written: &str) -> Vec<&str> {
    written.split(['/', '\\']).filter(|step| !matches!(*step, "" | ".")).collect()
}

impl Finder {
    fn listing(&mut self, folder: &Path) -> &[Listed] {
        let list = || {
            let entries = folder.read_dir().into_iter().flatten().flatten();
            let mut listing: Vec<Listed> = entries
                .filter_map(|entry| {
                    let name = entry.file_name().into_string().ok()?;
                    let may_be_folder = entry.file_type().is_ok_and(|kind| !kind.is_file());
                    Some(Listed { lower_case: name.to_lowercase(), name, may_be_folder })
                })
                .collect();
            listing.sort_unstable();
            listing
        };
        self.listings.entry(folder.into()).or_insert_with(list)
    }

    /// The path that `steps` lead to from `base`, spelt as on disk, and whether it exists.
    fn follow(&mut self, base: &Path, steps: &[&str]) -> (PathBuf, bool) {
        let (mut path, mut exists) = (base.to_owned(), true);
        for &step in steps {
            if step == ".." {
                path.pop();
                continue;
            }
            let lower_case = step.to_lowercase();
            let listing = if exists { self.listing(&path) } else { &[] };
            let alike = &listing[listing.partition_point(|listed| listed.lower_case < lower_case)..];
            let mut alike = alike.iter().take_while(|listed| listed.lower_case == lower_case);
            let found = alike.clone().find(|listed| listed.name == step).or_else(|| alike.next());
            exists = found.is_some();
            path.push(found.map_or(step, |listed| &listed.name));
        }
        (path, exists)
    }

    /// What `steps` lead to from `base`, if it exists.
    pub fn find(&mut self, base: &Path, steps: &[&str]) -> Option<PathBuf> {
        let (path, exists) = self.follow(base, steps);
        exists.then_some(path)
    }

    /// What `written` leads to, if it exists: an absolute path, or one relative to `base`.
    pub fn find_written(&mut self, base: &Path, written: &str) -> Option<PathBuf> {
        if Path::new(written).is_absolute() { existing_absolute(written) } else { self.find(base, &steps(written)) }
    }

    /// The folders directly in `folder`.
    pub fn subfolders(&mut self, folder: &Path) -> Vec<PathBuf> {
        let listed =
            self.listing(folder).iter().filter(|listed| listed.may_be_folder && !walk::is_clutter(&listed.name));
        listed.map(|listed| folder.join(&listed.name)).filter(|path| path.is_dir()).collect()
    }

    /// Where the files of a list are, or ought to be. `bases` are the folders to try, the likeliest first.
    ///
    /// One base and one number of leading folders to drop serve the whole list. Deciding file by file would put a
    /// namesake from another folder in the place of a missing image.
    pub fn locate(&mut self, bases: &[PathBuf], written: &[&str]) -> Vec<PathBuf> {
        let probes = written.iter().step_by(written.len().div_ceil(PROBES).max(1));
        let probes: Vec<Vec<&str>> = probes.map(|entry| steps(entry)).collect();
        let deepest = probes.iter().map(Vec::len).max().unwrap_or(0).min(PROBES);
        let (mut best, mut most_hits) = ((bases.first().map_or(Path::new(""), PathBuf::as_path), 0), 0);
        for (base, dropped) in (0..deepest).flat_map(|dropped| bases.iter().map(move |base| (base, dropped))) {
            let hits = probes.iter().filter(|steps| self.follow(base, tail(steps, dropped)).1).count();
            if hits > most_hits {
                (best, most_hits) = ((base.as_path(), dropped), hits);
            }
            if most_hits * 2 >= probes.len() {
                break;
            }
        }
        let (base, dropped) = best;
        let mut relocate = |entry: &str| self.follow(base, tail(&steps(entry), dropped)).0;
        let is_elsewhere = |entry: &str| most_hits == 0 && Path::new(entry).is_absolute();
        let place = |&entry: &&str| match existing_absolute(entry) {
            Some(path) => path,
            None if is_elsewhere(entry) => entry.into(),
            None => relocate(entry),
        };
        written.iter().map(place).collect()
    }

    /// The label file of an image: under the last `images` folder's sibling `labels`, else beside the image.
    pub fn label_of(&mut self, image: &Path, extension: &str) -> Option<PathBuf> {
        let name = format!("{}.{extension}", naming::stem(image));
        let folder = naming::parent(image);
        self.label_folders(folder).iter().map(PathBuf::as_path).chain([folder]).find_map(|at| self.find(at, &[&name]))
    }

    /// The existing folders that correspond to `folder` with its last `images` changed to `labels` or the like.
    pub fn label_folders(&mut self, folder: &Path) -> Vec<PathBuf> {
        let is_images = |ancestor: &&Path| naming::is_one_of(naming::file_name(ancestor), &naming::IMAGE_FOLDERS);
        let Some(images) = folder.ancestors().find(is_images) else { return Vec::new() };
        let sibling = |labels: &&str| {
            let steps: Vec<&str> = [*labels].into_iter().chain(naming::parts(images, folder)).collect();
            self.find(naming::parent(images), &steps)
        };
        naming::LABEL_FOLDERS.iter().filter_map(sibling).collect()
    }
}

/// The steps without the first `dropped`, but always with the last.
fn tail<'a>(steps: &'a [&'a str], dropped: usize) -> &'a [&'a str] {
    &steps[dropped.min(steps.len().saturating_sub(1))..]
}

fn existing_absolute(written: &str) -> Option<PathBuf> {
    let path = Path::new(written);
    (path.is_absolute() && path.symlink_metadata().is_ok()).then(|| path.into())
}
