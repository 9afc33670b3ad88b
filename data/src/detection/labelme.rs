//! labelme: a json file per image, with shapes of several kinds.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::classes::Classes;
use super::draft::{Draft, Label};
use super::files::finder::Finder;
use super::files::inventory::Inventory;
use super::files::json::{self, Loose};
use super::files::{naming, pairing, text};
use super::named::{self, Annotation, Shapes};
use super::{DataError, Format, OpenOptions, Origin, Position, Report};
use crate::{Rect, outline};

/// A file may hold a copy of its image, which is skipped without being held.
const MAX_BYTES: u64 = 1 << 30;
/// What labelme's own converters do not take for objects.
const NO_OBJECTS: [&str; 2] = ["__ignore__", "_background_"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with shapes")]
struct Document {
    shapes: Vec<Shape>,
    image_path: Option<String>,
    image_data: Option<IgnoredAny>,
    #[serde(default)]
    image_width: Loose,
    #[serde(default)]
    image_height: Loose,
}

#[derive(Deserialize)]
#[serde(expecting = "a shape with label and points")]
struct Shape {
    label: Loose,
    points: Vec<Vec<Loose>>,
    /// The first versions had only polygons, and did not say so.
    shape_type: Option<String>,
    #[serde(default)]
    group_id: Loose,
    #[serde(default)]
    difficult: Loose,
}

/// A labelme file, if `files` have any.
pub(super) fn find_among(files: &[PathBuf]) -> Option<&Path> {
    let paired = std::iter::once_with(|| pairing::first_label_with_an_image(files, "json")).flatten();
    named::probes(files, "json").chain(paired).find(|file| starts_like_labelme(file))
}

/// The copy of the image may come first and fill the head.
fn starts_like_labelme(file: &Path) -> bool {
    let head = text::head(file);
    let has = |key: &str| head.contains(&format!("\"{key}\""));
    has("imageData") || (has("shapes") && (has("imagePath") || has("points")))
}

pub(super) fn read(
    root: &Path,
    files: &[PathBuf],
    options: &OpenOptions,
    report: &mut Report,
) -> Result<Draft, DataError> {
    let (mut pairing, mut finder) = (pairing::pair(root, files, "json"), Finder::default());
    pairing.place_orphans(|file| {
        let written = Document::read(file).ok()?.image_path?;
        finder.find_written(naming::parent(file), &written).filter(|image| image.is_file())
    });
    if pairing.pairs.iter().all(|pair| pair.orphan)
        && let Some(file) = find_among(files)
        && Document::read(file)?.image_data.is_some()
    {
        return Err(DataError::EmbeddedImages(file.into()));
    }
    let inventory = Inventory::new(root, "json").discover_paired(files, pairing, report)?;
    let images = inventory.read(|pair| named::read_pair(pair, options.exif, starts_like_labelme, annotation))?;
    named::draft(Format::Labelme, images, || Classes::find_among(files), options, report)
}

fn annotation(file: &Path) -> Result<Annotation, DataError> {
    let document = Document::read(file)?;
    let (mut shapes, mut groups) = (Shapes::default(), HashMap::new());
    for (shape, position) in document.shapes.iter().zip((0..=u32::MAX).map(Position::Shape)) {
        let origin = || Origin::at(file, position);
        let class = shape.label.text().filter(|label| !label.is_empty());
        let class = class.ok_or_else(|| DataError::damaged(origin(), "`label` is empty"))?;
        text::name(&class, origin)?;
        let rect = shape.extent().map_err(|problem| DataError::damaged(origin(), problem))?;
        let Some(rect) = rect.filter(|_| !NO_OBJECTS.contains(&class.as_str())) else {
            shapes.others.push(position);
            continue;
        };
        // Polygons with one label and group are the visible pieces of one object.
        let group = shape.group_id.id().filter(|_| shape.kind() == "polygon" && rect.is_finite());
        let next = shapes.boxes.len();
        let place = group.map_or(next, |group| *groups.entry((class.clone(), group)).or_insert(next));
        match shapes.boxes.get_mut(place) {
            Some((whole, _)) => whole.rect = outline::around_both(whole.rect, rect),
            None => shapes
                .boxes
                .push((Label { difficult: shape.difficult.is_set(), ..Label::at(position, rect, 0) }, class)),
        }
    }
    Ok(Annotation { width: document.image_width.number(), height: document.image_height.number(), shapes })
}

impl Document {
    fn read(file: &Path) -> Result<Self, DataError> {
        json::read(file, MAX_BYTES, "a labelme file")
    }
}

impl Shape {
    fn kind(&self) -> String {
        self.shape_type.as_deref().unwrap_or("polygon").trim().to_ascii_lowercase()
    }

    /// `None` for a shape that encloses nothing.
    fn extent(&self) -> Result<Option<Rect>, String> {
        let point = |point: &Vec<Loose>| match &point[..] {
            [x, y] => Ok([x.coordinate("a point")?, y.coordinate("a point")?]),
            other => Err(format!("a point has {} values, not [x, y]", other.len())),
        };
        let points = self.points.iter().map(point).collect::<Result<Vec<_>, _>>()?;
        Ok(Some(match (self.kind().as_str(), &points[..]) {
            ("point" | "points" | "line" | "linestrip", _) => return Ok(None),
            ("circle", &[centre @ [x, y], [rim_x, rim_y]]) => {
                outline::centred(centre, [(rim_x - x).hypot(rim_y - y); 2])
            }
            ("circle", _) => {
                return Err(format!("a circle has {} points, not a centre and one on its rim", points.len()));
            }
            // A rectangle's corners come in the order of drawing, which is no fault.
            ("rectangle" | "polygon" | "mask" | "rotation" | "oriented_rectangle" | "quadrilateral", _) => {
                outline::around(&points)
            }
            (other, _) => {
                return Err(format!(
                    "`shape_type` is \"{}\", not rectangle, polygon, circle or mask",
                    text::excerpt(other)
                ));
            }
        }))
    }
}
