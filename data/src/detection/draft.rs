//! What the reader of a format hands over: labels as written, before any repair.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::record::Frame;
use super::{Format, Position};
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
        Self { rect, class, area: None, crowd: false, difficult: false, position: Position::Line(line) }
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

/// A dataset. Each image is held once, however many splits it is in.
pub(super) struct Draft {
    pub format: Format,
    pub classes: Vec<String>,
    pub category_ids: Option<Vec<i64>>,
    pub images: Vec<DraftImage>,
    /// Indices into `images`, by the name of the split.
    pub splits: BTreeMap<String, Vec<usize>>,
}
