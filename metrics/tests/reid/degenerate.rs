//! Input that is empty, broken or inconsistent.

use surefoot_metrics::MetricError;
use surefoot_metrics::reid::{Distance, Features, Protocol, Ranker};

use crate::cases::{Case, PROTOCOLS, Split, assert_close, label};

#[test]
fn a_feature_that_is_not_finite_is_reported_by_row() {
    for bad in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1e19] {
        let mut values = vec![1.0; 4 * 20];
        (values[2 * 20 + 3], values[3 * 20 + 19]) = (bad, bad);
        assert_eq!(Features::new(&values, 20).err(), Some(MetricError::NonFiniteFeature { row: 2 }));
        assert_eq!(Features::new(&values[3 * 20..], 20).err(), Some(MetricError::NonFiniteFeature { row: 0 }));
    }
}

#[test]
fn the_largest_features_allowed_have_finite_distances() {
    let mut case = Case::noise(1, 2, 1);
    (case.query.values, case.gallery.values) = (vec![6.5e18], vec![-6.5e18, 6.5e18]);
    for case in [case.reranked(1, 1, 0.3), case] {
        assert_eq!(case.orders(), [[1, 0]]);
        assert!(case.distances().iter().all(|distance| distance.is_finite()));
    }
}

#[test]
fn sizes_must_agree() {
    assert_eq!(Features::new(&[0.0; 5], 2).err(), Some(MetricError::RaggedFeatures { values: 5, width: 2 }));
    assert_eq!(Features::new(&[], 0).err(), Some(MetricError::RaggedFeatures { values: 0, width: 0 }));
    let [narrow, wide] = [2, 3].map(|width| Features::new(&[0.0; 6], width).unwrap());
    let error = Ranker::new(&narrow, &wide, Distance::Cosine).err();
    assert_eq!(error, Some(MetricError::WidthMismatch { expected: 3, found: 2 }));

    let mut case = Case::noise(2, 3, 1);
    case.gallery.labels.pop();
    assert_eq!(case.score(Protocol::Allshots), Err(MetricError::LabelCount { split: "gallery", rows: 3, labels: 2 }));
    case.query.labels.pop();
    assert_eq!(case.score(Protocol::Allshots), Err(MetricError::LabelCount { split: "query", rows: 2, labels: 1 }));
}

#[test]
fn no_countable_query_is_an_error_with_its_cause() {
    let error = |case: Case| case.score(Protocol::Market1501).unwrap_err();
    assert_eq!(error(Case::ranking(&[(0, 0), (1, 0)])), MetricError::NoOtherCamera { queries: 1 });
    assert_eq!(error(Case::ranking(&[(1, 1), (2, 1)])), MetricError::NoSharedIdentity { queries: 1, gallery: 2 });
    assert_eq!(error(Case::noise(3, 0, 2)), MetricError::NoSharedIdentity { queries: 3, gallery: 0 });
    assert_eq!(error(Case::noise(0, 3, 2)), MetricError::NoSharedIdentity { queries: 0, gallery: 3 });
}

#[test]
fn losing_a_whole_split_scores_zero() {
    let lost = |camera| Split { lost: vec![label(0, camera)], ..Split::default() };
    let sound = Case::ranking(&[(0, 1)]);
    for case in [Case { query: lost(0), ..sound.clone() }, Case { gallery: lost(1), ..sound }] {
        for protocol in PROTOCOLS {
            let scores = case.score(protocol).unwrap();
            assert_eq!(scores.scored, 1);
            assert!(scores.named().iter().all(|(_, figure)| figure.to_string() == "0"), "{scores:?}");
        }
    }
}

#[test]
fn the_curve_is_level_past_a_short_gallery() {
    let scores = Case::ranking(&[(1, 1), (0, 1)]).score(Protocol::Market1501).unwrap();
    assert_eq!([0, 1, 2, 10, usize::MAX].map(|k| scores.rank(k)), [0.0, 0.0, 1.0, 1.0, 1.0]);
}

#[test]
fn a_match_past_the_curve_still_has_a_precision() {
    let scores = Case::ranking(&[vec![(1, 1); 199], vec![(0, 1)]].concat()).score(Protocol::Market1501).unwrap();
    assert_eq!((scores.rank(100), scores.map), (0.0, 0.005));
}

#[test]
fn top_k_gives_what_there_is() {
    for (queries, gallery, k, length) in [(0, 0, 5, 0), (0, 3, 5, 3), (2, 0, 5, 0), (2, 3, 0, 0), (2, 3, 5, 3)] {
        let case = Case { block_rows: 0, ..Case::noise(queries, gallery, 2) };
        for case in [case.reranked(20, 6, 0.3), case] {
            assert_eq!(case.top_k(k).iter().map(Vec::len).collect::<Vec<_>>(), vec![length; queries]);
        }
    }
}

#[test]
fn neighbour_counts_are_clamped_to_the_pool() {
    let case = Case::noise(2, 4, 3);
    assert_eq!(case.reranked(usize::MAX, usize::MAX, 0.3).top_k(4), case.reranked(5, 6, 0.3).top_k(4));
    assert_eq!(case.reranked(3, 0, 0.3).top_k(4), case.reranked(3, 1, 0.3).top_k(4));
}

#[test]
fn reranking_identical_features_divides_by_no_zero() {
    let mut case = Case::noise(1, 3, 2).reranked(20, 6, 0.3);
    (case.query.values, case.gallery.values) = (vec![0.0; 2], vec![0.0; 6]);
    assert_close(&case.distances(), &[0.0; 3], 1e-6);
    assert_eq!(case.orders(), [[0, 1, 2]]);
}

#[test]
fn lambda_must_be_a_fraction() {
    for lambda in [-0.1, 1.1, f32::NAN] {
        let case = Case::noise(2, 30, 2).reranked(20, 6, lambda);
        assert_eq!(case.score(Protocol::Market1501), Err(MetricError::LambdaOutOfRange));
    }
}
