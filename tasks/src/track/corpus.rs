//! The videos of a job: those it trains on, and those that it is scored on.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use surefoot_data::track::{DataError, Dataset, Layout, Options, Sequence};
use surefoot_train::{SampleId, Source};

use super::Settings;
use crate::draws::Draws;
use crate::family::{DataSource, no_data};
use crate::files::reason;
use crate::provenance::{Provenance, SavedSplit, digest, sample_digest};
use crate::{Error, Watch};

/// A split's name, and its places among a dataset's sequences.
pub type Split = (String, Vec<usize>);

/// Some sequences of one dataset.
pub struct Part {
    pub path: PathBuf,
    pub split: String,
    pub dataset: Arc<Dataset>,
    pub sequences: Vec<usize>,
}

/// The training parts, and then those that are scored.
#[derive(Default)]
pub struct Corpus {
    pub parts: Vec<Part>,
    pub draws: Draws,
    /// Whether the scored videos are a dataset's test videos, which must choose nothing.
    pub is_tested: bool,
    /// What was left out or assumed.
    pub notes: Vec<String>,
}

pub fn index(DataSource { path, masks, .. }: &DataSource, watch: &Watch) -> Result<Dataset, Error> {
    watch.begin(format!("listing the videos in {}", path.display()), 0);
    let dataset = Dataset::open(path, &Options { masks: masks.clone() }).map_err(Error::refused)?;
    tracing::info!("{}: {}, {} sequences", path.display(), dataset.layout, dataset.sequences().len());
    dataset.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    Ok(dataset)
}

fn refusal(path: &Path) -> impl Fn(DataError) -> Error {
    move |cause| Error::Refused(format!("{}: {cause}", path.display()))
}

/// What tells it from another, wherever it lies.
pub fn fingerprint(dataset: &Dataset) -> String {
    let first = dataset.sequences().first().map(|sequence| sequence.frame_path(0));
    sample_digest(dataset.sequences().iter().map(|sequence| &sequence.name), first.as_deref())
}

/// The videos of the split that `source` names that can be scored: by default of its own `val`, or else `test`, or else all.
pub fn scored_split(dataset: &Dataset, source: &DataSource) -> Result<Split, Error> {
    let scored = |name: &str| {
        let mut places = dataset.select(name).map_err(refusal(&source.path))?;
        places.retain(|place| dataset.sequences()[*place].is_scored());
        Some((name.to_owned(), places)).filter(|(_, places)| !places.is_empty()).ok_or_else(|| {
            Error::Refused(format!(
                "{} has no video in `{name}` that is labelled beyond its first frame, so it cannot be scored. Give labelled videos, or track these with `predict`",
                source.path.display()
            ))
        })
    };
    source.split.as_deref().map_or_else(|| scored("val").or_else(|_| scored("test")).or_else(|_| scored("all")), scored)
}

/// The sequences of `source` to train on, and those of the first other split that shares no video with them.
fn divide(dataset: &Dataset, source: &DataSource, settings: &Settings) -> Result<(Split, Option<Split>), DataError> {
    let is_scored = settings.data.val.is_empty() && dataset.layout != Layout::Stills;
    let mut splits = dataset.split(
        settings.train.seed,
        if is_scored { settings.data.held_out } else { 0.0 },
        settings.data.own_split,
    )?;
    let mut trained = splits.remove(0);
    if let Some(name) = &source.split {
        trained = (name.clone(), dataset.select(name)?);
    }
    let origin = |place: &usize| dataset.sequences()[*place].origin();
    let seen: HashSet<PathBuf> = trained.1.iter().filter(|_| is_scored).map(origin).collect();
    splits.iter_mut().for_each(|(_, places)| places.retain(|place| is_scored && !seen.contains(&origin(place))));
    Ok((trained, splits.into_iter().find(|(_, places)| !places.is_empty())))
}

impl Corpus {
    /// Indexes and splits the recipe's data.
    pub fn open(settings: &Settings, watch: &Watch) -> Result<Self, Error> {
        let (mut corpus, mut scored) = (Self::default(), Vec::new());
        for source in &settings.data.sources {
            let dataset = Arc::new(index(source, watch)?);
            let (trained, other) = divide(&dataset, source, settings).map_err(refusal(&source.path))?;
            let part =
                |(split, sequences)| Part { path: source.path.clone(), split, dataset: dataset.clone(), sequences };
            corpus.add_trained(part(trained), settings)?;
            scored.extend(other.map(part));
        }
        if corpus.parts.is_empty() {
            return Err(no_data());
        }
        let weights = || settings.data.sources.iter().map(|source| source.weight.unwrap_or(1.0));
        let epoch = settings.data.epoch.or(corpus.parts.iter().map(|part| part.sequences.len() as u64).sum());
        for (part, weight) in corpus.parts.iter().zip(weights()) {
            let draws = epoch as f64 * weight / weights().sum::<f64>();
            corpus.draws.add(part.sequences.len(), Some(draws / part.sequences.len() as f64));
        }

        for source in &settings.data.val {
            let dataset = Arc::new(index(source, watch)?);
            let (split, sequences) = scored_split(&dataset, source)?;
            scored.push(Part { path: source.path.clone(), split, dataset, sequences });
        }
        corpus.is_tested = scored.iter().any(|part| part.split.eq_ignore_ascii_case("test"));
        corpus.parts.extend(scored.into_iter().filter(|_| settings.runtime.evaluate));
        corpus.check_unseen()?;
        corpus.notes.iter().for_each(|note| tracing::warn!("{note}"));
        Ok(corpus)
    }

