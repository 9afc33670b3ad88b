//! Targets, loss, gradients and decoding against PaddleDetection's, on logits that no network made.

use burn::tensor::{Device, Tensor, TensorData};
use surefoot_data::{Rect, Size, WeightedBox};
use surefoot_models::trunk::TrunkKind;
use surefoot_models::yolo::{Grid, LossConfig, Targets, Thresholds, decode};

use crate::{assert_close, by_level, config, fill, golden, values};

const SIZE: [usize; 2] = [128, 160];

fn grid() -> Grid {
    Grid::new(&config(TrunkKind::Darknet53, 3), Size::new(160, 128))
}

fn logits(prefix: &str) -> Tensor<3> {
    let scale = Tensor::<1>::from_floats([3.0, 3.0, 0.25, 0.25, 3.0, 3.0, 3.0, 3.0], &Device::flex());
    let level = |level: usize| {
        let cells = (4 << level) * (5 << level);
        fill::signal(&format!("{prefix}.head{level}"), [3, 24, cells]).swap_dims(1, 2).reshape([3, 3 * cells, 8])
    };
    Tensor::cat((0..3).map(level).collect(), 1) * scale.unsqueeze()
}

fn targets() -> Targets {
    let mut images = [Vec::new(), Vec::new(), Vec::new()];
    for &[image, x1, y1, x2, y2, class, weight] in golden("targets", "boxes").as_chunks().0 {
        images[image as usize].push(WeightedBox { rect: Rect::new(x1, y1, x2, y2), class: class as u32, weight });
    }
    Targets::assign(grid(), &images.each_ref().map(Vec::as_slice), 1.0)
}

#[test]
fn targets_match() {
    let slots = grid().count();
    let mut dense = vec![0.0f32; 3 * slots * 9];
    for ((image, slot), positive) in targets().positives {
        let row = &mut dense[(image * slots + slot) * 9..];
        row[..4].copy_from_slice(&positive.offsets);
        (row[4], row[5]) = (positive.size_weight, positive.weight);
        positive.classes.iter().for_each(|class| row[6 + *class as usize] = 1.0);
    }
    let dense = Tensor::from_data(TensorData::new(dense, [3, slots, 9]), &Device::flex());
    for (level, actual) in by_level(dense, SIZE).iter().enumerate() {
        assert_close("target", actual, &golden("targets", &format!("target{level}")), 1e-5);
    }
}

#[test]
fn loss_and_gradient_match() {
    for (file, label_smoothing) in [("loss", false), ("loss_smooth", true)] {
        let logits = logits("loss134").autodiff().require_grad();
        let loss = LossConfig { label_smoothing, ..LossConfig::default() }.loss(logits.clone(), &targets());
        let total = loss.xy.clone() + loss.wh.clone() + loss.objectness.clone() + loss.class.clone();
        let gradient = logits.grad(&total.backward()).unwrap();
        for (name, term) in [
            ("loss_xy", loss.xy),
            ("loss_wh", loss.wh),
            ("loss_obj", loss.objectness),
            ("loss_cls", loss.class),
            ("loss", total),
        ] {
            let expected = golden(file, name);
            assert_close(name, &values(term), &expected, 2e-5 * expected[0]);
        }
        for (level, actual) in by_level(gradient, SIZE).iter().enumerate() {
            assert_close("gradient", actual, &golden(file, &format!("grad{level}")), 1e-5);
        }
    }
}

#[test]
fn one_box_at_zero_logits_costs_what_was_worked_out_by_hand() {
    let grid = Grid::new(&config(TrunkKind::Darknet53, 3), Size::new(416, 416));
    let logits = Tensor::zeros([1, grid.count(), 8], &Device::flex());
    let truth = WeightedBox { rect: Rect::from_centre(200.0, 150.0, 100.0, 80.0), class: 0, weight: 1.0 };
    let loss = LossConfig::default().loss(logits, &Targets::assign(grid, &[&[truth]], 1.0));
    assert_close("xy and wh", &[values(loss.xy)[0], values(loss.wh)[0]], &[2.70850, 0.52010], 1e-4);
}

#[test]
fn detections_match() {
    let (mut logits, mut rows, mut counts) = (values(logits("decode")), Vec::new(), Vec::new());
    let images = [((640, 256), (1.0, 0.0)), ((320, 512), (8.0, -27.5)), ((160, 128), (1.0, -9.0))];
    for (logits, ((width, height), (scale, shift))) in logits.chunks_mut(grid().count() * 8).zip(images) {
        logits.iter_mut().skip(4).step_by(8).for_each(|objectness| *objectness = *objectness * scale + shift);
        let mut found = decode(logits, &grid(), Size::new(width, height), Thresholds::SCORING);
        found.sort_by_key(|detection| detection.class);
        counts.push(found.len() as f32);
        rows.extend(found.iter().map(|found| {
            [found.class as f32, found.score, found.rect.x1, found.rect.y1, found.rect.x2, found.rect.y2]
        }));
    }
    assert_eq!(counts, golden("decode", "counts"));
    for (actual, expected) in rows.iter().zip(golden("decode", "detections_full").chunks(6)) {
        assert_close("class and score", &actual[..2], &expected[..2], 1e-6);
        assert_close("box", &actual[2..], &expected[2..], 1e-3);
    }
}
