use std::f32::consts::{PI, TAU};

use proptest::prelude::*;
use surefoot_data::Size;
use surefoot_data::lidar::{Camera, Detection, Label, Object, Truth};
use surefoot_metrics::MetricError;
use surefoot_metrics::lidar::{Bands, Evaluator, Protocol, Scores, Table};

const CLASSES: [&str; 3] = ["Car", "Truck", "Pedestrian"];
const PROTOCOLS: [Protocol; 3] = [Protocol::Kitti, Protocol::Once, Protocol::Plain];

fn object(class: u16, x: f32, y: f32, heading: f32) -> Object {
    let [length, width] = if class == 2 { [1.0, 1.0] } else { [4.0, 2.0] };
    Object { class, cuboid: [x, y, -1.0, length, width, 1.8, heading].into() }
}

fn found(Object { class, cuboid }: Object, score: f32) -> Detection {
    Detection { class, score, cuboid }
}

fn score(protocol: Protocol, frames: &[(Vec<Object>, Vec<Detection>)]) -> Result<Scores, MetricError> {
    let projection = [[700.0, 0.0, 600.0, 0.0], [0.0, 700.0, 180.0, 0.0], [0.0, 0.0, 1.0, 0.0]];
    let from_lidar = [[0.0, -1.0, 0.0, 0.0], [0.01, 0.0, -1.0, -0.1], [1.0, 0.0, 0.01, -0.3]];
    let camera = Camera::new(projection, from_lidar, Size::new(1242, 375)).unwrap();
    let mut evaluator = Evaluator::new(protocol, &CLASSES.map(String::from));
    for (objects, detections) in frames {
        let label = |object: &Object| camera.label(&found(*object, 1.0), CLASSES[usize::from(object.class)]);
        let labels: Vec<Label> = objects.iter().map(label).collect();
        evaluator.add(&Truth { objects, labels: &labels, camera: Some(&camera) }, detections);
    }
    evaluator.finish()
}

fn one_pair(protocol: Protocol, truth: Object, detection: Object) -> f64 {
    score(protocol, &[(vec![truth], vec![found(detection, 1.0)])]).unwrap().map
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(32))]

    #[test]
    fn truth_against_itself_is_perfect(frames in prop::collection::vec((-10.0..10.0_f32, 10.0..35.0_f32, 0..5_u8), 41..90)) {
        let frame = |&(heading, x, score): &(f32, f32, u8)| {
            let objects = vec![object(0, x, -4.0, heading), object(2, x, 2.0, -heading)];
            (objects.clone(), objects.into_iter().map(|object| found(object, score.into())).collect())
        };
        for protocol in PROTOCOLS {
            let scores = score(protocol, &frames.iter().map(frame).collect::<Vec<_>>()).unwrap();
            prop_assert_eq!((scores.map, scores.recall50), (1.0, 1.0));
        }
    }

    #[test]
    fn a_false_detection_never_helps(frames in prop::collection::vec((0.0..1.5_f32, 0.0..1.0_f32), 1..60), extra in 0.0..1.0_f32) {
        let frame = |&(error, score): &(f32, f32)| (vec![object(0, 20.0, 0.0, 0.3)], vec![found(object(0, 20.0 + error, 0.0, 0.3), score)]);
        let frames: Vec<_> = frames.iter().map(frame).collect();
        let worse = [frames.clone(), vec![(vec![], vec![found(object(0, 20.0, 0.0, 0.0), extra)])]].concat();
        for protocol in PROTOCOLS {
            let [before, after] = [&frames, &worse].map(|frames| score(protocol, frames).unwrap().map);
            prop_assert!(0.0 <= after && after <= before && before <= 1.0);
        }
    }
}

#[test]
fn few_truths_cap_kitti_alone_and_it_says_so() {
    let car = object(0, 20.0, 0.0, 0.0);
    let frames = vec![(vec![car], vec![found(car, 0.5)]); 11];
    let kitti = score(Protocol::Kitti, &frames).unwrap();
    assert_eq!((kitti.map, kitti.classes[0].ceiling, kitti.classes[1].ap), (0.25, 0.25, None));
    assert!(kitti.warnings()[0].contains("would score 0.25") && kitti.warnings()[1].contains("Truck has no true box"));
    assert_eq!(score(Protocol::Once, &frames).unwrap().map, 1.0);
}

