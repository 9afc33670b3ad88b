//! The frames of a job, labelled or not: those it trains on, and those that it is scored on.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use surefoot_data::lidar::{DataError, Dataset, Frames, Options, Preset, Sweep};
use surefoot_train::{Readers, SampleId, Source};

use super::{Settings, TrunkSettings};
use crate::draws::Draws;
use crate::family::{DataSource, no_data};
use crate::files::{cloud_cache, read_each, reason};
use crate::provenance::{Provenance, SavedSplit, digest, sample_digest};
use crate::runs::{run_of, saved_recipe};
use crate::{Error, Watch};

/// The most training frames that are read before the first step: to find a grid, or only to check the units.
const MEASURED: usize = 32;
const GLANCED: usize = 4;

/// Some frames of one dataset.
pub struct Part {
    pub path: PathBuf,
    pub split: String,
    pub dataset: Arc<Dataset>,
    pub frames: Frames,
}

/// A few frames from all over a source.
struct Glance {
    sweeps: Vec<Sweep>,
    lost: Vec<(SampleId, String)>,
}

impl Glance {
    fn has_points(&self) -> bool {
        self.sweeps.iter().any(|sweep| !sweep.points.is_empty())
    }
}

/// The training parts, and then those that are scored.
#[derive(Default)]
pub struct Corpus {
    pub parts: Vec<Part>,
    pub draws: Draws,
}

pub fn index(path: &Path, options: Options, watch: &Watch) -> Result<Arc<Dataset>, Error> {
    watch.begin(format!("listing the frames in {}", path.display()), 0);
    let dataset = Dataset::open(path, &Options { cache: cloud_cache(), ..options }).map_err(Error::refused)?;
    tracing::info!("{}: {}", path.display(), dataset.layout);
    Ok(Arc::new(dataset))
}

/// The split of a dataset that was given to be scored: the one that is `named`, or else its own `val`, or else all.
pub fn scored_split<'a>(dataset: &Dataset, named: Option<&'a str>) -> &'a str {
    named.unwrap_or(if dataset.has_own_split("val") { "val" } else { "all" })
}

/// The frames of `data` to score `model` on, which `take` gives for a split's name.
///
/// A run deals the frames as it did in training, and on its own dataset has its own validation frames by default.
pub fn to_score(
    model: &Path,
    data: &Path,
    split: Option<&str>,
    mut options: Options,
    watch: &Watch,
    take: fn(&Path, &Arc<Dataset>, &str) -> Result<Part, Error>,
) -> Result<Part, Error> {
    if let Some(trained) = saved_recipe(run_of(model))?.map(|recipe| recipe.common()).transpose()? {
        let held_out = if trained.data.val.is_empty() { trained.data.held_out } else { 0.0 };
        (options.seed, options.held_out) = (trained.train.seed, held_out);
    }
    let (dataset, run) = (index(data, options, watch)?, Provenance::of(run_of(model))?.unwrap_or_default());
    let here = |saved: &SavedSplit| take(data, &dataset, &saved.name).ok().map(|part| part.among(saved));
    let is_same = |saved: &SavedSplit, part: &Part| {
        data.canonicalize().is_ok_and(|path| path == saved.path)
            || !dataset.has_own_split("val") && part.fingerprint() == saved.fingerprint
    };
    let mut own = run.validation.iter().filter(|_| split.is_none()).filter_map(|saved| Some((saved, here(saved)?)));
    match own.find(|(saved, part)| is_same(saved, part)) {
        Some((saved, part)) => saved.announce(part.frames.len()).map(|()| part),
        None => take(data, &dataset, scored_split(&dataset, split)),
    }
}

impl Part {
    pub fn new(
        path: &Path,
        dataset: &Arc<Dataset>,
        split: &str,
        frames: Result<Frames, DataError>,
    ) -> Result<Self, Error> {
        Ok(Self {
            path: path.to_owned(),
            split: split.to_owned(),
            dataset: dataset.clone(),
            frames: frames.map_err(Error::refused)?,
        })
    }

    pub fn labelled(path: &Path, dataset: &Arc<Dataset>, split: &str) -> Result<Self, Error> {
        Self::new(path, dataset, split, dataset.labelled(split))
    }

    /// What a frame is called wherever its dataset lies.
    pub fn key(&self, frame: usize) -> String {
        format!("{}/{}", self.frames.sequence(frame), self.frames.name(frame))
    }

