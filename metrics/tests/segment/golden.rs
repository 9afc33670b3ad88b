//! Agreement with SoftGroup's own evaluation.

use serde::Deserialize;

use crate::scenes::{Scene, WALL, assert_close, scene, scores};

#[derive(Deserialize)]
struct Golden {
    #[serde(rename = "AP")]
    ap: f64,
    #[serde(rename = "AP50")]
    ap50: f64,
    #[serde(rename = "AP25")]
    ap25: f64,
    per_class: Vec<Option<[f64; 10]>>,
    scenes: Vec<Ranges>,
}

#[derive(Deserialize)]
struct Ranges {
    truth: Vec<Range>,
    predictions: Vec<Range>,
}

#[derive(Deserialize)]
struct Range {
    start: u32,
    end: u32,
    class: u16,
    instance: Option<i32>,
    confidence: Option<f32>,
}

fn convert(Ranges { truth, predictions }: &Ranges) -> Scene {
    let run = |run: &Range| (if run.instance == Some(-100) { WALL } else { run.class }, (run.end - run.start) as usize);
    let prediction = |found: &Range| (found.class, found.confidence.unwrap(), found.start..found.end);
    scene(&Vec::from_iter(truth.iter().map(run)), &Vec::from_iter(predictions.iter().map(prediction)))
}

#[test]
fn average_precision_is_that_of_the_original() {
    let golden: Golden = serde_json::from_str(include_str!("../goldens/instance_ap.json")).unwrap();
    let ours = scores(&Vec::from_iter(golden.scenes.iter().map(convert)));
    assert_close([ours.ap, ours.ap50, ours.ap25], [golden.ap, golden.ap50, golden.ap25]);
    for (ours, theirs) in ours.per_class.iter().zip(golden.per_class) {
        let ours = [ours.ap, ours.ap50, ours.ap25];
        match theirs {
            Some([strict @ .., loose]) => assert_close(ours, [strict.iter().sum::<f64>() / 9.0, strict[0], loose]),
            None => assert_eq!(ours, [None; 3]),
        }
    }
}
