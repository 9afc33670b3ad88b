//! The images of a job: those it trains on, and the queries and gallery that it is scored on.

use std::collections::BTreeSet;
use std::path::Path;

use surefoot_data::picture::{Picture, PictureError};
use surefoot_data::reid::{self as data, Dataset, Images, Sample, Splits, count_queries};
use surefoot_train::{SampleId, Source};

use super::Settings;
use crate::family::no_data;
use crate::provenance::{Provenance, SavedSplit, digest};
use crate::{Error, Watch};

/// What a run calls the lists of people that it saves for each dataset.
const TRAINED: &str = "train";
const HELD_OUT: &str = "val";
const TESTED: &str = "test";
/// The test people of a dataset that was given to validate on.
const VALIDATED: &str = "test, validated on";

pub struct Part {
    pub name: String,
    pub images: Images,
}

/// Which people a job is scored on.
#[derive(Clone, Copy, PartialEq)]
pub enum Scoring {
    /// Held out for the purpose, so the score may choose the best weights.
    Validation,
    /// The dataset's test people, who must choose nothing.
    Test,
}

/// The training parts, and then the queries and the gallery if there is a `scoring`.
#[derive(Default)]
pub struct Corpus {
    pub parts: Vec<Part>,
    pub scoring: Option<Scoring>,
    /// The training people of all sources, and the number among them of each training image's, in the parts' order.
    pub people: Vec<String>,
    pub labels: Vec<u32>,
    pub warnings: Vec<String>,
    trained: usize,
    saved: Vec<SavedSplit>,
}

pub fn index(path: &Path, watch: &Watch) -> Result<Dataset, Error> {
    watch.begin(format!("listing the images in {}", path.display()), 0);
    let mut dataset = Dataset::open(path).map_err(Error::refused)?;
    // A missing image is named when it is read, like any other that cannot be.
    dataset.report.missing = Default::default();
    tracing::info!("{}: {}", path.display(), dataset.layout);
    dataset.report.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    Ok(dataset)
}

/// The people of `dataset`, which is at `path`, divided as `settings` ask.
pub fn split(dataset: &data::Dataset, path: &Path, settings: &Settings) -> Result<data::Splits, Error> {
    dataset.split(&settings.split_options()).map_err(|cause| Error::refused(format!("{}: {cause}", path.display())))
}

/// A digest of the names of all people in `splits`, however they are divided.
fn fingerprint(split: &data::SavedSplit) -> String {
    let mut names: Vec<&String> = split.train.iter().chain(&split.validation).chain(&split.test).collect();
    names.sort();
    digest(names)
}

/// How `run` divided the dataset at `path`, now split as `fresh`, if it used it; and what its test people were for.
pub fn saved_split(run: &Provenance, path: &Path, fresh: &data::SavedSplit) -> Option<(data::SavedSplit, Scoring)> {
    let (fingerprint, path) = (fingerprint(fresh), path.canonicalize().ok()?);
    let list = |name| {
        let mut lists = run.validation.iter().filter(|saved| saved.fingerprint == fingerprint || saved.path == path);
        lists.find(|saved| saved.name == name).map(|saved| saved.samples.clone())
    };
    let (test, scoring) =
        list(VALIDATED).map(|test| (test, Scoring::Validation)).or(list(TESTED).map(|test| (test, Scoring::Test)))?;
    Some((
        data::SavedSplit { train: list(TRAINED)?, validation: list(HELD_OUT)?, test, protocol: fresh.protocol },
        scoring,
    ))
}

impl Corpus {
    /// Indexes and splits the recipe's data. The first source is the one that is scored, unless there is a `val`.
    pub fn open(settings: &Settings, watch: &Watch) -> Result<Self, Error> {
        let (mut corpus, mut scored) = (Self::default(), None);
        for (number, source) in settings.data.sources.iter().chain(&settings.data.val).enumerate() {
            let dataset = index(&source.path, watch)?;
            let splits = split(&dataset, &source.path, settings)?;
            corpus.warnings.extend(dataset.report.warnings());
            let lists = [&splits.saved.train, &splits.saved.validation, &splits.saved.test];
            let is_validated = number >= settings.data.sources.len();
            let names = [TRAINED, HELD_OUT, if is_validated { VALIDATED } else { TESTED }];
            corpus.saved.extend(names.into_iter().zip(lists).map(|(name, people)| SavedSplit {
                path: source.path.canonicalize().unwrap_or(source.path.clone()),
                fingerprint: fingerprint(&splits.saved),
                name: name.into(),
                samples: people.clone(),
            }));
            if is_validated {
                scored = Some((&source.path, [splits.query, splits.gallery], Scoring::Validation));
                continue;
            }
            let Splits { train, query, gallery, validation, .. } = splits;
            corpus.add_training(&source.path, train);
            scored.get_or_insert(match validation {
                Some(held_out) => (&source.path, [held_out.query, held_out.gallery], Scoring::Validation),
                None => (&source.path, [query, gallery], Scoring::Test),
            });
        }
        if corpus.trained == 0 {
            return Err(no_data());
        }
        if let Some((path, images, scoring)) = scored.filter(|_| settings.runtime.evaluate) {
            corpus.add_scored(path, images, scoring);
        }
        Ok(corpus)
    }

