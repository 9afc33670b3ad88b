//! Opening a dataset.

use std::path::{Path, PathBuf};
use std::{fs, mem};

use super::draft::Draft;
use super::listing::{self, Folder, Listing};
use super::{Images, Layout, Report, layouts};
use crate::error::DataError;

/// The index of a re-identification dataset. [`Dataset::split`] gives the images to train and test on.
#[derive(Clone, Debug, PartialEq)]
pub struct Dataset {
    /// The folder in which the dataset was found, and to which its images' names are relative.
    pub root: PathBuf,
    /// How it is laid out.
    pub layout: Layout,
    /// What was dropped or assumed.
    pub report: Report,
    /// Every image, if the dataset has no test of its own.
    pub(super) train: Images,
    pub(super) validation: Images,
    pub(super) test: Test,
}

/// The test that comes with a dataset.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Test {
    Absent,
    Undivided(Images),
    Divided { query: Images, gallery: Images },
}

impl Test {
    /// The identities of its images, with repeats.
    pub fn identities(&self) -> Vec<u32> {
        match self {
            Self::Absent => Vec::new(),
            Self::Undivided(images) => images.identities().to_vec(),
            Self::Divided { query, gallery } => [query.identities(), gallery.identities()].concat(),
        }
    }
}

impl Dataset {
    /// Recognises the layout in `path` or one folder down, and indexes it. No image is opened and nothing is written.
    ///
    /// The limits are 20 million files, 32 nested folders and 2 GiB for a list.
    pub fn open(path: &Path) -> Result<Self, DataError> {
        // Absolute, since some layouts are told by the folder's name or have files beside it.
        let path = std::path::absolute(path).map_err(|cause| DataError::unreadable(path, cause))?;
        if !fs::metadata(&path).map_err(|cause| DataError::unreadable(&path, cause))?.is_dir() {
            return Err(DataError::UnknownLayout(path));
        }
        let names = listing::read_names(&path)?;
        Self::from_listing(Listing::new(&names).at(path))
    }

    fn from_listing(folder: Folder) -> Result<Self, DataError> {
        let mut draft = Draft::default();
        let (root, layout) = layouts::read(folder, &mut draft)?;
        let ([train, mut validation, test, query, gallery], mut report) = draft.finish(&root)?;
        let test = match (query.is_empty(), gallery.is_empty()) {
            (false, false) => Test::Divided { query, gallery },
            (false, true) => return Err(DataError::MissingPart { root, part: "gallery images for its queries" }),
            (true, false) => return Err(DataError::MissingPart { root, part: "query images for its gallery" }),
            _ if !test.is_empty() => Test::Undivided(test),
            _ if !validation.is_empty() => {
                report.remarks.push("the validation images are the test, as the dataset has no other".into());
                Test::Undivided(take(&mut validation))
            }
            _ if !train.is_empty() => Test::Absent,
            _ => return Err(DataError::NoImages(root)),
        };
        let mut dataset = Self { root, layout, report, train, validation, test };
        dataset.compare_parts();
        Ok(dataset)
    }

    /// Whether the dataset says which identities are for testing. If not, a seed decides.
    pub fn has_own_split(&self) -> bool {
        !matches!(self.test, Test::Absent)
    }

    fn compare_parts(&mut self) {
        let training = self.train.identity_set();
        let tested = self.test.identities().into_iter().collect();
        for &identity in training.intersection(&tested) {
            self.report.shared_identities.add(&self.train.identity_names()[identity as usize]);
        }
        if let Test::Divided { query, gallery } = &self.test {
            let sought = query.identity_set();
            self.report.distractors = gallery.identities().iter().filter(|identity| !sought.contains(identity)).count();
        }
        // People that the model has learnt by heart cannot tell which checkpoint is best.
        if !training.is_disjoint(&self.validation.identity_set()) {
            let count = take(&mut self.validation).len();
            self.report
                .remarks
                .push(format!("the validation images ({count}) are not used: they show training people"));
        }
    }
}

fn take(images: &mut Images) -> Images {
    let empty = images.filtered(|_| false);
    mem::replace(images, empty)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_costs_its_name_and_sixteen_bytes() {
        let files: Vec<String> =
            (0..50_000).map(|image| format!("{:05}/c{}_{image:06}.jpg", image / 10, image % 10)).collect();
        let dataset = Dataset::from_listing(Listing::new(&files.join("\0")).at("people".into())).unwrap();
        assert_eq!(dataset.train.identity_count(), 5000);
        assert_eq!(dataset.train.heap_bytes(), files.len() * (files[0].len() + 16));
    }
}
