//! A user's own clouds, with a text file of boxes for each.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::DataError;
use super::indexer::{Indexer, Row};
use super::sources::{self, Source, Sources};
use crate::cloud::is_cloud_file;
use crate::error::Origin;
use crate::files::naming::{self, LABEL_FOLDERS};
use crate::files::{fields, text, walk};

const CLOUD_FOLDERS: [&str; 6] = ["points", "clouds", "lidar", "pointclouds", "velodyne", "velodyne_reduced"];
const FORM: &str = "x y z length width height heading class";

/// What a cloud, its label file and its row in a list have in common: the path in lower case, without the extension
/// and without folders such as `points` and `labels`.
pub fn key(path: &str) -> String {
    let path = path.rsplit_once('.').filter(|_| is_cloud_file(path.as_ref())).map_or(path, |(start, _)| start);
    let (folders, name) = path.trim_end_matches('/').rsplit_once('/').unwrap_or(("", path.trim_end_matches('/')));
    folders.split('/').filter(|folder| is_telling(folder)).chain([name]).collect::<Vec<_>>().join("/").to_lowercase()
}

fn is_telling(folder: &str) -> bool {
    !matches!(folder, "" | ".")
        && !naming::is_one_of(folder, &CLOUD_FOLDERS)
        && !naming::is_one_of(folder, &LABEL_FOLDERS)
}

pub fn find(root: &Path) -> Result<Sources, DataError> {
    let is_under = |file: &Path, known: &[&str]| {
        naming::parts(root, naming::parent(file)).any(|folder| naming::is_one_of(folder, known))
    };
    let mut clouds = sources::clouds_in(root)?;
    clouds.retain(|file| !is_under(file, &LABEL_FOLDERS));
    // Other tools leave clouds of their own beside such a folder, as OpenPCDet does in `gt_database`.
    if clouds.iter().any(|file| is_under(file, &CLOUD_FOLDERS)) {
        clouds.retain(|file| is_under(file, &CLOUD_FOLDERS));
    }
    let mut texts = walk::files_under(root)?;
    let is_cloud = |file: &PathBuf| clouds.binary_search_by_key(&file.as_os_str(), |cloud| cloud.as_os_str()).is_ok();
    texts.retain(|file| naming::has_extension(file, "txt") && !is_cloud(file));
    let is_list = |file: &PathBuf| {
        is_under(file, &["ImageSets"])
            || (naming::parent(file) == root && naming::usual_split(naming::stem(file)).is_some())
    };
    let mut lists: Vec<PathBuf> = texts.extract_if(.., |file| is_list(file)).collect();
    let mut found = pair(clouds, &texts, |file| key(&naming::parts(root, file).collect::<Vec<_>>().join("/")))?;
    // `test1.txt` beside `test1.bin` holds its boxes.
    lists.retain(|list| {
        let key = key(naming::file_name(list));
        let owner = found.iter_mut().find(|source| source.key == key && naming::parent(list) == root);
        owner.map(|source| source.labels = Some(list.clone())).is_none()
    });
    for source in &mut found {
        source.split = source.key.rsplit('/').skip(1).find_map(naming::usual_split);
    }
    Sources::new(found, Vec::new(), lists)
}

/// Gives each cloud its label file. A label file that is left over stands for a cloud that is missing.
pub fn pair(
    clouds: Vec<PathBuf>,
    texts: &[PathBuf],
    key_of: impl Fn(&Path) -> String,
) -> Result<Vec<Source>, DataError> {
    let Some(example) = clouds.first().cloned() else { return Ok(Vec::new()) };
    let mut sources = BTreeMap::new();
    for cloud in clouds {
        let key = key_of(&cloud);
        let source = Source { key: key.clone(), cloud: cloud.clone(), labels: None, split: None, exists: true };
        if let Some(other) = sources.insert(key, source) {
            return Err(DataError::ambiguous(&other.cloud, &cloud, "are clouds of one name; remove or rename one"));
        }
    }
    for file in texts {
        let source = sources.entry(key_of(file)).or_insert_with_key(|key| Source {
            key: key.clone(),
            cloud: sources::beside(&example, key),
            labels: None,
            split: None,
            exists: false,
        });
        if let Some(other) = source.labels.replace(file.clone()).filter(|_| source.exists) {
            return Err(DataError::ambiguous(&other, file, "are labels of one cloud; remove one"));
        }
    }
    Ok(sources.into_values().collect())
}

/// The classes in the label files, sorted. A damaged file is passed over here, and refused when its split is indexed.
pub fn class_names(sources: &[Source]) -> Vec<String> {
    let files = sources.par_iter().filter(|source| source.exists).filter_map(|source| source.labels.as_deref());
    let mut names: Vec<String> =
        files.flat_map_iter(|file| read(file).unwrap_or_default()).map(|row| row.class).collect();
    names.sort_unstable();
    names.dedup();
    names.sort_by_cached_key(|name| name.to_lowercase());
    names.dedup_by_key(|name| name.to_lowercase());
    names.retain(|name| !name.eq_ignore_ascii_case("DontCare"));
    names
}

pub fn index(sources: &[Source], indexer: &mut Indexer) -> Result<(), DataError> {
    let is_labelled = indexer.is_labelled();
    let rows_of = |source: &Source| source.labels.as_deref().filter(|_| is_labelled).map(read).transpose();
    for (source, rows) in sources.iter().zip(sources.par_iter().map(rows_of).collect::<Vec<_>>()) {
        let sequence = source.key.rsplit_once('/').map_or("", |(folders, _)| folders);
        indexer.add(sequence, source, rows?, Default::default());
    }
    Ok(())
}

fn read(file: &Path) -> Result<Vec<Row>, DataError> {
    let content = text::read(file, text::MAX_LABEL_BYTES)?;
    let mut rows = Vec::new();
    for (line, row) in text::rows(&content) {
        let origin = || Origin::line(file, line);
        let fields: Vec<&str> = fields::split(row.split('#').next().unwrap_or(row), 8).collect();
        if !fields.is_empty() {
            let (cuboid, class) = parse(&fields).map_err(|problem| DataError::damaged(origin(), problem))?;
            let class = text::name(&class, origin)?.to_owned();
            rows.push(Row { class, cuboid: cuboid.into(), pastable: true });
        }
    }
    Ok(rows)
}

fn parse(fields: &[&str]) -> Result<([f32; 7], String), String> {
    let miscount = || format!("has {} values where a row is `{FORM}`", fields.len());
    let (values, words) = fields.split_at_checked(7).filter(|(_, words)| !words.is_empty()).ok_or_else(miscount)?;
    let mut cuboid = [0.0; 7];
    for (value, field) in cuboid.iter_mut().zip(values) {
        *value = fields::number(field, FORM)? as f32;
    }
    // A name may have spaces, but a number in it is a column too many, and a fraction is a column out of place.
    let mut numbers = words.iter().filter_map(|word| fields::number(word, FORM).ok());
    match (words, numbers.next()) {
        ([_], Some(number)) if number.fract() == 0.0 => Ok((cuboid, number.to_string())),
        ([_], Some(number)) => Err(format!("the class is {number}, not a name or a whole number; a row is `{FORM}`")),
        (_, Some(_)) => Err(miscount()),
        (_, None) => Ok((cuboid, words.join(" "))),
    }
}
