//! The scenes of a job: those it trains on, and those that it is scored on.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use surefoot_data::segment::{Class, DataError, Dataset, LabelScheme, Loaded, Options, Scene};
use surefoot_train::{SampleId, Source};

use super::Settings;
use crate::draws::Draws;
use crate::family::{DataSource, no_data};
use crate::files::{cloud_cache, reason};
use crate::provenance::{Provenance, SavedSplit, digest, sample_digest};
use crate::{Error, Watch};

/// Some scenes of one dataset.
pub struct Part {
    pub path: PathBuf,
    pub split: String,
    pub dataset: Arc<Dataset>,
    pub scenes: Vec<usize>,
}

/// The training parts, and then those that are scored.
#[derive(Default)]
pub struct Corpus {
    pub parts: Vec<Part>,
    pub draws: Draws,
    /// Whether the scored scenes are a dataset's test scenes, which must choose nothing.
    pub is_tested: bool,
}

pub fn index(path: &Path, labels: &LabelScheme, watch: &Watch) -> Result<Dataset, Error> {
    watch.begin(format!("listing the clouds in {}", path.display()), 0);
    let dataset =
        Dataset::open(path, &Options { labels: labels.clone(), cache: cloud_cache() }).map_err(Error::refused)?;
    tracing::info!("{}: {}, {} scenes", path.display(), dataset.layout, dataset.scenes().len());
    dataset.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    Ok(dataset)
}

pub fn refusal(path: &Path) -> impl Fn(DataError) -> Error {
    move |cause| Error::Refused(format!("{}: {cause}", path.display()))
}

/// Refuses a `dataset` whose classes are not the `wanted` ones.
pub fn check_classes(path: &Path, dataset: &Dataset, wanted: &[Class]) -> Result<(), Error> {
    let names = |classes: &[Class]| classes.iter().map(|class| class.name.as_str()).collect::<Vec<_>>().join(", ");
    match dataset.classes() == wanted {
        true => Ok(()),
        false => Err(Error::Refused(format!(
            "{} has the classes {:.200}, and the model {:.200}. Give data with the model's classes, or map your own files to them in `data.labels`",
            path.display(),
            names(dataset.classes()),
            names(wanted)
        ))),
    }
}

/// What tells it from another, wherever it lies.
pub fn fingerprint(dataset: &Dataset) -> String {
    sample_digest(dataset.scenes().iter().map(|scene| &scene.name), dataset.scenes().first().map(Scene::path))
}

/// A split's name, and its places among a dataset's scenes.
type Split = (String, Vec<usize>);

/// The scenes that are scored when none are named: the dataset's own `val`, or else its `test`, or else all.
pub fn usual_scored(dataset: &Dataset) -> Result<Split, DataError> {
    let named = |name: &str| dataset.select(name).map(|scenes| (name.to_owned(), scenes));
    named("val").or_else(|_| named("test")).or_else(|_| named("all"))
}

/// The scenes of `source` to train on, and those of the first other split that shares none with them.
fn divide(dataset: &Dataset, source: &DataSource, settings: &Settings) -> Result<[Option<Split>; 2], DataError> {
    let share = if settings.data.val.is_empty() { settings.data.held_out } else { 0.0 };
    let mut splits = dataset.split(settings.train.seed, share, settings.data.own_split)?;
    if let Some(name) = &source.split {
        splits[0] = (name.clone(), dataset.select(name)?);
    }
    let trained: HashSet<usize> = splits[0].1.iter().copied().collect();
    splits[1..].iter_mut().for_each(|(_, scenes)| scenes.retain(|scene| !trained.contains(scene)));
    let mut splits = splits.into_iter().filter(|(_, scenes)| !scenes.is_empty());
    Ok([splits.next(), splits.next()])
}

