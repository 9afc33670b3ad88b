//! Pascal VOC: an xml file per image.

use std::path::{Path, PathBuf};

use super::classes::Classes;
use super::draft::{Draft, Label};
use super::files::inventory::Inventory;
use super::files::xml::{self, Element};
use super::files::{naming, pairing, text};
use super::named::{self, Annotation, Shapes};
use super::{DataError, Format, OpenOptions, Report};
use crate::outline;

/// A VOC label file, if `files` have any.
pub(super) fn find_among(files: &[PathBuf]) -> Option<&Path> {
    let by_content = named::probes(files, "xml").find(|file| starts_like_an_annotation(file));
    by_content.or_else(|| pairing::first_label_with_an_image(files, "xml"))
}

fn starts_like_an_annotation(file: &Path) -> bool {
    xml::starts_with_element(file, "annotation")
}

pub(super) fn read(
    root: &Path,
    files: &[PathBuf],
    options: &OpenOptions,
    report: &mut Report,
) -> Result<Draft, DataError> {
    let inventory = Inventory::new(root, "xml").discover(files, report)?;
    let images = inventory.read(|pair| named::read_pair(pair, options.exif, starts_like_an_annotation, annotation))?;
    named::draft(Format::Voc, images, || Classes::find_among(files), options, report)
}

fn annotation(file: &Path) -> Result<Annotation, DataError> {
    let root = xml::read(file, text::MAX_LABEL_BYTES)?;
    if root.name != "annotation" {
        return Err(root.damaged(file, format!("starts with <{}>, not VOC's <annotation>", text::excerpt(&root.name))));
    }
    let mut shapes = Shapes::default();
    // Direct children only: a `part` has a name and a box of its own.
    for object in root.children("object") {
        let name = required(file, object, "name")?;
        let class = name.name_in(file, "<name>", &name.text)?;
        let difficult = object.child("difficult").is_some_and(|flag| is_set(flag.text.trim()));
        let degrees = rotation(object).map_or(Ok(0.0), |value| number(file, value))?;
        required(file, object, "bndbox")?;
        for corners in object.children("bndbox") {
            let edge = |name| number(file, required(file, corners, name)?);
            let rect = outline::turned_box([edge("xmin")?, edge("ymin")?, edge("xmax")?, edge("ymax")?], degrees);
            shapes.boxes.push((Label { difficult, ..Label::on_line(object.line, rect, 0) }, class.into()));
        }
    }
    let side = |name| root.child("size")?.child(name)?.text.trim().parse().ok();
    Ok(Annotation { width: side("width"), height: side("height"), shapes })
}

/// The value of CVAT's attribute `rotation`.
fn rotation(object: &Element) -> Option<&Element> {
    let is_rotation = |attribute: &&Element| attribute.child("name").is_some_and(|name| name.text.trim() == "rotation");
    object.child("attributes")?.children("attribute").find(is_rotation)?.child("value")
}

fn is_set(flag: &str) -> bool {
    naming::is_one_of(flag, &["true", "yes"]) || flag.parse().is_ok_and(|number: f32| number != 0.0)
}

fn required<'a>(file: &Path, parent: &'a Element, name: &'static str) -> Result<&'a Element, DataError> {
    parent.child(name).ok_or_else(|| parent.damaged(file, format!("<{}> has no <{name}>", parent.name)))
}

fn number(file: &Path, element: &Element) -> Result<f64, DataError> {
    element.number_in(file, format_args!("<{}>", element.name), &element.text)
}
