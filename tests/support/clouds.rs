//! Point clouds of rooms and streets.

use std::fs;
use std::path::{Path, PathBuf};

use surefoot_data::cloud::{self, Cloud, write_ply};
use surefoot_data::lidar::Return;
use surefoot_data::segment::PointLabels;
use surefoot_data::synthetic::{ROOM_SIDE, room, write_streets};
use surefoot_data::{npy, random};
use tempfile::TempDir;

use super::datasets::Samples;
use super::files;

/// Writes a labelled cloud as PLY.
pub fn write_room(path: &Path, cloud: &Cloud, labels: &PointLabels) {
    let classes: Vec<i32> = labels.classes.iter().map(|class| i32::from(*class)).collect();
    let instances: Vec<i32> = labels.instances.iter().map(|instance| instance.cast_signed()).collect();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let fields = [("label", &classes[..]), ("instance", &instances[..])];
    write_ply(fs::File::create(path).unwrap(), cloud.origin, &cloud.positions, &cloud.colours, &fields).unwrap();
}

/// The room with this `number`, with one in `step` of its points.
pub fn thin_room(number: u64, step: usize) -> (Cloud, PointLabels) {
    let (cloud, labels) = room(ROOM_SIDE, &mut random::keyed(&[number]));
    let rows: Vec<u32> = (0..cloud.positions.len() as u32).step_by(step).collect();
    let (positions, colours) = cloud.positions.into_iter().zip(cloud.colours).step_by(step).unzip();
    (Cloud { positions, colours, ..Cloud::default() }, labels.select(&rows))
}

/// Draws rooms that the dataset has as links, so that it misses one that is gone.
#[cfg(unix)]
pub fn linked_rooms(folder: &Path, train: usize, val: usize) -> Samples {
    let write = |split: &str, numbers: std::ops::Range<usize>| {
        fs::create_dir_all(folder.join(split)).unwrap();
        let write = |number: usize| {
            let (name, (cloud, labels)) = (format!("room_{number:03}.ply"), thin_room(number as u64, 8));
            write_room(&folder.join(".store").join(&name), &cloud, &labels);
            std::os::unix::fs::symlink(Path::new("../.store").join(&name), folder.join(split).join(&name)).unwrap();
            folder.join(".store").join(name)
        };
        numbers.map(write).collect()
    };
    Samples { train: write("train", 0..train), val: write("val", train..train + val) }
}

/// Stores a room as one labelled point in PCD.
pub fn store_as_pcd(path: &Path) {
    let header =
        "# .PCD v0.7\nFIELDS x y z rgb label instance\nSIZE 4 4 4 4 4 4\nTYPE F F F U I I\nCOUNT 1 1 1 1 1 1\n";
    fs::write(path, format!("{header}WIDTH 1\nHEIGHT 1\nPOINTS 1\nDATA ascii\n0 0 0 255 1 1\n")).unwrap();
}

pub fn write_sweep(path: &Path, points: &[Return]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, points.as_flattened().iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>()).unwrap();
}

pub fn read_sweep(path: &Path) -> Vec<Return> {
    let Cloud { positions, intensities, .. } = cloud::read(path, None).unwrap();
    positions.into_iter().zip(intensities).map(|([x, y, z], intensity)| [x, y, z, intensity]).collect()
}

/// Draws streets in the plain layout. Each has an odd number of points, so that half of its file is no cloud.
pub fn streets(folder: &Path, train: usize, val: usize) -> Samples {
    let drawn = TempDir::with_prefix("surefoot-test-").unwrap();
    write_streets(drawn.path(), 0, train + val, false).unwrap();
    let mut frames =
        files::list(&drawn.path().join("points")).into_iter().zip(files::list(&drawn.path().join("labels")));
    ["labels", "ImageSets"].iter().for_each(|name| fs::create_dir_all(folder.join(name)).unwrap());
    let mut write = |split: &str, count: usize| {
        let names: Vec<String> = (0..count).map(|number| format!("{split}_{number:03}")).collect();
        fs::write(folder.join(format!("ImageSets/{split}.txt")), names.join("\n")).unwrap();
        let copy = |(name, (points, labels)): (&String, (PathBuf, PathBuf))| {
            let (path, thinned): (_, Vec<_>) =
                (folder.join(format!("points/{name}.bin")), read_sweep(&points).into_iter().step_by(8).collect());
            write_sweep(&path, &thinned[..(thinned.len() - 2) | 1]);
            fs::copy(labels, folder.join(format!("labels/{name}.txt"))).unwrap();
            path
        };
        names.iter().zip(frames.by_ref()).map(copy).collect()
    };
    Samples { train: write("train", train), val: write("val", val) }
}

pub fn store_as_npy(path: &Path) {
    let points = read_sweep(path);
    npy::write(fs::File::create(path).unwrap(), points.len(), 4, points.as_flattened()).unwrap();
}
