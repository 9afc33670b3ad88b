//! A job's datasets, with their classes in one list and their splits chosen.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Once;

use surefoot_data::Object;
use surefoot_data::detection::{Dataset, Format, OpenOptions, Split};
use surefoot_data::picture::{Picture, PictureError};
use surefoot_train::{SampleId, Source};

use super::settings::{DataSettings, Settings};
use super::splits;
use crate::provenance::{Provenance, SavedSplit, digest};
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
    saved: Vec<SavedSplit>,
}

/// Indexes the dataset at `path`, and logs what was mended.
///
/// YOLO labels that come without names take those of `classes`, by index.
pub fn index(path: &Path, data: &DataSettings, classes: &[String], watch: &Watch) -> Result<Dataset, Error> {
    watch.begin(format!("reading the labels in {}", path.display()), 0);
    let options = OpenOptions { classes: Vec::new(), missing_labels: data.missing_labels, exif: data.exif };
    let mut dataset = Dataset::open(path, &options).map_err(Error::refused)?;
    let is_index = |(index, name): (usize, &String)| *name == index.to_string() && !classes.contains(name);
    if dataset.format == Format::Yolo && dataset.classes.iter().enumerate().all(is_index) {
        dataset.classes.iter_mut().zip(classes).for_each(|(index, name)| index.clone_from(name));
    }
    tracing::info!("{}: {}, {} classes, {}", path.display(), dataset.format, dataset.classes.len(), dataset.report);
    watch.check_stop()?;
    Ok(dataset)
}

impl Corpus {
    pub fn of(classes: Vec<String>, parts: Vec<Part>) -> Self {
        Self { classes, parts, ..Self::default() }
    }

    /// Indexes the recipe's datasets. Each is also returned, for whoever wants its other splits.
    pub fn open(settings: &Settings, watch: &Watch) -> Result<(Self, Vec<Dataset>), Error> {
        let data = &settings.data;
        if data.sources.is_empty() {
            return Err(crate::family::no_data());
        }
        let datasets: Vec<Dataset> = data
            .sources
            .iter()
            .chain(&data.val)
            .map(|source| index(&source.path, data, &settings.model.classes, watch))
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
            let (train, val) = splits::divide(splits::choose(dataset, source, &splits::TRAINED)?, dataset, settings);
            let draws = ((train.len() as f64 * source.weight.unwrap_or(1.0)).round() as usize).max(1);
            corpus.parts.push(Part { draws, ..Part::new(&source.path, dataset, train, &corpus.classes)? });
            val.map_or(Ok(()), |val| corpus.add_validation(&source.path, dataset, val))?;
        }
        for (source, dataset) in data.val.iter().zip(validation) {
            corpus.add_validation(&source.path, dataset, splits::choose(dataset, source, &splits::SCORED)?.clone())?;
        }
        corpus.warn_of_overlap();
        if corpus.training().all(|(_, part)| part.countable().next().is_none()) {
            return Err(Error::refused(
                "no training image has a box. Check that the labels are where the layout expects them",
            ));
        }
        Ok((corpus, datasets))
    }

    fn add_validation(&mut self, path: &Path, dataset: &Dataset, split: Split) -> Result<(), Error> {
        self.saved.push(splits::save(path, dataset, &split));
        self.parts.push(Part::new(path, dataset, split, &self.classes)?);
        Ok(())
    }

    /// One dataset's splits are kept apart, but what a user names as validation data is taken as it is.
    fn warn_of_overlap(&self) {
        let paths = |(_, part): (usize, &Part)| part.split.iter().map(|record| record.path()).collect::<Vec<_>>();
        let validated: HashSet<_> = self.validation().flat_map(paths).collect();
        let shared = self
            .training()
            .flat_map(|(_, part)| part.split.iter())
            .filter(|record| validated.contains(&record.path()))
            .count();
        if shared > 0 {
            tracing::warn!("{shared} validation images are trained on too, so the scores will flatter the model");
        }
    }

    /// Fails if there is validation data, and nothing in it to find.
    pub fn check_scorable(&self) -> Result<(), String> {
        let names: Vec<&str> = self.validation().map(|(_, part)| part.name.as_str()).collect();
        if names.is_empty() || self.validation().any(|(_, part)| part.countable().next().is_some()) {
            return Ok(());
        }
        Err(format!(
            "there is no box to score against in {}. Choose data with labels, or train with --no-eval",
            names.join(" or ")
        ))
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

    pub fn provenance(&self, weights: Option<String>) -> Provenance {
        let samples =
            self.parts.iter().flat_map(|part| [""].into_iter().chain(part.split.iter().map(|record| record.name)));
        let label =
            |Object { rect, class, .. }| [rect.x1, rect.y1, rect.x2, rect.y2, class as f32].map(f32::to_le_bytes);
        Provenance {
            fingerprint: digest(self.classes.iter().map(String::as_str).chain(samples)),
            labels: digest(self.parts.iter().flat_map(Part::countable).flat_map(label)),
            weights,
            validation: self.saved.clone(),
        }
    }
}
