//! `surefoot predict`.

use std::fs;

use serde_json::{Value, json};
use surefoot_data::picture::{Filter, Picture};
use surefoot_data::{Rect, Size};

use crate::support::{Scratch, datasets, files, learnt_weights, number, untrained_run};

fn corners(detection: &Value) -> Rect {
    let [x1, y1, x2, y2] = [0, 1, 2, 3].map(|edge| number(&detection["box"][edge]) as f32);
    Rect::new(x1, y1, x2, y2)
}

#[test]
fn boxes_are_in_the_frame_of_the_input() {
    const STRETCHED: Size = Size::new(768, 288);
    let scratch = Scratch::new();
    datasets::shapes(&scratch.path("data"), 1, 16);
    learnt_weights(&scratch);
    let dataset = datasets::index(&scratch.path("data"));
    let records: Vec<_> = dataset.split("val").unwrap().iter().collect();
    for record in &records {
        Picture::open(record.path()).unwrap().resized(STRETCHED, Filter::Area).save(record.path()).unwrap();
    }
    let inputs: Vec<_> = records.iter().map(|record| format!("data/{}", record.name)).collect();
    let line = format!("predict model.safetensors {} --out out --threshold 0.02 --json", inputs.join(" "));
    let predictions = scratch.run(&line).succeeds().json();
    assert_eq!(predictions, files::json(&scratch.path("out/predictions.json")));

    let mut hits = 0;
    for (index, record) in records.iter().enumerate() {
        let (image, size) = (&predictions["images"][index], record.size().unwrap());
        assert_eq!(json!([image["image"], image["width"], image["height"]]), json!([inputs[index], 768, 288]));
        assert_eq!(Picture::open(scratch.path(image["picture"].as_str().unwrap())).unwrap().size(), STRETCHED);
        let detections = image["detections"].as_array().unwrap();
        for detection in detections {
            assert_eq!(corners(detection).clipped(768.0, 288.0), corners(detection));
            assert!(number(&detection["score"]) >= 0.02);
            assert!(datasets::CLASSES.contains(&detection["class"].as_str().unwrap()));
        }
        let (wider, taller) = (768.0 / size.width as f32, 288.0 / size.height as f32);
        let mut truths = record.objects.iter().map(|object| object.rect.scaled(wider, taller));
        hits += usize::from(truths.any(|truth| detections.first().is_some_and(|best| corners(best).iou(&truth) > 0.5)));
    }
    assert!(2 * hits > records.len(), "the best box lies on an object in only {hits} images");
}

#[test]
fn a_bad_image_in_a_folder_is_named_and_skipped_and_no_input_changes() {
    let scratch = Scratch::new();
    let samples = datasets::shapes(&scratch.path("data"), 4, 2);
    untrained_run(&scratch);
    let (bad, folder) = (files::name(&samples.train[1]), scratch.path("data/JPEGImages"));
    files::cut_in_half(&samples.train[1]);
    let before = files::digests(&folder);

    // Into the folder of the inputs, and twice: the second time must not take the first's pictures for inputs.
    for _ in 0..2 {
        scratch.run("predict run data/JPEGImages --out data/JPEGImages").succeeds().says(bad);
        let predictions = files::json(&folder.join("predictions.json"));
        assert_eq!(predictions["images"].as_array().unwrap().len(), 5);
        assert_eq!(predictions["skipped"].as_array().unwrap().len(), 1);
        assert!(predictions["skipped"][0]["sample"].as_str().unwrap().ends_with(bad));
    }
    let after = files::digests(&folder);
    assert!(before.iter().all(|(input, digest)| after[input] == *digest), "an input was overwritten");
    assert_eq!(after.len(), before.len() + 5 + 1);

    scratch.run(&format!("predict run data/JPEGImages/{bad}")).says(bad).refuses(&["none of the inputs"]);
    scratch.run("predict run absent.jpg").refuses(&["absent.jpg"]);
    scratch.run("predict run data --threshold 2").refuses(&["--threshold"]);
}

/// An empty list of proposals crashed what came after it (thangvubk/SoftGroup#20).
#[test]
fn finding_nothing_is_a_result() {
    let scratch = Scratch::new();
    datasets::shapes(&scratch.path("data"), 4, 2);
    untrained_run(&scratch);
    Picture::filled(Size::new(1, 1), [9, 9, 9]).save(scratch.path("dot.png")).unwrap();
    scratch.run("predict run/last.safetensors dot.png --threshold 1").succeeds();

    let image = &files::json(&scratch.path("predictions/predictions.json"))["images"][0];
    assert_eq!(json!([image["image"], image["width"], image["detections"]]), json!(["dot.png", 1, []]));
    assert!(scratch.path(image["picture"].as_str().unwrap()).is_file());
}

#[test]
fn a_model_trained_on_coco_reports_its_category_ids() {
    let scratch = Scratch::new();
    let samples = datasets::shapes(&scratch.path("voc"), 8, 2);
    datasets::as_coco(&scratch, "voc", "data");
    untrained_run(&scratch);
    fs::copy(&samples.val[0], scratch.path("one.jpg")).unwrap();

    let predictions = scratch.run("predict run one.jpg --threshold 0 --json").succeeds().json();
    let detections = predictions["images"][0]["detections"].as_array().unwrap();
    assert!(!detections.is_empty());
    assert!(detections.iter().all(|found| number(&found["category_id"]) == 10.0 * (number(&found["class_id"]) + 1.0)));
}
