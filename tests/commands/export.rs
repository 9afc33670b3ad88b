//! `surefoot export`, the report, and video. `bench/oracles/exports.py` holds the files against other programs.

use std::fs;

use surefoot_data::picture::Picture;
use surefoot_data::track::online::VideoWriter;

use super::train_tiny;
use crate::support::{Scratch, datasets, files, number};

fn with_run() -> (Scratch, String) {
    let scratch = Scratch::new();
    let image = datasets::shapes(&scratch.path("data"), 8, 2).val[0].display().to_string();
    scratch.run(&train_tiny("data --out run --steps 3 --batch 4")).succeeds();
    (scratch, image)
}

#[test]
fn a_darknet_export_predicts_as_its_run_and_can_be_trained_from() {
    let (scratch, image) = with_run();
    scratch.run("export run --format Darknet --out shipped/cells.weights").succeeds();
    let best = |model: &str| {
        scratch.run(&format!("predict {model} {image} --threshold 0 --precision f32 --json")).succeeds().json()["images"][0]["detections"][0].clone()
    };
    let [ours, theirs] = ["run", "shipped/cells.weights"].map(best);
    assert!(
        ours["class"] == theirs["class"] && (number(&ours["score"]) / number(&theirs["score"]) - 1.0).abs() < 1e-2,
        "{ours} and {theirs}"
    );
    scratch.run(&train_tiny("data --out tuned --steps 1 --weights shipped/cells.weights")).succeeds().says(" 0 new");

    scratch.run("export shipped/cells.weights --format safetensors --out back.safetensors").succeeds();
    assert_eq!(best("back.safetensors"), theirs);
    scratch.run("export run --format onnx --out cells.onnx").succeeds();
    assert!(fs::metadata(scratch.path("cells.onnx")).unwrap().len() > 30_000_000);
    scratch.run("export run --format onnx --out run/last.safetensors").refuses(&["own weights"]);
    scratch.run("export run --format darknet --out shipped/cells.new").refuses(&["cells.cfg"]);
    scratch.run("export run --format darknet --out cells.cfg").refuses(&["model.weights"]);
}

#[test]
fn the_report_shows_the_run_and_keeps_names_as_text() {
    let scratch = Scratch::new();
    let samples = datasets::shapes(&scratch.path("data"), 8, 2);
    for label in
        files::list(&scratch.path("data")).into_iter().filter(|file| file.extension().is_some_and(|end| end == "xml"))
    {
        fs::write(&label, fs::read_to_string(&label).unwrap().replace("<name>", "<name>&lt;script&gt;")).unwrap();
    }
    files::cut_in_half(&samples.train[2]);
    scratch.run(&train_tiny("data --out run --steps 2 --batch 4")).succeeds();
    let page = fs::read_to_string(scratch.path("run/report.html")).unwrap();
    for part in [
        "&lt;script&gt;",
        "Precision and recall",
        "beside the truth",
        "as augmented",
        "data:image/jpeg",
        files::name(&samples.train[2]),
    ] {
        assert!(page.contains(part), "the report lacks {part}");
    }
    assert!(!page.contains("<script") && !files::list(&scratch.path("run/tensorboard")).is_empty());
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_detector_predicts_on_each_frame_of_a_video() {
    let (scratch, image) = with_run();
    let picture = Picture::open(image).unwrap();
    let mut video = VideoWriter::create(scratch.path("clip.mp4"), picture.size(), 25.0).unwrap();
    (0..3).for_each(|_| video.write(&picture).unwrap());
    video.finish().unwrap();
    let predictions = scratch.run("predict run clip.mp4 --out out --json").succeeds().json();
    assert!(predictions["images"][2]["frame"] == 2 && scratch.path("out/clip.predicted.mp4").is_file());
}

#[test]
fn completions_name_the_commands() {
    assert!(Scratch::new().run("completions zsh").succeeds().stdout.contains("--gallery"));
}
