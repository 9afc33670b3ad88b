//! SoftGroup's commands.

use std::fs;

use serde_json::json;
use surefoot_data::cloud::{self, Cloud};
use surefoot_data::segment::{NO_INSTANCE, PointLabels};

use crate::support::clouds::{thin_room, write_room};
use crate::support::{Scratch, files, number, whole};

const NARROW: &str = "--set model.channels=4 --set model.levels=3 --set model.voxel=0.05";

fn rooms(scratch: &Scratch, folder: &str, numbers: std::ops::Range<u64>, change: impl Fn(&mut Cloud)) {
    for number in numbers {
        let (mut cloud, labels) = thin_room(number, 4);
        change(&mut cloud);
        write_room(&scratch.path(format!("{folder}/room_{number}.ply")), &cloud, &labels);
    }
}

fn floor(positions: Vec<[f32; 3]>) -> (Cloud, PointLabels) {
    let count = positions.len();
    let labels =
        PointLabels { classes: vec![0; count], instances: vec![NO_INSTANCE; count], instance_classes: Vec::new() };
    (Cloud { positions, colours: vec![[99; 3]; count], ..Cloud::default() }, labels)
}

#[test]
fn the_demo_learns_and_its_run_serves_other_folders_and_frames() {
    let scratch = Scratch::new();
    scratch.run("demo softgroup --out demo --steps 400").succeeds().says("room_000.ply").says("stage 2 of 2");
    let (run, predictions) =
        (scratch.run_folder("demo/run"), files::json(&scratch.path("demo/pictures/predictions.json")));
    let (metrics, steps) = (&run.summary()["metrics"], run.events("step"));
    assert!(number(&metrics["ap50"]) > 0.25 && number(&metrics["miou"]) > 0.4, "{metrics}");
    assert!(steps[299].get("mask").is_none() && number(&steps[300]["mask"]) > 0.0);
    let scored = scratch.run("eval demo/run/last.safetensors demo/rooms --json").succeeds().json();
    assert_eq!((&scored["metrics"], &scored["samples"]), (metrics, &json!(16)));

    // The weights alone know the classes and the label fields.
    fs::copy(run.path("best.safetensors"), scratch.path("model.safetensors")).unwrap();
    scratch.run("eval model.safetensors demo/rooms/val").succeeds().says("16 scenes");

    // The same room in millimetres, on a map, as text, and with a row that has no position.
    let (first, plain) =
        (&predictions["clouds"][0], cloud::read(&scratch.path("demo/rooms/val/room_048.ply"), None).unwrap());
    let row = |([x, y, z], [r, g, b]): (&[f32; 3], &[u8; 3])| {
        format!("{},{},{},{r},{g},{b}\r\n", f64::from(*x) * 1e3 + 5e8, y * 1e3, z * 1e3)
    };
    scratch.write(
        "room.csv",
        format!(
            "X,Y,Z,Red,Green,Blue\r\nnan,0,0,0,0,0\r\n{}",
            plain.positions.iter().zip(&plain.colours).map(row).collect::<String>()
        ),
    );
    let moved = scratch.run("predict demo/run room.csv --out moved --set data.unit=0.001 --json").succeeds().json();
    let [near, far] = [first, &moved["clouds"][0]].map(|cloud| &cloud["instances"][0]);
    assert!(
        (number(&far["bounds"][0][0]) - 5e8 - 1e3 * number(&near["bounds"][0][0])).abs() < 100.0,
        "{near} and {far}"
    );
    let labels = fs::read_to_string(scratch.path("moved/room.predicted.txt")).unwrap();
    assert_eq!((labels.lines().next(), labels.lines().count()), (Some("-1 -1"), plain.positions.len() + 1));
    assert_eq!(cloud::read(&scratch.path(first["ply"].as_str().unwrap()), None).unwrap().positions, plain.positions);
    assert!(scratch.path(first["picture"].as_str().unwrap()).is_file());

    scratch.write("bare.xyz", "0 0 0\n1 1 1\n");
    scratch.run("predict demo/run bare.xyz").refuses(&["none of the inputs"]).says("no colours");
    scratch.run("predict demo/run room.csv --image-size 64").refuses(&["image_size"]);
    scratch.run("train softgroup demo/rooms --weights demo/run").refuses(&["4 levels from 16 channels"]);
}

