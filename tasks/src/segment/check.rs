//! Reads every scene that a job would use.

use std::sync::Arc;

use surefoot_data::segment::{Role, Statistics};
use surefoot_train::{Readers, Source};

use super::corpus::Corpus;
use super::survey::Survey;
use crate::{Error, Fault, Inventory, Recipe, SplitContents, Watch};

/// Indexes and splits the recipe's data as training would, and reads every scene once, on all cores.
pub fn check(recipe: &Recipe, watch: &Watch) -> Result<Inventory, Error> {
    let settings = recipe.segment()?;
    let corpus = Arc::new(Corpus::open(&settings, watch)?);
    let survey = Survey::of(&corpus, &corpus.ids(0..corpus.parts.len()), &Readers::new(&settings.runtime, watch))?;
    let contents = |(source, (Source { name, samples }, statistics)): (usize, (Source, &Statistics))| {
        let classes = || corpus.classes().iter().enumerate().map(|(place, class)| (class, statistics.class(place)));
        SplitContents {
            name,
            samples,
            unreadable: survey.lost.iter().filter(|(id, _)| id.source == source).count(),
            frames: 0,
            points: classes().map(|(_, counts)| counts.points).sum(),
            objects: classes()
                .filter(|(class, _)| class.role != Role::Background)
                .map(|(class, counts)| (class.name.clone(), counts.instances))
                .collect(),
        }
    };
    Ok(Inventory::new(
        corpus.classes().iter().map(|class| class.name.clone()).collect(),
        corpus.sources().into_iter().zip(&survey.statistics).enumerate().map(contents).collect(),
        corpus.dataset().warnings().iter().chain(&survey.notes).cloned().collect(),
        survey.lost.iter().map(|(id, reason)| Fault { sample: corpus.name(*id), reason: reason.clone() }).collect(),
        survey.model_config(&corpus, &settings).err(),
    ))
}
