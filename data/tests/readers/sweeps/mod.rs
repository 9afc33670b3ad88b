//! LiDAR datasets: their layouts, presets and augmentation.

mod augment;
mod kitti;
mod once;
mod plain;
mod presets;

use std::fmt::Debug;

use surefoot_data::lidar::{DataError, Dataset, Frames, Options, Preset, Return};
use surefoot_data::synthetic::write_streets;

use crate::folder::Folder;

fn bytes(points: &[Return]) -> Vec<u8> {
    points.as_flattened().iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn open_with(folder: &Folder, classes: &[&str]) -> Dataset {
    let options = Options { classes: classes.iter().map(|&name| name.into()).collect(), ..Options::default() };
    Dataset::open(&folder.path(""), &options).unwrap_or_else(|error| panic!("{error}"))
}

fn open(folder: &Folder) -> Dataset {
    open_with(folder, &[])
}

fn preset_of(dataset: &Dataset, frames: &Frames) -> Result<Preset, DataError> {
    dataset.preset(frames, (0..frames.len()).map(|frame| frames.load(frame)).collect::<Result<_, _>>()?)
}

fn streets(count: usize) -> Folder {
    let folder = Folder::new();
    write_streets(&folder.path(""), 0, count, false).unwrap();
    folder
}

fn names(frames: &Frames) -> Vec<&str> {
    (0..frames.len()).map(|frame| frames.name(frame)).collect()
}

#[track_caller]
fn assert_has(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[track_caller]
fn assert_refused(result: Result<impl Debug, DataError>, parts: &[&str]) {
    assert_has(&result.unwrap_err().to_string(), parts);
}
