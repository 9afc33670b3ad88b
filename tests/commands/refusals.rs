//! Bad input gets exit code 2, and a message with the cause and the remedy.

use super::train_tiny;
use crate::support::{Scratch, datasets, files};

fn with_data() -> Scratch {
    let scratch = Scratch::new();
    datasets::shapes(&scratch.path("data"), 4, 2);
    scratch
}

#[test]
fn no_such_folder() {
    let scratch = Scratch::new();
    for command in ["train", "check", "bench"] {
        scratch.run(&format!("{command} yolov3-tiny nowhere")).refuses(&["nowhere", "no such folder"]);
    }
    scratch.run("train yolov3-tiny").refuses(&["there is no data"]);
    scratch.run("resume nowhere").refuses(&["nowhere", "not a run folder"]);
    scratch.run("eval nowhere data").refuses(&["nowhere", "weights"]);
}

#[test]
fn unknown_format() {
    let scratch = Scratch::new();
    scratch.write("notes/plan.md", "label the pictures");
    scratch.run("train yolov3-tiny notes").refuses(&["notes", "no detection dataset", "VOC", "COCO", "YOLO"]);
}

#[test]
fn unknown_or_damaged_recipe() {
    let scratch = with_data();
    scratch.run("train yolov3-tinny data").refuses(&["yolov3-tinny", "Did you mean `yolov3-tiny`"]);
    scratch.write("broken.toml", "[train\nepochs = 3\n");
    scratch.run("train broken.toml data").refuses(&["broken.toml", "line 1"]);
    scratch.write("typo.toml", "[train]\nepoch = 3\n");
    scratch.run("train typo.toml data").refuses(&["typo.toml", "`train.epoch`", "`train.epochs`"]);
}

#[test]
fn unknown_or_impossible_setting() {
    let scratch = with_data();
    let train = |flags: &str| scratch.run(&format!("train yolov3-tiny data {flags}"));
    train("--set train.bacth=4").refuses(&["train.bacth", "Did you mean `train.batch`"]);
    train("--set train.batch=many").refuses(&["train.batch", "many"]);
    train("--set train.batch").refuses(&["key=value"]);
    train("--batch 0").refuses(&["train.batch", "from 1"]);
    train("--steps 0").refuses(&["train.steps", "from 1"]);
    train("--set train.schedule.warmup=2").refuses(&["warmup"]);
    train("--set train.schedule.milestones=[0.9,0.5]").refuses(&["milestones"]);
    train("--no-such-flag").refuses(&["--no-such-flag"]);
}

#[test]
fn unknown_or_absent_device() {
    let scratch = with_data();
    scratch.run("train yolov3-tiny data --device abacus").refuses(&["abacus", "cpu"]);
    scratch.run("train yolov3-tiny data --device cuda:99").refuses(&["cuda", "cpu"]);
}

#[test]
fn image_size_that_does_not_fit_the_grid() {
    with_data().run("train yolov3-tiny data --image-size 100").refuses(&["100", "96", "128"]);
}

#[test]
fn damaged_label_in_each_format() {
    let scratch = with_data();
    datasets::as_coco(&scratch, "data", "coco");
    datasets::as_yolo(&scratch, "data", "yolo");
    let refuses = |data: &str, words: &[&str]| scratch.run(&train_tiny(&format!("{data} --steps 1"))).refuses(words);

    files::cut_in_half(&scratch.path("data/Annotations/val_00001.xml"));
    refuses("data", &["val_00001.xml"]);
    files::cut_in_half(&scratch.path("coco/annotations/instances_train2017.json"));
    refuses("coco", &["instances_train2017.json"]);
    for (row, cause) in [("0 0.5 oops 0.2 0.2", "oops"), ("7 0.5 0.5 0.2 0.2", "index 7"), ("0 96 96 40 40", "pixels")]
    {
        scratch.write("yolo/labels/train/train_00002.txt", format!("0 0.5 0.5 0.2 0.2\n{row}\n"));
        refuses("yolo", &["train_00002.txt, line 2", cause]);
    }
}

#[test]
fn class_that_the_model_does_not_have() {
    let line = train_tiny(r#"data --steps 1 --set model.classes=["cat"]"#);
    with_data().run(&line).refuses(&["train_0000", "the class", "cat"]);
}

#[test]
fn run_folder_that_holds_other_files() {
    let scratch = with_data();
    let before = files::digests(&scratch.path("data"));
    scratch.run(&train_tiny("data --out data --steps 1")).refuses(&["holds other files", "--out"]);
    assert_eq!(files::digests(&scratch.path("data")), before);
}

#[test]
fn several_cards_need_cuda_and_a_launcher_needs_a_way_to_join() {
    let scratch = Scratch::new();
    scratch.run("train yolov3-tiny data --device cpu:0,1").refuses(&["CUDA cards", "mpirun"]);
    scratch.run("train yolov3-tiny data --device cuda:0,0").refuses(&["different"]);
    let launched =
        scratch.start_with("train yolov3-tiny data", |command| command.envs([("PMI_RANK", "0"), ("PMI_SIZE", "2")]));
    launched.wait().refuses(&[if cfg!(feature = "mpi") { "MPI sees 1" } else { "--features mpi" }]);
}
