//! Scenes whose instances are runs of points.

use std::ops::Range;

use surefoot_data::segment::{Class, IGNORED, Instance, NO_INSTANCE, PointLabels, Role, Segmentation};
use surefoot_metrics::MetricError;
use surefoot_metrics::segment::{Evaluator, Options, Scores};

pub type Scene = (PointLabels, Segmentation);

/// The background class. Those below it are objects.
pub const WALL: u16 = 13;

/// Runs of a class and a length, one after another. Each is an instance, unless it is a wall or ignored.
pub fn truth(runs: &[(u16, usize)]) -> PointLabels {
    let mut labels = PointLabels::default();
    for &(class, length) in runs {
        let instance = if matches!(class, WALL | IGNORED) { NO_INSTANCE } else { labels.instance_classes.len() as u32 };
        labels.instance_classes.extend((instance != NO_INSTANCE).then_some(class));
        labels.classes.extend(vec![class; length]);
        labels.instances.extend(vec![instance; length]);
    }
    labels
}

/// A scene in which the classes of the points are predicted rightly.
pub fn scene(runs: &[(u16, usize)], predictions: &[(u16, f32, Range<u32>)]) -> Scene {
    let instance =
        |(class, confidence, rows): (u16, f32, Range<u32>)| Instance { class, confidence, points: rows.collect() };
    let (labels, instances) = (truth(runs), predictions.iter().cloned().map(instance).collect());
    (labels.clone(), Segmentation { classes: labels.classes, instances })
}

pub fn evaluate(options: Options, scenes: &[Scene]) -> Result<Scores, MetricError> {
    let role = |class| if class == WALL { Role::Background } else { Role::Objects };
    let classes: Vec<_> = (0..=WALL).map(|class| Class { name: class.to_string(), role: role(class) }).collect();
    let mut evaluator = Evaluator::new(&classes, options);
    scenes.iter().for_each(|(truth, predicted)| evaluator.add(truth, predicted));
    evaluator.finish()
}

pub fn scores(scenes: &[Scene]) -> Scores {
    evaluate(Options::default(), scenes).unwrap()
}

#[track_caller]
pub fn assert_close<const N: usize>(ours: [Option<f64>; N], expected: [f64; N]) {
    let is_close = |at: usize| ours[at].is_some_and(|ours| (ours - expected[at]).abs() < 1e-6);
    assert!((0..N).all(is_close), "{ours:?} is not {expected:?}");
}
