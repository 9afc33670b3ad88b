//! Targets, losses and decoding, on predictions that no network made.

use burn::tensor::{Int, Tensor};
use surefoot_models::lidar::{Anchors, CentreTargets, Kind, RoiTarget, decode_centres};

use super::{assert_found, config, given, numbers, objects};
use crate::fill::signal;
use crate::sampled::{Golden, figures, total};
use crate::{assert_close, values};

fn tracked(rows: Tensor<2>) -> Tensor<2> {
    rows.autodiff().require_grad()
}

fn select(table: Tensor<2>, rows: &[u32]) -> Tensor<2> {
    let rows: Vec<i32> = rows.iter().map(|row| *row as i32).collect();
    table.clone().select(0, Tensor::<1, Int>::from_ints(&rows[..], &table.device()))
}

fn with_total(losses: &[Tensor<1>]) -> Vec<f32> {
    [figures(losses), values(total(losses))].concat()
}

#[test]
fn anchor_targets_losses_and_gradients_match() {
    let (golden, config) = (Golden("lidar/anchor_loss"), config(Kind::Pvrcnn));
    let targets = Anchors(&config).targets(&objects(golden).iter().map(Vec::as_slice).collect::<Vec<_>>());
    let positives = (0..).zip(golden.get("labels")).filter(|(_, label)| *label > 0.0).map(|(place, _)| place);
    assert_eq!(targets.positives, positives.collect::<Vec<u32>>());
    golden.holds("targets", targets.codes.as_flattened());

    let logits = tracked(signal("anchor.cls", [3 * 4608, 3]) * 2.0 - 2.0);
    let [codes, directions] = [signal("anchor.box", [3 * 4608, 7]) * 0.5, signal("anchor.dir", [3 * 4608, 2])]
        .map(|all| tracked(select(all, &targets.positives)));
    let losses = targets.losses(logits.clone(), codes.clone(), directions.clone());
    golden.holds("loss", &with_total(&losses));
    let gradients = total(&losses).backward();
    let [of_logits, of_codes, of_directions] = [logits, codes, directions].map(|input| input.grad(&gradients).unwrap());
    golden.holds_rows("grad.cls", of_logits.clone(), 11);
    golden.holds_rows("grad.cls_positive", select(of_logits, &targets.positives), 1);
    golden.holds_rows("grad.box", of_codes, 1);
    golden.holds_rows("grad.dir", of_directions, 1);
}

/// The signal of a map that the original has channel by channel, as `[pixels, channels]`.
fn pixels(name: &str, frames: usize, channels: usize) -> Tensor<2> {
    signal(name, [frames, channels, 24 * 32]).swap_dims(1, 2).flatten(0, 1)
}

#[test]
fn centre_targets_losses_and_gradients_match() {
    let golden = Golden("lidar/centre_loss");
    let targets =
        CentreTargets::new(&objects(golden).iter().map(Vec::as_slice).collect::<Vec<_>>(), &config(Kind::PvrcnnPlus));
    assert_eq!(targets.pixels.iter().map(|pixel| (pixel % (24 * 32)) as f32).collect::<Vec<_>>(), golden.get("cells"));
    golden.holds("targets", targets.fields.as_flattened());

    let fields = [("center", 2), ("center_z", 1), ("dim", 3), ("rot", 2)]
        .map(|(name, width)| pixels(&format!("centre.{name}"), 3, width));
    let (logits, fields) = (tracked(pixels("centre.hm", 3, 3) * 6.0 - 4.0), tracked(Tensor::cat(fields.into(), 1)));
    let losses = targets.losses(logits.clone(), fields.clone());
    golden.holds("loss", &with_total(&losses));
    let gradients = total(&losses).backward();
    golden.holds("grad.hm", &values(logits.grad(&gradients).unwrap().reshape([3, 24 * 32, 3]).swap_dims(1, 2)));
    golden.holds_rows("grad.box", select(fields.grad(&gradients).unwrap(), &targets.pixels), 1);
}

#[test]
fn decoded_centres_match() {
    let map = |name: &str, width| pixels(&format!("decode.{name}"), 2, width);
    let fields = Tensor::cat(
        vec![map("center", 2), map("center_z", 1) * 3.2 + 1.0, map("dim", 3) * 0.3 + 1.2, map("rot", 2)],
        1,
    );
    let mut logits = values(map("hm", 3) * 3.0 - 4.0);
    logits[24 * 32 * 3..].iter_mut().for_each(|logit| *logit += 1.0);
    for (frame, found) in decode_centres(&logits, &values(fields), &config(Kind::PvrcnnPlus)).iter().enumerate() {
        assert_found(Golden("lidar/centre_decode"), [&frame.to_string(), "scores"], found);
    }
}

/// The original's overlaps have a centimetre of slack, which the IoUs and the score's loss are allowed.
#[test]
fn roi_targets_losses_and_gradients_match() {
    let golden = Golden("lidar/roi_loss");
    let of_frame = |(proposals, objects): (Vec<_>, Vec<_>)| {
        proposals.iter().map(|proposal| RoiTarget::new(proposal, &objects)).collect::<Vec<_>>()
    };
    let targets: Vec<RoiTarget> = given(golden).into_iter().zip(objects(golden)).flat_map(of_frame).collect();
    assert_close("iou", &targets.iter().map(|target| target.iou).collect::<Vec<_>>(), &golden.get("iou"), 0.02);
    let regressed = targets.iter().zip(golden.get("regressed")).filter(|(_, regressed)| *regressed > 0.0);
    golden.holds("local_boxes", &numbers(regressed.map(|(target, _)| target.local)));

    let (logits, codes) = (tracked(signal("roi.cls", [64, 1]) * 2.0), tracked(signal("roi.reg", [64, 7]) * 0.3));
    let (losses, expected) = (RoiTarget::losses(&targets, logits.clone(), codes.clone()), golden.get("loss"));
    assert_close("score loss", &figures(&losses[..1]), &expected[..1], 5e-4);
    assert_close("box losses", &figures(&losses[1..]), &expected[1..3], 1e-4);
    let gradients = total(&losses).backward();
    assert_close("grad.cls", &values(logits.grad(&gradients).unwrap()), &golden.get("grad.cls"), 5e-4);
    golden.holds_rows("grad.reg", codes.grad(&gradients).unwrap(), 1);
}
