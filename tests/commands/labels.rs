//! Oddities in labels and images that have ended or spoilt other tools' runs.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use surefoot_data::Size;
use surefoot_data::picture::{Filter, Picture};

use super::train_tiny;
use crate::support::{Scratch, datasets, files, learnt_weights, number};

/// So that boxes reach the loss where their labels put them.
const UNMOVED: &str = "--set augment.chain.expand=0 --set augment.chain.crop=0 --set augment.chain.flip=0";

fn check(scratch: &Scratch) -> Value {
    scratch.run("check yolov3-tiny data --json").succeeds().json()
}

fn label_all(scratch: &Scratch, rows: &str) {
    files::list(&scratch.path("data/labels/train")).iter().for_each(|label| fs::write(label, rows).unwrap());
}

/// The target fell in cell 96 of a grid of 96 (PaddlePaddle/PaddleDetection#5269).
#[test]
fn a_box_centred_on_the_far_edge_is_clipped_and_trained_on() {
    let scratch = Scratch::new();
    datasets::yolo_shapes(&scratch, 4, 2);
    label_all(&scratch, "0 1.0 0.5 0.2 0.2\n1 0.5 1.0 0.2 0.2\n2 1.0 1.0 0.02 0.02\n");
    assert_eq!(check(&scratch)["repairs"]["data"]["counts"], json!({"clipped": 12}));

    scratch.run(&train_tiny(&format!("data --out run --steps 2 --no-eval {UNMOVED}"))).succeeds().says("clipped");
    let run = scratch.run_folder("run");
    run.assert_finished(2);
    assert!(run.events("step").iter().all(|step| number(&step["loss_xy"]) > 0.0));
}

/// A box without area ended runs after many epochs (visionml/pytracking#32, #439).
#[test]
fn a_box_without_area_is_dropped_and_named_by_file_and_line() {
    let scratch = Scratch::new();
    datasets::yolo_shapes(&scratch, 24, 2);
    scratch.write("data/labels/train/train_00005.txt", "0 0.5 0.5 0.2 0.2\n1 0.3 0.3 0 0.2\n");
    assert_eq!(check(&scratch)["repairs"]["data"]["counts"], json!({"no_area": 1}));

    let exit = scratch.run(&train_tiny("data --out run --epochs 1 --no-eval")).succeeds();
    exit.says("without area").says("train_00005.txt, line 2");
    scratch.run_folder("run").assert_finished(3);
}

/// Images without objects were silently never trained on (open-mmlab/OpenPCDet#1356).
#[test]
fn an_empty_label_file_is_a_background_and_an_absent_one_is_not() {
    let scratch = Scratch::new();
    datasets::yolo_shapes(&scratch, 4, 2);
    label_all(&scratch, "");
    scratch.write("data/labels/train/train_00000.txt", "0 0.5 0.5 0.4 0.4\n");
    assert_eq!(check(&scratch)["splits"][0]["backgrounds"], 3);

    let flags = format!("--batch 1 --epochs 1 --no-eval --set augment.chain.mixup=0 {UNMOVED}");
    scratch.run(&train_tiny(&format!("data --out run {flags}"))).succeeds();
    let run = scratch.run_folder("run");
    run.assert_finished(4);
    let only_objectness = |step: &&Value| step["loss_xy"] == 0.0 && number(&step["loss_obj"]) > 0.0;
    assert_eq!(run.events("step").iter().filter(only_objectness).count(), 3);

    for stem in ["train_00001", "train_00002"] {
        fs::remove_file(scratch.path(format!("data/labels/train/{stem}.txt"))).unwrap();
    }
    scratch.run("check yolov3-tiny data").refuses(&["2 of the 4 images", "no label file", "missing_labels"]);
    scratch.run("check yolov3-tiny data --set data.missing_labels=background").succeeds();
}

