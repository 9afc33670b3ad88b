//! "CVAT for images": one xml file for many images.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::classes::Classes;
use super::draft::{Draft, DraftImage, Label};
use super::files::finder::Finder;
use super::files::inventory::Labelled;
use super::files::xml::{self, Element};
use super::files::{naming, places, text};
use super::named::{self, Annotation, Shapes};
use super::{DataError, Exif, Format, OpenOptions, Position, Report};
use crate::{Rect, outline};

/// The file is held as a tree, several times its size. This is about two million boxes.
const MAX_BYTES: u64 = 256 << 20;

/// The xml files that CVAT wrote. One with CVAT's own name counts even if it is empty, so that the damage is reported.
pub(super) fn candidates(files: &[PathBuf]) -> Vec<&Path> {
    let probed: Vec<&Path> = named::probes(files, "xml").collect();
    let is_cvat = |file: &&Path| {
        let is_named = naming::file_name(file).eq_ignore_ascii_case("annotations.xml");
        let is_empty = || text::head(file).trim().is_empty();
        ((is_named || probed.contains(file)) && xml::starts_with_element(file, "annotations"))
            || (is_named && is_empty())
    };
    files.iter().map(PathBuf::as_path).filter(is_cvat).collect()
}

/// Reads `files` as the parts of one dataset.
pub(super) fn read(
    root: &Path,
    files: &[&Path],
    options: &OpenOptions,
    report: &mut Report,
) -> Result<Draft, DataError> {
    let mut labelled = Labelled { images: Vec::new(), splits: BTreeMap::new() };
    let (mut names, mut finder) = (Vec::new(), Finder::default());
    for (&file, split_of_file) in files.iter().zip(naming::splits_defined_by(root, files)) {
        let document = document(file)?;
        names.extend(declared_classes(file, &document)?);
        let mut subsets = BTreeMap::<_, Vec<&Element>>::new();
        for image in document.children("image") {
            subsets.entry(image.attribute("subset").filter(|name| !name.is_empty())).or_default().push(image);
        }
        for (subset, elements) in subsets {
            let own = subset.filter(|name| !name.eq_ignore_ascii_case("default"));
            let split = own.map_or(split_of_file.as_str(), |name| naming::usual_split(name).unwrap_or(name));
            let folders = places::image_folders(file, subset.unwrap_or(naming::stem(file)), &mut finder);
            let first = labelled.images.len();
            labelled.images.extend(images(file, &elements, &folders, options.exif, &mut finder)?);
            labelled.splits.entry(split.into()).or_default().extend(first..labelled.images.len());
        }
    }
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
    let list = files.first().filter(|_| !names.is_empty());
    let list = list.map(|file| Classes::new(names, format!("the <labels> of {}", file.display())));
    let draft = named::draft(Format::Cvat, labelled, || Ok(list), options, report)?;
    draft.refuse_rival_files()?;
    Ok(draft)
}

fn document(file: &Path) -> Result<Element, DataError> {
    let root = xml::read(file, MAX_BYTES)?;
    if root.name != "annotations" {
        let problem = format!("starts with <{}>, not CVAT's <annotations>", text::excerpt(&root.name));
        return Err(root.damaged(file, problem));
    }
    match root.child("track") {
        Some(track) => {
            Err(track.damaged(file, "has a <track> of \"CVAT for video\", where \"CVAT for images\" is needed"))
        }
        None => Ok(root),
    }
}

/// The labels of the task, job or project, in CVAT's order.
fn declared_classes(file: &Path, document: &Element) -> Result<Vec<String>, DataError> {
    let lists = document.children("meta").flat_map(Element::elements).flat_map(|owner| owner.children("labels"));
    let names = lists.flat_map(|list| list.children("label")).filter_map(|label| label.child("name"));
    names.map(|name| name.name_in(file, "<name>", &name.text).map(Into::into)).collect()
}

fn images(
    file: &Path,
    elements: &[&Element],
    folders: &[PathBuf],
    exif: Exif,
    finder: &mut Finder,
) -> Result<Vec<(DraftImage, Shapes)>, DataError> {
    let written = elements.iter().map(|image| image.name_in(file, "`name`", required(file, image, "name")?));
    let paths = finder.locate(folders, &written.collect::<Result<Vec<_>, _>>()?);
    elements.iter().zip(paths).map(|(image, path)| Ok(annotation(file, image)?.into_image(&path, file, exif))).collect()
}

fn annotation(file: &Path, image: &Element) -> Result<Annotation, DataError> {
    let mut shapes = Shapes::default();
    for shape in image.elements() {
        match extent(file, shape)? {
            Some(rect) => {
                let class = shape.name_in(file, "`label`", required(file, shape, "label")?)?;
                shapes.boxes.push((Label::on_line(shape.line, rect, 0), class.into()));
            }
            None => shapes.others.push(Position::Line(shape.line)),
        }
    }
    let side = |name| image.attribute(name)?.parse().ok();
    Ok(Annotation { width: side("width"), height: side("height"), shapes })
}

/// `None` for a tag, points, a line, a skeleton or a cuboid.
fn extent(file: &Path, shape: &Element) -> Result<Option<Rect>, DataError> {
    let number = |name| shape.number_in(file, format_args!("`{name}`"), required(file, shape, name)?);
    let degrees = || shape.attribute("rotation").map_or(Ok(0.0), |_| number("rotation"));
    Ok(Some(match shape.name.as_str() {
        "box" => outline::turned_box([number("xtl")?, number("ytl")?, number("xbr")?, number("ybr")?], degrees()?),
        "ellipse" => {
            outline::turned_ellipse([number("cx")?, number("cy")?], [number("rx")?, number("ry")?], degrees()?)
        }
        "mask" => {
            let (left, top) = (number("left")?, number("top")?);
            outline::around(&[[left, top], [left + number("width")?, top + number("height")?]])
        }
        "polygon" => {
            let coordinate = |written| shape.number_in(file, "a value in `points`", written);
            let point = |point| {
                let (x, y) = str::split_once(point, ',').unwrap_or((point, ""));
                Ok([coordinate(x)?, coordinate(y)?])
            };
            let points = required(file, shape, "points")?.split_terminator(';').map(point);
            outline::around(&points.collect::<Result<Vec<_>, DataError>>()?)
        }
        _ => return Ok(None),
    }))
}

fn required<'a>(file: &Path, element: &'a Element, name: &str) -> Result<&'a str, DataError> {
    element.attribute(name).ok_or_else(|| element.damaged(file, format!("<{}> has no `{name}`", element.name)))
}
