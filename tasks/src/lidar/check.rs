//! Reads every frame that a job would use.

use std::collections::BTreeMap;
use std::sync::Arc;

use surefoot_data::lidar::Grid;
use surefoot_train::{Readers, Source};

use super::corpus::Corpus;
use super::task::{check_in_range, design};
use crate::files::read_each;
use crate::{Error, Fault, Inventory, Recipe, SplitContents, Watch};

/// Indexes and splits the recipe's data as training would, and reads every frame once, on all cores.
pub fn check(recipe: &Recipe, watch: &Watch) -> Result<Inventory, Error> {
    let settings = recipe.lidar()?;
    let (corpus, readers) = (Arc::new(Corpus::labelled(&settings, watch)?), Readers::new(&settings.runtime, watch));
    inventory(
        &corpus,
        design(&corpus, &settings, &readers).map(|(config, _, warnings)| (config.trunk.grid, warnings)),
        readers,
    )
}

/// For a job that has a grid and some warnings, or else a refusal.
pub fn inventory(
    corpus: &Arc<Corpus>,
    job: Result<(Grid, Vec<String>), Error>,
    readers: Readers,
) -> Result<Inventory, Error> {
    let ((grid, warnings), refusal) = match job {
        Ok((grid, warnings)) => ((Some(grid), warnings), None),
        Err(Error::Refused(cause)) => (Default::default(), Some(cause)),
        Err(other) => return Err(other),
    };
    let (own, ids, mut points) = (corpus.clone(), corpus.ids(0..corpus.parts.len()), vec![0; corpus.parts.len()]);
    let lost = read_each(
        &ids.collect::<Vec<_>>(),
        move |id| own.load(id),
        &readers.on_all_cores(),
        "reading every frame",
        |id, sweep| {
            points[id.source] += sweep.points.len() as u64;
            let trained = grid.as_ref().filter(|_| id.source < corpus.draws.sources());
            Ok(trained
                .map_or(Ok(()), |grid| check_in_range(id, &sweep.points, grid).map_err(|skip| skip.into_reason())))
        },
    )?;
    let classes = if corpus.parts[0].frames.is_labelled() { corpus.parts[0].frames.classes() } else { &[] };
    let contents = |(source, Source { name, samples }): (usize, Source)| {
        let (frames, mut objects) = (&corpus.parts[source].frames, BTreeMap::new());
        for object in (0..samples).flat_map(|frame| frames.objects(frame)) {
            *objects.entry(classes[usize::from(object.class)].clone()).or_default() += 1;
        }
        SplitContents {
            name,
            samples,
            unreadable: lost.iter().filter(|(id, _)| id.source == source).count(),
            points: points[source],
            frames: 0,
            objects,
        }
    };
    let splits = corpus.sources().into_iter().enumerate().map(contents).collect();
    let faults = lost.iter().map(|(id, reason)| Fault { sample: corpus.name(*id), reason: reason.clone() }).collect();
    Ok(Inventory::new(classes.to_vec(), splits, [corpus.warnings(), warnings].concat(), faults, refusal))
}
