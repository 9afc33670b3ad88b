//! Reads every frame and mask that a job would use.

use std::collections::BTreeMap;
use std::sync::Arc;

use surefoot_train::{Access, Readers, SampleId, Source};

use super::corpus::Corpus;
use crate::{Error, Fault, Inventory, Recipe, SplitContents, Watch};

/// Indexes and splits the recipe's data as training would, and reads every frame and mask once, on all cores.
pub fn check(recipe: &Recipe, watch: &Watch) -> Result<Inventory, Error> {
    let settings = recipe.track()?;
    let corpus = Arc::new(Corpus::open(&settings, watch)?);
    let (ids, own) = (corpus.ids(0..corpus.parts.len()), corpus.clone());
    let frames = || ids.iter().flat_map(|id| (0..corpus.sequence(*id).len()).map(|frame| (*id, frame)));
    let read = move |(id, frame): (SampleId, usize), access: &Access| {
        access.read(id, || own.sequence(id).labelled_frame(frame).map(drop).map_err(|cause| own.reason(id, cause)))
    };
    watch.begin("reading every frame", frames().count() as u64);
    let (mut lost, readers) = (Vec::new(), Readers::new(&settings.runtime, watch).on_all_cores());
    for (done, ((id, _), read)) in (1..).zip(frames().zip(readers.prefetch(frames(), read))) {
        lost.extend(read?.err().map(|skip| (id, skip.into_reason())));
        watch.advance(done);
    }
    lost.dedup();

    let contents = |(source, Source { name, samples }): (usize, Source)| {
        let sequences = || corpus.ids(source..source + 1).into_iter().map(|id| corpus.sequence(id));
        let objects = sequences()
            .map(|sequence| (0..sequence.objects()).filter_map(|object| sequence.start(object)).count() as u64);
        SplitContents {
            name,
            samples,
            unreadable: lost.chunk_by(|a, b| a.0 == b.0).filter(|faults| faults[0].0.source == source).count(),
            points: 0,
            frames: sequences().map(|sequence| sequence.len() as u64).sum(),
            objects: BTreeMap::from([("objects".into(), objects.sum())]),
        }
    };
    let trained = corpus.parts[..corpus.draws.sources()].iter();
    Ok(Inventory::new(
        Vec::new(),
        corpus.sources().into_iter().enumerate().map(contents).collect(),
        trained.flat_map(|part| part.dataset.warnings()).chain(&corpus.notes).cloned().collect(),
        lost.iter().map(|(id, reason)| Fault { sample: corpus.name(*id), reason: reason.clone() }).collect(),
        None,
    ))
}
