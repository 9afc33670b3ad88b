//! S3DIS, aligned or not: a text for each room, and one for each of its instances.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::nearest::{Finder, REACH};
use super::{numbering, warn};
use crate::cloud::file::{self, Table, cache};
use crate::error::DataError;
use crate::files::naming::{file_name, has_extension, parent, stem};
use crate::segment::Role::{self, Objects, Whole};
use crate::segment::{IGNORED, Loaded, Scene};

pub(super) const CLASSES: [(&str, Role); 13] = [
    ("ceiling", Whole),
    ("floor", Whole),
    ("wall", Objects),
    ("beam", Objects),
    ("column", Objects),
    ("window", Objects),
    ("door", Objects),
    ("chair", Objects),
    ("table", Objects),
    ("bookcase", Objects),
    ("sofa", Objects),
    ("board", Objects),
    ("clutter", Objects),
];
pub(super) const ANNOTATIONS: &str = "Annotations";
const CLUTTER: u16 = 12;
const VALIDATION_AREA: u32 = 5;
const MAX_UNMATCHED_PERCENT: usize = 5;

/// The texts in a folder, and those in its `Annotations`.
#[derive(Default)]
struct Room<'a> {
    texts: Vec<&'a Path>,
    annotations: Vec<&'a Path>,
}

pub(super) fn index<'a>(
    files: impl Iterator<Item = &'a PathBuf>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Scene>, DataError> {
    let mut rooms: BTreeMap<&Path, Room> = BTreeMap::new();
    for file in files.filter(|file| has_extension(file, "txt")) {
        if file::is_s3dis_annotation(file) {
            rooms.entry(parent(parent(file))).or_default().annotations.push(file);
        } else {
            rooms.entry(parent(file)).or_default().texts.push(file);
        }
    }
    rooms.retain(|folder, room| !room.annotations.is_empty() || area(folder).is_some());
    if !rooms.values().any(|room| !room.annotations.is_empty() && !room.texts.is_empty()) {
        return Ok(Vec::new());
    }
    let (mut scenes, mut strays) = (Vec::new(), Vec::new());
    for (folder, room) in rooms {
        let is_stray =
            |file: &&Path| is_copy(file, &room.annotations) || class(file).is_none() && file::is_other_text(file);
        let (left_out, annotations): (Vec<&Path>, _) = room.annotations.iter().copied().partition(is_stray);
        strays.extend(left_out);
        let name = match area(folder) {
            Some(area) => format!("Area_{area}/{}", file_name(folder)),
            None => file_name(folder).into(),
        };
        scenes.push(Scene {
            split: area(folder).map(|area| if area == VALIDATION_AREA { "val" } else { "train" }),
            group: name.clone(),
            name,
            path: room_file(folder, &room.texts)?,
            label_files: annotations.into_iter().map(Path::to_owned).collect(),
        });
    }
    warn(warnings, "annotation files that are copies or hold no points are left out", strays.into_iter());
    let unknown = scenes.iter().flat_map(|scene| &scene.label_files).filter(|file| class(file).is_none());
    warn(warnings, "annotation files of a class that S3DIS lacks count as clutter", unknown.map(PathBuf::as_path));
    Ok(scenes)
}

fn area(room: &Path) -> Option<u32> {
    file_name(parent(room)).to_ascii_lowercase().strip_prefix("area_")?.parse().ok()
}

/// Whether this is a `wall_3 (1).txt` beside a `wall_3.txt`.
fn is_copy(file: &Path, all: &[&Path]) -> bool {
    stem(file).rsplit_once(" (").is_some_and(|(original, _)| all.iter().any(|other| stem(other) == original))
}

