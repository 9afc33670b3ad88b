//! `surefoot train`.

use serde_json::json;

use super::train_tiny;
use crate::support::datasets::{self, CLASSES};
use crate::support::{Scratch, files, learnt_weights, number};

/// Trains on the dataset `name`, and checks the run folder that it gets by default.
fn trains_on(scratch: &Scratch, name: &str) {
    let before = files::digests(&scratch.path(name));
    let exit = scratch.run(&train_tiny(&format!("{name} --batch 4 --epochs 1"))).succeeds();
    assert!(exit.stdout.contains("best.safetensors"), "{exit}");
    exit.says("training on 8 images").says("validating on 4 images");

    let run = scratch.run_folder(&format!("runs/yolov3-tiny-{name}"));
    run.assert_finished(2);
    let summary = run.summary();
    assert!(["ap", "ap50"].iter().all(|metric| (0.0..=1.0).contains(&number(&summary["metrics"][metric]))));
    assert_eq!(json!([summary["best"]["step"], summary["complete"], summary["skipped_samples"]]), json!([2, true, 0]));
    let recipe = std::fs::read_to_string(run.path("recipe.toml")).unwrap();
    assert!(recipe.contains(&format!("classes = {CLASSES:?}")), "{recipe}");
    assert_eq!(files::digests(&scratch.path(name)), before, "the dataset was written to");
}

fn with_shapes() -> Scratch {
    let scratch = Scratch::new();
    datasets::shapes(&scratch.path("voc"), 8, 4);
    scratch
}

#[test]
fn trains_on_voc() {
    trains_on(&with_shapes(), "voc");
}

#[test]
fn trains_on_coco_json() {
    let scratch = with_shapes();
    datasets::as_coco(&scratch, "voc", "coco");
    trains_on(&scratch, "coco");
}

#[test]
fn trains_on_yolo_txt() {
    let scratch = with_shapes();
    datasets::as_yolo(&scratch, "voc", "yolo");
    trains_on(&scratch, "yolo");
}

#[test]
fn the_recipe_of_a_run_repeats_it() {
    let scratch = with_shapes();
    scratch.run(&train_tiny("voc --out first --batch 4 --steps 3 --seed 5 --lr 0.002 --no-eval")).succeeds();
    scratch.run("train first/recipe.toml --out second").succeeds();

    let [first, second] = ["first", "second"].map(|name| scratch.run_folder(name));
    second.assert_finished(3);
    assert_eq!(second.losses(), first.losses());
    let [first, second] = [first, second].map(|run| files::tensor_digests(&run.path("last.safetensors")));
    assert_eq!(second, first);
}

/// A norm that saw a single value threw (open-mmlab/OpenPCDet#1544): at 32 pixels the last grid has one cell. And
/// each epoch repeated the same augmentation (tracel-ai/burn#3282): at a rate of 0 nothing else can change the loss.
#[test]
fn a_single_image_trains_and_is_augmented_anew_in_each_epoch() {
    let scratch = Scratch::new();
    datasets::shapes(&scratch.path("data"), 1, 1);
    scratch.run(&train_tiny("data --out run --batch 8 --epochs 4 --lr 0 --no-eval")).succeeds();

    let run = scratch.run_folder("run");
    run.assert_finished(4);
    assert!(run.events("step").iter().all(|step| step["samples"] == 1));
    let losses = run.losses();
    assert!(losses.windows(2).all(|pair| pair[0] != pair[1]), "{losses:?}");
}

#[test]
fn yolov3_tiny_learns_shapes() {
    let scratch = Scratch::new();
    datasets::shapes(&scratch.path("data"), 1, 64);
    learnt_weights(&scratch);
    let scored = scratch.run("eval model.safetensors data --json").succeeds().json();
    // An untrained model scores under 0.01.
    assert!(number(&scored["metrics"]["ap50"]) > 0.3, "{scored:#}");
}
