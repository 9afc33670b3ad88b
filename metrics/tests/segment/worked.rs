//! Cases small enough to work out by hand.

use surefoot_data::segment::{IGNORED, Segmentation};
use surefoot_metrics::MetricError;
use surefoot_metrics::segment::Options;

use crate::scenes::{Scene, WALL, assert_close, evaluate, scene, scores, truth};

#[test]
fn precision_is_integrated_by_trapezoids() {
    // Wrong and then right: precision rises from 0 to 1/2 while recall does from 0 to 1.
    let scores = scores(&[scene(&[(0, 100), (1, 100)], &[(0, 0.9, 100..200), (0, 0.8, 0..100)])]);
    assert_close([scores.per_class[0].ap, scores.per_class[1].ap, scores.ap], [0.25, 0.0, 0.125]);
}

#[test]
fn a_class_whose_predictions_are_all_forgiven_scores_zero() {
    let (runs, forgiven) = ([(0, 100), (WALL, 100), (IGNORED, 100)], [(0, 0.9, 100..200), (0, 0.8, 200..300)]);
    assert_eq!(scores(&[scene(&runs, &forgiven)]).ap, Some(0.0));
    let found = scores(&[scene(&runs, &[&forgiven[..], &[(0, 0.1, 0..100)]].concat())]);
    assert_close([found.ap, found.precision], [1.0, 0.5]);
}

#[test]
fn a_background_class_has_an_iou_but_no_instances() {
    let scores = scores(&[scene(&[(WALL, 200)], &[(WALL, 0.9, 0..200)])]);
    assert_eq!(scores.named(), [("miou", 1.0), ("accuracy", 1.0)]);
}

#[test]
fn small_instances_count_for_coverage_only() {
    let scenes = [scene(&[(0, 99)], &[(0, 0.9, 0..99)])];
    assert_eq!((scores(&scenes).ap, scores(&scenes).coverage), (None, Some(1.0)));
    assert_eq!(evaluate(Options { min_points: 0, ..Options::default() }, &scenes).unwrap().ap, Some(1.0));
}

#[test]
fn a_thousand_instances_and_more_keep_their_class() {
    let predictions: Vec<_> = (0..2500).map(|at| (0, 0.5, at * 100..(at + 1) * 100)).collect();
    let scores = scores(&[scene(&[(0, 100); 2500], &predictions)]);
    assert_eq!((scores.ap, scores.per_class[0].truths, scores.per_class[1].truths), (Some(1.0), 2500, 0));
}

#[test]
fn coverage_is_a_mean_over_scenes_of_disjoint_masks() {
    // The second prediction loses 50 points to the first, which leaves IoUs of 2/3 and 1/3; the third loses all.
    let first = scene(&[(0, 100), (0, 300)], &[(0, 0.9, 0..150), (0, 0.4, 100..250), (0, 0.3, 0..100)]);
    let scenes = [first, scene(&[(0, 100)], &[(0, 0.9, 0..100)])];
    let all = scores(&scenes);
    let expected = [0.75, (5.0 / 12.0 + 1.0) / 2.0, 2.0 / 3.0, 2.0 / 3.0];
    assert_close([all.coverage, all.weighted_coverage, all.precision, all.recall], expected);
    let sure = evaluate(Options { confidence: 0.5, ..Options::default() }, &scenes).unwrap();
    assert_eq!((sure.precision, sure.ap25), (Some(1.0), all.ap25));
}

#[test]
fn two_halves_find_one_instance_once() {
    assert_eq!(scores(&[scene(&[(0, 200)], &[(0, 0.9, 0..100), (0, 0.8, 100..200)])]).recall, Some(1.0));
}

#[test]
fn mean_iou_is_over_labelled_points_and_the_classes_in_the_truth() {
    let predicted = Segmentation { classes: vec![0, 0, 0, 1, 1, 2, 0, 0], instances: Vec::new() };
    let scores = scores(&[(truth(&[(0, 4), (1, 2), (IGNORED, 2)]), predicted)]);
    assert_close([Some(scores.miou), Some(scores.accuracy)], [(3.0 / 4.0 + 1.0 / 3.0) / 2.0, 4.0 / 6.0]);
    assert_eq!(scores.per_class[2].iou, None);
}

#[test]
fn no_labelled_point_is_an_error() {
    for scenes in [vec![], vec![scene(&[], &[]), scene(&[(IGNORED, 200)], &[(0, 0.9, 0..200)])]] {
        assert_eq!(evaluate(Options::default(), &scenes), Err(MetricError::NoLabelledPoints { scenes: scenes.len() }));
    }
}

#[test]
fn a_scene_that_does_not_fit_is_an_error_that_names_it() {
    let faults: [fn(&mut Scene); 7] = [
        |(_, predicted)| predicted.classes.clear(),
        |(_, predicted)| predicted.classes[0] = WALL + 1,
        |(_, predicted)| predicted.instances[0].class = IGNORED,
        |(_, predicted)| predicted.instances[0].points.push(100),
        |(_, predicted)| predicted.instances[0].points.push(99),
        |(truth, _)| truth.instances[0] = 1,
        |(truth, _)| truth.instance_classes[0] = WALL + 1,
    ];
    for fault in faults {
        let mut scenes = vec![scene(&[(0, 100)], &[(0, 0.9, 0..100)]); 2];
        fault(&mut scenes[1]);
        assert!(matches!(evaluate(Options::default(), &scenes), Err(MetricError::MismatchedScene { scene: 1, .. })));
    }
}