/// Drawing again until a frame had a box overflowed the stack (open-mmlab/OpenPCDet#1104).
#[test]
fn training_data_without_any_box_is_refused() {
    let scratch = Scratch::new();
    datasets::yolo_shapes(&scratch, 3, 2);
    label_all(&scratch, "");
    scratch.run(&train_tiny("data --steps 1")).refuses(&["no training image has a box"]);
}

/// A run died at epoch 14 on a listed image that did not exist (ultralytics/yolov3#118).
#[test]
fn dead_paths_in_a_list_are_skipped_unless_all_are_dead() {
    let scratch = Scratch::new();
    let samples = datasets::yolo_shapes(&scratch, 12, 2);
    let list: String = samples.train.iter().map(|image| format!("./images/train/{}\n", files::name(image))).collect();
    scratch.write("data/train.txt", list);
    scratch.write("data/data.yaml", format!("train: train.txt\nval: images/val\nnames: {:?}\n", datasets::CLASSES));

    fs::remove_file(&samples.train[0]).unwrap();
    scratch.run(&train_tiny("data --out run --batch 4 --epochs 1")).succeeds().says(files::name(&samples.train[0]));
    scratch.run_folder("run").assert_finished(3);
    assert_eq!(scratch.run_folder("run").summary()["skipped_samples"], 1);

    samples.train[1..].iter().for_each(|image| fs::remove_file(image).unwrap());
    scratch.run(&train_tiny("data --out other --epochs 1")).refuses(&["train_000"]);
}

/// Stores `upright` as a camera held on its side would: turned, with the EXIF orientation 6.
fn save_sideways(upright: &Picture, path: &Path) {
    const EXIF: &[u8] = b"\xff\xe1\0\x22Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
    let size = upright.size();
    let column = |x: u32| (0..size.height as usize).flat_map(move |y| upright.row(y)[x as usize]);
    Picture::new(size.transposed(), (0..size.width).rev().flat_map(column).collect()).unwrap().save(path).unwrap();
    let jpeg = fs::read(path).unwrap();
    fs::write(path, [&jpeg[..2], EXIF, &jpeg[2..]].concat()).unwrap();
}

/// The EXIF orientation parted pixels from their labels, and so did a "repair" that rewrote the files
/// (ultralytics/yolov5#5270, ultralytics/ultralytics#19222).
#[test]
fn labels_stay_on_their_objects_under_exif_orientation_6() {
    let scratch = Scratch::new();
    let samples = datasets::yolo_shapes(&scratch, 1, 24);
    learnt_weights(&scratch);
    let score = |flags: &str| {
        let scored = scratch.run(&format!("eval model.safetensors data --json {flags}")).succeeds().json();
        number(&scored["metrics"]["ap50"])
    };
    let plain = score("");
    for image in &samples.val {
        save_sideways(&Picture::open(image).unwrap().resized(Size::new(320, 192), Filter::Area), image);
    }
    let before = files::digests(&scratch.path("data"));

    let (upright, stored) = (score(""), score("--set data.exif=stored"));
    assert!(upright > 0.8 * plain && stored < 0.5 * plain, "plain {plain}, upright {upright}, as stored {stored}");
    let predictions = scratch.run("predict model.safetensors data/images/val/val_00000.jpg --json").succeeds().json();
    assert_eq!(json!([predictions["images"][0]["width"], predictions["images"][0]["height"]]), json!([320, 192]));
    assert_eq!(files::digests(&scratch.path("data")), before);
}

#[test]
fn losing_every_image_of_a_class_fails_the_run() {
    let scratch = Scratch::new();
    let samples = datasets::yolo_shapes(&scratch, 8, 2);
    for (index, label) in files::list(&scratch.path("data/labels/train")).iter().enumerate() {
        fs::write(label, format!("{} 0.5 0.5 0.3 0.3", u8::from(index == 3))).unwrap();
    }
    files::cut_in_half(&samples.train[3]);
    scratch
        .run(&train_tiny("data --epochs 1 --batch 2"))
        .fails(&["every training image of the class", files::name(&samples.train[3])]);
    scratch.run("check yolov3-tiny data").refuses(&["every training image of the class"]);
}
