//! Tells the formats apart.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::draft::Draft;
use super::files::{naming, pairing, places, walk};
use super::yolo::Description;
use super::{DataError, Finding, Format, OpenOptions, Origin, Report, coco, cvat, labelme, voc, yolo};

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
        let root = places::home(&file).to_owned();
        let draft = coco::read(&root, &[&file], options)?.ok_or_else(|| {
            DataError::damaged(
                Origin::whole(&file),
                "is not a COCO dataset, which has a list of `images`; for labelme's files, give their folder",
            )
        })?;
        Ok((root, draft))
    } else if naming::has_extension(&file, "xml") && !cvat::candidates(std::slice::from_ref(&file)).is_empty() {
        let root = places::home(&file).to_owned();
        let draft = cvat::read(&root, &[&file], options, report)?;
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
    let (cvat_files, labelme_file) = (cvat::candidates(&files), labelme::find_among(&files));
    let found = [
        (Format::Coco, coco_files.first().copied()),
        (Format::Voc, voc_file),
        (Format::Cvat, cvat_files.first().copied()),
        (Format::Labelme, labelme_file),
        (Format::Yolo, txt_label),
    ];
    let mut choose = |chosen: Format| {
        // Those before the chosen format were tried and had no labels, unless a description put YOLO first.
        let others = found
            .iter()
            .skip_while(|(format, _)| chosen != Format::Yolo && *format != chosen)
            .filter(|(format, _)| *format != chosen);
        others.filter_map(|(_, file)| *file).for_each(|file| report.add(Finding::OtherFormat, || Origin::whole(file)));
    };
    if txt_label.is_some()
        && let Some(description) = Description::find_among(root, &files)?
    {
        choose(Format::Yolo);
        return yolo::read_described(root, &description, options, report).map(Some);
    }
    if let Some(draft) = coco::read(root, &coco_files, options)? {
        choose(Format::Coco);
        return Ok(Some(draft));
    }
    if voc_file.is_some() {
        choose(Format::Voc);
        return voc::read(root, &files, options, report).map(Some);
    }
    if !cvat_files.is_empty() {
        choose(Format::Cvat);
        return cvat::read(root, &cvat_files, options, report).map(Some);
    }
    if labelme_file.is_some() {
        choose(Format::Labelme);
        return labelme::read(root, &files, options, report).map(Some);
    }
    if let Some(description) = Description::find_among(root, &files)? {
        return yolo::read_described(root, &description, options, report).map(Some);
    }
    txt_label.is_some().then(|| yolo::read_undescribed(root, &files, options, report)).transpose()
}
