//! ScanNet v2, with the 20 classes of its benchmark.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{check_length, numbering};
use crate::cloud::file;
use crate::error::{DataError, Origin};
use crate::files::naming::{file_name, parent};
use crate::files::text;
use crate::segment::Role::{self, Background, Objects};
use crate::segment::{IGNORED, Loaded, Scene};

/// With their NYU40 ids.
pub(super) const CLASSES: [(&str, Role, u16); 20] = [
    ("wall", Background, 1),
    ("floor", Background, 2),
    ("cabinet", Objects, 3),
    ("bed", Objects, 4),
    ("chair", Objects, 5),
    ("sofa", Objects, 6),
    ("table", Objects, 7),
    ("door", Objects, 8),
    ("window", Objects, 9),
    ("bookshelf", Objects, 10),
    ("picture", Objects, 11),
    ("counter", Objects, 12),
    ("desk", Objects, 14),
    ("curtain", Objects, 16),
    ("refrigerator", Objects, 24),
    ("shower curtain", Objects, 28),
    ("toilet", Objects, 33),
    ("sink", Objects, 34),
    ("bathtub", Objects, 36),
    ("otherfurniture", Objects, 39),
];
/// What follows a scan's name in those of its files.
const MESH: &str = "_vh_clean_2.ply";
const LABEL_FILES: [&str; 3] = ["_vh_clean_2.labels.ply", "_vh_clean_2.0.010000.segs.json", ".aggregation.json"];
/// How far above a mesh the lists of the splits are sought: in its own folder, `scans`, and the two above.
const LIST_LEVELS: usize = 4;

/// The NYU40 id by which ScanNet's benchmark knows the class at this place; 0, its "unannotated", for any other.
pub fn scannet_id(class: u16) -> u16 {
    CLASSES.get(usize::from(class)).map_or(0, |(.., id)| *id)
}

pub(super) fn index(files: &[PathBuf]) -> Result<Vec<Scene>, DataError> {
    let meshes: Vec<_> = files.iter().filter_map(|file| Some((file, file_name(file).strip_suffix(MESH)?))).collect();
    let Some((first, _)) = meshes.first() else { return Ok(Vec::new()) };
    let listed = listed_splits(files, first)?;
    let scene = |&(mesh, name): &(&PathBuf, &str)| {
        let label_files = LABEL_FILES.map(|ending| mesh.with_file_name(format!("{name}{ending}")));
        let is_hidden_test = file_name(parent(parent(mesh))) == "scans_test";
        Scene {
            name: name.into(),
            split: if is_hidden_test { Some("test") } else { listed.get(name).map(|(split, _)| *split) },
            group: name.rsplit_once('_').map_or(name, |(place, _)| place).into(),
            path: mesh.clone(),
            label_files: if label_files.iter().all(|file| file.exists()) { label_files.into() } else { Vec::new() },
        }
    };
    Ok(meshes.iter().map(scene).collect())
}

