//! What a dataset's lists say of its videos.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::listing::Listing;
use crate::error::{DataError, Origin};
use crate::files::naming::{has_extension, split_in, stem};
use crate::files::text;
use crate::picture::has_image_extension;
use crate::track::Layout;
use crate::track::dataset::SPLITS;

/// The name of each object's first frame, by its id.
pub type FirstFrames = BTreeMap<u8, String>;

/// The lists in one folder.
#[derive(Default)]
pub struct Lists {
    /// The videos by their names in lower case, with the split if the list tells it.
    pub videos: BTreeMap<String, Option<&'static str>>,
    /// The split of the videos that no list has.
    pub rest: Option<&'static str>,
    /// By the videos' names in lower case.
    pub first_frames: BTreeMap<String, FirstFrames>,
}

#[derive(Deserialize)]
struct Meta {
    #[serde(default)]
    videos: BTreeMap<String, MetaVideo>,
}

#[derive(Deserialize)]
struct MetaVideo {
    objects: BTreeMap<u8, MetaObject>,
}

#[derive(Deserialize)]
struct MetaObject {
    frames: Vec<String>,
}

impl Lists {
    pub fn read(home: &Path, layout: Layout) -> Result<Self, DataError> {
        let mut lists = Self::default();
        // The folder may lie above the one given, and be closed to the user.
        let Ok(home) = Listing::read(home) else { return Ok(lists) };
        match layout {
            Layout::Lasot => {
                let [train, test] = ["training_set.txt", "testing_set.txt"].map(|name| home.file(name));
                lists.rest = (train.is_none() && test.is_some()).then_some("train");
                lists.add(train, Some("train"))?;
                lists.add(test, Some("test"))?;
            }
            Layout::Davis => {
                for file in davis_lists(&home)? {
                    if let Some(split) = split_in(stem(&file)).filter(|split| SPLITS.contains(split)) {
                        lists.add(Some(file), Some(split))?;
                    }
                }
            }
            Layout::YouTubeVos => {
                let meta: Option<Meta> = home.file("meta.json").map(|file| text::json(&file)).transpose()?;
                for (name, video) in meta.into_iter().flat_map(|meta| meta.videos) {
                    let first = |(id, object): (u8, MetaObject)| Some((id, object.frames.into_iter().next()?));
                    lists.videos.insert(name.to_lowercase(), None);
                    lists
                        .first_frames
                        .insert(name.to_lowercase(), video.objects.into_iter().filter_map(first).collect());
                }
            }
            _ => lists.add(home.file("list.txt"), None)?,
        }
        Ok(lists)
    }

    fn add(&mut self, file: Option<PathBuf>, split: Option<&'static str>) -> Result<(), DataError> {
        let Some(file) = file else { return Ok(()) };
        for (line, row) in text::entries(&text::read(&file, text::MAX_LIST_BYTES)?) {
            let row = text::name(row, || Origin::line(&file, line))?;
            // DAVIS 2016 has a row for each frame: `/JPEGImages/480p/bear/00000.jpg /Annotations/480p/bear/00000.png`.
            let mut parts = row.trim_matches(['/', '\\']).rsplit(['/', '\\']);
            let name = parts.nth(has_image_extension(row).into()).unwrap_or(row);
            if let Some(Some(other)) = self.videos.insert(name.to_lowercase(), split).filter(|&other| other != split) {
                let problem = format!("\"{}\" is also in the list of the split \"{other}\"", text::excerpt(name));
                return Err(DataError::damaged(Origin::line(&file, line), problem));
            }
        }
        Ok(())
    }
}

/// Those of the latest year.
fn davis_lists(home: &Listing) -> Result<Vec<PathBuf>, DataError> {
    let Some(sets) = home.folders_among(&["ImageSets"]).next() else { return Ok(Vec::new()) };
    let sets = Listing::read(&sets)?;
    let year = ["2017", "2016", "480p"].into_iter().find_map(|year| sets.folders_among(&[year]).next());
    let sets = year.map_or(Ok(sets), |year| Listing::read(&year))?;
    Ok(sets.others.iter().map(|name| sets.path.join(name)).filter(|file| has_extension(file, "txt")).collect())
}
