//! Shorthands for building and scoring scenes.

use surefoot_data::{Detection, Object, Rect};
use surefoot_metrics::MetricError;
use surefoot_metrics::detection::{Evaluator, Scores};

/// The truth and the detections of one image.
pub type Scene = (Vec<Object>, Vec<Detection>);

pub fn rect([x1, y1, x2, y2]: [f32; 4]) -> Rect {
    Rect { x1, y1, x2, y2 }
}

/// A 20-pixel square that overlaps no other cell.
pub fn cell(index: u16) -> [f32; 4] {
    let x = 50.0 * f32::from(index);
    [x, 0.0, x + 20.0, 20.0]
}

/// An ordinary true box of class 0.
pub fn object(corners @ [x1, y1, x2, y2]: [f32; 4]) -> Object {
    Object { rect: rect(corners), class: 0, area: (x2 - x1) * (y2 - y1), crowd: false, difficult: false }
}

/// A detection of class 0.
pub fn detection(corners: [f32; 4], score: f32) -> Detection {
    Detection { rect: rect(corners), class: 0, score }
}

pub fn evaluate(class_count: usize, scenes: &[Scene]) -> Result<Scores, MetricError> {
    let mut evaluator = Evaluator::new(class_count);
    for (truth, detections) in scenes {
        evaluator.add(truth, detections);
    }
    evaluator.finish()
}

/// The scores of one image with one class.
pub fn score(truth: &[Object], detections: &[Detection]) -> Scores {
    evaluate(1, &[(truth.to_vec(), detections.to_vec())]).unwrap()
}

#[track_caller]
pub fn assert_close(actual: Option<f64>, expected: f64) {
    assert!(actual.is_some_and(|actual| (actual - expected).abs() < 1e-9), "{actual:?} is not {expected}");
}
