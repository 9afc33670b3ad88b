use serde_json::Value;
use surefoot_metrics::lidar::Evaluator;

#[test]
fn kitti_matches_openpcdet() {
    let golden: Value = serde_json::from_str(include_str!("../goldens/kitti_eval.json")).unwrap();
    let rows =
        |rows: &Value| rows.as_array().unwrap().iter().map(|row| row.as_str().unwrap().parse().unwrap()).collect();
    let frames =
        golden["frames"].as_array().unwrap().iter().map(|frame| [rows(&frame["truth"]), rows(&frame["detections"])]);
    let scores = Evaluator::score_kitti_rows(&["Car", "Pedestrian", "Cyclist"].map(String::from), frames).unwrap();

    let (mut compared, mut total) = (0, 0.0);
    for class in &scores.classes {
        let ours = &serde_json::to_value(class).unwrap()["kitti"];
        assert_eq!(ours["truths"], golden["valid_truths"][&class.name]);
        for (bars, measures) in golden["ap"][&class.name].as_object().unwrap() {
            for (measure, curves) in measures.as_object().unwrap() {
                for (points, level) in
                    ["R11", "R40"].into_iter().flat_map(|points| [0, 1, 2].map(|level| (points, level)))
                {
                    let found = 100.0 * ours[bars][measure][points.to_lowercase()][level].as_f64().unwrap();
                    let expected = curves[points][level].as_f64().unwrap();
                    assert!(
                        (found - expected).abs() < 1e-4,
                        "{} {bars} {measure} {points}: {found} {expected}",
                        class.name
                    );
                    compared += 1;
                }
            }
        }
        total += golden["ap"][&class.name]["strict"]["3d"]["R40"][1].as_f64().unwrap();
    }
    assert_eq!(compared, 144);
    assert!((scores.map - total / 300.0).abs() < 1e-6 && scores.warnings().is_empty());
}
