//! Small cases whose figures are known by hand.

use std::ops::ControlFlow;

use surefoot_metrics::MetricError;
use surefoot_metrics::reid::{Distance, Progress, Protocol, RerankConfig};

use crate::cases::{Case, PROTOCOLS, assert_close, label};

const RIGHT: (u32, u32) = (0, 1);
const WRONG: (u32, u32) = (1, 1);

#[test]
fn wrong_right_wrong_right() {
    // The first entry is the query's own person and camera, and so is removed.
    let case = Case::ranking(&[(0, 0), WRONG, RIGHT, WRONG, RIGHT]);
    let (market, allshots) = (case.score(Protocol::Market1501).unwrap(), case.score(Protocol::Allshots).unwrap());
    assert_eq!(market.cmc[..4], [0.0, 1.0, 1.0, 1.0]);
    assert_eq!(allshots.cmc[..4], [0.0, 0.5, 1.0, 1.0]);
    assert_eq!(market.named(), [("map", 0.5), ("minp", 0.5), ("rank1", 0.0), ("rank5", 1.0), ("rank10", 1.0)]);
}

#[test]
fn cuhk03_drops_the_own_camera_and_counts_each_person_once() {
    let scores = Case::ranking(&[(2, 0), WRONG, WRONG, WRONG, RIGHT, RIGHT, (3, 1)]).score(Protocol::Cuhk03).unwrap();
    assert_close(&scores.cmc[..3], &[0.0, 1.0, 1.0], 1e-12);
    assert_close(&[scores.map], &[(1.0 / 5.0 + 2.0 / 6.0) / 2.0], 1e-12);
}

#[test]
fn cuhk03_draws_evenly() {
    // Of the 2 x 3 galleries, 3 put the true match first. 10,000 draws have a deviation of 0.005.
    let mut case = Case::ranking(&[WRONG, RIGHT, (1, 2), (0, 2), (1, 3), (1, 0)]);
    (case.query.values, case.query.labels) = (vec![0.0; 1000], vec![label(0, 0); 1000]);
    assert_close(&case.score(Protocol::Cuhk03).unwrap().cmc[..2], &[0.5, 1.0], 0.02);
    case.gallery.lost = vec![label(0, 1); 2];
    assert_close(&case.score(Protocol::Cuhk03).unwrap().cmc[..2], &[0.25, 0.5], 0.02);
}

#[test]
fn a_lost_query_is_a_miss_unless_it_has_no_true_match() {
    let mut case = Case::ranking(&[RIGHT, WRONG]);
    case.query.lost = vec![label(1, 0), label(9, 0)];
    for protocol in PROTOCOLS {
        let scores = case.score(protocol).unwrap();
        assert_eq!((scores.scored, scores.skipped), (2, 1));
        assert_close(&[scores.rank(1), scores.rank(100), scores.map, scores.minp], &[0.5; 4], 1e-12);
    }
}

#[test]
fn a_lost_true_match_is_never_found() {
    let mut case = Case::ranking(&[RIGHT, WRONG]);
    case.gallery.lost = vec![label(0, 2), label(0, 0), label(1, 1)];
    let scores = case.score(Protocol::Allshots).unwrap();
    assert_eq!((scores.rank(1), scores.rank(100), scores.map, scores.minp), (0.5, 0.5, 0.5, 0.0));
}

#[test]
fn cosine_ignores_length_and_takes_zero_as_unlike_anything() {
    let mut case = Case { distance: Distance::Cosine, ..Case::noise(2, 4, 2) };
    case.query.values = vec![3.0, 4.0, 0.0, 0.0];
    case.gallery.values = vec![30.0, 40.0, 0.5, 0.0, -3.0, -4.0, 0.0, 0.0];
    assert_close(&case.distances(), &[0.0, 0.4, 2.0, 1.0, 1.0, 1.0, 1.0, 1.0], 1e-6);
}

#[test]
fn protocols_are_stored_under_their_names() {
    for protocol in PROTOCOLS {
        assert_eq!(serde_json::to_value(protocol).unwrap(), protocol.name());
    }
}

#[test]
fn progress_runs_from_nothing_to_the_total() {
    let case = Case { block_rows: 2, ..Case::noise(5, 3, 2) };
    let mut reports = Vec::new();
    let mut record = |progress: Progress| {
        reports.push((progress.done, progress.total));
        ControlFlow::Continue(())
    };
    case.rank(|ranker| ranker.rerank(RerankConfig::default(), &mut record)?.top_k(1, &mut record)).unwrap();
    assert_eq!(reports, [(0, 40), (16, 40), (28, 40), (36, 40), (40, 40), (0, 15), (6, 15), (12, 15), (15, 15)]);
}

#[test]
fn the_callback_cancels_at_once() {
    let case = Case { block_rows: 2, ..Case::noise(6, 30, 2) };
    let mut calls = 0;
    let mut stop = |progress: Progress| {
        calls += 1;
        if progress.done > 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let errors = [
        case.rank(|ranker| ranker.top_k(1, &mut stop)).err(),
        case.rank(|ranker| ranker.score(case.query.labels(), case.gallery.labels(), PROTOCOLS[0], &mut stop)).err(),
        case.rank(|ranker| ranker.rerank(RerankConfig::default(), &mut stop).map(drop)).err(),
    ];
    assert_eq!((errors, calls), ([const { Some(MetricError::Cancelled) }; 3], 6));
}
