//! The layout into which open-reid converts every dataset.

use serde::Deserialize;

use super::{Layout, json};
use crate::error::{DataError, Origin};
use crate::files::text;
use crate::reid::draft::{Draft, Part};
use crate::reid::listing::{Folder, Lookup};

const META: &str = "meta.json";
const PROTOCOL: &str = "open-reid's splits query with every image of a person, so scores differ from the official ones";

#[derive(Deserialize)]
struct Meta {
    /// File names, by identity and then by camera.
    identities: Vec<Vec<Vec<String>>>,
}

/// Lists of identities, not of images.
#[derive(Deserialize)]
struct Split {
    trainval: Vec<usize>,
    query: Vec<usize>,
    gallery: Vec<usize>,
}

pub(super) fn is_in(folder: &Folder) -> bool {
    let is_open_reids = |meta| folder.file("splits.json").is_some() || text::head(meta).contains("\"identities\"");
    folder.file(META).as_deref().is_some_and(is_open_reids)
}

pub(super) fn read<'a>(folder: &Folder<'a>, draft: &mut Draft<'a>) -> Result<Layout, DataError> {
    let Meta { identities } = json::read(&folder.file(META).unwrap_or_default())?;
    let splits = folder.file("splits.json");
    let Split { trainval, query, gallery } = match &splits {
        Some(file) => {
            draft.report.remarks.push(PROTOCOL.into());
            json::first_split(file, &mut draft.report.remarks)?
        }
        None => Split { trainval: (0..identities.len()).collect(), query: Vec::new(), gallery: Vec::new() },
    };
    let images = folder.subfolder(&["images"]).unwrap_or("images");
    let lookup = Lookup::new(folder.images_under(images), 1);
    for (part, mut members) in [(Part::Train, trainval), (Part::Query, query), (Part::Gallery, gallery)] {
        members.sort_unstable();
        members.dedup();
        for identity in members {
            let cameras = identities.get(identity).ok_or_else(|| {
                let problem = format!("it has identity {identity}, but {META} has {}, from 0", identities.len());
                DataError::damaged(Origin::whole(splits.as_deref().unwrap_or(&folder.path)), problem)
            })?;
            for (camera, name) in (0..=u16::MAX).zip(cameras).flat_map(|(c, names)| names.iter().map(move |n| (c, n))) {
                let file = lookup.find(name).ok_or_else(|| format!("{images}/{name}"));
                draft.add_listed(part, file, format!("{identity:08}"), camera);
            }
        }
    }
    Ok(Layout::OpenReid)
}
