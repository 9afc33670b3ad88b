//! Point clouds and their datasets.

mod formats;
mod layouts;
mod own;
mod statistics;
mod texts;
mod writers;

use std::fmt::{Debug, Display};

use surefoot_data::cloud::{self, Cloud};
use surefoot_data::segment::{DataError, Dataset, Loaded, Options};

use crate::folder::Folder;

fn read(name: &str, content: impl AsRef<[u8]>) -> Result<Cloud, DataError> {
    cloud::read(&Folder::new().write(name, content).path(name), None)
}

fn open(folder: &Folder, part: &str) -> Dataset {
    Dataset::open(&folder.path(part), &Options::default()).unwrap_or_else(|error| panic!("{error}"))
}

fn load_first(dataset: &Dataset) -> Result<Loaded, DataError> {
    dataset.load(&dataset.scenes()[0])
}

fn names(dataset: &Dataset, scenes: &[usize]) -> String {
    scenes.iter().map(|&at| &*dataset.scenes()[at].name).collect::<Vec<_>>().join(" ")
}

/// Each split as `name: scene scene ...`.
fn splits(dataset: &Dataset, own: bool) -> Vec<String> {
    let splits = dataset.split(0, 0.2, own).unwrap();
    splits.iter().map(|(name, scenes)| format!("{name}: {}", names(dataset, scenes))).collect()
}

#[track_caller]
fn assert_mentions(message: impl Display, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.to_string().contains(part)), "{message}");
}

#[track_caller]
fn assert_refused(result: Result<impl Debug, impl Display>, parts: &[&str]) {
    assert_mentions(result.unwrap_err(), parts);
}
