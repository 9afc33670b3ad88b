//! The commands of the LiDAR detectors and of their pre-training.

use std::fs;

use serde_json::json;
use surefoot_data::synthetic::write_streets;

use crate::support::clouds::{read_sweep, streets, write_sweep};
use crate::support::{Scratch, files, number};

const TRUNK: &str = "--set model.trunk.width=2 --set model.trunk.range=[0,-6.4,-2.7,12.8,6.4,1.3] --set model.trunk.voxel=[0.1,0.1,0.16]";
const HEADS: &str = "--set model.keypoints=32 --set model.trained_proposals=4";

#[test]
fn both_detectors_learn_and_predict() {
    let scratch = Scratch::new();
    for recipe in ["pvrcnn", "pvrcnn-plus"] {
        let flags = "--steps 360 --batch 2 --set model.keypoints=64 --set model.trained_proposals=8";
        scratch.run(&format!("demo {recipe} --out {recipe} {flags}")).succeeds().says("skipped");
        let metrics = &scratch.run_folder(&format!("{recipe}/run")).summary()["metrics"];
        assert!(number(&metrics["recall50"]) > 0.4, "{recipe}: {metrics}");
        let scored =
            scratch.run(&format!("eval {recipe}/run/last.safetensors {recipe}/streets --json")).succeeds().json();
        assert_eq!((&scored["metrics"], &scored["samples"]), (metrics, &json!(40)));

        let predictions = files::json(&scratch.path(format!("{recipe}/pictures/predictions.json")));
        let first = &predictions["clouds"][0];
        assert!(number(&first["detections"][0]["score"]) >= 0.1 && first["kitti"].is_null(), "{first}");
        assert!(["ply", "picture"].iter().all(|file| scratch.path(first[file].as_str().unwrap()).is_file()));
        assert_eq!(fs::read_to_string(scratch.path(predictions["once"].as_str().unwrap())).unwrap().lines().count(), 8);
    }
    scratch
        .run("predict pvrcnn/run pvrcnn/new-streets --set model.trunk.voxel_cap=[9,9]")
        .succeeds()
        .says("8 frames have over 9 voxels");
    scratch.run("predict pvrcnn/run pvrcnn/new-streets --threshold 2").refuses(&["model.threshold"]);
}

/// Kernels were launched on zero voxels (open-mmlab/OpenPCDet#945), norms threw on one (#1544), a NaN point spoilt a run
/// (#668), and frames without objects were never trained on (#1356).
#[test]
fn frames_with_next_to_nothing_in_them_train_and_predict() {
    let scratch = Scratch::new();
    let samples = streets(&scratch.path("data"), 12, 5);
    for frames in [&samples.train, &samples.val] {
        write_sweep(&frames[1], &[[500.0, 0.0, 0.0, 0.0]]);
        write_sweep(&frames[2], &[[5.0, 0.0, -1.0, 0.5]]);
        write_sweep(
            &frames[3],
            &[read_sweep(&frames[3]), vec![[f32::NAN; 4], [5.0, 0.0, -1.0, f32::INFINITY]]].concat(),
        );
        scratch.write(format!("data/labels/{}", files::name(&frames[4].with_extension("txt"))), "");
    }
    for recipe in ["pvrcnn", "pvrcnn-plus"] {
        let exit =
            scratch.run(&format!("train {recipe} data --out {recipe} --batch 1 --epochs 2 {TRUNK} {HEADS}")).succeeds();
        exit.says("train_001.bin: none of its 1 points is within `model.trunk.range`");
        let summary = scratch.run_folder(recipe).summary();
        assert_eq!(
            [&summary["skipped_steps"], &summary["skipped_samples"], &summary["complete"]],
            [&json!(0), &json!(1), &json!(true)]
        );
        let predictions =
            scratch.run(&format!("predict {recipe} data/points --out seen --threshold 0 --json")).succeeds().json();
        assert_eq!(
            (predictions["clouds"].as_array().unwrap().len(), &predictions["clouds"][1]["detections"]),
            (17, &json!([]))
        );
    }
}

/// Redrawing frames without boxes recursed without end (open-mmlab/OpenPCDet#1104), and no truth scored 0 (PJLab-ADG/3DTrans#29).
#[test]
fn a_job_that_cannot_work_is_refused_before_the_first_step() {
    let scratch = Scratch::new();
    let samples = streets(&scratch.path("data"), 3, 2);
    scratch.run("train pvrcnn data --set data.classes=['Bus']").refuses(&["class filter"]);
    scratch.run("train pvrcnn data --set model.trunk.range=[50,-6.4,-2.7,62.8,6.4,1.3]").refuses(&["range filter"]);
    scratch.run("train pvrcnn data --set model.trunk.voxel=[0.05,0.05,1]").refuses(&["model.trunk.", "from 24"]);
    assert_eq!(scratch.run("check pvrcnn data --json").succeeds().json()["classes"], json!(["Car", "Pedestrian"]));
    samples
        .val
        .iter()
        .for_each(|cloud| scratch.write(format!("data/labels/{}", files::name(&cloud.with_extension("txt"))), ""));
    scratch.run(&format!("train pvrcnn data {TRUNK} {HEADS}")).refuses(&["true box", "--no-eval"]);
}

