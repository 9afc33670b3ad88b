//! Grouping against brute force, tiles against the whole, and batches with next to nothing in them.

use burn::module::Module;
use burn::tensor::Device;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use surefoot_data::cloud::{Point, squared_distance};
use surefoot_data::random;
use surefoot_data::segment::{Crop, IGNORED, NO_INSTANCE, PointLabels, Role, cells, normalised};
use surefoot_data::synthetic::room;
use surefoot_models::softgroup::{Batch, GroupingConfig, Scene, SoftGroupConfig, group};
use surefoot_ops::{Pass, Precision};

use super::small;
use crate::sampled::figures;

/// The authors' way: every pair, lists that are cut off, and a flood along them.
fn brute_force(places: &[Point], cap: usize, least: usize) -> Vec<Vec<u32>> {
    let (mut claimed, mut clusters) = (vec![false; places.len()], Vec::new());
    for start in 0..places.len() {
        let (mut members, mut next) =
            (Vec::from_iter((!std::mem::replace(&mut claimed[start], true)).then_some(start as u32)), 0);
        while let Some(point) = members.get(next).copied() {
            let near = (0..places.len())
                .filter(|other| squared_distance(places[*other], places[point as usize]) < 0.04 * 0.04);
            members.extend(
                near.take(cap).filter(|other| !std::mem::replace(&mut claimed[*other], true)).map(|other| other as u32),
            );
            next += 1;
        }
        clusters.extend(Some(members).filter(|members| members.len() >= least));
    }
    clusters
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn grouping_matches_brute_force(
        places in prop::collection::vec([-1.0..1.0f32, -1.0..1.0f32, -0.2..0.2f32], 0..400),
        (spread, neighbours, least) in (prop::sample::select(vec![0.0, 0.02, 0.1, 0.3, 1e6]), prop::sample::select(vec![0, 1, 5, 70]), 1..4usize),
    ) {
        let places: Vec<Point> = places.iter().map(|place| place.map(|at| at * spread)).collect();
        let grouping = GroupingConfig { neighbours, min_points: 0, min_share: 1.0, ..small().grouping };
        let config = SoftGroupConfig { grouping, mean_sizes: vec![least as f32; 4], ..small() };
        let found = group(&config, std::slice::from_ref(&(0..places.len())), |_, class| f32::from(class == 1), |point| places[point]);
        prop_assert_eq!(found, brute_force(&places, if neighbours == 0 { usize::MAX } else { neighbours }, least));
    }
}

#[test]
fn tiles_give_what_the_whole_scene_gives() {
    let (cloud, _) = room(5.0, &mut random::keyed(&[1]));
    let colours: Vec<_> = cloud.colours.iter().copied().map(normalised).collect();
    let (scene, model) =
        (Scene { positions: &cloud.positions, colours: &colours, intensities: &[] }, small().init(1, &Device::flex()));
    let [whole, tiled] = [usize::MAX, 45_000]
        .map(|limit| model.forward_scene(scene, limit, &mut Pass::inference(Precision::F32), &Device::flex()).unwrap());
    assert!(whole.rows != tiled.rows, "the scene was not cut");
    let [whole, tiled] = [whole, tiled]
        .map(|outputs| outputs.rows.iter().map(|row| outputs.logits[4 * *row as usize]).collect::<Vec<_>>());
    crate::assert_close("logits", &tiled, &whole, 1e-6);
}

/// Norms threw on one row (open-mmlab/OpenPCDet#1544), and an empty list of proposals crashed (thangvubk/SoftGroup#20).
#[test]
fn one_unlabelled_point_trains_and_predicts() {
    let mut config = small();
    config.classes[0].role = Role::Whole;
    let (model, device, positions, colours) =
        (config.init(1, &Device::flex()), Device::flex(), vec![[0.5; 3]], vec![[0.0; 3]]);
    let scene = Scene { positions: &positions, colours: &colours, intensities: &[] };
    let found = model.segment(scene, &mut Pass::inference(Precision::F32), &device).unwrap();
    assert_eq!((found.classes.len(), found.instances.len()), (1, usize::from(found.classes[0] == 0)));

    let labels = PointLabels { classes: vec![IGNORED], instances: vec![NO_INSTANCE], instance_classes: Vec::new() };
    let batch = Batch::new(
        &[Crop { cells: cells(&positions, 0.02).unwrap(), positions, colours, intensities: Vec::new(), labels }],
        &config,
    );
    let mut pass = Pass::training(Precision::F32);
    let terms = model.train().losses(&batch, Some(&mut random::keyed(&[])), &mut pass, &device).unwrap();
    assert_eq!(figures(&terms.into_iter().map(|(_, term)| term).collect::<Vec<_>>()), [0.0; 5]);
    assert!(pass.into_pending().is_empty());
}
