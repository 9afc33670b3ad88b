//! YOLO: a txt file per image, in fractions of its size.

mod description;
mod labels;
mod yaml;

use std::path::{Path, PathBuf};

pub(super) use self::description::Description;
use self::labels::Columns;
use super::classes::{Classes, MAX_CLASSES};
use super::draft::{Draft, DraftImage};
use super::files::finder::Finder;
use super::files::inventory::{Inventory, Labelled};
use super::files::pairing::Pair;
use super::files::walk;
use super::record::Frame;
use super::{DataError, Exif, Finding, Format, OpenOptions, Origin, Report};

/// Reads the dataset that a yaml or Darknet `.data` file describes.
pub(super) fn read_described(
    root: &Path,
    description: &Description,
    options: &OpenOptions,
    report: &mut Report,
) -> Result<Draft, DataError> {
    let (mut inventory, mut finder) = (Inventory::new(root, "txt"), Finder::default());
    let bases = description.bases(&mut finder);
    if description.entries.is_empty() {
        inventory = Inventory::new(&bases[0], "txt").discover(&walk::files_under(&bases[0])?, report)?;
    }
    for entry in &description.entries {
        match description.resolve(&bases, entry.split, &entry.path, &mut finder) {
            Ok(folder) if folder.is_dir() => inventory.add_folder(entry.split, &folder, &mut finder)?,
            Ok(list) => inventory.add_list(entry.split, &list, &bases, &mut finder)?,
            Err(_) if entry.optional => {
                report.add(Finding::UnusableSplit, || Origin::line(&description.file, entry.line))
            }
            Err(error) => return Err(error),
        }
    }
    let names = description.classes(&bases, &mut finder)?;
    read(inventory, names, description.columns, options)
}

/// Reads a dataset that has only images, labels and perhaps lists.
pub(super) fn read_undescribed(
    root: &Path,
    files: &[PathBuf],
    options: &OpenOptions,
    report: &mut Report,
) -> Result<Draft, DataError> {
    let inventory = Inventory::new(root, "txt").discover(files, report)?;
    read(inventory, Classes::find_among(files)?, Columns::BoxOrPolygon, options)
}

fn read(
    inventory: Inventory,
    names: Option<Classes>,
    columns: Columns,
    options: &OpenOptions,
) -> Result<Draft, DataError> {
    let Labelled { images, splits } =
        inventory.read(|pair| Ok(read_pair(pair, columns, options.exif)?.map(|i| (i, ()))))?;
    let mut images: Vec<DraftImage> = images.into_iter().map(|(image, ())| image).collect();
    // Without names of its own, the dataset's indices are those of the setting.
    let (own, wanted) = match (names, Classes::from_setting(options)) {
        (Some(own), wanted) => (own, wanted),
        (None, Some(wanted)) => (wanted, None),
        (None, None) => (numbered_classes(&images), None),
    };
    for image in &mut images {
        let file = image.label_file.as_deref().unwrap_or(&image.path);
        for label in &mut image.labels {
            let (index, origin) = (label.class, || Origin::at(file, label.position));
            let name = own.names.get(index as usize).ok_or_else(|| {
                let (list, count) = (own.source.clone(), own.names.len());
                DataError::ClassIndexTooLarge { origin: origin(), index, list, count }
            })?;
            label.class = wanted.as_ref().map_or(Ok(index), |wanted| wanted.index(name, origin))?;
        }
    }
    Ok(Draft { format: Format::Yolo, classes: wanted.unwrap_or(own).names, category_ids: None, images, splits })
}

fn numbered_classes(images: &[DraftImage]) -> Classes {
    let count = images.iter().flat_map(|image| &image.labels).map(|label| label.class as usize + 1).max().unwrap_or(0);
    Classes::new((0..count.min(MAX_CLASSES)).map(|index| index.to_string()).collect(), "the largest possible dataset")
}

fn read_pair(pair: &Pair, columns: Columns, exif: Exif) -> Result<Option<DraftImage>, DataError> {
    let mut labels = match pair.label.as_deref().map(|file| labels::read(file, columns)) {
        Some(Ok(labels)) if !(pair.orphan && labels.is_empty()) => labels,
        // A txt file with neither an image nor boxes is somebody's notes.
        Some(_) if pair.orphan => return Ok(None),
        Some(other) => other?,
        None => Vec::new(),
    };
    let frame = Frame::measure(&pair.image, exif).map_or(Frame::Nominal, Frame::Known);
    let (width, height) = frame.bounds();
    labels.iter_mut().for_each(|label| label.rect = label.rect.scaled(width, height));
    let label_file = pair.label.as_deref().map(Into::into);
    Ok(Some(DraftImage { path: pair.image.as_path().into(), id: None, frame, label_file, labels }))
}
