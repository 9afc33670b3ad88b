//! Telling which layout a folder has, and reading it.

mod cuhk;
mod folders;
mod json;
mod msmt17;
mod open_reid;
mod viper;

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::draft::Draft;
use super::listing::Folder;
use super::names;
use crate::error::DataError;

/// How a dataset is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Layout {
    /// `cam_a/` and `cam_b/`.
    Viper,
    /// Names such as `0002_c1s1_000451_03.jpg`, which many other datasets have adopted.
    Market1501,
    /// Names such as `0005_c2_f0046985.jpg`.
    DukeMtmc,
    /// `campus/`.
    Cuhk01,
    /// The images that torchreid unpacks, or the folders of `cuhk03-np`.
    Cuhk03,
    /// `list_train.txt` and its companions.
    Msmt17,
    /// `images/`, `meta.json` and `splits.json`.
    OpenReid,
    /// A folder for each person.
    Folders,
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Viper => "VIPeR",
            Self::Market1501 => "Market-1501",
            Self::DukeMtmc => "DukeMTMC-reID",
            Self::Cuhk01 => "CUHK01",
            Self::Cuhk03 => "CUHK03",
            Self::Msmt17 => "MSMT17",
            Self::OpenReid => "open-reid",
            Self::Folders => "folders of people",
        })
    }
}

type Recogniser = fn(&Folder) -> bool;
type Reader = for<'a> fn(&Folder<'a>, &mut Draft<'a>) -> Result<Layout, DataError>;

/// The layouts that a file or subfolder gives away. MSMT17 comes before the last, as it too has `train/`.
const MARKED: [(Recogniser, Reader); 6] = [
    (open_reid::is_in, open_reid::read),
    (msmt17::is_in, msmt17::read),
    (viper::is_in, viper::read),
    (cuhk::has_campus, cuhk::read_01),
    (cuhk::has_unpacked_images, cuhk::read_03),
    (folders::has_parts, folders::read_parts),
];

/// Reads the dataset in or just below `folder` into `draft`, and gives its own folder and its layout.
pub(super) fn read<'a>(folder: Folder<'a>, draft: &mut Draft<'a>) -> Result<(PathBuf, Layout), DataError> {
    let (folder, reader) = locate(folder, &mut draft.report.remarks)?;
    let layout = reader(&folder, draft)?;
    Ok((folder.path, layout))
}

fn marked(folder: Folder) -> Option<(Folder, Reader)> {
    MARKED.into_iter().find(|(is_in, _)| is_in(&folder)).map(|(_, reader)| (folder, reader))
}

fn locate<'a>(folder: Folder<'a>, remarks: &mut Vec<String>) -> Result<(Folder<'a>, Reader), DataError> {
    if let Some(found) = marked(folder.clone()) {
        return Ok(found);
    }
    let subfolders = folder.subfolders();
    let inner: Vec<_> = subfolders.iter().filter_map(|name| marked(folder.enter(name))).collect();
    match &inner[..] {
        [] => {}
        [only] => return Ok(only.clone()),
        [a, b] if [a, b].iter().all(|(crops, _)| crops.is_named(&cuhk::CROPS)) => {
            remarks.push(cuhk::DETECTED_CHOSEN.into());
            return Ok(if a.0.is_named(&cuhk::CROPS[..1]) { a } else { b }.clone());
        }
        [(a, _), (b, _), ..] => {
            return Err(DataError::ambiguous(&a.path, &b.path, "are both datasets; give one of them"));
        }
    }
    if 2 * folder.loose_images().count() >= folder.images().len() {
        return by_names(folder);
    }
    match subfolders[..] {
        // The folder that an archive wraps its content in, or else a single person, whom the split then objects to.
        [only] => match locate(folder.enter(only), remarks) {
            Err(DataError::UnknownLayout(_)) => Ok((folder, folders::read_whole)),
            inner => inner,
        },
        _ => Ok((folder, folders::read_whole)),
    }
}

/// The reader for images that lie side by side.
fn by_names(folder: Folder) -> Result<(Folder, Reader), DataError> {
    if folder.loose_images().any(|image| names::market(image).is_some()) {
        Ok((folder, folders::read_whole))
    } else if folder.loose_images().any(|image| names::cuhk03(image).is_some()) {
        Ok((folder, cuhk::read_03))
    } else if folder.is_named(&cuhk::CAMPUS) {
        Ok((folder, cuhk::read_01))
    } else {
        Err(DataError::UnknownLayout(folder.path))
    }
}
