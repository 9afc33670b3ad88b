//! A job's datasets, with their classes in one list and their splits chosen.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Once;

use surefoot_data::Object;
use surefoot_data::detection::{Dataset, OpenOptions, Split};
use surefoot_data::picture::{Picture, PictureError};
use surefoot_train::{SampleId, Source};
use xxhash_rust::xxh3::Xxh3;

use super::settings::{DataSettings, DataSource, Settings};
use crate::runs::SavedSplit;
use crate::{Error, Watch};

/// One split of one dataset.
pub struct Part {
    /// For messages.
    pub name: String,
    pub split: Split,
    /// The job's class for each of the dataset's. Those that it lacks have no objects here.
    classes: Vec<u32>,
    /// Its draws in an epoch. A part without any is for validation.
    pub draws: usize,
}

impl Part {
    /// Takes `split` of the `dataset` at `path`, whose objects must all be of the job's `classes`.
    pub fn new(path: &Path, dataset: &Dataset, split: Split, classes: &[String]) -> Result<Self, Error> {
        let name = format!("the {} split of {}", split.name(), path.display());
        let known: Vec<_> = dataset.classes.iter().map(|name| classes.iter().position(|class| class == name)).collect();
        for record in split.iter() {
            if let Some(object) = record.objects.iter().find(|object| known[object.class as usize].is_none()) {
                return Err(Error::Refused(format!(
                    "{} is labelled with the class `{}`, and the model's classes are {:.300}. Rename the class in the labels, or train with it",
                    record.path().display(),
                    dataset.classes[object.class as usize],
                    classes.join(", ")
                )));
            }
        }
        Ok(Self {
            name,
            split,
            classes: known.into_iter().map(|class| class.map_or(u32::MAX, |class| class as u32)).collect(),
            draws: 0,
        })
    }

    /// `objects` of this part, with the job's classes.
    pub fn relabel<'a>(&'a self, objects: &'a [Object]) -> impl Iterator<Item = Object> + 'a {
        objects.iter().map(|object| Object { class: self.classes[object.class as usize], ..*object })
    }

    /// The objects that are learnt from and counted: all but crowds.
    pub fn countable(&self) -> impl Iterator<Item = Object> {
        self.relabel(self.split.objects()).filter(|object| !object.crowd)
    }
}

/// Everything that a job reads. A [`SampleId`] counts into `parts`.
#[derive(Default)]
pub struct Corpus {
    pub classes: Vec<String>,
    pub category_ids: Option<Vec<i64>>,
    pub parts: Vec<Part>,
    /// The names of the samples that were held out of training splits.
    held_out: Vec<String>,
}

/// Indexes the dataset at `path`, and logs what was mended.
pub fn index(path: &Path, data: &DataSettings, watch: &Watch) -> Result<Dataset, Error> {
    watch.begin(format!("reading the labels in {}", path.display()), 0);
    let options = OpenOptions { classes: Vec::new(), missing_labels: data.missing_labels, exif: data.exif };
    let dataset = Dataset::open(path, &options).map_err(Error::refused)?;
    tracing::info!("{}: {}, {} classes, {}", path.display(), dataset.format, dataset.classes.len(), dataset.report);
    watch.check_stop()?;
    Ok(dataset)
}

/// The split that was asked for, or else the first of the `usual` ones that the dataset has.
pub fn choose<'a>(dataset: &'a Dataset, source: &DataSource, usual: &[&str]) -> Result<&'a Split, Error> {
    let wanted = source.split.as_deref().map_or(usual.to_vec(), |name| vec![name]);
    wanted.iter().find_map(|name| dataset.split(name)).ok_or_else(|| {
        let names: Vec<&str> = dataset.splits.iter().map(Split::name).collect();
        Error::Refused(format!(
            "{} has no split `{}`; name one of its own: {}",
            source.path.display(),
            wanted[0],
            names.join(", ")
        ))
    })
}

/// The splits that are trained on unless one is named, in order of preference.
pub const TRAINED_SPLITS: [&str; 3] = ["train", "trainval", "all"];
/// The splits that are scored unless one is named, in order of preference.
pub const SCORED_SPLITS: [&str; 3] = ["val", "test", "all"];

impl Corpus {
    pub fn of(classes: Vec<String>, parts: Vec<Part>) -> Self {
        Self { classes, parts, ..Self::default() }
    }