/// An assertion on an empty batch ended runs at epoch 19 of 20 (thangvubk/SoftGroup#181, #74, #191), and batches shrank (#175).
#[test]
fn tiny_rooms_empty_rooms_and_a_diagonal_corridor_train_to_the_end_at_batch_1() {
    let scratch = Scratch::new();
    let corridor =
        (0..30_000).map(|at| [(at / 20) as f32 * 0.02 + (at % 20) as f32 * 0.02, (at / 20) as f32 * 0.02, 0.0]);
    let odd =
        [thin_room(1, 60), thin_room(2, 2000), floor(Vec::new()), floor(vec![[0.0; 3]]), floor(corridor.collect())];
    for (number, (cloud, labels)) in odd.iter().enumerate() {
        ["train", "val"]
            .iter()
            .for_each(|split| write_room(&scratch.path(format!("data/{split}/odd_{number}.ply")), cloud, labels));
    }
    rooms(&scratch, "data/train", 0..3, |_| ());
    scratch
        .run(&format!("train softgroup data --out run --batch 1 --epochs 20 {NARROW} --set augment.max_points=1000"))
        .succeeds();

    let (run, summary) = (scratch.run_folder("run"), scratch.run_folder("run").summary());
    run.assert_finished(160);
    assert_eq!(
        [&summary["skipped_steps"], &summary["skipped_samples"], &summary["complete"]],
        [&json!(0), &json!(0), &json!(true)]
    );
    assert!(run.events("step").iter().all(|step| step["samples"] == 1));
    let predictions = scratch.run("predict run data/val --json").succeeds().json();
    assert_eq!(predictions["clouds"].as_array().unwrap().iter().map(|cloud| whole(&cloud["points"])).min(), Some(0));
}

/// An empty list of proposals crashed the evaluation (thangvubk/SoftGroup#20).
#[test]
fn no_proposals_is_a_result() {
    let scratch = Scratch::new();
    rooms(&scratch, "data", 0..5, |_| ());
    scratch
        .run(&format!("train softgroup data --out run --steps 4 {NARROW} --set model.grouping.threshold=1"))
        .succeeds();
    let run = scratch.run_folder("run");
    assert_eq!([&run.events("step")[3]["mask"], &run.summary()["metrics"]["ap"]], [0.0, 0.0]);
    assert_eq!(scratch.run("predict run data --json").succeeds().json()["clouds"][0]["instances"], json!([]));
}

#[test]
#[cfg(unix)]
fn a_stop_in_either_stage_changes_no_bit() {
    let scratch = Scratch::new();
    rooms(&scratch, "data", 0..5, |_| ());
    let line = |out: &str| format!("train softgroup data --out {out} --steps 160 --batch 1 --no-eval {NARROW}");
    scratch.run(&line("whole")).succeeds();
    for step in [10, 122] {
        let mut process = scratch.start(&format!("{} --checkpoint-every 1", line("broken")));
        process.wait_for("a step", |_| scratch.run_folder("broken").has_logged_step(step));
        process.signal("TERM");
        process.wait().exits(143);
    }
    scratch.run(&line("broken")).succeeds();
    let [whole, broken] =
        ["whole", "broken"].map(|run| files::tensor_digests(&scratch.run_folder(run).path("last.safetensors")));
    assert_eq!(whole, broken);
}

#[test]
fn data_that_cannot_work_is_refused_before_the_first_step() {
    let scratch = Scratch::new();
    rooms(&scratch, "millimetres", 0..4, |cloud| {
        cloud.positions.iter_mut().for_each(|point| *point = point.map(|at| at * 1e3))
    });
    scratch.run("train softgroup millimetres").refuses(&["data.unit", "0.001"]);
    scratch.run("check softgroup millimetres").refuses(&["data.unit"]);
    let checked = scratch.run("check softgroup millimetres --set data.unit=0.001 --json").succeeds().json();
    assert_eq!([&checked["splits"][0]["samples"], &checked["splits"][1]["samples"]], [3, 1]);
    assert!(whole(&checked["splits"][0]["objects"]["class_1"]) > 0);

    rooms(&scratch, "data", 0..4, |_| ());
    scratch.run("train softgroup data --set data.labels.class_field=kind").refuses(&["kind"]);
    scratch.run("train softgroup data --val data").refuses(&["both trained and validated"]);
    scratch.run("train softgroup data --image-size 64").refuses(&["no image size"]);
    scratch.run("train softgroup data --set model.mean_sizes=[1]").refuses(&["model.mean_sizes", "4 classes"]);
    assert!(!scratch.path("runs").exists());
}

#[test]
fn other_data_is_checked_like_the_training_scenes_and_not_taken_for_them() {
    let scratch = Scratch::new();
    rooms(&scratch, "data", 0..5, |_| ());
    rooms(&scratch, "moved", 0..5, |_| ());
    rooms(&scratch, "other", 0..5, |cloud| cloud.colours.fill([9; 3]));
    rooms(&scratch, "centimetres", 0..5, |cloud| {
        cloud.positions.iter_mut().for_each(|point| *point = point.map(|at| at * 1e2))
    });
    scratch.run(&format!("train softgroup data --out run --steps 4 {NARROW}")).succeeds();
    let scored = |data: &str| scratch.run(&format!("eval run {data} --json")).succeeds().json()["samples"].clone();
    assert_eq!([scored("moved"), scored("other")], [1, 5]);

    scratch.run(&format!("train softgroup data --val centimetres {NARROW}")).refuses(&["centimetres", "data.unit"]);
    scratch.run("eval run centimetres").refuses(&["data.unit"]);
    scratch.run("predict run centimetres").succeeds().says("do not suit the model");
}
