//! Pascal VOC: an xml file per image.

mod annotation;
mod xml;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use self::annotation::Annotation;
use super::classes::Classes;
use super::draft::{Draft, DraftImage};
use super::files::inventory::{Inventory, Labelled};
use super::files::pairing::{self, Pair};
use super::files::{naming, text};
use super::record::Frame;
use super::{DataError, Exif, Format, OpenOptions, Origin, Report};

/// How many xml files are looked into to recognise the format.
const PROBES: usize = 16;
/// Label lists have these for the sake of segmentation or of other detectors.
const BACKGROUND_NAMES: [&str; 3] = ["background", "_background_", "__background__"];

/// A VOC label file, if `files` have any.
pub(super) fn find_among(files: &[PathBuf]) -> Option<&Path> {
    let mut xml_files =
        files.iter().map(PathBuf::as_path).filter(|file| naming::has_extension(file, "xml")).take(PROBES);
    xml_files.find(|file| starts_like_an_annotation(file)).or_else(|| pairing::first_label_with_an_image(files, "xml"))
}

fn starts_like_an_annotation(file: &Path) -> bool {
    let head = text::head(file).to_ascii_lowercase();
    head.contains("<annotation>") || head.contains("<annotation ")
}

pub(super) fn read(
    root: &Path,
    files: &[PathBuf],
    options: &OpenOptions,
    report: &mut Report,
) -> Result<Draft, DataError> {
    let inventory = Inventory::new(root, "xml").discover(files, report)?;
    let Labelled { mut images, splits } = inventory.read(|pair| read_pair(pair, options.exif))?;
    let classes = match Classes::from_setting(options) {
        Some(classes) => classes,
        None => own_classes(files, images.iter().flat_map(|(_, names)| names).map(String::as_str).collect())?,
    };
    for (image, names) in &mut images {
        let file = image.label_file.as_deref().unwrap_or(&image.path);
        for (label, name) in image.labels.iter_mut().zip(names) {
            label.class = classes.index(name, || Origin::at(file, label.position))?;
        }
    }
    let images = images.into_iter().map(|(image, _)| image).collect();
    Ok(Draft { format: Format::Voc, classes: classes.names, category_ids: None, images, splits })
}

/// The image, and the class name of each of its labels.
fn read_pair(pair: &Pair, exif: Exif) -> Result<Option<(DraftImage, Vec<String>)>, DataError> {
    let Annotation { width, height, labels, names } = match &pair.label {
        Some(file) if pair.orphan && !starts_like_an_annotation(file) => return Ok(None),
        Some(file) => Annotation::read(file)?,
        None => Annotation::default(),
    };
    let frame =
        if pair.label.is_some() { Frame::annotated(width, height, &pair.image, exif) } else { Frame::Unmeasured };
    let label_file = pair.label.as_deref().map(Into::into);
    Ok(Some((DraftImage { path: pair.image.as_path().into(), id: None, frame, label_file, labels }, names)))
}

fn own_classes(files: &[PathBuf], used: BTreeSet<&str>) -> Result<Classes, DataError> {
    let Some(Classes { mut names, source, .. }) = Classes::find_among(files)? else {
        return Ok(Classes::new(used.into_iter().map(Into::into).collect(), "the labels"));
    };
    names.retain(|name| used.contains(name.as_str()) || !naming::is_one_of(name, &BACKGROUND_NAMES));
    Ok(Classes::new(names, source))
}
