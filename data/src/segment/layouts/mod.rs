//! Telling which layout a folder has, and reading it.

mod kitti;
mod nearest;
mod numbering;
pub(super) mod own;
mod s3dis;
mod scannet;

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};

pub use scannet::scannet_id;
use serde::{Deserialize, Serialize};

use super::{Class, IGNORED, LabelScheme, Loaded, Options, Role, Scene};
use crate::cloud::file::{self, FORMATS};
use crate::error::DataError;
use crate::files::naming::{has_extension, parent};
use crate::files::walk;

/// How a dataset is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    /// `Area_N/ROOM/ROOM.txt` and `Annotations/`.
    S3dis,
    /// `scans/SCAN/SCAN_vh_clean_2.ply` and its companions.
    ScanNet,
    /// `sequences/NN/velodyne/` and `labels/`.
    #[serde(rename = "semantic-kitti")]
    SemanticKitti,
    /// Users' own clouds, with their labels as fields.
    Files,
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::S3dis => "S3DIS",
            Self::ScanNet => "ScanNet",
            Self::SemanticKitti => "SemanticKITTI",
            Self::Files => "labelled point clouds",
        })
    }
}

impl Layout {
    /// The classes that it has of its own. Users' files have none.
    pub fn classes(self) -> Vec<Class> {
        self.classes_under(&LabelScheme::default())
    }

    pub(super) fn classes_under(self, scheme: &LabelScheme) -> Vec<Class> {
        let class = |name: &str, role: Role| Class { name: name.into(), role };
        match self {
            Self::S3dis => s3dis::CLASSES.map(|(name, role)| class(name, role)).into(),
            Self::ScanNet => scannet::CLASSES.map(|(name, role, _)| class(name, role)).into(),
            Self::SemanticKitti => kitti::CLASSES.map(|(name, role, _)| class(name, role)).into(),
            Self::Files => scheme.classes.iter().map(|rule| class(&rule.name, rule.role)).collect(),
        }
    }

    pub(super) fn load(self, scene: &Scene, options: &Options) -> Result<Loaded, DataError> {
        let cache = options.cache.as_deref();
        match (self, &scene.label_files[..]) {
            (Self::Files, _) => own::load(&scene.path, options),
            (Self::S3dis, annotations @ [_, ..]) => s3dis::load(&scene.path, annotations, cache),
            (Self::ScanNet, [labels, segments, groups]) => scannet::load(&scene.path, labels, segments, groups, cache),
            (Self::SemanticKitti, [labels]) => kitti::load(&scene.path, labels),
            _ => {
                let mut notes = Vec::new();
                let cloud = file::table(&scene.path, cache)?.cloud(&scene.path, &[], &mut notes)?;
                let labels = numbering::labels(cloud.positions.iter().map(|_| Ok((IGNORED, None))))?;
                Ok(Loaded { cloud, labels, notes })
            }
        }
    }
}

/// The layout at an absolute path, and its scenes by name.
pub(super) fn index(path: &Path, warnings: &mut Vec<String>) -> Result<(Layout, Vec<Scene>), DataError> {
    let is_folder = path.metadata().map_err(|cause| DataError::unreadable(path, cause))?.is_dir();
    let mut files = if is_folder { walk::files_with_samples(path, file::is_cloud_file)? } else { vec![path.into()] };
    files.retain(|file| file::is_cloud_file(file));
    let annotations = parent(path).join(s3dis::ANNOTATIONS);
    let is_room = !is_folder && has_extension(path, "txt") && annotations.is_dir();
    let beside = if is_room { walk::files_with_samples(&annotations, file::is_cloud_file)? } else { Vec::new() };
    let known = [
        (Layout::S3dis, s3dis::index(files.iter().chain(&beside), warnings)?),
        (Layout::ScanNet, scannet::index(&files)?),
        (Layout::SemanticKitti, kitti::index(&files)),
    ];
    let mut known = known.into_iter().filter(|(_, scenes)| !scenes.is_empty());
    let (layout, mut scenes) = match (known.next(), known.next()) {
        (Some((_, first)), Some((_, second))) => {
            return Err(DataError::ambiguous(&first[0].path, &second[0].path, "are of different datasets; give one"));
        }
        (Some((layout, scenes)), None) => {
            warn_of_other_clouds(layout, &scenes, &files, warnings);
            (layout, scenes)
        }
        (None, _) if is_folder => (Layout::Files, own::index_folder(path, &files, warnings)),
        (None, _) => (Layout::Files, files.iter().map(|file| own::scene(parent(path), file)).collect()),
    };
    if scenes.is_empty() {
        let problem = format!(
            "no point clouds recognised. Known are S3DIS, ScanNet and SemanticKITTI as they are published, and files \
             in {FORMATS}; unpack archives first"
        );
        return Err(DataError::unusable_cloud(path, problem));
    }
    scenes.sort_by(|a, b| a.name.cmp(&b.name));
    if let Some([a, b]) = scenes.array_windows().find(|[a, b]| a.name == b.name) {
        return Err(DataError::ambiguous(&a.path, &b.path, "are the same scene; give the folder of one copy"));
    }
    let paths = |test: fn(&Scene) -> bool| scenes.iter().filter(move |scene| test(scene)).map(Scene::path);
    warn(warnings, "scenes that lack label files are left out of the splits", paths(Scene::lacks_labels));
    if scenes.iter().any(|scene| scene.is_labelled() && scene.split.is_some()) {
        warn(warnings, "scenes are in none of the dataset's own splits", paths(|scene| scene.split.is_none()));
    }
    Ok((layout, scenes))
}

fn warn_of_other_clouds(layout: Layout, scenes: &[Scene], files: &[PathBuf], warnings: &mut Vec<String>) {
    let depth = if layout == Layout::SemanticKitti { 2 } else { 1 };
    let homes: HashSet<&Path> = scenes.iter().filter_map(|scene| scene.path.ancestors().nth(depth)).collect();
    let outside = files.iter().filter(|file| !file.ancestors().any(|folder| homes.contains(folder)));
    let clouds = outside.filter(|file| !file::is_other_text(file)).map(PathBuf::as_path);
    warn(warnings, &format!("clouds that are no part of {layout} are left out"), clouds);
}

/// One warning for all these files, if there are any.
fn warn<'a>(warnings: &mut Vec<String>, what: &str, mut files: impl Iterator<Item = &'a Path>) {
    if let Some(first) = files.next() {
        warnings.push(format!("{what}: {}, such as {}", 1 + files.count(), first.display()));
    }
}

/// Refuses a label file that is not for this cloud.
fn check_length(labels: &Path, length: usize, cloud: &Path, points: usize) -> Result<(), DataError> {
    let conflict = || format!("do not match, with {length} labels for {points} points; fetch both again");
    if length == points { Ok(()) } else { Err(DataError::ambiguous(labels, cloud, conflict())) }
}
