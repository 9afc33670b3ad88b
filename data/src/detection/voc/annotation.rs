//! The content of one VOC xml file.

use std::path::Path;

use super::xml::{self, Element};
use crate::Rect;
use crate::detection::draft::Label;
use crate::detection::files::{naming, text};
use crate::detection::{DataError, Origin};

#[derive(Default)]
pub struct Annotation {
    pub width: Option<f64>,
    pub height: Option<f64>,
    /// Their classes are yet to be set, from `names`.
    pub labels: Vec<Label>,
    pub names: Vec<String>,
}

impl Annotation {
    pub fn read(file: &Path) -> Result<Self, DataError> {
        let root = xml::parse(file, &text::read(file, text::MAX_LABEL_BYTES)?)?;
        if root.name != "annotation" {
            return Err(damaged(
                file,
                &root,
                format!("starts with <{}>, not VOC's <annotation>", text::excerpt(&root.name)),
            ));
        }
        let side = |name| root.child("size")?.child(name)?.text.trim().parse().ok();
        let mut annotation = Self { width: side("width"), height: side("height"), ..Self::default() };
        // Direct children only: a `part` has a name and a box of its own.
        for object in root.children("object") {
            let name = required(file, object, "name")?;
            let class = text::name(&name.text, || Origin::line(file, name.line))?;
            if class.is_empty() {
                return Err(damaged(file, name, "<name> is empty".into()));
            }
            let difficult = object.child("difficult").is_some_and(|flag| is_set(flag.text.trim()));
            required(file, object, "bndbox")?;
            for corners in object.children("bndbox") {
                let edge = |name| coordinate(file, required(file, corners, name)?);
                let rect = Rect::new(edge("xmin")?, edge("ymin")?, edge("xmax")?, edge("ymax")?);
                annotation.labels.push(Label { difficult, ..Label::on_line(object.line, rect, 0) });
                annotation.names.push(class.into());
            }
        }
        Ok(annotation)
    }
}

fn is_set(flag: &str) -> bool {
    naming::is_one_of(flag, &["true", "yes"]) || flag.parse().is_ok_and(|number: f32| number != 0.0)
}

fn required<'a>(file: &Path, parent: &'a Element, name: &'static str) -> Result<&'a Element, DataError> {
    parent.child(name).ok_or_else(|| damaged(file, parent, format!("<{}> has no <{name}>", parent.name)))
}

fn coordinate(file: &Path, element: &Element) -> Result<f32, DataError> {
    let written = element.text.trim();
    let problem = || format!("<{}> is \"{}\", not a number such as 12 or 12.5", element.name, text::excerpt(written));
    written.parse().map_err(|_| damaged(file, element, problem()))
}

fn damaged(file: &Path, element: &Element, problem: String) -> DataError {
    DataError::damaged(Origin::line(file, element.line), problem)
}
