//! Datasets without lists: an image's folder or its name, in Market-1501's manner, says whom it shows.

use super::{Layout, cuhk};
use crate::error::DataError;
use crate::files::naming;
use crate::reid::draft::{Camera, Draft, Part};
use crate::reid::listing::Folder;
use crate::reid::names;
use crate::reid::report::Tally;

// Of several names for one part, the first that is present counts.
const TRAIN: [&str; 4] = ["bounding_box_train", "train", "training", "image_train"];
const VALIDATION: [&str; 3] = ["val", "valid", "validation"];
const TEST: [&str; 2] = ["test", "testing"];
const QUERY: [&str; 4] = ["query", "queries", "probe", "image_query"];
const GALLERY: [&str; 3] = ["bounding_box_test", "gallery", "image_test"];

/// `val` and `test` prove nothing: either may be a person.
pub(super) fn has_parts(folder: &Folder) -> bool {
    folder.subfolder(&[&TRAIN[..], &QUERY, &GALLERY].concat()).is_some()
}

pub(super) fn read_parts<'a>(folder: &Folder<'a>, draft: &mut Draft<'a>) -> Result<Layout, DataError> {
    let (query, mut gallery) = (folder.subfolder(&QUERY), folder.subfolder(&GALLERY));
    let mut test = folder.subfolder(&TEST);
    if query.is_some() {
        gallery = gallery.or(test.take());
    }
    let parts = [
        (Part::Train, folder.subfolder(&TRAIN)),
        (Part::Validation, folder.subfolder(&VALIDATION)),
        (Part::Test, test),
        (Part::Query, query),
        (Part::Gallery, gallery),
    ];
    let (mut paths, mut unused) = (Vec::new(), Tally::default());
    for subfolder in folder.subfolders() {
        let Some(&(part, _)) = parts.iter().find(|(_, name)| *name == Some(subfolder)) else {
            unused.add(subfolder);
            continue;
        };
        for image in folder.images_under(subfolder) {
            let (part, path) = within(part, &image[subfolder.len() + 1..]);
            draft.add(part, image, label(path));
            paths.push(path);
        }
    }
    draft.report.remarks.extend(unused.describe("folders that are not used"));
    Ok(layout_of(folder, &paths))
}

pub(super) fn read_whole<'a>(folder: &Folder<'a>, draft: &mut Draft<'a>) -> Result<Layout, DataError> {
    let images: Vec<&str> = folder.images().collect();
    images.iter().for_each(|image| draft.add(Part::Train, image, label(image)));
    Ok(layout_of(folder, &images))
}

/// Steps into `test/query/`, `val/gallery/` and the like, which are not people.
fn within(part: Part, path: &str) -> (Part, &str) {
    let Some((first, rest)) = path.split_once('/') else { return (part, path) };
    match (part, naming::is_one_of(first, &QUERY), naming::is_one_of(first, &GALLERY)) {
        (Part::Test, true, _) => (Part::Query, rest),
        (Part::Test, _, true) => (Part::Gallery, rest),
        (Part::Validation, true, _) | (Part::Validation, _, true) => (part, rest),
        _ => (part, path),
    }
}

/// The identity and camera of `person/image`, `person/camera/image`, `cam1/person/image` or `0002_c1_….jpg`.
fn label(path: &str) -> Option<(&str, Camera<'_>)> {
    let Some((folders, _)) = path.rsplit_once('/') else {
        return names::market(path).map(|(identity, camera)| (identity, Camera::Numbered(camera)));
    };
    let mut folders = folders.split('/');
    let (person, camera) = match (folders.next()?, folders.next()) {
        (camera, Some(person)) if names::is_camera_folder(camera) => (person, Some(camera)),
        // A camera is not a person, so only the name is left to tell.
        (camera, None) if names::is_camera_folder(camera) => return label(names::file_name(path)),
        usual => usual,
    };
    let number = names::camera_field(path).or_else(|| names::camera_number(camera?));
    Some((person, number.map(Camera::Numbered).or(camera.map(Camera::Named)).unwrap_or(Camera::Unknown)))
}

/// What most of these paths, taken within their parts, look like.
fn layout_of(folder: &Folder, paths: &[&str]) -> Layout {
    let mostly = |fits: fn(&str) -> bool| 2 * paths.iter().filter(|path| fits(path)).count() > paths.len();
    if mostly(|path| path.contains('/')) {
        Layout::Folders
    } else if folder.is_named(&cuhk::CROPS) {
        Layout::Cuhk03
    } else if mostly(names::is_duke) {
        Layout::DukeMtmc
    } else {
        Layout::Market1501
    }
}
