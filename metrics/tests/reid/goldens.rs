//! Agreement with open-reid, torchreid and fast-reid: see `goldens/reid.md`.

use safetensors::{Dtype, SafeTensors};
use surefoot_metrics::reid::Protocol;

use crate::cases::{Case, Split, assert_close, label};

const RANKING: &[u8] = include_bytes!("../goldens/ranking.safetensors");
const RERANK: &[u8] = include_bytes!("../goldens/rerank.safetensors");
const WIDTH: usize = 12;

fn tensor(file: &[u8], name: &str) -> Vec<f64> {
    let view = SafeTensors::deserialize(file).unwrap().tensor(name).unwrap();
    match view.dtype() {
        Dtype::F64 => view.data().as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect(),
        Dtype::F32 => view.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes).into()).collect(),
        Dtype::I32 => view.data().as_chunks().0.iter().map(|&bytes| i32::from_le_bytes(bytes).into()).collect(),
        other => panic!("{name} is of type {other:?}"),
    }
}

fn case() -> Case {
    let split = |name: &str| {
        let (identities, cameras) = (tensor(RANKING, &format!("{name}_ids")), tensor(RANKING, &format!("{name}_cams")));
        Split {
            values: tensor(RANKING, name).iter().map(|&value| value as f32).collect(),
            labels: identities.iter().zip(cameras).map(|(&id, camera)| label(id as u32, camera as u32)).collect(),
            lost: vec![],
        }
    };
    Case::new(split("query"), split("gallery"), WIDTH)
}

#[test]
fn distances_match() {
    assert_close(&case().distances(), &tensor(RANKING, "distances"), 1e-4);
}

#[test]
fn scores_match() {
    for protocol in [Protocol::Market1501, Protocol::Allshots] {
        let scores = case().score(protocol).unwrap();
        assert_eq!((scores.scored, scores.skipped), (14, 2));
        assert_close(&scores.cmc[..20], &tensor(RANKING, &format!("cmc_{}", protocol.name())), 1e-6);
        assert_close(&[scores.map], &tensor(RANKING, "map"), 1e-6);
        assert_close(&[scores.minp], &tensor(RANKING, "minp"), 1e-6);
    }
}

#[test]
fn each_average_precision_matches() {
    let case = case();
    let alone = case.query.values.chunks(WIDTH).zip(&case.query.labels).filter_map(|(values, &label)| {
        let query = Split { values: values.to_vec(), labels: vec![label], lost: vec![] };
        Some(Case { query, ..case.clone() }.score(Protocol::Market1501).ok()?.map)
    });
    assert_close(&alone.collect::<Vec<_>>(), &tensor(RANKING, "ap"), 1e-6);
}

#[test]
fn reranking_matches_in_blocks_of_any_size() {
    for (prefix, k1, k2, lambda) in [("default", 20, 6, 0.3), ("k7", 7, 3, 0.3), ("k5", 5, 1, 0.5)] {
        let golden = |name: &str| tensor(RERANK, &format!("{prefix}.{name}"));
        for block_rows in [1, 7, usize::MAX] {
            let case = Case { block_rows, ..case().reranked(k1, k2, lambda) };
            let scores = case.score(Protocol::Market1501).unwrap();
            assert_close(&case.distances(), &golden("distances"), 1e-5);
            assert_close(&scores.cmc[..20], &golden("cmc_market1501"), 1e-6);
            assert_close(&[scores.map], &golden("map"), 1e-6);
        }
    }
}
