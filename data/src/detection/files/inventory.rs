//! The images of a dataset that has a label file for each, and their splits.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::finder::Finder;
use super::lists::{self, ListReader};
use super::pairing::{self, Pair, Pairing};
use super::{naming, walk};
use crate::detection::draft::DraftImage;
use crate::detection::{DataError, Finding, Origin, Report};

/// Pairs of image and label file, each held once however many splits it is in.
pub struct Inventory<'a> {
    root: &'a Path,
    label_extension: &'a str,
    pairs: Vec<Pair>,
    indices: HashMap<PathBuf, usize>,
    splits: BTreeMap<String, BTreeSet<usize>>,
}

/// The images whose label files have been read, and indices into them by split.
pub struct Labelled<T> {
    pub images: Vec<(DraftImage, T)>,
    pub splits: BTreeMap<String, Vec<usize>>,
}

impl<'a> Inventory<'a> {
    pub fn new(root: &'a Path, label_extension: &'a str) -> Self {
        Self { root, label_extension, pairs: Vec::new(), indices: HashMap::new(), splits: BTreeMap::new() }
    }

    /// Takes the splits from the lists among `files`, else from the names of the folders.
    pub fn discover(self, files: &[PathBuf], report: &mut Report) -> Result<Self, DataError> {
        let pairing = pairing::pair(self.root, files, self.label_extension);
        self.discover_paired(files, pairing, report)
    }

    /// As [`discover`](Self::discover), for files that are already paired.
    pub fn discover_paired(
        mut self,
        files: &[PathBuf],
        pairing: Pairing,
        report: &mut Report,
    ) -> Result<Self, DataError> {
        let root = self.root;
        let lists = lists::find_among(root, files, &pairing.pairs);
        if !lists.is_empty() {
            let (reader, mut finder) = (ListReader::new(root, self.label_extension, &pairing.pairs), Finder::default());
            for (list, split) in lists.iter().zip(naming::splits_defined_by(root, &lists)) {
                self.add(&split, reader.read(list, &[root.into()], &mut finder)?);
            }
        }
        if self.pairs.is_empty() {
            pairing.strays.iter().for_each(|image| report.add(Finding::StrayImage, || Origin::whole(image)));
            let splits: Vec<_> = pairing.pairs.iter().map(|pair| naming::split_of(root, &pair.image)).collect();
            let rest = if splits.iter().any(Option::is_some) { "other" } else { naming::ALL };
            for (pair, split) in pairing.pairs.into_iter().zip(splits) {
                self.add(split.unwrap_or(rest), [pair]);
            }
        }
        Ok(self)
    }

    /// Adds all images under `folder` to a split.
    pub fn add_folder(&mut self, split: &str, folder: &Path, finder: &mut Finder) -> Result<(), DataError> {
        let mut files = walk::files_under(folder)?;
        if let Some(labels) = finder.label_folders(folder).iter().find(|labels| labels.is_dir()) {
            files.extend(walk::files_under(labels)?);
        }
        let pairing = pairing::pair(self.root, &files, self.label_extension);
        self.add(split, pairing.pairs);
        self.add(split, pairing.strays.into_iter().map(|image| Pair { image, label: None, orphan: false }));
        Ok(())
    }

    /// Adds the images that `list` names to a split.
    pub fn add_list(
        &mut self,
        split: &str,
        list: &Path,
        bases: &[PathBuf],
        finder: &mut Finder,
    ) -> Result<(), DataError> {
        let pairs = ListReader::new(self.root, self.label_extension, &[]).read(list, bases, finder)?;
        self.add(split, pairs);
        Ok(())
    }

    fn add(&mut self, split: &str, pairs: impl IntoIterator<Item = Pair>) {
        let members = self.splits.entry(split.into()).or_default();
        for pair in pairs {
            members.insert(*self.indices.entry(pair.image.clone()).or_insert_with(|| {
                self.pairs.push(pair);
                self.pairs.len() - 1
            }));
        }
    }

    /// Reads all pairs in parallel. `read` answers `None` for an orphan that turns out to be no label file.
    pub fn read<T: Send>(
        self,
        read: impl Fn(&Pair) -> Result<Option<(DraftImage, T)>, DataError> + Sync + Send,
    ) -> Result<Labelled<T>, DataError> {
        // All results are gathered, so that the error reported does not depend on which thread came first.
        let results: Vec<_> = self.pairs.par_iter().map(read).collect();
        let (mut images, mut new_indices) = (Vec::new(), Vec::new());
        for result in results {
            new_indices.push(result?.map(|image| {
                images.push(image);
                images.len() - 1
            }));
        }
        let renumber = |members: BTreeSet<usize>| members.into_iter().filter_map(|index| new_indices[index]).collect();
        Ok(Labelled {
            images,
            splits: self.splits.into_iter().map(|(name, members)| (name, renumber(members))).collect(),
        })
    }
}
