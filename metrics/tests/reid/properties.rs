//! What must hold for any queries and gallery.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use surefoot_metrics::reid::{Distance, Label, Protocol};

use crate::cases::{Case, PROTOCOLS, Split, assert_close, label, noise, on_threads};
use crate::oracle;

const WIDTH: usize = 3;

fn labels() -> impl Strategy<Value = Label> {
    (0_u32..5, 0_u32..3).prop_map(|(identity, camera)| label(identity, camera))
}

/// Small whole numbers, whose distances are exact and often tie.
fn splits(max_rows: usize) -> impl Strategy<Value = Split> {
    (vec((vec(-2_i8..3, WIDTH), labels()), 1..max_rows), vec(labels(), 0..3)).prop_map(|(rows, lost)| Split {
        values: rows.iter().flat_map(|(values, _)| values).map(|&value| value.into()).collect(),
        labels: rows.iter().map(|&(_, label)| label).collect(),
        lost,
    })
}

fn cases() -> impl Strategy<Value = Case> {
    (splits(10), splits(40), 1_usize..8)
        .prop_map(|(query, gallery, block_rows)| Case { block_rows, ..Case::new(query, gallery, WIDTH) })
}

fn sorted_rows(case: &Case) -> Vec<Vec<usize>> {
    let distances = oracle::distances(&case.query.values, &case.gallery.values, case.width);
    distances.iter().map(|row| oracle::stable_order(row)).collect()
}

fn assert_scored_as(case: &Case, orders: &[Vec<usize>], protocol: Protocol) {
    let (scores, expected) = (case.score(protocol), oracle::figures(case, orders, protocol));
    assert_eq!(scores.is_err(), expected.is_empty());
    let Ok(scores) = scores else { return };
    let queries = case.query.labels.len() + case.query.lost.len();
    assert_eq!((scores.scored, scores.skipped), (expected.len(), queries - expected.len()));
    let mean = |figure: usize| expected.iter().map(|query| query[figure]).sum::<f64>() / expected.len() as f64;
    let means: Vec<_> = (0..expected[0].len()).map(mean).collect();
    assert_close(&[scores.cmc, vec![scores.map, scores.minp]].concat(), &means, 1e-12);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn scores_are_those_of_sorted_rows(case in cases()) {
        assert_scored_as(&case, &sorted_rows(&case), Protocol::Market1501);
        assert_scored_as(&case, &sorted_rows(&case), Protocol::Allshots);
    }

    #[test]
    fn cuhk03_is_exact_with_one_image_of_each_person(mut case in cases()) {
        let gallery = case.gallery.labels.iter_mut().chain(&mut case.gallery.lost).rev();
        gallery.zip(0..).for_each(|(label, identity)| label.identity = identity);
        assert_scored_as(&case, &sorted_rows(&case), Protocol::Cuhk03);
    }

    #[test]
    fn top_k_is_the_start_of_a_sorted_row(case in cases(), k in 0_usize..12) {
        let distances = oracle::distances(&case.query.values, &case.gallery.values, WIDTH);
        let expected = |row: &Vec<f64>| oracle::stable_order(row).iter().take(k).map(|&at| (at, row[at])).collect();
        let found: Vec<Vec<(usize, f64)>> = (case.top_k(k).iter())
            .map(|ranking| ranking.iter().map(|entry| (entry.index, entry.distance.into())).collect())
            .collect();
        prop_assert_eq!(found, distances.iter().map(expected).collect::<Vec<Vec<_>>>());
    }

    #[test]
    fn sparse_reranking_is_the_dense_one(case in cases(), k1 in 0_usize..12, k2 in 1_usize..8, lambda in 0_f32..1.0) {
        let case = case.reranked(k1, k2, lambda);
        assert_close(&case.distances(), &oracle::reranked(&case, case.rerank.unwrap()), 1e-5);
        assert_scored_as(&case, &case.orders(), Protocol::Allshots);
    }
}

#[test]
fn a_pool_of_many_blocks_reranks_as_the_dense_one() {
    let mut case = Case { block_rows: 50, ..Case::noise(5, 600, 8) }.reranked(20, 6, 0.3);
    case.query.values.iter_mut().chain(&mut case.gallery.values).for_each(|value| *value = (*value * 20.0).round());
    assert_close(&case.distances(), &oracle::reranked(&case, case.rerank.unwrap()), 1e-5);
}

#[test]
fn a_lambda_of_one_gives_the_plain_ranking() {
    for distance in [Distance::SquaredEuclidean, Distance::Cosine] {
        // Wide noise packs the distances so closely that some are neighbouring floats.
        let case = Case { distance, ..Case::noise(100, 1000, 256) };
        let reranked = case.reranked(20, 6, 1.0);
        assert_eq!(reranked.orders(), case.orders());
        assert_eq!(reranked.score(Protocol::Allshots), case.score(Protocol::Allshots));
    }
}

#[test]
fn duplicates_tie_wherever_they_are_in_the_gallery() {
    for (queries, gallery, width) in [(1, 7, 1100), (3, 37, 1100), (1, 301, 70), (67, 2101, 1100)] {
        for distance in [Distance::SquaredEuclidean, Distance::Cosine] {
            let mut case = Case { distance, ..Case::noise(queries, gallery, width) };
            case.gallery.values = noise(width, 3).repeat(gallery);
            assert!(case.orders().iter().all(|order| order.is_sorted()), "{queries} x {gallery} x {width}");
        }
    }
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let plain = Case { block_rows: 70, ..Case::noise(130, 700, 600) };
    for case in [plain.reranked(20, 6, 0.3), plain] {
        let results = || (case.top_k(700), PROTOCOLS.map(|protocol| case.score(protocol).unwrap()));
        assert!(on_threads(1, results) == on_threads(3, results));
    }
}
