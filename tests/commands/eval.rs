//! `surefoot eval`.

use std::fs;

use serde_json::json;

use super::train_tiny;
use crate::support::datasets::{self, CLASSES};
use crate::support::{Scratch, files, learnt_weights, number, whole};

#[test]
fn a_run_folder_and_its_weights_score_what_the_run_reported() {
    let scratch = Scratch::new();
    datasets::shapes(&scratch.path("data"), 8, 12);
    learnt_weights(&scratch);
    scratch.run("train yolov3-tiny data --out run --weights model.safetensors --image-size 96 --steps 1").succeeds();
    let reported = scratch.run_folder("run").summary()["best"]["metrics"].clone();
    assert!(number(&reported["ap50"]) > 0.0);

    for model in ["run", "run/best.safetensors"] {
        let scored = scratch.run(&format!("eval {model} data --json")).succeeds().json();
        assert_eq!(scored["metrics"], reported);
        assert_eq!(json!([scored["split"], scored["samples"], scored["unreadable"]]), json!(["val", 12, 0]));
        assert!(scored["weights"].as_str().unwrap().ends_with("best.safetensors"));
        assert!(scored["protocol"].as_str().unwrap().to_lowercase().contains("coco"));
    }
    assert_eq!(scratch.run("eval run data --split train --json").succeeds().json()["samples"], 8);
    let text = scratch.run("eval run data").succeeds().stdout;
    assert!(CLASSES.iter().chain(&["ap50", "best.safetensors"]).all(|word| text.contains(word)), "{text}");
}

#[test]
fn every_format_gives_the_same_score() {
    let scratch = Scratch::new();
    datasets::shapes(&scratch.path("voc"), 4, 16);
    datasets::as_coco(&scratch, "voc", "coco");
    datasets::as_yolo(&scratch, "voc", "yolo");
    learnt_weights(&scratch);
    let [voc, coco, yolo] = ["voc", "coco", "yolo"].map(|data| {
        number(&scratch.run(&format!("eval model.safetensors {data} --json")).succeeds().json()["metrics"]["ap"])
    });
    assert!(voc > 0.0 && (coco - voc).abs() < 1e-3 && (yolo - voc).abs() < 1e-3, "{voc}, {coco}, {yolo}");
}

#[test]
fn unsplit_data_is_scored_on_the_split_that_the_run_saved() {
    let scratch = Scratch::new();
    datasets::shapes(&scratch.path("data"), 20, 0);
    fs::remove_dir_all(scratch.path("data/ImageSets")).unwrap();
    scratch.run(&train_tiny("data --out run --steps 1 --seed 3")).succeeds().says("training on 16 images");

    // With every other image gone, only the saved split can be scored completely.
    let held_out = files::json(&scratch.path("run/split.json"))["validation"][0]["samples"].as_array().unwrap().clone();
    for image in files::list(&scratch.path("data/JPEGImages")) {
        if !held_out.iter().any(|name| image.ends_with(name.as_str().unwrap())) {
            fs::write(image, "").unwrap();
        }
    }
    let scored = scratch.run("eval run data --json").succeeds().json();
    assert_eq!(json!([scored["split"], scored["samples"], scored["complete"]]), json!(["saved validation", 4, true]));
    scratch.run("eval run data --split all").fails(&["16 of the 20 images"]);
}

#[test]
fn the_objects_of_an_unreadable_image_count_as_missed() {
    let scratch = Scratch::new();
    let samples = datasets::shapes(&scratch.path("data"), 1, 12);
    learnt_weights(&scratch);
    let score = || {
        let scored = scratch.run("eval model.safetensors data --json").succeeds().json();
        (CLASSES.map(|class| whole(&scored["per_class"][class]["truths"])), number(&scored["metrics"]["ap50"]))
    };
    let (truths, complete) = score();
    samples.val[..3].iter().for_each(|image| files::cut_in_half(image));
    let (counted, incomplete) = score();
    assert_eq!(counted, truths);
    assert!(incomplete < complete, "{incomplete} is not below {complete}");
}

/// With no truth loaded, a score of 0 was printed (PJLab-ADG/3DTrans#29).
#[test]
fn a_split_without_boxes_is_an_error_and_never_a_score() {
    let scratch = Scratch::new();
    datasets::yolo_shapes(&scratch, 4, 4);
    files::list(&scratch.path("data/labels/val")).iter().for_each(|label| fs::write(label, "").unwrap());
    learnt_weights(&scratch);
    let exit = scratch.run("eval model.safetensors data --json").refuses(&["no box to score against"]);
    assert_eq!(exit.stdout, "");
    scratch.run(&train_tiny("data --steps 1")).refuses(&["no box to score against", "--no-eval"]);
}

#[test]
fn a_setting_changes_the_score_or_is_refused() {
    let scratch = Scratch::new();
    datasets::shapes(&scratch.path("data"), 1, 12);
    learnt_weights(&scratch);
    let eval = |flags: &str| scratch.run(&format!("eval model.safetensors data --json {flags}"));
    assert_ne!(eval("--image-size 32").succeeds().json()["metrics"], eval("--workers 1").succeeds().json()["metrics"]);
    eval("--set train.epochs=3").refuses(&["train.epochs", "no effect"]);
}

#[test]
fn unusable_validation_data_is_found_before_the_first_step() {
    let scratch = Scratch::new();
    let samples = datasets::yolo_shapes(&scratch, 4, 6);
    samples.val[..4].iter().for_each(|image| files::cut_in_half(image));
    scratch.run(&train_tiny("data --steps 1")).refuses(&["validation images cannot be read"]);

    let scratch = Scratch::new();
    datasets::yolo_shapes(&scratch, 4, 4);
    files::list(&scratch.path("data/labels/val")).iter().for_each(|label| fs::write(label, "").unwrap());
    scratch.run("check yolov3-tiny data").refuses(&["no box to score against"]);
}
