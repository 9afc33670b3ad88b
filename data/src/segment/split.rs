//! Dividing a dataset's labelled scenes.

use std::collections::BTreeSet;

use super::{Dataset, Scene};
use crate::error::DataError;
use crate::files::naming::ALL;
use crate::random::{check_share, deal};

const SPLITS: [&str; 3] = ["train", "val", "test"];
const MAX_UNLABELLED_PERCENT: usize = 20;
const SHOWN_NAMES: usize = 12;

impl Dataset {
    /// Named lists of places in [`Self::scenes`], with `train` first. None is empty, and all scenes are labelled.
    ///
    /// With `own`, they are the dataset's own splits, if it has one for training and another. Otherwise `share` of the
    /// groups go to `val` by their names and the seed: at least one and never all, unless `share` is 0.
    pub fn split(&self, seed: u64, share: f64, own: bool) -> Result<Vec<(String, Vec<usize>)>, DataError> {
        check_share(share)?;
        self.check_labelled()?;
        let mut splits = SPLITS.map(|name| self.labelled(|scene| scene.split == Some(name)));
        if !own || splits[0].is_empty() || splits[1..].iter().all(Vec::is_empty) {
            let groups = self.scenes().iter().filter(|scene| scene.is_labelled()).map(|scene| scene.group.as_str());
            let groups = Vec::from_iter(BTreeSet::from_iter(groups));
            let [train, val] = deal(&groups, seed, share).map(|dealt| {
                let dealt: BTreeSet<&str> = dealt.into_iter().map(|at| groups[at]).collect();
                self.labelled(|scene| dealt.contains(scene.group.as_str()))
            });
            splits = [train, val, Vec::new()];
        }
        Ok(SPLITS.map(String::from).into_iter().zip(splits).filter(|(_, scenes)| !scenes.is_empty()).collect())
    }

    /// The places of the labelled scenes that a name stands for, in any letter case.
    ///
    /// That is `all`, one of the dataset's own splits, an S3DIS area (`Area_3`), a sequence (`08`), a folder of users'
    /// files, a group or a scene.
    pub fn select(&self, name: &str) -> Result<Vec<usize>, DataError> {
        let is_meant = |other: &str| other.eq_ignore_ascii_case(name.trim_end_matches('/'));
        let selected = self.labelled(|scene| {
            let folders = scene.name.match_indices('/').map(|(end, _)| &scene.name[..end]);
            folders.chain(scene.split).chain([ALL, &scene.group, &scene.name]).any(is_meant)
        });
        if !selected.is_empty() {
            return Ok(selected);
        }
        self.check_labelled()?;
        let labelled = || self.scenes().iter().filter(|scene| scene.is_labelled());
        let splits: BTreeSet<&str> = labelled().filter_map(|scene| scene.split).collect();
        let folders: BTreeSet<&str> = labelled().filter_map(|scene| Some(scene.name.split_once('/')?.0)).collect();
        let mut known = vec![ALL];
        known.extend(splits.iter().chain(folders.difference(&splits)).take(SHOWN_NAMES));
        Err(DataError::Unsplittable(format!(
            "it has no labelled scene in \"{name}\"; choose from {}",
            known.join(", ")
        )))
    }

    fn labelled(&self, is_wanted: impl Fn(&Scene) -> bool) -> Vec<usize> {
        let scenes = self.scenes().iter().enumerate();
        scenes.filter(|(_, scene)| scene.is_labelled() && is_wanted(scene)).map(|(at, _)| at).collect()
    }

    fn check_labelled(&self) -> Result<(), DataError> {
        let lacking: Vec<&Scene> = self.scenes().iter().filter(|scene| scene.lacks_labels()).collect();
        let expected = lacking.len() + self.labelled(|_| true).len();
        if expected == 0 {
            return Err(DataError::Unsplittable("none of its scenes has labels; give a part that has them".into()));
        }
        if 100 * lacking.len() > MAX_UNLABELLED_PERCENT * expected {
            return Err(DataError::Unsplittable(format!(
                "{} of its {expected} scenes lack label files (the first: {}); add those, or remove the scenes",
                lacking.len(),
                lacking[0].path.display()
            )));
        }
        Ok(())
    }
}