#[test]
fn once_repeats_a_score_up_to_the_next_recall_and_splits_by_distance() {
    let [near, middle, far] = [10.0, 40.0, 60.0].map(|x| object(0, x, 0.0, 0.0));
    let detections = vec![found(near, 0.9), found(object(0, 45.0, 9.0, 0.0), 0.8), found(middle, 0.7)];
    let scores = score(Protocol::Once, &[(vec![near, middle, far], detections)]).unwrap();
    // Precision 1 fills the slots up to recall 1/2, midway to the next match, and 2/3 those up to 2/3.
    assert!((scores.map - (25.0 + 8.0 * 2.0 / 3.0) / 50.0).abs() < 1e-12);
    let bands = Bands { overall: Some(scores.map), near: Some(1.0), middle: Some(0.5), far: Some(0.0) };
    assert_eq!(scores.classes[0].table, Table::Bands(bands));
}

#[test]
fn once_has_quirks_that_the_plain_protocol_lacks() {
    let both =
        |truth, detection| [Protocol::Once, Protocol::Plain].map(|protocol| one_pair(protocol, truth, detection));
    let car = object(0, 20.0, 0.0, PI / 4.0);
    assert_eq!(both(car, Object { class: 1, ..car }), [1.0, 0.0]);
    // A slip along the car is one across it once the footprints are turned clockwise.
    assert_eq!(both(car, object(0, 20.4, 0.4, PI / 4.0)), [0.0, 1.0]);
    assert_eq!(both(car, object(0, 20.0, 0.0, PI / 4.0 + PI)), [0.0, 0.0]);
    assert_eq!(both(car, object(0, 20.0, 0.0, PI / 4.0 + PI + TAU)), [1.0, 0.0]);
    // IoU 0.6 is too little for a car and enough for a pedestrian; 0.4 is enough on ONCE only.
    assert_eq!(both(object(0, 20.0, 0.0, 0.0), object(0, 21.0, 0.0, 0.0)), [0.0, 0.0]);
    assert_eq!(both(object(2, 20.0, 0.0, 0.0), object(2, 20.25, 0.0, 0.0)), [1.0, 1.0]);
    assert_eq!(both(object(2, 20.0, 0.0, 0.0), object(2, 20.43, 0.0, 0.0)), [1.0, 0.0]);
}

#[test]
fn recall_uses_the_best_twenty_detections_once_each() {
    let recall = |truth: Vec<Object>, detections| score(Protocol::Plain, &[(truth, detections)]).unwrap().recall50;
    let (car, stray) = (object(0, 20.0, 0.0, 0.0), found(object(0, 50.0, 0.0, 0.0), 0.9));
    let after_strays = |count| [vec![found(car, 0.1)], vec![stray; count]].concat();
    assert_eq!([recall(vec![car], after_strays(19)), recall(vec![car], after_strays(20))], [1.0, 0.0]);
    assert_eq!(recall(vec![car; 2], after_strays(0)), 0.5);
    assert_eq!(recall(vec![car; 25], vec![found(car, 0.5); 25]), 1.0);
    assert_eq!(recall(vec![Object { class: 1, ..car }], after_strays(0)), 0.0);
}

#[test]
fn degenerate_input_is_an_error_or_a_miss() {
    let car = object(0, 20.0, 0.0, 0.0);
    for protocol in PROTOCOLS {
        assert_eq!(score(protocol, &[(vec![], vec![found(car, 1.0)])]), Err(MetricError::NoTrueCuboid { frames: 1 }));
        let unknown = score(protocol, &[(vec![car], vec![found(Object { class: 3, ..car }, 1.0)])]);
        assert_eq!(unknown, Err(MetricError::UnknownClass { image: 0, class: 3, class_count: 3 }));
        let spoilt = vec![found(car, f32::NAN), found(object(0, f32::NAN, 0.0, f32::INFINITY), 1.0)];
        let scores = score(protocol, &[(vec![car], spoilt), (vec![car], vec![])]).unwrap();
        assert_eq!((scores.map, scores.recall50), (0.0, 0.0));
    }
    let mut evaluator = Evaluator::new(Protocol::Kitti, &["Car".into()]);
    evaluator.add(&Truth::default(), &[]);
    assert_eq!(evaluator.finish(), Err(MetricError::NoCamera { frame: 0 }));
}