/// The text named like the folder, or else its only cloud. One that is missing fails when it is loaded.
fn room_file(folder: &Path, texts: &[&Path]) -> Result<PathBuf, DataError> {
    if let Some(named) = texts.iter().find(|file| stem(file).eq_ignore_ascii_case(file_name(folder))) {
        return Ok(named.into());
    }
    let mut clouds = texts.iter().filter(|file| !file::is_other_text(file));
    match (clouds.next(), clouds.next()) {
        (Some(a), Some(b)) => Err(DataError::ambiguous(a, b, "may both be the room; name it like its folder")),
        (Some(only), None) => Ok(only.into()),
        (None, _) => Ok(folder.join(format!("{}.txt", file_name(folder)))),
    }
}

fn class(annotation: &Path) -> Option<u16> {
    let name = stem(annotation).split('_').next()?.to_ascii_lowercase();
    // The dataset has stairs, but its benchmark does not.
    let place = CLASSES.iter().position(|(class, _)| *class == name).map(|place| place as u16);
    place.or((name == "stairs").then_some(CLUTTER))
}

pub(super) fn load(room: &Path, annotations: &[PathBuf], cache: Option<&Path>) -> Result<Loaded, DataError> {
    let sources: Vec<&Path> = [room].into_iter().chain(annotations.iter().map(PathBuf::as_path)).collect();
    let table = cache::through(cache, &sources, || annotated(room, annotations))?;
    let (owner, mut notes) = (&table.fields[table.fields.len() - 1], Vec::new());
    let cloud = table.cloud(room, &[], &mut notes)?;
    let classes: Vec<u16> = annotations.iter().map(|file| class(file).unwrap_or(CLUTTER)).collect();
    let labels = numbering::labels(table.rows_without(&cloud.dropped).map(|row| {
        let owner = table.value(owner, row) as usize;
        Ok(owner.checked_sub(1).map_or((IGNORED, None), |at| (classes[at], Some((classes[at], at as i64)))))
    }))?;
    Ok(Loaded { cloud, labels, notes })
}

/// The room's table, with a last field for the number from 1 of the file that has each point, or 0.
fn annotated(room: &Path, annotations: &[PathBuf]) -> Result<Table, DataError> {
    let mut table = file::table(room, None)?;
    let cloud = table.cloud(room, &[], &mut Vec::new())?;
    let finder = Finder::new(&cloud.positions);
    // Kept apart, so that a point whose line in the room is damaged does not relabel its neighbour.
    let (mut exact, mut near) = (vec![0_u32; cloud.positions.len()], vec![0; cloud.positions.len()]);
    let (mut points, mut unmatched, mut first_unmatched) = (0, 0, None);
    for (owner, annotation) in (1..).zip(annotations) {
        let part = file::table(annotation, None)?.cloud(annotation, &[], &mut table.notes)?;
        points += part.positions.len();
        for point in &part.positions {
            let point = [0, 1, 2].map(|axis| (f64::from(point[axis]) + part.origin[axis] - cloud.origin[axis]) as f32);
            if let Some(at) = finder.at(point) {
                exact[at] = owner;
            } else if let Some(at) = finder.near(point) {
                near[at] = owner;
            } else {
                unmatched += 1;
                first_unmatched.get_or_insert(annotation);
            }
        }
    }
    if let Some(annotation) = first_unmatched {
        let problem = format!("{unmatched} of the {points} annotated points are over {REACH} m from any in the room");
        if 100 * unmatched > MAX_UNMATCHED_PERCENT * points {
            return Err(DataError::ambiguous(
                room,
                annotation,
                format!("do not match: {problem}; unpack one release again"),
            ));
        }
        table.notes.push(format!("{}: {problem}, and were left out", room.display()));
    }
    let mut owners = vec![0.0; table.rows];
    for (row, first) in table.rows_without(&cloud.dropped).zip(finder.firsts.iter().map(|&first| first as usize)) {
        owners[row] = f64::from(if exact[first] > 0 { exact[first] } else { near[first] });
    }
    let unlabelled = owners.iter().filter(|owner| **owner == 0.0).count() - cloud.dropped.len();
    if unlabelled > 0 {
        table.notes.push(format!("{}: points in no annotation file are ignored: {unlabelled}", room.display()));
    }
    table.push("annotation", &owners);
    Ok(table)
}
