//! A run folder stands for one job: its data, its split, its starting weights and its own files.

use std::fs;

use super::train_tiny;
use crate::support::{Scratch, datasets, files};

fn unsplit(scratch: &Scratch, name: &str, images: usize) {
    datasets::shapes(&scratch.path(name), images, 0);
    fs::remove_dir_all(scratch.path(name).join("ImageSets")).unwrap();
}

fn scored_samples(scratch: &Scratch, arguments: &str) -> serde_json::Value {
    scratch.run(&format!("eval {arguments} --json")).succeeds().json()["samples"].clone()
}

#[test]
fn the_saved_split_serves_the_run_s_own_data_and_no_other() {
    let scratch = Scratch::new();
    unsplit(&scratch, "data", 10);
    unsplit(&scratch, "other", 20);
    scratch.run(&train_tiny("data --out run --steps 1")).succeeds();
    fs::rename(scratch.path("data"), scratch.path("moved")).unwrap();
    assert_eq!(scored_samples(&scratch, "run moved"), 2);
    assert_eq!(scored_samples(&scratch, "run/last.safetensors moved"), 2);
    assert_eq!(scored_samples(&scratch, "run other"), 20);
    scratch.run("eval run moved --split all").succeeds().says("flatters the score");
}

#[test]
fn images_that_are_trained_on_are_not_scored_unawares() {
    let scratch = Scratch::new();
    datasets::shapes(&scratch.path("data"), 6, 3);
    let lists = ["train", "val"]
        .map(|split| fs::read_to_string(scratch.path(format!("data/ImageSets/Main/{split}.txt"))).unwrap());
    scratch.write("data/ImageSets/Main/val.txt", lists.concat());
    scratch.run(&train_tiny("data --out run --steps 1")).succeeds().says("validating on 3 images");
    assert_eq!(scored_samples(&scratch, "run data"), 3);
    scratch
        .run(&train_tiny("data --val data --out named --steps 1"))
        .succeeds()
        .says("6 validation images are trained on");
}

#[test]
fn starting_weights_are_told_apart_by_their_content() {
    let scratch = Scratch::new();
    datasets::shapes(&scratch.path("data"), 4, 2);
    for (out, seed) in [("first", 1), ("second", 2)] {
        scratch.run(&train_tiny(&format!("data --out {out} --steps 1 --seed {seed}"))).succeeds();
    }
    let start_from = |folder: &str| {
        scratch.run(&train_tiny(&format!("data --out run --steps 1 --weights {folder}/best.safetensors")))
    };
    start_from("first").succeeds();
    start_from("second").refuses(&["model.weights"]);
    fs::rename(scratch.path("first"), scratch.path("moved")).unwrap();
    start_from("moved").succeeds().says("already finished");
}

#[test]
fn a_folder_of_the_user_s_own_files_is_left_alone() {
    let scratch = Scratch::new();
    datasets::shapes(&scratch.path("data"), 4, 2);
    for name in ["summary.json", "split.json", ".lock", "big.partial"] {
        scratch.write(format!("mine/{name}"), "{}");
    }
    let before = files::digests(&scratch.path("mine"));
    scratch.run(&train_tiny("data --out mine --steps 1")).refuses(&["other files"]);
    assert_eq!(files::digests(&scratch.path("mine")), before);
}

#[test]
fn what_has_changed_since_a_run_finished_is_noticed() {
    let scratch = Scratch::new();
    datasets::yolo_shapes(&scratch, 4, 2);
    let train = || scratch.run(&train_tiny("data --out run --steps 1"));
    train().succeeds();
    let best = files::tensor_digests(&scratch.path("run/best.safetensors"));

    fs::remove_file(scratch.path("run/best.safetensors")).unwrap();
    train().succeeds();
    assert_eq!(files::tensor_digests(&scratch.path("run/best.safetensors")), best);

    fs::write(&files::list(&scratch.path("data/labels/train"))[0], "0 0.5 0.5 0.2 0.2").unwrap();
    train().succeeds().says("the labels have changed");

    fs::remove_file(scratch.path("run/recipe.toml")).unwrap();
    train().refuses(&["recipe.toml"]);
}

#[test]
fn a_moved_source_keeps_its_split_and_weight() {
    let scratch = Scratch::new();
    datasets::shapes(&scratch.path("data"), 2, 10);
    scratch
        .run(&train_tiny(r#"--set data.sources=[{path="data",split="val",weight=2.0}] --out run --steps 1"#))
        .succeeds();
    fs::rename(scratch.path("data"), scratch.path("moved")).unwrap();
    scratch.run("resume run moved --steps 2").succeeds().says("training on 8 images");
}
