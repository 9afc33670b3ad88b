//! Finding image files by name.

use std::path::{Path, PathBuf};
use std::{fs, io};

use walkdir::{DirEntry, WalkDir};

const EXTENSIONS: [&str; 9] = ["jpg", "jpeg", "jpe", "jfif", "png", "bmp", "webp", "tif", "tiff"];

/// Whether the name ends like that of an image that can be read, in any letter case.
pub fn has_image_extension(path: impl AsRef<Path>) -> bool {
    path.as_ref().extension().is_some_and(|found| EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

/// The images in a folder and its subfolders, sorted, without hidden files and folders (such as macOS's `._` files).
///
/// Links are followed. A dangling one is listed, so that the loss of its image is reported rather than overlooked.
pub fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    // The walk would take a file for a folder with nothing in it.
    fs::read_dir(folder)?;
    let mut paths = Vec::new();
    for entry in WalkDir::new(folder).min_depth(1).follow_links(true).into_iter().filter_entry(is_visible) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) => paths.push(entry.into_path()),
            Err(error) if error.loop_ancestor().is_some() => {}
            Err(error) => match error.path() {
                Some(path) if is_hidden(path) => {}
                Some(path) if path.is_symlink() && !path.exists() => paths.push(path.to_owned()),
                _ => return Err(error.into()),
            },
        }
    }
    paths.retain(|path| has_image_extension(path));
    paths.sort_unstable();
    Ok(paths)
}

fn is_visible(entry: &DirEntry) -> bool {
    !is_hidden(entry.path())
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
