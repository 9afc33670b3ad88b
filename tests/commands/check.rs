//! `surefoot check`.

use std::fs;

use serde_json::json;
use surefoot_data::synthetic::write_shapes;

use crate::support::{Scratch, datasets, files};

#[test]
fn counts_boxes_by_class_and_names_each_bad_file() {
    let scratch = Scratch::new();
    let damaged = write_shapes(&scratch.path("data"), 0, 24, 4, true).unwrap();
    let before = files::digests(&scratch.path("data"));
    let checked = scratch.run("check yolov3-tiny data --json").succeeds().json();

    assert_eq!(checked["classes"], json!(datasets::CLASSES));
    let splits = checked["splits"].as_array().unwrap();
    let counts: Vec<_> = splits.iter().map(|it| json!([it["role"], it["images"], it["unreadable"]])).collect();
    assert_eq!(counts, [json!(["training", 24, 3]), json!(["validation", 4, 0])]);
    let labels = files::list(&scratch.path("data/Annotations"));
    let labels: String = labels[..24].iter().map(|label| fs::read_to_string(label).unwrap()).collect();
    for class in datasets::CLASSES {
        assert_eq!(splits[0]["boxes"][class], labels.matches(class).count());
    }

    let text = scratch.run("check yolov3-tiny data").succeeds().stdout;
    for (index, image) in damaged.iter().map(|path| files::name(path)).enumerate() {
        assert!(checked["faults"][index]["sample"].as_str().unwrap().ends_with(image), "{checked:#}");
        assert!(text.contains(image), "{text}");
    }
    assert_eq!(files::digests(&scratch.path("data")), before);
}

#[test]
fn data_that_would_fail_a_run_is_reported_in_full_and_refused() {
    let scratch = Scratch::new();
    let samples = datasets::shapes(&scratch.path("data"), 10, 4);
    samples.train[..4].iter().for_each(|image| files::cut_in_half(image));
    let checked = scratch.run("check yolov3-tiny data --json").refuses(&["4 of the 10 images"]).json();
    assert_eq!(checked["faults"].as_array().unwrap().len(), 4);
}
