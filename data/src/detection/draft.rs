//! What the reader of a format hands over: labels as written, before any repair.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use super::record::Frame;
use super::{DataError, Format, Position};
use crate::Rect;

/// A box as its file has it, in the coordinates of its image's [`Frame`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Label {
    pub rect: Rect,
    pub class: u32,
    /// The area, if the file states one.
    pub area: Option<f32>,
    pub crowd: bool,
    pub difficult: bool,
    pub position: Position,
}

impl Label {
    pub fn on_line(line: u32, rect: Rect, class: u32) -> Self {
        Self::at(Position::Line(line), rect, class)
    }

    pub fn at(position: Position, rect: Rect, class: u32) -> Self {
        Self { rect, class, area: None, crowd: false, difficult: false, position }
    }
}

/// An image and its labels.
pub(super) struct DraftImage {
    pub path: Box<Path>,
    pub id: Option<i64>,
    pub frame: Frame,
    /// `None` if the image has no label file.
    pub label_file: Option<Arc<Path>>,
    pub labels: Vec<Label>,
}

impl DraftImage {
    pub fn unlabelled(path: &Path) -> Self {
        Self { path: path.into(), id: None, frame: Frame::Unmeasured, label_file: None, labels: Vec::new() }
    }
}

/// A dataset. Each image is held once, however many splits it is in.
pub(super) struct Draft {
    pub format: Format,
    pub classes: Vec<String>,
    pub category_ids: Option<Vec<i64>>,
    pub images: Vec<DraftImage>,
    /// Indices into `images`, by the name of the split.
    pub splits: BTreeMap<String, Vec<usize>>,
}

impl Draft {
    /// Files may share a split if they label different images. Otherwise they are versions of one another.
    pub fn refuse_rival_files(&self) -> Result<(), DataError> {
        for members in self.splits.values() {
            let (images, mut labelled_in) = (members.iter().map(|&index| &self.images[index]), HashMap::new());
            for (image, file) in images.filter_map(|image| Some((&image.path, image.label_file.as_ref()?))) {
                if let Some(other) = labelled_in.insert(image, file).filter(|&other| other != file) {
                    let conflict =
                        format!("both label {}; give the file to use in place of the folder", image.display());
                    return Err(DataError::ambiguous(other, file, conflict));
                }
            }
        }
        Ok(())
    }
}
