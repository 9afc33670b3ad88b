//! Where the images are of a file that labels many.

use std::path::{Path, PathBuf};

use super::finder::Finder;
use super::naming;

/// The folder of the dataset to which a file belongs: its own, or the one above `annotations`.
pub fn home(file: &Path) -> &Path {
    let folder = naming::parent(file);
    if naming::is_one_of(naming::file_name(folder), &naming::LABEL_FOLDERS) { naming::parent(folder) } else { folder }
}

/// The folders that may hold the images of a file, the likeliest first. `title` may name their folder or split.
pub fn image_folders(file: &Path, title: &str, finder: &mut Finder) -> Vec<PathBuf> {
    let home = home(file);
    let children = finder.subfolders(home);
    let grandchildren: Vec<PathBuf> = children.iter().flat_map(|child| finder.subfolders(child)).collect();
    let mut folders: Vec<PathBuf> = [home.into()].into_iter().chain(children).chain(grandchildren).collect();

    let title = title.to_lowercase();
    let split = naming::split_in(&title);
    let split_of = |folder: &Path| naming::split_along(naming::parts(home, folder));
    // Splits often number their images alike, so another split's folder is tried only if this one has none.
    if split.is_some() && folders.iter().any(|folder| split_of(folder) == split) {
        folders.retain(|folder| split_of(folder).is_none() || split_of(folder) == split);
    }
    folders.sort_by_cached_key(|folder| {
        let name = naming::file_name(folder);
        let is_in_title = folder != home && title.ends_with(&name.to_lowercase()) && split_of(folder) == split;
        let is_of_split = split.is_some() && split_of(folder) == split;
        let holds_labels = folder != home && naming::is_one_of(name, &naming::LABEL_FOLDERS);
        (holds_labels, !is_in_title, !is_of_split, folder != home, !naming::is_one_of(name, &naming::IMAGE_FOLDERS))
    });
    folders
}
