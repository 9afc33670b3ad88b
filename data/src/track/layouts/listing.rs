//! Listing folders one at a time, so that the names of millions of frames are never held together.

use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::error::{DataError, Origin};
use crate::files::naming::is_one_of;
use crate::files::walk::{MAX_DEPTH, is_clutter};
use crate::picture::has_image_extension;

/// The names in one folder. Those of `folders` and `others` are sorted.
pub struct Listing {
    pub path: PathBuf,
    pub images: Vec<String>,
    pub folders: Vec<String>,
    pub others: Vec<String>,
}

impl Listing {
    pub fn read(path: &Path) -> Result<Self, DataError> {
        let unreadable = |cause| DataError::unreadable(path, cause);
        let mut listing = Self { path: path.into(), images: Vec::new(), folders: Vec::new(), others: Vec::new() };
        for entry in fs::read_dir(path).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let kind = entry.file_type().map_err(unreadable)?;
            let is_folder = kind.is_dir() || (kind.is_symlink() && entry.path().is_dir());
            match entry.file_name().into_string() {
                Ok(name) if is_clutter(&name) => {}
                Ok(name) if is_folder => listing.folders.push(name),
                Ok(name) if has_image_extension(&name) => listing.images.push(name),
                Ok(name) => listing.others.push(name),
                Err(name) if is_folder || has_image_extension(&name) => {
                    let (origin, name) = (Origin::whole(path), name.to_string_lossy().into());
                    return Err(DataError::NotUnicode { origin, name });
                }
                Err(_) => {}
            }
        }
        listing.folders.sort_unstable();
        listing.others.sort_unstable();
        Ok(listing)
    }

    /// The file of this name, in any letter case.
    pub fn file(&self, name: &str) -> Option<PathBuf> {
        self.others.iter().find(|other| other.eq_ignore_ascii_case(name)).map(|other| self.path.join(other))
    }

    /// The subfolders with one of these names, in any letter case.
    pub fn folders_among(&self, names: &[&str]) -> impl Iterator<Item = PathBuf> {
        self.folders.iter().filter(move |folder| is_one_of(folder, names)).map(|folder| self.path.join(folder))
    }
}

/// What `visit` makes of each folder with images in it, from `root` down, in the order of their names.
pub fn walk<T: Send>(root: &Path, visit: &(impl Fn(Listing) -> T + Sync)) -> Result<Vec<T>, DataError> {
    walk_below(root, &[], visit)
}

fn walk_below<T: Send>(
    folder: &Path,
    above: &[PathBuf],
    visit: &(impl Fn(Listing) -> T + Sync),
) -> Result<Vec<T>, DataError> {
    let real = folder.canonicalize().map_err(|cause| DataError::unreadable(folder, cause))?;
    // A link back to an ancestor leads to nothing new.
    if above.iter().any(|ancestor| ancestor.starts_with(&real)) {
        return Ok(Vec::new());
    }
    if above.len() > MAX_DEPTH {
        return Err(DataError::too_large(folder, format!("{MAX_DEPTH} nested folders")));
    }
    let (listing, above) = (Listing::read(folder)?, [above, &[real]].concat());
    // DAVIS has every video twice.
    let has_480p = listing.folders.iter().any(|name| name == "480p");
    let wanted = listing.folders.iter().filter(|name| !(has_480p && is_one_of(name, &["1080p", "Full-Resolution"])));
    let subfolders: Vec<PathBuf> = wanted.map(|name| folder.join(name)).collect();
    let mut found = Vec::from_iter((!listing.images.is_empty()).then(|| visit(listing)));
    for below in subfolders.par_iter().map(|folder| walk_below(folder, &above, visit)).collect::<Vec<_>>() {
        found.extend(below?);
    }
    Ok(found)
}
