//! CUHK01, and CUHK03 as torchreid unpacks it.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Layout, json};
use crate::error::DataError;
use crate::files::naming;
use crate::reid::draft::{Draft, Part};
use crate::reid::listing::{Folder, Lookup};
use crate::reid::names;

pub(super) const CAMPUS: [&str; 1] = ["campus"];
/// The two kinds of crop in CUHK03, the default first.
pub(super) const CROPS: [&str; 2] = ["detected", "labeled"];
const IMAGE_FOLDERS: [&str; 2] = ["images_detected", "images_labeled"];
pub(super) const DETECTED_CHOSEN: &str = "the detected crops are used; for the labelled ones, give their folder";

/// An image's path, and two numbers that its name repeats.
type Entry = (String, IgnoredAny, IgnoredAny);

#[derive(Deserialize)]
struct Split {
    train: Vec<Entry>,
    query: Vec<Entry>,
    gallery: Vec<Entry>,
}

pub(super) fn has_campus(folder: &Folder) -> bool {
    let has_named_images = |name| folder.enter(name).loose_images().any(|image| names::cuhk01(image).is_some());
    folder.subfolder(&CAMPUS).is_some_and(has_named_images)
}

pub(super) fn has_unpacked_images(folder: &Folder) -> bool {
    folder.subfolder(&IMAGE_FOLDERS).is_some()
}

/// The images under `subfolder`, or the folder's own if the user gave the images' folder itself.
fn images_in<'a>(folder: &Folder<'a>, subfolder: Option<&str>) -> Vec<&'a str> {
    subfolder.map_or_else(|| folder.loose_images().collect(), |name| folder.images_under(name).collect())
}

pub(super) fn read_01<'a>(folder: &Folder<'a>, draft: &mut Draft<'a>) -> Result<Layout, DataError> {
    for image in images_in(folder, folder.subfolder(&CAMPUS)) {
        draft.add_parsed(Part::Train, image, names::cuhk01);
    }
    Ok(Layout::Cuhk01)
}

pub(super) fn read_03<'a>(folder: &Folder<'a>, draft: &mut Draft<'a>) -> Result<Layout, DataError> {
    if IMAGE_FOLDERS.iter().all(|name| folder.subfolder(&[name]).is_some()) {
        draft.report.remarks.push(DETECTED_CHOSEN.into());
    }
    let subfolder = folder.subfolder(&IMAGE_FOLDERS);
    let images = images_in(folder, subfolder);
    let Some(file) = split_file(&subfolder.map_or(folder.path.clone(), |name| folder.path.join(name))) else {
        images.into_iter().for_each(|image| draft.add_parsed(Part::Train, image, names::cuhk03));
        return Ok(Layout::Cuhk03);
    };
    let Split { train, query, gallery } = json::first_split(&file, &mut draft.report.remarks)?;
    let lookup = Lookup::new(images.into_iter(), 1);
    for (part, entries) in [(Part::Train, train), (Part::Query, query), (Part::Gallery, gallery)] {
        for (path, ..) in &entries {
            let expected = || subfolder.into_iter().chain([names::file_name(path)]).collect::<Vec<_>>().join("/");
            match names::cuhk03(path) {
                Some((id, view)) => draft.add_listed(part, lookup.find(path).ok_or_else(expected), id.into(), view),
                None => draft.add_unparsable(part, path),
            }
        }
    }
    Ok(Layout::Cuhk03)
}

/// The file beside the images' folder with the 767/700 split, or else the one with the classic splits.
fn split_file(images: &Path) -> Option<PathBuf> {
    let kind = IMAGE_FOLDERS.iter().position(|name| naming::file_name(images).eq_ignore_ascii_case(name))?;
    let beside: Vec<PathBuf> = fs::read_dir(images.parent()?).ok()?.flatten().map(|entry| entry.path()).collect();
    ["new", "classic"].into_iter().find_map(|protocol| {
        let name = format!("splits_{protocol}_{}.json", CROPS[kind]);
        beside.iter().find(|file| naming::file_name(file).eq_ignore_ascii_case(&name)).cloned()
    })
}