    /// What tells its frames from others, wherever they lie.
    fn fingerprint(&self) -> String {
        let frames = || 0..self.frames.len();
        sample_digest(
            frames().map(|frame| self.key(frame)),
            frames().next().map(|frame| self.frames.path(frame)).as_deref(),
        )
    }

    /// Those of its frames that a run has `saved`.
    fn among(self, saved: &SavedSplit) -> Self {
        let keys: BTreeSet<&String> = saved.samples.iter().collect();
        let frames = self.frames.subset((0..self.frames.len()).filter(|frame| keys.contains(&self.key(*frame))));
        Self { frames, ..self }
    }

    /// Its frames' files, by paths that do not depend on how the dataset's was spelt.
    fn files(&self) -> impl Iterator<Item = PathBuf> {
        // A folder has thousands of frames in a row, and the file system is asked once for them.
        let (mut spelt, mut real) = (PathBuf::new(), PathBuf::new());
        (0..self.frames.len()).map(move |frame| {
            let file = self.frames.path(frame);
            if let Some(folder) = file.parent().filter(|folder| *folder != spelt) {
                (spelt, real) = (folder.to_owned(), folder.canonicalize().unwrap_or(folder.to_owned()));
            }
            real.join(file.file_name().unwrap_or_default())
        })
    }
}

impl Corpus {
    /// Indexes and splits a detector's data. The first source decides classes that are not given.
    pub fn labelled(settings: &Settings, watch: &Watch) -> Result<Self, Error> {
        let (data, mut corpus, mut scored) = (&settings.data, Self::default(), Vec::new());
        let held_out = if data.val.is_empty() && data.scored == "val" { data.held_out } else { 0.0 };
        let mut options = Options { classes: data.classes.clone(), seed: settings.train.seed, held_out, cache: None };
        for DataSource { path, split, weight, .. } in &data.sources {
            let dataset = index(path, options.clone(), watch)?;
            options.classes = dataset.classes().to_vec();
            corpus.add_training(Part::labelled(path, &dataset, split.as_deref().unwrap_or("train"))?, *weight)?;
            let has_any = data.scored != "val" || held_out > 0.0 || dataset.has_own_split("val");
            if settings.runtime.evaluate && data.val.is_empty() && has_any {
                scored.push(Part::labelled(path, &dataset, &data.scored)?);
            }
        }
        for DataSource { path, split, .. } in data.val.iter().filter(|_| settings.runtime.evaluate) {
            let dataset = index(path, options.clone(), watch)?;
            scored.push(Part::labelled(path, &dataset, scored_split(&dataset, split.as_deref()))?);
        }
        corpus.with_scored(scored)
    }

    pub fn add_training(&mut self, part: Part, weight: Option<f64>) -> Result<(), Error> {
        if part.frames.is_empty() {
            return Err(Error::Refused(format!(
                "the split `{}` of {} has no frame; choose another",
                part.split,
                part.path.display()
            )));
        }
        self.draws.add(part.frames.len(), weight);
        self.parts.push(part);
        Ok(())
    }

    pub fn with_scored(mut self, scored: Vec<Part>) -> Result<Self, Error> {
        if self.parts.is_empty() {
            return Err(no_data());
        }
        self.parts.extend(scored.into_iter().filter(|part| !part.frames.is_empty()));
        self.sources().iter().for_each(|source| tracing::info!("{}: {}", source.name, source.samples));
        self.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(self)
    }

    pub fn warnings(&self) -> Vec<String> {
        BTreeSet::from_iter(self.parts.iter().flat_map(|part| part.frames.warnings())).into_iter().cloned().collect()
    }

    /// The settings that suit the first source, from as few of its clouds as `trunk` leaves questions for.
    pub fn preset(self: &Arc<Self>, trunk: &TrunkSettings, readers: &Readers) -> Result<Preset, Error> {
        let Part { dataset, frames, .. } = &self.parts[0];
        let is_measured =
            Preset::published(dataset.layout).is_none() && trunk.open().iter().any(|(_, is_open)| *is_open);
        let mut glance = self.glance(0, if is_measured { MEASURED } else { GLANCED }, readers)?;
        if !is_measured && !glance.has_points() {
            glance = self.glance(0, MEASURED, readers)?;
        }
        if let Some((id, reason)) = glance.lost.first().filter(|_| !glance.has_points()) {
            let name = self.name(*id);
            return Err(Error::Refused(format!("no frame that was tried can be read, such as {name}: {reason}")));
        }
        let preset = dataset.preset(frames, glance.sweeps).map_err(Error::refused)?;
        (1..self.parts.len()).try_for_each(|source| self.check_sense(source, readers)).map(|()| preset)
    }

