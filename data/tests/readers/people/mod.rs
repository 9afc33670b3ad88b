//! The re-identification readers. They open no image, so empty files stand in for them.

mod layouts;
mod lists;
mod splits;

use surefoot_data::reid::{Dataset, Images, SplitOptions, Splits};

use crate::folder::Folder;

fn folder_of(files: impl IntoIterator<Item = impl AsRef<str>>) -> Folder {
    let folder = Folder::new();
    for file in files {
        folder.write(file.as_ref(), "");
    }
    folder
}

fn open(folder: &Folder) -> Dataset {
    Dataset::open(&folder.path("")).unwrap_or_else(|error| panic!("{error}"))
}

fn split(dataset: &Dataset) -> Splits {
    dataset.split(&SplitOptions::default()).unwrap_or_else(|error| panic!("{error}"))
}

/// Each image as `identity@camera`.
fn labels(images: &Images) -> String {
    let names = images.identity_names();
    let labels: Vec<_> = images.iter().map(|s| format!("{}@{}", names[s.identity as usize], s.camera)).collect();
    labels.join(" ")
}

/// The labels of the training images, the queries and the gallery.
fn parts(dataset: &Dataset) -> [String; 3] {
    let Splits { train, query, gallery, .. } = split(dataset);
    [&train, &query, &gallery].map(labels)
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, impl ToString + std::fmt::Debug>, part: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(part), "{message}");
}

#[track_caller]
fn assert_refused(folder: &Folder, part: &str) {
    assert_fails(Dataset::open(&folder.path("")), part);
}