    /// Adds the sequences of `part` that the model can learn from, and names the others.
    fn add_trained(&mut self, mut part: Part, settings: &Settings) -> Result<(), Error> {
        let (path, all, sampling) = (part.path.display(), part.dataset.sequences(), &settings.augment);
        let mut leave_out = |is_kept: &dyn Fn(&Sequence) -> bool, fault: &str, remedy: &str| {
            let names: Vec<&str> = part
                .sequences
                .extract_if(.., |place| !is_kept(&all[*place]))
                .map(|place| &all[place].name[..])
                .collect();
            if part.sequences.is_empty() {
                return Err(Error::Refused(format!(
                    "the {} sequences of {path} {fault}, so this model cannot train on them. {remedy}",
                    part.split
                )));
            }
            let note =
                || format!("{} sequences of {path} {fault}, and are left out: {:.600}", names.len(), names.join(", "));
            self.notes.extend((!names.is_empty()).then(note));
            Ok(())
        };
        if settings.model.makes_masks() {
            let remedy =
                "Name their folder as `masks` in `data.sources`, give this dataset as --val alone, or train dimp50";
            leave_out(&Sequence::has_masks, "have no masks", remedy)?;
        }
        let short = format!("show no object in over {} frames", 2 * (sampling.train_frames + sampling.test_frames));
        leave_out(
            &|sequence| sequence.is_trainable(sampling),
            &short,
            "Give longer videos, or lower `augment.train_frames` and `augment.test_frames`",
        )?;
        self.parts.push(part);
        Ok(())
    }

    fn check_unseen(&self) -> Result<(), Error> {
        let folder = |id: SampleId| {
            Some(self.sequence(id)).filter(|sequence| !sequence.is_still())?.origin().canonicalize().ok()
        };
        let trained: HashSet<PathBuf> = self.ids(0..self.draws.sources()).into_iter().filter_map(folder).collect();
        match self.scored().into_iter().find(|id| folder(*id).is_some_and(|path| trained.contains(&path))) {
            Some(id) => Err(Error::Refused(format!(
                "{} would be both trained and validated on. Give other --val data, or name each source's `split`",
                self.name(id)
            ))),
            None => Ok(()),
        }
    }

    /// One that trains on nothing.
    pub fn of(path: &Path, dataset: Dataset, (split, sequences): Split) -> Arc<Self> {
        let part = Part { path: path.to_owned(), split, dataset: Arc::new(dataset), sequences };
        Arc::new(Self { parts: vec![part], ..Self::default() })
    }

    pub fn ids(&self, sources: std::ops::Range<usize>) -> Vec<SampleId> {
        sources
            .flat_map(|source| (0..self.parts[source].sequences.len()).map(move |index| SampleId { source, index }))
            .collect()
    }

    pub fn scored(&self) -> Vec<SampleId> {
        self.ids(self.draws.sources()..self.parts.len())
    }

    pub fn sequence(&self, id: SampleId) -> &Sequence {
        &self.parts[id.source].dataset.sequences()[self.parts[id.source].sequences[id.index]]
    }

    pub fn name(&self, id: SampleId) -> String {
        self.sequence(id).origin().display().to_string()
    }

    /// What an error says of a sequence, whose name the caller gives itself.
    pub fn reason(&self, id: SampleId, cause: DataError) -> String {
        let (message, folder) = (cause.to_string(), self.sequence(id).origin());
        match message.strip_prefix(&*folder.join("").to_string_lossy()) {
            Some(within) => within.to_owned(),
            None if self.sequence(id).is_still() => reason(&folder, cause),
            None => message,
        }
    }

    pub fn sources(&self) -> Vec<Source> {
        let source = |part: &Part| Source {
            name: format!("the {} sequences of {}", part.split, part.path.display()),
            samples: part.sequences.len(),
        };
        self.parts.iter().map(source).collect()
    }

    /// The scored videos are not in its fingerprint, since a run may be resumed without evaluating.
    pub fn provenance(&self, weights: Option<String>) -> Provenance {
        let names = |sources| self.ids(sources).into_iter().map(|id| self.sequence(id).name.clone());
        let saved = |source: usize| {
            let Part { path, split, dataset, .. } = &self.parts[source];
            SavedSplit::new(path, fingerprint(dataset), split, names(source..source + 1).collect())
        };
        let sized = |id| format!("{} {}", self.sequence(id).name, self.sequence(id).len());
        Provenance {
            fingerprint: digest(self.ids(0..self.draws.sources()).into_iter().map(sized)),
            labels: String::new(),
            weights,
            validation: (self.draws.sources()..self.parts.len()).map(saved).collect(),
        }
    }
}