    /// Indexes the recipe's datasets. Each is also returned, for whoever wants its other splits.
    pub fn open(settings: &Settings, watch: &Watch) -> Result<(Self, Vec<Dataset>), Error> {
        let data = &settings.data;
        if data.sources.is_empty() {
            return Err(Error::refused(
                "there is no data; give a dataset's folder, or list `data.sources` in the recipe",
            ));
        }
        let datasets: Vec<Dataset> = data
            .sources
            .iter()
            .chain(&data.val)
            .map(|source| index(&source.path, data, watch))
            .collect::<Result<_, _>>()?;
        let (training, validation) = datasets.split_at(data.sources.len());
        let mut corpus = Self::of(settings.model.classes.clone(), Vec::new());
        if corpus.classes.is_empty() {
            let mut seen = HashSet::new();
            corpus.classes = training
                .iter()
                .flat_map(|dataset| &dataset.classes)
                .filter(|name| seen.insert(*name))
                .cloned()
                .collect();
        }
        corpus.category_ids = training
            .iter()
            .find(|dataset| dataset.classes == corpus.classes)
            .and_then(|dataset| dataset.category_ids.clone());

        for (source, dataset) in data.sources.iter().zip(training) {
            let (train, val) = corpus.divide(choose(dataset, source, &TRAINED_SPLITS)?, dataset, settings);
            let draws = ((train.len() as f64 * source.weight.unwrap_or(1.0)).round() as usize).max(1);
            corpus.parts.push(Part { draws, ..Part::new(&source.path, dataset, train, &corpus.classes)? });
            corpus.parts.extend(val.map(|val| Part::new(&source.path, dataset, val, &corpus.classes)).transpose()?);
        }
        for (source, dataset) in data.val.iter().zip(validation) {
            corpus.parts.push(Part::new(
                &source.path,
                dataset,
                choose(dataset, source, &SCORED_SPLITS)?.clone(),
                &corpus.classes,
            )?);
        }
        if corpus.training().all(|(_, part)| part.countable().next().is_none()) {
            return Err(Error::refused(
                "no training image has a box. Check that the labels are where the layout expects them",
            ));
        }
        Ok((corpus, datasets))
    }

    /// What to train on and what to validate on, so that no image is in both.
    fn divide(&mut self, train: &Split, dataset: &Dataset, settings: &Settings) -> (Split, Option<Split>) {
        if !settings.data.val.is_empty() {
            return (train.clone(), None);
        }
        if let Some(val) = dataset.split("val") {
            let trained: HashSet<&str> = train.iter().map(|record| record.name).collect();
            let unseen: Vec<usize> = (0..val.len()).filter(|index| !trained.contains(val.get(*index).name)).collect();
            if unseen.len() < val.len() {
                tracing::warn!(
                    "{} images of the val split are trained on, and so are not validated on",
                    val.len() - unseen.len()
                );
            }
            if !unseen.is_empty() {
                return (train.clone(), Some(val.subset(val.name(), &unseen)));
            }
        }
        let (kept, held_out) = train.partition(settings.train.seed, settings.data.held_out);
        if held_out.objects().iter().all(|object| object.crowd) || kept.objects().is_empty() {
            return (train.clone(), None);
        }
        tracing::info!("holding out {} of {} images for validation", held_out.len(), train.len());
        self.held_out.extend(held_out.iter().map(|record| record.name.to_owned()));
        (kept, Some(held_out))
    }

    pub fn training(&self) -> impl Iterator<Item = (usize, &Part)> {
        self.parts.iter().enumerate().filter(|(_, part)| part.draws > 0)
    }

    pub fn validation(&self) -> impl Iterator<Item = (usize, &Part)> {
        self.parts.iter().enumerate().filter(|(_, part)| part.draws == 0)
    }

    pub fn sources(&self) -> Vec<Source> {
        self.parts.iter().map(|part| Source { name: part.name.clone(), samples: part.split.len() }).collect()
    }

    pub fn name(&self, id: SampleId) -> String {
        self.parts[id.source].split.get(id.index).path().display().to_string()
    }

    /// The labels of a sample, without opening its image.
    pub fn objects(&self, id: SampleId) -> impl Iterator<Item = Object> {
        let part = &self.parts[id.source];
        part.relabel(part.split.get(id.index).objects)
    }

    pub fn load(&self, id: SampleId) -> Result<(Picture, Vec<Object>), PictureError> {
        static EXIF_WARNING: Once = Once::new();
        let part = &self.parts[id.source];
        let record = part.split.get(id.index);
        let (picture, objects) = record.load()?;
        if !EXIF_WARNING.is_completed() && record.overrides_exif_setting().unwrap_or(false) {
            EXIF_WARNING.call_once(|| {
                tracing::warn!("the labels of {} fit it only against the `data.exif` setting; if that is so for all, change the setting", self.name(id));
            });
        }
        Ok((picture, part.relabel(&objects).collect()))
    }

    /// Fails if the `lost` samples hold every training box of some class.
    pub fn check_classes_remain(&self, lost: &[SampleId]) -> Result<(), String> {
        let mut counts = vec![(0, 0); self.classes.len()];
        for object in self.training().flat_map(|(_, part)| part.countable()) {
            counts[object.class as usize].0 += 1;
        }
        for id in lost.iter().filter(|id| self.parts[id.source].draws > 0) {
            for object in self.objects(*id).filter(|object| !object.crowd) {
                let (all, gone) = &mut counts[object.class as usize];
                *gone += 1;
                if gone == all {
                    let (class, sample) = (&self.classes[object.class as usize], self.name(*id));
                    return Err(format!(
                        "every training image of the class `{class}` is lost, such as {sample}. Mend them, or remove the class"
                    ));
                }
            }
        }
        Ok(())
    }

    pub fn saved_split(&self) -> SavedSplit {
        let mut hash = Xxh3::new();
        let samples =
            self.parts.iter().flat_map(|part| [""].into_iter().chain(part.split.iter().map(|record| record.name)));
        for name in self.classes.iter().map(String::as_str).chain(samples) {
            hash.update(name.as_bytes());
            hash.update(&[0]);
        }
        SavedSplit { fingerprint: format!("{:016x}", hash.digest()), held_out: self.held_out.clone() }
    }
}
