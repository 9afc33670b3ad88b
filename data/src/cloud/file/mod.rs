//! Reading point clouds. Each format's header is decoded into a [`Table`], from which points and labels are taken.

pub(crate) mod cache;
mod delimited;
mod las;
mod lzf;
mod names;
mod npy;
mod pcd;
mod ply;
mod points;
mod rows;
mod table;

use std::path::{Path, PathBuf};

use encoding_rs::UTF_8;
pub(crate) use table::{Field, Table};
use table::{Record, Scalar};

use super::Cloud;
use crate::error::{DataError, Origin};
use crate::files::naming::{LABEL_FOLDERS, file_name, has_extension, is_one_of, parent};
use crate::files::{text, walk};

pub(crate) const MAX_BYTES: u64 = 8 << 30;
/// The formats, for messages.
pub(crate) const FORMATS: &str = "PLY, PCD, LAS, npy, KITTI's .bin, and text (.txt, .xyz, .csv, .pts)";

#[derive(Clone, Copy)]
enum Format {
    Ply,
    Pcd,
    Las,
    Npy,
    Floats,
    Text,
}

impl Format {
    /// That of a file which begins with a format's mark, whatever its name says.
    fn marked(bytes: &[u8]) -> Option<Self> {
        let marks: [(&[u8], _); 5] = [
            (b"ply\n", Self::Ply),
            (b"ply\r\n", Self::Ply),
            (b"# .PCD", Self::Pcd),
            (b"LASF", Self::Las),
            (b"\x93NUMPY", Self::Npy),
        ];
        marks.into_iter().find(|(mark, _)| bytes.starts_with(mark)).map(|(_, format)| format)
    }

    fn of(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "ply" => Self::Ply,
            "pcd" => Self::Pcd,
            // LAZ is listed so that it is refused with the remedy, and not overlooked.
            "las" | "laz" => Self::Las,
            "npy" => Self::Npy,
            "bin" => Self::Floats,
            "txt" | "xyz" | "csv" | "pts" => Self::Text,
            _ => return None,
        })
    }
}

/// Reads the points of a PLY, PCD, LAS, npy, KITTI or text file, of at most 8 GiB and 200 million points.
///
/// What had to be parsed from text is kept in the folder `cache`, if it can be written. The few damaged lines that a
/// text may have are among [`Cloud::dropped`].
pub fn read(path: &Path, cache: Option<&Path>) -> Result<Cloud, DataError> {
    table(path, cache)?.cloud(path, &[], &mut Vec::new())
}

/// Whether the name ends like that of a point cloud, in any letter case.
pub fn is_cloud_file(path: &Path) -> bool {
    Format::of(path).is_some()
}

/// The clouds in a folder and its subfolders, sorted.
///
/// Left out are texts that do not start with points, and what accompanies the clouds of S3DIS, ScanNet and KITTI.
pub fn files_under(folder: &Path) -> Result<Vec<PathBuf>, DataError> {
    // The walk would take a file for a folder with nothing in it.
    std::fs::read_dir(folder).map_err(|cause| DataError::unreadable(folder, cause))?;
    let mut files = walk::files_with_samples(folder, is_cloud_file)?;
    files.retain(|file| is_cloud_file(file) && !is_companion(folder, file) && !is_other_text(file));
    Ok(files)
}

/// Whether this is one of the texts of any kind that lie about in datasets.
pub(crate) fn is_other_text(file: &Path) -> bool {
    let may_be_anything = has_extension(file, "txt") || has_extension(file, "csv");
    // A dead link is a lost cloud, which is named when it is read.
    may_be_anything && file.exists() && !delimited::starts_with_points(&text::head(file))
}

pub(crate) fn is_s3dis_annotation(file: &Path) -> bool {
    has_extension(file, "txt") && is_one_of(file_name(parent(file)), &["Annotations"])
}

fn is_companion(root: &Path, file: &Path) -> bool {
    let (name, folder) = (file_name(file), parent(file));
    let is_label = has_extension(file, "txt") && is_one_of(file_name(folder), &LABEL_FOLDERS);
    let is_in_side_folder =
        is_label || is_one_of(file_name(folder), &["voxels", "poses", "calib", "label_2", "planes"]);
    let has_coarser_mesh = |scan: &str| folder.join(format!("{scan}_vh_clean_2.ply")).exists();
    (is_in_side_folder && folder != root)
        || is_one_of(name, &["poses.txt", "calib.txt"])
        || ["_vh_clean.ply", "_vh_clean_2.labels.ply"]
            .iter()
            .filter_map(|end| name.strip_suffix(end))
            .any(has_coarser_mesh)
}

/// All the fields of a file.
pub(crate) fn table(path: &Path, cache: Option<&Path>) -> Result<Table, DataError> {
    let format = Format::of(path).ok_or_else(|| {
        DataError::unusable_cloud(path, format!("is not named like a point cloud; give one of {FORMATS}"))
    })?;
    cache::through(cache, &[path], || {
        let bytes = text::bytes(path, MAX_BYTES)?;
        match Format::marked(&bytes).unwrap_or(format) {
            Format::Ply => ply::read(path, bytes),
            Format::Pcd => pcd::read(path, bytes),
            Format::Las => las::read(path, bytes),
            Format::Npy => npy::read(path, bytes),
            Format::Floats => floats(path, bytes),
            Format::Text => delimited::read(path, &UTF_8.decode(&bytes).0),
        }
    })
}

/// KITTI's bare `x y z intensity`, to which nuScenes' `.pcd.bin` adds the laser's number.
fn floats(path: &Path, bytes: Vec<u8>) -> Result<Table, DataError> {
    let width = if file_name(path).to_ascii_lowercase().ends_with(".pcd.bin") { 5 } else { 4 };
    let mut record = Record::default();
    for name in &["x", "y", "z", "intensity", "ring"][..width] {
        record.push(name, Scalar::F32, 1).map_err(|problem| damaged(path, problem))?;
    }
    if !bytes.len().is_multiple_of(record.size) {
        return Err(damaged(path, format!("its {} bytes are not whole points of {width} 32-bit floats", bytes.len())));
    }
    Table::new(path, bytes.len() / record.size, record.interleaved(0), bytes)
}

fn damaged(path: &Path, problem: impl Into<String>) -> DataError {
    DataError::damaged(Origin::whole(path), problem)
}
