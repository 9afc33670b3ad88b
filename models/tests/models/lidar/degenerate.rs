//! Frames that ended the original's runs.

use burn::module::{Module, ModuleMapper, Param};
use burn::tensor::{Device, Tensor};
use surefoot_data::cloud::Cuboid;
use surefoot_data::lidar::{Object, Return};
use surefoot_data::random;
use surefoot_models::lidar::{Batch, Frame, Kind, PointContrast, Points, PvRcnnConfig, Views};
use surefoot_ops::{Pass, Precision};

use super::config;
use crate::sampled::{figures, total};

const LONE: [Return; 1] = [[5.0, 0.0, -1.0, 0.5]];
/// In range from above, but in no voxel.
const OVERHEAD: [Return; 1] = [[5.0, 0.0, 30.0, 0.5]];

fn narrow(kind: Kind) -> PvRcnnConfig {
    let mut config = PvRcnnConfig { keypoints: 32, trained_proposals: 4, threshold: 0.0, ..config(kind) };
    (config.trunk.width, config.trunk.columns) = (2, 4);
    config
}

fn assert_learns(terms: Vec<(&str, Tensor<1>)>) {
    let terms: Vec<_> = terms.into_iter().map(|(_, term)| term).collect();
    assert!(figures(&terms).iter().all(|term| term.is_finite()), "{:?}", figures(&terms));
    total(&terms).backward();
}

/// Kernels were launched on zero voxels (open-mmlab/OpenPCDet#945), and norms threw on one row (#1544).
#[test]
fn no_points_no_boxes_and_one_voxel_train_and_predict() {
    let car = Object { class: 0, cuboid: Cuboid::from([5.0, 0.0, -1.0, 4.0, 1.6, 1.5, 0.3]) };
    let frame = |points: &[Return], objects: &[Object]| Frame { points: points.into(), objects: objects.to_vec() };
    for kind in [Kind::Pvrcnn, Kind::PvrcnnPlus] {
        let (config, device) = (narrow(kind), Device::flex());
        let model = config.init(0, &device);
        for frames in
            [vec![frame(&LONE, &[])], vec![frame(&[], &[car]), frame(&LONE, &[car; 600]), frame(&OVERHEAD, &[])]]
        {
            let (batch, mut pass) = (Batch::new(frames.clone(), &config, true), Pass::training(Precision::F32));
            assert_learns(model.clone().train().losses(&batch, &mut random::keyed(&[]), &mut pass, &device).unwrap());
            let found = model.detect(&batch, &mut Pass::inference(Precision::F32), &device).unwrap();
            assert!(found.len() == frames.len() && (frames.len() == 1 || found[0].is_empty() && found[2].is_empty()));
        }
        let batch = Batch::new(vec![frame(&[], &[]), frame(&OVERHEAD, &[])], &config, false);
        assert_eq!(model.detect(&batch, &mut Pass::inference(Precision::F32), &device).unwrap(), [[], []]);
    }
}

#[test]
fn the_voxel_cap_keeps_the_first_voxels_and_counts_the_rest() {
    let mut config = narrow(Kind::Pvrcnn);
    config.trunk.voxel_cap = [2, 3];
    let points: Vec<Return> = [9.0, 1.0, 5.0, 9.0, 3.0].map(|x| [x, 0.0, 0.0, x]).into();
    let voxels = Batch::new(vec![Frame { points: points[..].into(), objects: Vec::new() }], &config, true).voxels;
    assert_eq!((voxels.dropped, voxels.features), (2, [points[1], points[0]].concat()));
}

#[test]
fn pre_training_takes_a_single_point_and_identical_views_match() {
    let (config, device, random) = (narrow(Kind::PvrcnnPlus).trunk, Device::flex(), &mut random::keyed(&[]));
    let (model, twice) =
        (PointContrast::new(&config, 0, &device), |points: &[Return]| [Points::from(points), points.into()]);
    let views = Views::new(&[twice(&LONE), twice(&LONE)], &config, true, random);
    assert_learns(model.clone().train().losses(&views, &mut Pass::training(Precision::F32), &device).unwrap());

    let spread: Vec<Return> = (0..9).map(|step| [step as f32 * 2.0 - 9.0, step as f32 % 3.0, 0.0, 0.1]).collect();
    let views = Views::new(&[twice(&spread), twice(&spread[..4])], &config, false, random);
    assert_eq!(model.matches(&views, &mut Pass::training(Precision::F32), &device).unwrap(), [26; 2]);
}

/// A NaN proposal ended the run as "not implemented" (open-mmlab/OpenPCDet#1497). Here the terms name its stage.
#[test]
fn nan_proposals_give_a_nan_term_and_no_box() {
    /// Spoils the first stage's layers for boxes, and leaves its scores whole.
    struct Poison(Vec<String>);

    impl ModuleMapper for Poison {
        fn enter_module(&mut self, name: &str, _: &str) {
            self.0.push(name.into());
        }

        fn exit_module(&mut self, _: &str, _: &str) {
            self.0.pop();
        }

        fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
            let path = self.0.join(".");
            let is_spoilt = self.0[0] != "roi" && (path.contains("boxes") || path.contains("branches.0"));
            if is_spoilt { param.map(|values| values * f32::NAN) } else { param }
        }
    }

    let car = Object { class: 0, cuboid: Cuboid::from([5.0, 0.0, -1.0, 4.0, 1.6, 1.5, 0.3]) };
    let points: Vec<Return> = (0..40).map(|step| [3.0 + 0.1 * step as f32, 0.0, -1.0, 0.5]).collect();
    for kind in [Kind::Pvrcnn, Kind::PvrcnnPlus] {
        let (config, device) = (narrow(kind), Device::flex());
        let model = config.init(0, &device).map(&mut Poison(Vec::new()));
        let batch = Batch::new(vec![Frame { points: points[..].into(), objects: vec![car] }], &config, true);
        let mut pass = Pass::training(Precision::F32);
        let terms = model.clone().train().losses(&batch, &mut random::keyed(&[]), &mut pass, &device).unwrap();
        let (_, term) = terms.into_iter().find(|(name, _)| *name == "box").unwrap();
        assert!(figures(&[term])[0].is_nan());
        assert_eq!(model.detect(&batch, &mut Pass::inference(Precision::F32), &device).unwrap(), [[]]);
    }
}
