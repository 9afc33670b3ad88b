//! The images of a detection dataset, as videos of one frame.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use crate::Rect;
use crate::detection::{Dataset, OpenOptions};
use crate::error::DataError;
use crate::track::Sequence;
use crate::track::dataset::SPLITS;
use crate::track::sequence::{Boxes, Frames};

const UNKNOWN: &str = "no tracking dataset recognised. Known layouts: GOT-10k, LaSOT, TrackingNet, OTB, VOT, DAVIS, \
    YouTube-VOS, folders of frames with a groundtruth.txt (a row `x,y,width,height` per frame) or with masks/, and \
    detection datasets. Give the folder that holds both the frames and the labels, and unpack archives first";

/// Each image that has an object other than a crowd, once.
pub fn sequences(path: &Path) -> Result<Vec<Sequence>, DataError> {
    let dataset = Dataset::open(path, &OpenOptions::default()).map_err(|error| match error {
        DataError::UnknownFormat(path) => DataError::unusable_video(&path, UNKNOWN),
        error => error,
    })?;
    let (mut sequences, mut seen) = (Vec::new(), HashSet::new());
    for images in dataset.splits.into_iter().map(Arc::new) {
        let split = SPLITS.into_iter().find(|&name| name == images.name());
        for (place, record) in images.iter().enumerate() {
            let rects: Vec<Rect> = record.objects.iter().filter(|at| !at.crowd).map(|object| object.rect).collect();
            if !rects.is_empty() && seen.insert(record.path()) {
                sequences.push(Sequence {
                    name: record.name.replace('/', "_"),
                    split,
                    frames: Frames::Still(images.clone(), place),
                    starts: vec![Some(0); rects.len()],
                    boxes: Some(Boxes { rects, hidden: Vec::new() }),
                    masks: None,
                });
            }
        }
    }
    if sequences.is_empty() { Err(DataError::NoImages(path.into())) } else { Ok(sequences) }
}