    /// Refuses a source that is in the wrong units or frame of reference.
    pub fn check_sense(self: &Arc<Self>, source: usize, readers: &Readers) -> Result<(), Error> {
        match self.glance(source, GLANCED, readers)? {
            glance if glance.has_points() => {
                self.parts[source].frames.check_sense(glance.sweeps).map_err(Error::refused)
            }
            _ => Ok(()),
        }
    }

    fn glance(self: &Arc<Self>, source: usize, count: usize, readers: &Readers) -> Result<Glance, Error> {
        let step = self.parts[source].frames.len().div_ceil(count).max(1);
        let (ids, own, mut sweeps): (Vec<_>, _, _) =
            (self.ids(source..source + 1).step_by(step).collect(), self.clone(), Vec::new());
        let readers = readers.clone().on_all_cores();
        let lost = read_each(
            &ids,
            move |id| own.load(id),
            &readers,
            "measuring the frames",
            |_, sweep| {
                sweeps.push(sweep);
                Ok(Ok(()))
            },
        )?;
        Ok(Glance { sweeps, lost })
    }

    /// Whether the scored frames may choose the best weights. It says why if they may not.
    pub fn validates(&self) -> bool {
        let (trained, scored) = self.parts.split_at(self.draws.sources());
        let files: HashSet<PathBuf> = scored.iter().flat_map(Part::files).collect();
        if !files.is_empty() && trained.iter().flat_map(Part::files).any(|file| files.contains(&file)) {
            tracing::warn!(
                "frames that are trained on are scored too, so the scores show only the fit, and the best weights are the last"
            );
            false
        } else if scored.iter().any(|part| part.split.eq_ignore_ascii_case("test")) {
            tracing::info!("the test frames are scored and choose nothing, so the best weights are the last");
            false
        } else {
            true
        }
    }

    pub fn ids(&self, sources: Range<usize>) -> impl Iterator<Item = SampleId> {
        sources.flat_map(|source| (0..self.parts[source].frames.len()).map(move |index| SampleId { source, index }))
    }

    pub fn scored(&self) -> Vec<SampleId> {
        self.ids(self.draws.sources()..self.parts.len()).collect()
    }

    pub fn load(&self, id: SampleId) -> Result<Sweep, String> {
        let frames = &self.parts[id.source].frames;
        frames.load(id.index).map_err(|cause| reason(&frames.path(id.index), cause))
    }

    pub fn name(&self, id: SampleId) -> String {
        self.parts[id.source].frames.path(id.index).display().to_string()
    }

    pub fn sources(&self) -> Vec<Source> {
        let trained = &self.parts[..self.draws.sources()];
        let source = |(place, part): (usize, &Part)| {
            let is_rest = place >= trained.len()
                && trained.iter().any(|other| (&other.path, &other.split) == (&part.path, &part.split));
            let split = if is_rest { "scored" } else { &part.split };
            Source { name: format!("the {split} frames of {}", part.path.display()), samples: part.frames.len() }
        };
        self.parts.iter().enumerate().map(source).collect()
    }

    pub fn heap_bytes(&self) -> usize {
        self.parts.iter().map(|part| part.frames.heap_bytes()).sum()
    }

    /// The scored frames are not in its fingerprint, since a run may be resumed without evaluating.
    pub fn provenance(&self, classes: &[String], weights: Option<String>) -> Provenance {
        let (trained, key) = (|| self.ids(0..self.draws.sources()), |id: SampleId| self.parts[id.source].key(id.index));
        let objects = trained().flat_map(|id| self.parts[id.source].frames.objects(id.index));
        let saved = |source: usize| {
            let part = &self.parts[source];
            SavedSplit::new(
                &part.path,
                part.fingerprint(),
                &part.split,
                self.ids(source..source + 1).map(key).collect(),
            )
        };
        Provenance {
            fingerprint: digest(trained().map(key).chain(classes.iter().cloned())),
            labels: digest(objects.map(|object| format!("{object:?}"))),
            weights,
            validation: (self.draws.sources()..self.parts.len()).map(saved).collect(),
        }
    }
}