    pub fn add_training(&mut self, path: &Path, images: Images) {
        let (first, is_first) = (self.people.len() as u32, self.trained == 0);
        self.labels.extend(images.identities().iter().map(|identity| first + identity));
        // Two datasets give the same names to different people.
        let name = |name: &String| if is_first { name.clone() } else { format!("{}:{name}", self.trained + 1) };
        self.people.extend(images.identity_names().iter().map(name).collect::<Vec<_>>());
        self.parts.push(Part { name: format!("the training images of {}", path.display()), images });
        self.trained += 1;
    }

    pub fn add_scored(&mut self, path: &Path, images: [Images; 2], scoring: Scoring) {
        let kind = if scoring == Scoring::Test { "test" } else { "validation" };
        let names = ["queries", "gallery"].map(|role| format!("the {kind} {role} of {}", path.display()));
        self.parts.extend(names.into_iter().zip(images).map(|(name, images)| Part { name, images }));
        self.scoring = Some(scoring);
    }

    pub fn training(&self) -> &[Part] {
        &self.parts[..self.trained]
    }

    /// The places among the parts of the queries and of the gallery.
    pub fn scored(&self) -> Option<[usize; 2]> {
        self.scoring.map(|_| [self.trained, self.trained + 1])
    }

    /// The queries that have a true match, or why nothing can be scored.
    pub fn countable_queries(&self) -> Result<usize, String> {
        let Some([query, gallery]) = self.scored() else { return Ok(0) };
        count_queries(&self.parts[query].images, &self.parts[gallery].images)
            .map_err(|cause| format!("{cause}. `--no-eval` trains without a score"))
    }

    /// The training image at this place of [`labels`](Self::labels).
    pub fn training_id(&self, mut index: usize) -> SampleId {
        let mut source = 0;
        while index >= self.parts[source].images.len() {
            (index, source) = (index - self.parts[source].images.len(), source + 1);
        }
        SampleId { source, index }
    }

    pub fn ids(&self, source: usize) -> impl Iterator<Item = SampleId> + use<> {
        (0..self.parts[source].images.len()).map(move |index| SampleId { source, index })
    }

    pub fn get(&self, id: SampleId) -> Sample<'_> {
        self.parts[id.source].images.get(id.index)
    }

    pub fn load(&self, id: SampleId) -> Result<Picture, PictureError> {
        self.get(id).load()
    }

    pub fn name(&self, id: SampleId) -> String {
        self.get(id).path().display().to_string()
    }

    pub fn sources(&self) -> Vec<Source> {
        self.parts.iter().map(|part| Source { name: part.name.clone(), samples: part.images.len() }).collect()
    }

    /// Objects if the `lost` images leave fewer than two people to tell apart.
    pub fn check_people_remain(&self, lost: &[SampleId]) -> Result<(), String> {
        let lost: BTreeSet<&SampleId> = lost.iter().collect();
        let mut left = (0..self.labels.len())
            .filter(|index| !lost.contains(&self.training_id(*index)))
            .map(|index| self.labels[index]);
        match left.next().is_some_and(|first| left.any(|other| other != first)) {
            true => Ok(()),
            false => Err("fewer than two people have a training image that can be read. Mend the images".into()),
        }
    }

    pub fn provenance(&self, weights: Option<String>) -> Provenance {
        let images = self.training().iter().flat_map(|part| part.images.iter().map(|sample| sample.name));
        let tested = self.saved.iter().flat_map(|saved| saved.samples.iter().map(String::as_str));
        Provenance {
            fingerprint: digest(images.chain(tested)),
            labels: digest(self.labels.iter().map(|label| label.to_le_bytes())),
            weights,
            validation: self.saved.clone(),
        }
    }
}
