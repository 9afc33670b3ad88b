//! Whole networks, with weights loaded through the importer.

use std::path::Path;

use burn::module::Module;
use burn::tensor::{Device, Tensor, s};
use surefoot_data::Size;
use surefoot_models::trunk::TrunkKind;
use surefoot_models::weights::WeightsFile;
use surefoot_models::yolo::{Grid, LossConfig, Targets, Yolo};
use surefoot_ops::{Pass, Precision, parameters};

use crate::{assert_close, by_level, config, fill, golden, values};

fn image() -> Tensor<4> {
    fill::signal("image", [2, 3, 64, 96]).permute([0, 2, 3, 1])
}

fn load(trunk: TrunkKind, file: &Path) -> Yolo {
    config(trunk, 3).init(0, &Device::flex()).start_from(&WeightsFile::open(file).unwrap()).unwrap().0
}

fn assert_taps(model: &Yolo, file: &str) {
    let taps = model.trunk().forward(image(), 3, &mut Pass::inference(Precision::F32));
    for (name, tap) in ["tap8", "tap16", "tap32"].into_iter().zip(taps) {
        assert_close(name, &values(tap.permute([0, 3, 1, 2]).slice(s![.., ..;16])), &golden(file, name), 2e-4);
    }
}

fn trainable_values(model: &Yolo) -> usize {
    let all = parameters::list(&model.clone().train());
    all.iter().filter(|(parameter, _)| parameter.trainable).map(|(parameter, _)| parameter.count()).sum()
}

#[test]
fn networks_match_paddle_detection() {
    for (trunk, name, count) in [
        (TrunkKind::Darknet53, "yolov3_darknet53", 61_534_504),
        (TrunkKind::Resnet34Paddle, "yolov3_resnet34", 41_894_408),
        (TrunkKind::Mobilenet, "yolov3_mobilenet_v1", 24_156_552),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fill::write_checkpoint(file.path(), &fill::keys(name));
        let model = load(trunk, file.path());
        assert_eq!(trainable_values(&model), count);
        assert_taps(&model, name);
        let logits = model.forward(image(), &mut Pass::inference(Precision::F32));
        for (level, head) in by_level(logits, [64, 96]).iter().enumerate() {
            assert_close(name, head, &golden(name, &format!("head{level}")), 2e-4);
        }
    }
}

#[test]
#[ignore = "needs timm's weights: set TIMM_WEIGHTS to a folder with <name>/model.safetensors for the three models"]
fn resnets_match_timm_on_its_weights() {
    let folder = std::env::var("TIMM_WEIGHTS").expect("TIMM_WEIGHTS is set");
    for (trunk, name, goldens) in [
        (TrunkKind::Resnet18, "resnet18.tv_in1k", "timm_resnet18"),
        (TrunkKind::Resnet34, "resnet34.a1_in1k", "timm_resnet34"),
        (TrunkKind::Resnet50, "resnet50.tv_in1k", "timm_resnet50"),
    ] {
        assert_taps(&load(trunk, &Path::new(&folder).join(name).join("model.safetensors")), goldens);
    }
}

#[test]
fn sizes_are_the_published_ones() {
    for (trunk, count) in [(TrunkKind::Darknet53, 61_949_149), (TrunkKind::DarknetTiny, 8_852_366)] {
        assert_eq!(trainable_values(&config(trunk, 80).init(0, &Device::flex())), count);
    }
    assert_eq!(Grid::new(&config(TrunkKind::Darknet53, 80), Size::new(416, 416)).count(), 10_647);
}

#[test]
fn every_trunk_gives_every_parameter_a_gradient_or_a_pending_value() {
    use TrunkKind::*;
    for trunk in [Darknet53, DarknetTiny, Resnet18, Resnet34, Resnet50] {
        let (config, mut pass) = (config(trunk, 2), Pass::training(Precision::F32));
        let model = config.init(1, &Device::flex()).train();
        // A batch without any box is ordinary data.
        let targets = Targets::assign(Grid::new(&config, Size::new(96, 64)), &[&[], &[]], 1.0);
        let loss = LossConfig::default().loss(model.forward(image(), &mut pass), &targets);
        assert!(
            values(loss.objectness.clone())[0] > 0.0
                && values(loss.xy.clone() + loss.wh.clone() + loss.class.clone()) == [0.0]
        );
        let gradients = burn::optim::GradientsParams::from_grads(
            (loss.xy + loss.wh + loss.objectness + loss.class).backward(),
            &model,
        );
        assert_eq!(gradients.len() + pass.into_pending().len(), parameters::list(&model).len(), "{trunk:?}");
    }
}

#[test]
fn a_norm_over_a_single_value_uses_its_running_statistics() {
    let (model, mut pass) =
        (config(TrunkKind::DarknetTiny, 1).init(1, &Device::flex()).train(), Pass::training(Precision::F32));
    let logits = values(model.forward(fill::signal("image", [1, 32, 32, 3]), &mut pass));
    assert!(logits.iter().all(|logit| logit.is_finite()));
    // Five of the eleven norms see a 1×1 map.
    assert_eq!(pass.into_pending().len(), 2 * 6);
}
