//! Re-identification's part of the report.

use std::sync::Arc;

use surefoot_data::draw::{Match, ranked_strip};
use surefoot_metrics::reid::{Features, Ranker, Scores};
use surefoot_train::{Context, Exhibit};

use super::corpus::Corpus;
use super::inference::Embedded;
use super::score::{failure, watched};
use crate::Error;
use crate::exhibits::{curves, few, short, thumbnail};
use crate::files::read_each;

const MATCHES: usize = 8;

/// The CMC, and a few queries with their nearest images. Those of the same person and camera are passed over.
pub fn of(
    corpus: &Arc<Corpus>,
    [queries, gallery]: &[Embedded; 2],
    (width, distance): (usize, surefoot_metrics::reid::Distance),
    scores: &Scores,
    context: &Context,
) -> Result<Vec<Exhibit>, Error> {
    let (known, mut pictures) = (Features::new(&gallery.rows, width).map_err(failure)?, Vec::new());
    for id in few(&queries.read, context) {
        let row = queries.read.iter().position(|other| *other == id).unwrap_or(0);
        let (query, asked) =
            (Features::new(&queries.rows[row * width..][..width], width).map_err(failure)?, corpus.get(id));
        let nearest = Ranker::new(&query, &known, distance)
            .and_then(|ranker| ranker.top_k(4 * MATCHES, watched(&context.readers.watch, "drawing the report")));
        let nearest =
            nearest.map_err(failure)?.concat().into_iter().map(|found| (gallery.read[found.index], found.distance));
        let nearest: Vec<_> = nearest
            .filter(|(other, _)| {
                (corpus.get(*other).identity, corpus.get(*other).camera) != (asked.identity, asked.camera)
            })
            .take(MATCHES)
            .collect();
        let (ids, own, mut read) = (
            Vec::from_iter([id].into_iter().chain(nearest.iter().map(|(other, _)| *other))),
            corpus.clone(),
            Vec::new(),
        );
        let lost = read_each(
            &ids,
            move |id| own.load(id),
            &context.readers,
            "drawing the report",
            |_, picture| Ok(Ok(())).inspect(|_| read.push(picture)),
        )?;
        if lost.is_empty() {
            let matches = read.drain(1..).zip(nearest).map(|(picture, (other, distance))| Match {
                picture,
                distance,
                correct: Some(corpus.get(other).identity == asked.identity),
            });
            let matches: Vec<Match> = matches.collect();
            pictures.extend(
                thumbnail(&ranked_strip(&read[0], &matches)).map(|strip| (short(&corpus.name(id)).to_owned(), strip)),
            );
        }
    }
    let ranks = &scores.cmc[..scores.cmc.len().min(20)];
    Ok(vec![
        curves(
            "Cumulative matches",
            ["rank", "queries matched"],
            [1.0, ranks.len() as f64],
            [(scores.protocol.name(), ranks)],
        ),
        Exhibit::Pictures { title: "Queries and their nearest matches, green where right".into(), pictures },
    ])
}