#[test]
fn pre_training_on_once_s_layout_learns_and_gives_a_detector_its_trunk() {
    let scratch = Scratch::new();
    write_streets(&scratch.path("streets"), 0, 40, false).unwrap();
    for (number, cloud) in files::list(&scratch.path("streets/points")).iter().enumerate() {
        write_sweep(
            &scratch.path(format!("once/data/{:06}/lidar_roof/16161008{number:05}.bin", number / 4)),
            &read_sweep(cloud)[..500],
        );
    }
    scratch
        .write("once/ImageSets/raw_small.txt", (0..10).map(|sequence| format!("{sequence:06}\n")).collect::<String>());
    let accuracy = |out: &str, flags: &str| {
        scratch
            .run(&format!("train pointcontrast once --out {out} {TRUNK} {flags}"))
            .succeeds()
            .says("raw_small frames of once: 36");
        number(&scratch.run_folder(out).summary()["metrics"]["match_accuracy"])
    };
    let (start, end) = (accuracy("start", "--steps 1 --lr 0"), accuracy("run", "--steps 1400 --batch 2 --lr 0.01"));
    assert!(end > 3.0 * start, "from {start} to {end}");
    let scored = scratch.run("eval run/last.safetensors once --json").succeeds().json();
    assert_eq!((number(&scored["metrics"]["match_accuracy"]), &scored["samples"]), (end, &json!(4)));

    // The original counted frames for steps, so at batch 3 or more its warm-up never ended.
    for batch in [1, 5] {
        let out = format!("batch-{batch}");
        accuracy(&out, &format!("--epochs 2 --batch {batch} --lr 1"));
        let rates: Vec<f64> = scratch.run_folder(&out).events("step").iter().map(|step| number(&step["lr"])).collect();
        assert!(
            rates.len() == 2 * 36usize.div_ceil(batch) && rates.contains(&1.0) && rates[rates.len() - 1] < 0.03,
            "{rates:?}"
        );
    }

    let detector =
        |recipe: &str| scratch.run(&format!("train {recipe} streets --weights run --steps 1 {TRUNK} {HEADS}"));
    detector("pvrcnn-plus").succeeds().says("105 tensors loaded").says("0 unused");
    detector("pvrcnn").refuses(&["model.trunk.residual=true"]);
    scratch.run("predict run streets/points").refuses(&["predicts nothing"]);
}

#[test]
fn other_data_is_checked_like_the_first_source_and_not_taken_for_it() {
    let scratch = Scratch::new();
    let copy = |name: &str, change: fn([f32; 4]) -> [f32; 4]| {
        let samples = streets(&scratch.path(name), 10, 0);
        fs::remove_dir_all(scratch.path(format!("{name}/ImageSets"))).unwrap();
        for cloud in &samples.train {
            write_sweep(cloud, &read_sweep(cloud).into_iter().map(change).collect::<Vec<_>>());
        }
    };
    copy("data", |point| point);
    copy("moved", |point| point);
    copy("other", |[x, y, z, _]| [x, y, z, 0.5]);
    copy("far", |[x, y, z, intensity]| [x + 300.0, y, z, intensity]);
    let train = |rest: &str| scratch.run(&format!("train pvrcnn data {rest} --steps 1 {TRUNK} {HEADS}"));
    train("--out run").succeeds();
    let scored = |data: &str| scratch.run(&format!("eval run {data} --json")).succeeds().json()["samples"].clone();
    assert_eq!([scored("moved"), scored("other")], [2, 10]);

    train("far").refuses(&["far", "boxes hold a point"]);
    train("--val far").refuses(&["far", "boxes hold a point"]);
    scratch.run("eval run far").refuses(&["boxes hold a point"]);
    scratch.run(&format!("train pointcontrast data --val far {TRUNK}")).refuses(&["train_000.bin", "--no-eval"]);
    train("--val other/../data --out seen").succeeds().says("scored too");
    let exit = scratch.run("predict run far --json").succeeds().says("train_000.bin has no point within");
    assert_eq!(exit.json()["clouds"].as_array().unwrap().len(), 10);
}
