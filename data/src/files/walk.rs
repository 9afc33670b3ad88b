//! Lists a folder's files, without the clutter that systems leave in it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::error::{DataError, Origin};
use crate::picture::has_image_extension;

pub const MAX_DEPTH: usize = 32;
const MAX_FILES: usize = 20_000_000;
const SYSTEM_FOLDERS: [&str; 5] = ["__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"];

/// Whether a file or folder of this name is hidden, or belongs to a system or an editor.
pub fn is_clutter(name: &str) -> bool {
    name.starts_with('.') || name.starts_with("~$") || SYSTEM_FOLDERS.contains(&name)
}

/// Everything under `folder` that is not itself a folder, sorted. Links are followed, and no file is opened.
pub fn files_under(folder: &Path) -> Result<Vec<PathBuf>, DataError> {
    files_with_samples(folder, |file| has_image_extension(file))
}

/// As [`files_under`]. A name that is not Unicode is refused if it is that of a sample, and else left out.
pub fn files_with_samples(folder: &Path, is_sample: fn(&Path) -> bool) -> Result<Vec<PathBuf>, DataError> {
    let clutter = |path: &Path| is_clutter(&path.file_name().unwrap_or_default().to_string_lossy());
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).min_depth(1).into_iter().filter_entry(|e| !clutter(e.path())) {
        match entry {
            Ok(entry) if entry.depth() > MAX_DEPTH => {
                return Err(DataError::too_large(entry.path(), format!("{MAX_DEPTH} nested folders")));
            }
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) => files.push(entry.into_path()),
            Err(error) => {
                let path = error.path().unwrap_or(folder).to_owned();
                match error.into_io_error() {
                    // A link back to an ancestor leads to nothing new.
                    None => {}
                    Some(_) if path != folder && clutter(&path) => {}
                    // A dead link is a missing file, which is named when it is needed.
                    Some(cause) if cause.kind() == ErrorKind::NotFound || !path.is_dir() => files.push(path),
                    Some(cause) => return Err(DataError::unreadable(&path, cause)),
                }
            }
        }
        if files.len() > MAX_FILES {
            return Err(DataError::too_large(folder, format!("{MAX_FILES} files")));
        }
    }
    files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    let is_unicode = |file: &Path| file.to_str().or_else(|| file.strip_prefix(folder).ok()?.to_str()).is_some();
    if let Some(sample) = files.iter().find(|file| !is_unicode(file) && is_sample(file)) {
        let name = sample.strip_prefix(folder).unwrap_or(sample).to_string_lossy().into_owned();
        return Err(DataError::NotUnicode { origin: Origin::whole(folder), name });
    }
    files.retain(|file| is_unicode(file));
    Ok(files)
}
