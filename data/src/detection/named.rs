//! What the formats share whose boxes are in pixels and name their class: VOC, labelme and CVAT.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::classes::Classes;
use super::draft::{Draft, DraftImage, Label};
use super::files::inventory::Labelled;
use super::files::naming;
use super::files::pairing::Pair;
use super::record::Frame;
use super::{DataError, Exif, Finding, Format, OpenOptions, Origin, Position, Report};

/// Label lists have these for the sake of segmentation or of other detectors.
const BACKGROUND_NAMES: [&str; 4] = ["background", "_background_", "__background__", "__ignore__"];

/// What a file says of one image.
#[derive(Default)]
pub(super) struct Annotation {
    pub width: Option<f64>,
    pub height: Option<f64>,
    pub shapes: Shapes,
}

/// The shapes on one image.
#[derive(Default)]
pub(super) struct Shapes {
    /// Each with the name of its class, whose index is yet to be set.
    pub boxes: Vec<(Label, String)>,
    /// Where those are that make no box.
    pub others: Vec<Position>,
}

impl Annotation {
    /// The image, still without its labels.
    pub fn into_image(self, image: &Path, file: &Path, exif: Exif) -> (DraftImage, Shapes) {
        let frame = Frame::annotated(self.width, self.height, image, exif);
        (DraftImage { frame, label_file: Some(file.into()), ..DraftImage::unlabelled(image) }, self.shapes)
    }
}

/// Reads a label file of one image. `is_label` tells whether a file without an image is one at all.
pub(super) fn read_pair(
    pair: &Pair,
    exif: Exif,
    is_label: fn(&Path) -> bool,
    read: fn(&Path) -> Result<Annotation, DataError>,
) -> Result<Option<(DraftImage, Shapes)>, DataError> {
    Ok(match &pair.label {
        Some(file) if pair.orphan && !is_label(file) => None,
        Some(file) => Some(read(file)?.into_image(&pair.image, file, exif)),
        None => Some((DraftImage::unlabelled(&pair.image), Shapes::default())),
    })
}

/// Numbers the classes: by the setting, else by the dataset's own `list`, else in the order of their names.
pub(super) fn draft(
    format: Format,
    Labelled { images, splits }: Labelled<Shapes>,
    list: impl FnOnce() -> Result<Option<Classes>, DataError>,
    options: &OpenOptions,
    report: &mut Report,
) -> Result<Draft, DataError> {
    let used = || images.iter().flat_map(|(_, shapes)| &shapes.boxes).map(|(_, name)| name.as_str()).collect();
    let classes = match Classes::from_setting(options) {
        Some(classes) => classes,
        None => own_classes(list()?, used()),
    };
    let labelled = |(mut image, shapes): (DraftImage, Shapes)| {
        let file = image.label_file.as_deref().unwrap_or(&image.path);
        shapes.others.into_iter().for_each(|position| report.add(Finding::NotABox, || Origin::at(file, position)));
        for (label, name) in shapes.boxes {
            image.labels.push(Label { class: classes.index(&name, || Origin::at(file, label.position))?, ..label });
        }
        Ok(image)
    };
    let images = images.into_iter().map(labelled).collect::<Result<_, DataError>>()?;
    Ok(Draft { format, classes: classes.names, category_ids: None, images, splits })
}

fn own_classes(list: Option<Classes>, used: BTreeSet<&str>) -> Classes {
    let Some(Classes { mut names, source, .. }) = list else {
        return Classes::new(used.into_iter().map(Into::into).collect(), "the labels");
    };
    names.retain(|name| used.contains(name.as_str()) || !naming::is_one_of(name, &BACKGROUND_NAMES));
    Classes::new(names, source)
}

/// The first few files with this extension, to recognise a format by.
pub(super) fn probes<'a>(files: &'a [PathBuf], extension: &str) -> impl Iterator<Item = &'a Path> {
    const PROBES: usize = 16;
    files.iter().map(PathBuf::as_path).filter(move |file| naming::has_extension(file, extension)).take(PROBES)
}
