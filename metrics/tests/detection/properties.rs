//! What must hold for any scenes.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use surefoot_data::{Detection, Object};
use surefoot_metrics::detection::Scores;

use crate::scenes::{Scene, cell, detection, evaluate, object, rect};

const CLASSES: u32 = 3;

fn scores(scenes: &[Scene]) -> Scores {
    evaluate(CLASSES as usize, scenes).unwrap()
}

/// Boxes of every area range, packed so that they often overlap.
fn corners() -> impl Strategy<Value = [f32; 4]> {
    (0_u8..4, 0_u8..4, 1_u8..10, 1_u8..10)
        .prop_map(|(x, y, width, height)| [x, y, x + width, y + height].map(|step| 14.0 * f32::from(step)))
}

fn objects() -> impl Strategy<Value = Object> {
    (corners(), 0..CLASSES, prop::bool::weighted(0.1), prop::bool::weighted(0.1))
        .prop_map(|(corners, class, crowd, difficult)| Object { class, crowd, difficult, ..object(corners) })
}

fn detections() -> impl Strategy<Value = Detection> {
    (corners(), 0..CLASSES, 1_u8..20)
        .prop_map(|(corners, class, score)| Detection { class, ..detection(corners, f32::from(score) / 20.0) })
}

/// Scenes with at least one box to find under both protocols.
fn scenes() -> impl Strategy<Value = Vec<Scene>> {
    vec((vec(objects(), 0..8), vec(detections(), 0..24)), 1..6).prop_map(|mut scenes| {
        scenes[0].0.push(object(cell(10)));
        scenes
    })
}

fn each_detection(scenes: &mut [Scene]) -> impl Iterator<Item = &mut Detection> {
    scenes.iter_mut().flat_map(|(_, detections)| detections)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_truth_against_itself_is_perfect(mut scenes in scenes()) {
        for (truth, detections) in &mut scenes {
            // VOC can never find the second of two identical boxes.
            for (index, object) in truth.iter_mut().enumerate() {
                object.rect.x2 += index as f32 / 16.0;
            }
            let found = |&Object { rect, class, .. }| Detection { rect, class, score: 1.0 };
            *detections = truth.iter().map(found).collect();
        }
        for (key, figure) in scores(&scenes).named() {
            prop_assert!(key == "ar1" || figure == 1.0, "{key} is {figure}");
        }
    }

    #[test]
    fn looser_demands_never_score_lower(scenes in scenes()) {
        let coco = scores(&scenes).coco;
        prop_assert!(coco.ar1 <= coco.ar10 && coco.ar10 <= coco.ar100, "{coco:?}");
        prop_assert!(coco.ap75 <= coco.ap50, "{coco:?}");
    }

    #[test]
    fn only_the_order_of_scores_matters(mut scenes in scenes()) {
        let before = scores(&scenes);
        each_detection(&mut scenes).for_each(|detection| detection.score = detection.score.ln());
        prop_assert_eq!(scores(&scenes), before);
    }

    #[test]
    fn without_ties_the_order_of_the_input_does_not_matter(mut scenes in scenes()) {
        for (index, detection) in each_detection(&mut scenes).enumerate() {
            detection.score += index as f32 * 1e-4;
        }
        let before = scores(&scenes);
        scenes.reverse();
        scenes.iter_mut().for_each(|(_, detections)| detections.reverse());
        prop_assert_eq!(scores(&scenes), before);
    }

    #[test]
    fn a_stray_changes_nothing_at_the_bottom_and_never_helps_at_the_top(scenes in scenes()) {
        let with_stray = |score| scores(&[scenes.clone(), vec![(vec![], vec![detection(cell(0), score)])]].concat());
        let before = scores(&scenes).named();
        prop_assert_eq!(&with_stray(0.0).named(), &before);
        for ((key, after), (_, before)) in with_stray(1.0).named().into_iter().zip(before) {
            prop_assert!(after <= before, "{key} rose from {before} to {after}");
        }
    }

    #[test]
    fn a_class_is_scored_apart_from_the_others(mut scenes in scenes()) {
        let before = scores(&scenes).per_class[0];
        for (truth, detections) in &mut scenes {
            truth.retain(|object| object.class == 0);
            detections.retain(|detection| detection.class == 0);
        }
        prop_assert_eq!(scores(&scenes).per_class[0], before);
    }

    #[test]
    fn any_floats_give_figures_from_zero_to_one(
        mut scenes in scenes(),
        wild in vec((prop::array::uniform4(prop::num::f32::ANY), prop::num::f32::ANY), 1..20),
    ) {
        for (corners, number) in wild {
            scenes[0].0.push(Object { rect: rect(corners), area: number, ..object(cell(0)) });
            scenes[0].1.push(detection(corners, number));
        }
        for (key, figure) in scores(&scenes).named() {
            prop_assert!((0.0..=1.0).contains(&figure), "{key} is {figure}");
        }
    }
}