/// Each listed scan's split, and its list.
fn listed_splits(files: &[PathBuf], mesh: &Path) -> Result<HashMap<String, (&'static str, PathBuf)>, DataError> {
    let mut listed = HashMap::new();
    for split in ["train", "val", "test"] {
        let name = format!("scannetv2_{split}.txt");
        let mut above = mesh.ancestors().skip(1).take(LIST_LEVELS).map(|folder| folder.join(&name));
        let within = files.iter().find(|file| file_name(file).eq_ignore_ascii_case(&name));
        let Some(list) = within.cloned().or_else(|| above.find(|list| list.exists())) else { continue };
        let content = text::read(&list, text::MAX_LABEL_BYTES)?.to_lowercase();
        let words = content.split(|c: char| !c.is_alphanumeric() && c != '_');
        for scan in words.filter(|word| word.contains('_') && word.ends_with(|c: char| c.is_ascii_digit())) {
            if let Some((_, other)) =
                listed.insert(scan.into(), (split, list.clone())).filter(|(other, _)| *other != split)
            {
                return Err(DataError::ambiguous(&other, &list, format!("both list {scan}; remove it from one")));
            }
        }
    }
    Ok(listed)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Segments {
    seg_indices: Vec<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Aggregation {
    seg_groups: Vec<Group>,
}

#[derive(Deserialize)]
struct Group {
    segments: BTreeSet<i64>,
}

pub(super) fn load(
    mesh: &Path,
    label_file: &Path,
    segment_file: &Path,
    group_file: &Path,
    cache: Option<&Path>,
) -> Result<Loaded, DataError> {
    let (table, mut notes) = (file::table(mesh, cache)?, Vec::new());
    let cloud = table.cloud(mesh, &[], &mut notes)?;
    let classes = classes(label_file, cache, &mut notes)?;
    check_length(label_file, classes.len(), mesh, table.rows)?;
    let segments = text::json::<Segments>(segment_file)?.seg_indices;
    check_length(segment_file, segments.len(), mesh, table.rows)?;
    let owners = owners(group_file, &segments, &classes, &mut notes)?;
    let labels =
        numbering::labels(table.rows_without(&cloud.dropped).map(|row| {
            Ok((classes[row], owners.get(&segments[row]).copied().filter(|_| !is_background(classes[row]))))
        }))?;
    Ok(Loaded { cloud, labels, notes })
}

fn is_background(class: u16) -> bool {
    matches!(CLASSES.get(usize::from(class)), Some((_, Background, _)))
}

fn classes(label_file: &Path, cache: Option<&Path>, notes: &mut Vec<String>) -> Result<Vec<u16>, DataError> {
    let table = file::table(label_file, cache)?;
    notes.extend_from_slice(&table.notes);
    let field =
        table.named("label").ok_or_else(|| DataError::damaged(Origin::whole(label_file), "it has no `label`"))?;
    let class = |value| CLASSES.iter().position(|(.., id)| f64::from(*id) == value).map_or(IGNORED, |at| at as u16);
    Ok((0..table.rows).map(|row| class(table.value(field, row))).collect())
}

/// The class and number of the object that each segment is part of. An object has the class of most of its points.
fn owners(
    group_file: &Path,
    segments: &[i64],
    classes: &[u16],
    notes: &mut Vec<String>,
) -> Result<HashMap<i64, (u16, i64)>, DataError> {
    // The last count is that of the ignored points.
    let mut votes: HashMap<i64, [usize; CLASSES.len() + 1]> = HashMap::new();
    for (&segment, &class) in segments.iter().zip(classes) {
        votes.entry(segment).or_default()[usize::from(class).min(CLASSES.len())] += 1;
    }
    let groups = text::json::<Aggregation>(group_file)?.seg_groups;
    let (mut seen, mut owners) = (HashSet::new(), HashMap::new());
    let (mut shared, mut mixed) = (0, 0);
    for (number, group) in (0..).zip(&groups).filter(|(_, group)| seen.insert(&group.segments)) {
        let mut counts = [0; CLASSES.len() + 1];
        for votes in group.segments.iter().filter_map(|segment| votes.get(segment)) {
            counts.iter_mut().zip(votes).for_each(|(count, votes)| *count += votes);
        }
        mixed += usize::from(counts.iter().filter(|count| **count > 0).count() > 1);
        let most = (0..counts.len()).min_by_key(|&at| Reverse(counts[at]));
        let class = most.filter(|&at| at < CLASSES.len()).map_or(IGNORED, |at| at as u16);
        if !is_background(class) {
            shared += group.segments.iter().filter_map(|&segment| owners.insert(segment, (class, number))).count();
        }
    }
    let mended = [
        (groups.len() - seen.len(), "repeated groups were dropped"),
        (shared, "segments that objects share went to the later one"),
        (mixed, "groups with points of several classes took the most frequent"),
    ];
    let mended = mended.into_iter().filter(|(count, _)| *count > 0);
    notes.extend(mended.map(|(count, what)| format!("{}: {what}: {count}", group_file.display())));
    Ok(owners)
}