impl Corpus {
    /// Indexes and splits the recipe's data. The first source's training scenes decide classes that are not given.
    pub fn open(settings: &Settings, watch: &Watch) -> Result<Self, Error> {
        let (mut corpus, mut scored, mut labels) = (Self::default(), Vec::new(), settings.data.labels.clone());
        for source in &settings.data.sources {
            let (path, mut dataset) = (&source.path, index(&source.path, &labels, watch)?);
            let [trained, other] = divide(&dataset, source, settings).map_err(refusal(path))?;
            watch.begin("finding the classes", 0);
            trained.iter().try_for_each(|(_, scenes)| dataset.discover_classes(scenes)).map_err(Error::refused)?;
            labels = dataset.scheme().clone();
            let dataset = Arc::new(dataset);
            let part = |(split, scenes)| Part { path: path.clone(), split, dataset: dataset.clone(), scenes };
            trained.iter().for_each(|(_, scenes)| corpus.draws.add(scenes.len(), source.weight));
            corpus.parts.extend(trained.map(part));
            scored.extend(other.map(part).filter(|_| settings.data.val.is_empty()));
        }
        if corpus.parts.is_empty() {
            return Err(no_data());
        }

        for DataSource { path, split, .. } in &settings.data.val {
            let dataset = index(path, &labels, watch)?;
            let chosen =
                split.as_ref().map_or_else(|| usual_scored(&dataset), |name| Ok((name.clone(), dataset.select(name)?)));
            let (split, scenes) = chosen.map_err(refusal(path))?;
            scored.push(Part { path: path.clone(), split, dataset: Arc::new(dataset), scenes });
        }
        corpus.is_tested = scored.iter().any(|part| part.split.eq_ignore_ascii_case("test"));
        corpus.parts.extend(scored.into_iter().filter(|_| settings.runtime.evaluate));
        corpus.parts.iter().try_for_each(|part| check_classes(&part.path, &part.dataset, corpus.classes()))?;
        corpus.check_unseen()?;
        Ok(corpus)
    }

    fn check_unseen(&self) -> Result<(), Error> {
        let file = |id: SampleId| self.scene(id).path().canonicalize().ok();
        let trained: HashSet<PathBuf> = self.ids(0..self.draws.sources()).into_iter().filter_map(file).collect();
        match self.scored().into_iter().find(|id| file(*id).is_some_and(|path| trained.contains(&path))) {
            Some(id) => Err(Error::Refused(format!(
                "{} would be both trained and validated on. Give other --val data, or name each source's `split`",
                self.name(id)
            ))),
            None => Ok(()),
        }
    }

    /// That of the first part, whose layout gives the presets.
    pub fn dataset(&self) -> &Dataset {
        &self.parts[0].dataset
    }

    pub fn classes(&self) -> &[Class] {
        self.dataset().classes()
    }

    pub fn ids(&self, sources: std::ops::Range<usize>) -> Vec<SampleId> {
        sources
            .flat_map(|source| (0..self.parts[source].scenes.len()).map(move |index| SampleId { source, index }))
            .collect()
    }

    pub fn scored(&self) -> Vec<SampleId> {
        self.ids(self.draws.sources()..self.parts.len())
    }

    fn scene(&self, id: SampleId) -> &Scene {
        &self.parts[id.source].dataset.scenes()[self.parts[id.source].scenes[id.index]]
    }

    pub fn load(&self, id: SampleId) -> Result<Loaded, String> {
        self.parts[id.source].dataset.load(self.scene(id)).map_err(|cause| reason(self.scene(id).path(), cause))
    }

    pub fn name(&self, id: SampleId) -> String {
        self.scene(id).path().display().to_string()
    }

    pub fn sources(&self) -> Vec<Source> {
        let source = |part: &Part| Source {
            name: format!("the {} scenes of {}", part.split, part.path.display()),
            samples: part.scenes.len(),
        };
        self.parts.iter().map(source).collect()
    }

    /// The scored scenes are not in its fingerprint, since a run may be resumed without evaluating.
    pub fn provenance(&self, weights: Option<String>) -> Provenance {
        let names = |sources| self.ids(sources).into_iter().map(|id| self.scene(id).name.clone());
        let saved = |source: usize| {
            let Part { path, split, dataset, .. } = &self.parts[source];
            SavedSplit::new(path, fingerprint(dataset), split, names(source..source + 1).collect())
        };
        let classes = self.classes().iter().map(|class| class.name.clone());
        Provenance {
            fingerprint: digest(names(0..self.draws.sources()).chain(classes)),
            labels: String::new(),
            weights,
            validation: (self.draws.sources()..self.parts.len()).map(saved).collect(),
        }
    }
}
