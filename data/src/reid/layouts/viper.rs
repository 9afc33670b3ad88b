//! VIPeR: a folder for each of two cameras, with one image of each person.

use super::Layout;
use crate::error::DataError;
use crate::reid::draft::{Draft, Part};
use crate::reid::listing::Folder;
use crate::reid::names;

const CAMERAS: [&str; 2] = ["cam_a", "cam_b"];

pub(super) fn is_in(folder: &Folder) -> bool {
    let has_named_images = |name| folder.enter(name).loose_images().any(|image| names::viper(image).is_some());
    CAMERAS.iter().all(|camera| folder.subfolder(&[camera]).is_some_and(has_named_images))
}

/// Pairs images by the number in their names. That is their sorted order too, but it survives a lost file.
pub(super) fn read<'a>(folder: &Folder<'a>, draft: &mut Draft<'a>) -> Result<Layout, DataError> {
    for (camera, name) in (1..).zip(CAMERAS) {
        for image in folder.subfolder(&[name]).into_iter().flat_map(|name| folder.images_under(name)) {
            draft.add_parsed(Part::Train, image, |image| Some((names::viper(image)?, camera)));
        }
    }
    Ok(Layout::Viper)
}
