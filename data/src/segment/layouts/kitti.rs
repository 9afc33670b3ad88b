//! SemanticKITTI.

use std::path::{Path, PathBuf};

use super::{check_length, numbering};
use crate::cloud::file;
use crate::error::{DataError, Origin};
use crate::files::naming::{file_name, has_extension, is_one_of, parent, stem};
use crate::files::text;
use crate::segment::Role::{self, Background, Objects};
use crate::segment::{IGNORED, Loaded, Scene};

/// The benchmark's classes, with the values that it merges into each.
pub(super) const CLASSES: [(&str, Role, &[u16]); 19] = [
    ("car", Objects, &[10, 252]),
    ("bicycle", Objects, &[11]),
    ("motorcycle", Objects, &[15]),
    ("truck", Objects, &[18, 258]),
    ("other-vehicle", Objects, &[13, 16, 20, 256, 257, 259]),
    ("person", Objects, &[30, 254]),
    ("bicyclist", Objects, &[31, 253]),
    ("motorcyclist", Objects, &[32, 255]),
    ("road", Background, &[40, 60]),
    ("parking", Background, &[44]),
    ("sidewalk", Background, &[48]),
    ("other-ground", Background, &[49]),
    ("building", Background, &[50]),
    ("fence", Background, &[51]),
    ("vegetation", Background, &[70]),
    ("trunk", Background, &[71]),
    ("terrain", Background, &[72]),
    ("pole", Background, &[80]),
    ("traffic-sign", Background, &[81]),
];
const UNSCORED: [u16; 4] = [0, 1, 52, 99];
const VALUES: usize = 260;

pub(super) fn index(files: &[PathBuf]) -> Vec<Scene> {
    files.iter().filter_map(|file| scene(file)).collect()
}

fn scene(file: &Path) -> Option<Scene> {
    if !has_extension(file, "bin") || !is_one_of(file_name(parent(file)), &["velodyne"]) {
        return None;
    }
    let folder = parent(parent(file));
    let (sequence, labels) = (file_name(folder), folder.join(format!("labels/{}.label", stem(file))));
    let label_files = Vec::from_iter(labels.exists().then_some(labels));
    let split = match sequence.parse::<u32>() {
        Ok(8) => Some("val"),
        Ok(0..=10) => Some("train"),
        Ok(11..=21) => Some("test"),
        Err(_) if label_files.is_empty() => return None,
        _ => None,
    };
    Some(Scene {
        name: format!("{sequence}/{}", stem(file)),
        split,
        group: sequence.into(),
        path: file.into(),
        label_files,
    })
}

pub(super) fn load(scan: &Path, label_file: &Path) -> Result<Loaded, DataError> {
    let (table, mut notes) = (file::table(scan, None)?, Vec::new());
    let cloud = table.cloud(scan, &[], &mut notes)?;
    let bytes = text::bytes(label_file, file::MAX_BYTES)?;
    let damaged = |problem: String| DataError::damaged(Origin::whole(label_file), problem);
    let (values, []) = bytes.as_chunks() else {
        return Err(damaged(format!("its {} bytes are not whole labels of 32 bits", bytes.len())));
    };
    check_length(label_file, values.len(), scan, table.rows)?;
    let mut classes = [None; VALUES];
    for (class, values) in (0..).zip(CLASSES.map(|(.., values)| values)).chain([(IGNORED, &UNSCORED[..])]) {
        values.iter().for_each(|&value| classes[usize::from(value)] = Some(class));
    }
    let labels = numbering::labels(table.rows_without(&cloud.dropped).map(|row| {
        let label = u32::from_le_bytes(values[row]);
        let (id, value) = (label >> 16, label as u16);
        let class = classes.get(usize::from(value)).copied().flatten();
        let class = class.ok_or_else(|| damaged(format!("{value} is not one of SemanticKITTI's classes")))?;
        let is_object = id != 0 && matches!(CLASSES.get(usize::from(class)), Some((_, Objects, _)));
        // Ids repeat between the values that share a class, such as parked and moving cars.
        Ok((class, is_object.then_some((class, label.into()))))
    }))?;
    Ok(Loaded { cloud, labels, notes })
}
