//! Agreement with pycocotools, on the scenes that `bench/oracles/coco_scores.py` generated and scored.

use std::collections::BTreeMap;

use serde::Deserialize;
use surefoot_data::{Detection, Object};

use crate::scenes::{Scene, evaluate, rect};

/// Corners, class, area and whether it is a crowd.
type TruthRow = ([f32; 4], u32, f32, bool);
/// Corners, class and score.
type DetectionRow = ([f32; 4], u32, f32);

#[derive(Deserialize)]
struct Case {
    coco: BTreeMap<String, Option<f64>>,
    class_ap: Vec<Option<f64>>,
    class_ap50: Vec<Option<f64>>,
    scenes: Vec<(Vec<TruthRow>, Vec<DetectionRow>)>,
}

fn scene((truth, detections): &(Vec<TruthRow>, Vec<DetectionRow>)) -> Scene {
    let object = |&(corners, class, area, crowd)| Object { rect: rect(corners), class, area, crowd, difficult: false };
    let detection = |&(corners, class, score)| Detection { rect: rect(corners), class, score };
    (truth.iter().map(object).collect(), detections.iter().map(detection).collect())
}

#[track_caller]
fn assert_agrees(name: &str, ours: Option<f64>, theirs: Option<f64>) {
    let agrees = ours.zip(theirs).map_or(ours == theirs, |(ours, theirs)| (ours - theirs).abs() < 1e-9);
    assert!(agrees, "{name} is {ours:?}, but {theirs:?} in pycocotools");
}

#[test]
fn every_figure_agrees_with_pycocotools() {
    let cases: [Case; 2] = serde_json::from_str(include_str!("../goldens/coco_scores.json")).unwrap();
    for case in cases {
        let scenes: Vec<_> = case.scenes.iter().map(scene).collect();
        let scores = evaluate(case.class_ap.len(), &scenes).unwrap();
        let named = BTreeMap::from_iter(scores.named());
        let serialised = serde_json::to_value(&scores).unwrap();
        assert_eq!(case.coco.len(), 12);
        for (name, &expected) in &case.coco {
            assert_agrees(name, named.get(name.as_str()).copied(), expected);
            assert_agrees(name, serialised["coco"][name].as_f64(), expected);
        }
        assert_eq!(scores.per_class.len(), case.class_ap.len());
        for (index, class) in scores.per_class.iter().enumerate() {
            assert_agrees(&format!("ap of class {index}"), class.ap, case.class_ap[index]);
            assert_agrees(&format!("ap50 of class {index}"), class.ap50, case.class_ap50[index]);
        }
    }
}
