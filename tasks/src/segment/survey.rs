//! The model that a recipe and its data ask for.

use std::sync::Arc;

use surefoot_data::segment::{Role, Statistics};
use surefoot_models::softgroup::{Inputs, SoftGroupConfig};
use surefoot_train::{Auto, Readers, SampleId};

use super::Settings;
use super::corpus::Corpus;
use crate::Error;
use crate::files::read_each;

/// The most training scenes that are read before the first step: for mean sizes, or only to check the units.
const MEASURED: usize = 256;
const GLANCED: usize = 4;
/// The most of each scored source, for its units.
const SCORED: usize = 8;

/// What the scenes at `ids` hold, source by source, with what was mended in them and which could not be read.
pub struct Survey {
    pub statistics: Vec<Statistics>,
    pub notes: Vec<String>,
    pub lost: Vec<(SampleId, String)>,
}

impl Survey {
    pub fn of(corpus: &Arc<Corpus>, ids: &[SampleId], readers: &Readers) -> Result<Self, Error> {
        let (own, mut statistics, mut notes) =
            (corpus.clone(), vec![Statistics::default(); corpus.parts.len()], Vec::new());
        let measure = move |id| {
            own.load(id).map(|loaded| {
                let mut statistics = Statistics::default();
                statistics.add(&loaded.cloud, &loaded.labels);
                (statistics, loaded.notes)
            })
        };
        let lost =
            read_each(ids, measure, &readers.clone().on_all_cores(), "measuring the scenes", |id, (more, mended)| {
                statistics[id.source].merge(&more);
                notes.extend(mended);
                Ok(Ok(()))
            })?;
        Ok(Self { statistics, notes, lost })
    }

    /// Of as few training scenes as `settings` leave questions for, and a glance at the scored ones.
    pub fn before_training(corpus: &Arc<Corpus>, settings: &Settings, readers: &Readers) -> Result<Self, Error> {
        let is_open = settings.model.mean_sizes == Auto::Auto || settings.model.inputs == Auto::Auto;
        Self::spread(corpus, if is_open { MEASURED } else { GLANCED }, readers)
    }

    /// Of about this many `trained` scenes, and a few of each scored source.
    pub fn spread(corpus: &Arc<Corpus>, trained: usize, readers: &Readers) -> Result<Self, Error> {
        let sources = corpus.draws.sources();
        let spread = |source: usize| {
            let share = if source < sources { trained.div_ceil(sources) } else { SCORED };
            corpus.ids(source..source + 1).into_iter().step_by(corpus.parts[source].scenes.len().div_ceil(share).max(1))
        };
        Self::of(corpus, &(0..corpus.parts.len()).flat_map(spread).collect::<Vec<_>>(), readers)
    }

    /// Refuses a source whose scenes are far too large, small or sparse for `config`.
    pub fn check_units(&self, corpus: &Corpus, config: &SoftGroupConfig) -> Result<(), String> {
        self.statistics.iter().zip(&corpus.parts).try_for_each(|(statistics, part)| {
            statistics
                .check_units(config.frame.unit, config.voxel)
                .map_err(|cause| format!("{}: {cause}", part.path.display()))
        })
    }

    /// Of all training sources.
    pub fn trained(&self, corpus: &Corpus) -> Statistics {
        let mut all = Statistics::default();
        self.statistics[..corpus.draws.sources()].iter().for_each(|statistics| all.merge(statistics));
        all
    }

    /// The model for `settings` on `corpus`, or why there can be none.
    pub fn model_config(&self, corpus: &Corpus, settings: &Settings) -> Result<SoftGroupConfig, String> {
        let (seen, dataset) = (self.trained(corpus), corpus.dataset());
        let mut config = SoftGroupConfig {
            labels: dataset.scheme().clone(),
            ..settings.model_config(dataset.layout, corpus.classes().to_vec())
        };
        self.check_units(corpus, &config)?;
        let counts = || (0..config.classes.len()).map(|class| seen.class(class));
        let is_open = settings.model.mean_sizes == Auto::Auto;
        if is_open && counts().all(|counts| counts.points == 0) {
            return Err(match self.lost.first() {
                Some((id, reason)) => format!(
                    "no training scene with a labelled point can be read, such as {}: {reason}",
                    corpus.name(*id)
                ),
                None => "no point of the training scenes has a class; check `data.labels`".into(),
            });
        }
        let has_objects = config.classes.iter().any(|class| class.role == Role::Objects);
        if is_open && has_objects && counts().all(|counts| counts.instances == 0) {
            return Err("no training scene has an instance; check `data.labels.instance_field`, or give every class the role \"background\"".into());
        }
        // A class that was not seen takes the smallest size, which suppresses the least.
        let sizes: Vec<_> =
            counts().map(|counts| Some((counts.mean_instance_size()? / config.parts as f64).round() as f32)).collect();
        let smallest = sizes.iter().flatten().copied().reduce(f32::min).unwrap_or(0.0);
        config.mean_sizes =
            settings.model.mean_sizes.clone().or(sizes.iter().map(|size| size.unwrap_or(smallest)).collect());
        config.inputs = settings.model.inputs.or(Inputs {
            colours: seen.has_colours(),
            intensities: seen.has_intensities(),
            positions: true,
        });
        if seen.most_points() > 0 {
            config
                .inputs
                .check([seen.has_colours(), seen.has_intensities()])
                .map_err(|cause| format!("a training scene {cause}"))?;
        }
        config.validate().map(|()| config)
    }
}
