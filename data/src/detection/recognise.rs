//! Tells the formats apart.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::draft::Draft;
use super::files::{naming, pairing, walk};
use super::yolo::Description;
use super::{DataError, Finding, OpenOptions, Origin, Report, coco, voc, yolo};

/// Reads whatever is at `path`. Also returns the folder to which sample names are relative.
pub(super) fn read(path: &Path, options: &OpenOptions, report: &mut Report) -> Result<(PathBuf, Draft), DataError> {
    let failed = |cause: std::io::Error| match cause.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => DataError::NotFound(path.into()),
        _ => DataError::unreadable(path, cause),
    };
    if path.metadata().map_err(failed)?.is_dir() {
        let root = path.canonicalize().map_err(failed)?;
        let draft = read_folder(&root, options, report)?.ok_or_else(|| DataError::UnknownFormat(path.into()))?;
        return Ok((root, draft));
    }
    // Only the folder is resolved: a file that is a link into a cache has its neighbours here, not there.
    let folder = naming::parent(&std::path::absolute(path).map_err(failed)?).canonicalize().map_err(failed)?;
    let file = folder.join(path.file_name().unwrap_or_default());
    if naming::has_extension(&file, "json") {
        let root = coco::home(&file).to_owned();
        let draft = coco::read(&root, &[&file], options)?.ok_or_else(|| {
            DataError::damaged(Origin::whole(&file), "is not a COCO dataset, which has a list of `images`")
        })?;
        Ok((root, draft))
    } else if Description::has_suitable_name(&file) {
        let draft = yolo::read_described(&folder, &Description::read(&file)?, options, report)?;
        Ok((folder, draft))
    } else {
        Err(DataError::UnknownFormat(path.into()))
    }
}

/// A folder may hold several formats after a conversion. A YOLO description with its labels says most plainly what is
/// meant; after that, the formats that keep more of the original come first.
fn read_folder(root: &Path, options: &OpenOptions, report: &mut Report) -> Result<Option<Draft>, DataError> {
    let files = walk::files_under(root)?;
    let txt_label = pairing::first_label_with_an_image(&files, "txt");
    let (coco_files, voc_file) = (coco::candidates(root, &files), voc::find_among(&files));
    let mut passed_over = |file: Option<&Path>| {
        file.into_iter().for_each(|file| report.add(Finding::OtherFormat, || Origin::whole(file)));
    };
    if txt_label.is_some()
        && let Some(description) = Description::find_among(root, &files)?
    {
        passed_over(coco_files.first().copied());
        passed_over(voc_file);
        return yolo::read_described(root, &description, options, report).map(Some);
    }
    if let Some(draft) = coco::read(root, &coco_files, options)? {
        passed_over(voc_file);
        passed_over(txt_label);
        return Ok(Some(draft));
    }
    if voc_file.is_some() {
        passed_over(txt_label);
        return voc::read(root, &files, options, report).map(Some);
    }
    if let Some(description) = Description::find_among(root, &files)? {
        return yolo::read_described(root, &description, options, report).map(Some);
    }
    txt_label.is_some().then(|| yolo::read_undescribed(root, &files, options, report)).transpose()
}
