//! `surefoot recipes`, and the recipes themselves.

use std::fs;

use crate::support::{LIGHT, Scratch, datasets};

fn listed(scratch: &Scratch) -> Vec<String> {
    let list = scratch.run("recipes").succeeds().stdout;
    let names: Vec<_> = list.lines().map(|line| line.split_once(' ').expect("a description").0.to_owned()).collect();
    for name in ["yolov3", "yolov3-tiny", "yolov3-resnet18", "yolov3-resnet34", "yolov3-resnet50"] {
        assert!(names.iter().any(|listed| listed == name), "{name} is not in\n{list}");
    }
    names
}

#[test]
fn each_listed_recipe_prints_as_commented_toml_that_reads_back() {
    let scratch = Scratch::new();
    for name in listed(&scratch) {
        let printed = scratch.run(&format!("recipes {name}")).succeeds().stdout;
        assert!(printed.contains(&format!("name = \"{name}\"")) && printed.contains("\n# "), "{printed}");
        scratch.write("mine.toml", &printed);
        assert_eq!(scratch.run("recipes mine.toml").succeeds().stdout, printed);
    }
}

#[test]
fn each_detection_recipe_takes_a_step() {
    let scratch = Scratch::new();
    datasets::shapes(&scratch.path("data"), 4, 2);
    for name in listed(&scratch).iter().filter(|name| name.starts_with("yolo")) {
        let flags = format!("--weights none --image-size 64 --batch 2 --steps 1 {LIGHT}");
        scratch.run(&format!("train {name} data --out run {flags}")).succeeds();
        let run = scratch.run_folder("run");
        run.assert_finished(1);
        assert_eq!(run.summary()["evaluated_step"], 1);
        fs::remove_dir_all(run.0).unwrap();
    }
}
