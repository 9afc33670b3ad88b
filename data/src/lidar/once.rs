//! ONCE: `data/SEQUENCE/lidar_roof/FRAME.bin`, with the boxes in `data/SEQUENCE/SEQUENCE.json`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::indexer::{Indexer, Row};
use super::sources::{Source, Sources, children, clouds_in, image_sets, subfolder};
use super::{DataError, unusable};
use crate::error::Origin;
use crate::files::{naming, text};

const CLOUDS: [&str; 1] = ["lidar_roof"];

#[derive(Deserialize)]
struct Document {
    frames: Vec<Frame>,
}

#[derive(Deserialize)]
struct Frame {
    frame_id: FrameId,
    annos: Option<Annotations>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "frame_id is neither a text nor a whole number")]
enum FrameId {
    Text(String),
    Number(u64),
}

#[derive(Deserialize)]
struct Annotations {
    names: Vec<String>,
    /// JSON has `null` for what is not finite.
    boxes_3d: Vec<[Option<f32>; 7]>,
}

/// The folder that holds the sequences, if `root` is ONCE or its `data` folder.
pub fn sequences_folder(root: &Path) -> Option<PathBuf> {
    let holds_sequences = |folder: &PathBuf| children(folder).iter().any(|child| subfolder(child, &CLOUDS).is_some());
    subfolder(root, &["data"]).into_iter().chain([root.into()]).find(holds_sequences)
}

pub fn find(data: &Path) -> Result<Sources, DataError> {
    let source = |folder: PathBuf| {
        let key = naming::file_name(&folder).to_lowercase();
        let is_its_json = |file: &PathBuf| naming::file_name(file).to_lowercase() == format!("{key}.json");
        let (labels, clouds) = (children(&folder).into_iter().find(is_its_json), subfolder(&folder, &CLOUDS));
        let exists = clouds.is_some();
        Source { key, cloud: clouds.unwrap_or_else(|| folder.join(CLOUDS[0])), labels, split: None, exists }
    };
    let found = children(data).into_iter().filter(|child| child.is_dir()).map(source).collect();
    let mut lists = image_sets(data);
    if lists.is_empty() && naming::is_one_of(naming::file_name(data), &["data"]) {
        lists = image_sets(naming::parent(data));
    }
    Sources::new(found, Vec::new(), lists)
}

/// `is_listed` says that a list chose the sequences, so that each of them is needed for its labels.
pub fn index(sources: &[Source], is_listed: bool, indexer: &mut Indexer) -> Result<(), DataError> {
    for source in sources {
        let sequence = naming::file_name(naming::parent(&source.cloud));
        match (&source.labels, indexer.is_labelled()) {
            (_, false) if !source.exists => indexer.absent_sequences.add(&source.key),
            (_, false) => {
                for cloud in clouds_in(&source.cloud)? {
                    indexer.push(sequence, &cloud, None);
                }
            }
            (Some(json), true) => index_labelled(sequence, source, json, indexer)?,
            (None, true) if is_listed => {
                let problem =
                    format!("the listed sequence {0} has no {0}/{0}.json; unpack its annotations", source.key);
                return Err(unusable(indexer.root(), problem));
            }
            (None, true) => indexer.absent_sequences.add(&source.key),
        }
    }
    Ok(())
}

fn index_labelled(sequence: &str, source: &Source, json: &Path, indexer: &mut Indexer) -> Result<(), DataError> {
    let document: Document = text::json(json)?;
    let clouds = if source.exists { clouds_in(&source.cloud)? } else { Vec::new() };
    let clouds: HashMap<&str, &PathBuf> = clouds.iter().map(|cloud| (naming::stem(cloud), cloud)).collect();
    for frame in document.frames {
        let Some(Annotations { names, boxes_3d }) = frame.annos else { continue };
        let id = match frame.frame_id {
            FrameId::Text(id) => id,
            FrameId::Number(id) => id.to_string(),
        };
        if names.len() != boxes_3d.len() {
            let problem = format!("frame {id} has {} names for {} boxes", names.len(), boxes_3d.len());
            return Err(DataError::damaged(Origin::whole(json), problem));
        }
        let row = |(class, values): (String, [Option<f32>; 7])| Row {
            class,
            cuboid: values.map(|value| value.unwrap_or(f32::NAN)).into(),
            pastable: true,
        };
        let found = clouds.get(id.as_str());
        let cloud = found.map_or_else(|| source.cloud.join(format!("{id}.bin")), |&cloud| cloud.clone());
        let frame =
            Source { key: format!("{sequence}/{id}"), cloud, labels: None, split: None, exists: found.is_some() };
        indexer.add(sequence, &frame, Some(names.into_iter().zip(boxes_3d).map(row).collect()), Default::default());
    }
    Ok(())
}
