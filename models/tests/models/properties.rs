//! What holds for any boxes and any logits.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use surefoot_data::{Detection, Rect, Size, WeightedBox};
use surefoot_models::trunk::TrunkKind;
use surefoot_models::yolo::{Grid, Targets, Thresholds, decode, suppress};

use crate::config;

fn grid(tiny: bool) -> Grid {
    Grid::new(&config(if tiny { TrunkKind::DarknetTiny } else { TrunkKind::Resnet18 }, 1), Size::new(96, 64))
}

fn rect() -> impl Strategy<Value = Rect> {
    (0.0..90f32, 0.0..60f32, 1.0..96f32, 1.0..64f32)
        .prop_map(|(x, y, width, height)| Rect::new(x, y, x + width, y + height).clipped(96.0, 64.0))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn decoding_a_box_s_targets_gives_the_box(rect in rect(), tiny: bool) {
        let mut logits = vec![[0.0, 0.0, 0.0, 0.0, -20.0, 20.0]; grid(tiny).count()];
        for ((_, slot), positive) in Targets::assign(grid(tiny), &[&[WeightedBox { rect, class: 0, weight: 1.0 }]], 0.4).positives {
            let ([x, y, width, height], logit) = (positive.offsets, |share: f32| (share / (1.0 - share)).ln());
            logits[slot] = [logit(x), logit(y), width, height, 20.0, 20.0];
        }
        let found = decode(logits.as_flattened(), &grid(tiny), Size::new(192, 64), Thresholds::SCORING);
        prop_assert!(found.len() == 1 && found[0].rect.iou(&rect.scaled(2.0, 1.0)) > 0.999);
    }

    #[test]
    fn any_logits_decode_to_boxes_within_the_image(logits in prop::collection::vec(prop::num::f32::ANY, 90 * 6)) {
        for Detection { rect, score, .. } in decode(&logits, &grid(true), Size::new(30, 20), Thresholds::SCORING) {
            prop_assert!((0.0..=1.0).contains(&score));
            prop_assert!(0.0 <= rect.x1 && rect.x1 <= rect.x2 && rect.x2 <= 30.0 && 0.0 <= rect.y1 && rect.y1 <= rect.y2 && rect.y2 <= 20.0);
        }
    }

    #[test]
    fn a_box_is_suppressed_exactly_when_a_better_one_of_its_class_is_kept(boxes in prop::collection::vec((rect(), 0..3u32, 0.0..1f32), 0..60)) {
        let candidates: Vec<_> = boxes.into_iter().map(|(rect, class, score)| Detection { rect, class, score }).collect();
        let kept = suppress(candidates.clone(), Thresholds::SCORING);
        for candidate in candidates {
            let covered = kept.iter().any(|other| other.class == candidate.class && other.score > candidate.score && other.rect.iou(&candidate.rect) > 0.45);
            prop_assert_eq!(kept.contains(&candidate), !covered);
        }
    }
}

/// PaddlePaddle/PaddleDetection#5269: cell 96 in a grid of 96.
#[test]
fn a_centre_on_the_far_edge_falls_in_the_last_cell() {
    let (place, slot) = grid(true).locate(0, 96.0, 64.0);
    assert_eq!((slot.column, slot.row, place), (5, 3, grid(true).count() - 3));
}
