//! Input that is empty, broken or inconsistent.

use surefoot_data::{Detection, Object};
use surefoot_metrics::MetricError;

use crate::scenes::{assert_close, cell, detection, evaluate, object, score};

#[test]
fn nothing_to_find_is_an_error() {
    assert_eq!(evaluate(0, &[]), Err(MetricError::NoTruth { images: 0 }));
    let negative = (vec![], vec![detection(cell(0), 0.9)]);
    let crowded = (vec![Object { crowd: true, ..object(cell(0)) }], vec![detection(cell(0), 0.9)]);
    assert_eq!(evaluate(1, &[negative, crowded]), Err(MetricError::NoTruth { images: 2 }));
}

#[test]
fn only_difficult_boxes_leave_voc_undefined() {
    let scores = score(&[Object { difficult: true, ..object(cell(0)) }], &[detection(cell(0), 0.9)]);
    assert_eq!((scores.coco.ap, scores.voc.eleven_point, scores.voc.all_point), (Some(1.0), None, None));
}

#[test]
fn no_detections_score_zero() {
    let named = score(&[object(cell(0))], &[]).named();
    assert_eq!(named.len(), 10);
    for (key, figure) in named {
        assert_eq!(figure.to_string(), "0", "{key}");
    }
}

#[test]
fn the_first_class_out_of_range_is_reported() {
    let sound = (vec![object(cell(0))], vec![]);
    let bad_truth = (vec![Object { class: 2, ..object(cell(0)) }], vec![]);
    let bad_detection = (vec![], vec![Detection { class: u32::MAX, ..detection(cell(0), 0.9) }]);
    assert_eq!(
        evaluate(2, &[sound, bad_truth, bad_detection.clone()]),
        Err(MetricError::UnknownClass { image: 1, class: 2, class_count: 2 })
    );
    assert_eq!(
        evaluate(2, &[bad_detection]),
        Err(MetricError::UnknownClass { image: 0, class: u32::MAX, class_count: 2 })
    );
}

#[test]
fn a_nan_score_is_dropped() {
    let truth = [object(cell(0)), object(cell(1))];
    let noisy = [detection(cell(7), f32::NAN), detection(cell(0), 0.5), detection(cell(1), f32::NAN)];
    assert_eq!(score(&truth, &noisy), score(&truth, &[detection(cell(0), 0.5)]));
}

#[test]
fn a_broken_box_is_a_wrong_detection() {
    for corners in [[f32::NAN; 4], [0.0, 0.0, f32::NAN, 20.0], [0.0, 0.0, f32::INFINITY, 0.0], [20.0, 20.0, 0.0, 0.0]] {
        let scores = score(&[object(cell(0))], &[detection(corners, 0.9), detection(cell(0), 0.5)]);
        assert_close(scores.coco.ar1, 0.0);
        assert_close(scores.coco.ap, 0.5);
        assert_close(scores.voc.all_point, 0.5);
    }
}

#[test]
fn an_area_that_is_not_finite_gives_way_to_that_of_the_box() {
    let found = [detection(cell(0), 0.9)];
    assert_eq!(score(&[Object { area: f32::NAN, ..object(cell(0)) }], &found), score(&[object(cell(0))], &found));
}
