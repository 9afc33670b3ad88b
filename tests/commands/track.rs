//! The trackers' commands.

use std::fs;

use serde_json::{Value, json};
use surefoot_data::picture::Picture;
use surefoot_data::synthetic::write_videos;
use surefoot_data::track::Mask;
use surefoot_data::{Rect, Size};

use crate::support::{Scratch, files, number};

const NARROW: &str =
    "--weights none --image-size 32 --batch 2 --set model.trunk=resnet18 --set model.features=4 --set model.width=8";
const FIRST_VIDEO: &str = "demo/videos/val/GOT-10k_Val_000001";

fn videos(scratch: &Scratch, folder: &str, masks: bool) {
    write_videos(&scratch.path(folder), 1, 4, 14, masks, false).unwrap();
}

fn states(predictions: &Value) -> Vec<&str> {
    let frames = predictions["videos"][0]["frames"].as_array().unwrap();
    frames.iter().map(|frame| frame["objects"][0]["state"].as_str().unwrap_or("skipped")).collect()
}

#[test]
fn dimp_learns_and_follows_boxes_however_they_are_given() {
    let scratch = Scratch::new();
    scratch.run("demo dimp18 --out demo --steps 250").succeeds();
    let run = scratch.run_folder("demo/run");
    let (metrics, step) = (&run.summary()["metrics"], &run.events("step")[0]);
    assert!(number(&metrics["ao"]) > 0.3, "{metrics}");
    let losses: f64 = ["target_clf", "init_clf", "iter_clf", "iou"].iter().map(|term| number(&step[term])).sum();
    assert!((number(&step["loss"]) / losses - 1.0).abs() < 1e-5 && number(&step["stats/test_loss"]) > 0.0, "{step}");
    assert!(scratch.path("demo/pictures/submission.zip").is_file());

    let scored = scratch.run("eval demo/run demo/videos --json --set score.out=scored").succeeds().json();
    assert_eq!((&scored["metrics"], &scored["protocol"], &scored["samples"]), (metrics, &json!("GOT-10k"), &json!(8)));
    assert!(scratch.path("scored/success.svg").is_file());

    // The same first box gives the same track from the labels, from the flag, and beside another object.
    let track =
        |folder: &str| fs::read_to_string(scratch.path(format!("{folder}/GOT-10k_Val_000001/boxes.txt"))).unwrap();
    let truth = fs::read_to_string(scratch.path(format!("{FIRST_VIDEO}/groundtruth.txt"))).unwrap();
    let first = truth.lines().next().unwrap();
    let both = scratch
        .run(&format!("predict demo/run {FIRST_VIDEO} --box {first} --box -5,-5,30,30 --out both --json"))
        .succeeds()
        .json();
    assert_eq!([track("both"), track("scored")], [track("demo/pictures"), track("demo/pictures")]);
    assert_eq!(both["videos"][0]["frames"][29]["objects"][1]["id"], 2);
    assert!(Picture::open(scratch.path("both/GOT-10k_Val_000001/overlay/00000030.jpg")).is_ok());

    scratch.run(&format!("predict demo/run {FIRST_VIDEO} --out demo/videos/val")).refuses(&["no earlier results"]);
    let from = |rect: &str| scratch.run(&format!("predict demo/run {FIRST_VIDEO} --out odd --box {rect}"));
    from("10,10,0,20").refuses(&["less than a pixel"]);
    from("-1,-1,-1,-1").refuses(&["less than a pixel"]);
    from("nan,10,20,20").refuses(&["finite"]);
    from("500,10,20,20").refuses(&["outside the frame", "160"]);
    from("10,10,20").refuses(&["left, top, width and height"]);
    from("10,50,140,1").succeeds();
    scratch.run("predict demo/run demo/pictures/GOT-10k_Val_000001/overlay").refuses(&["--box"]);

    // The target leaves, and a frame is damaged.
    let frame = |number: usize| scratch.path(format!("{FIRST_VIDEO}/{number:08}.jpg"));
    (5..9).for_each(|number| Picture::filled(Size::new(160, 120), [90; 3]).save(frame(number)).unwrap());
    files::cut_in_half(&frame(3));
    let gone = scratch
        .run(&format!("predict demo/run {FIRST_VIDEO} --box {first} --out gone --json"))
        .succeeds()
        .says("00000003.jpg")
        .json();
    assert_eq!((states(&gone)[2], &states(&gone)[4..8]), ("skipped", &["lost"; 4][..]));
    assert_eq!(gone["videos"][0]["frames"][5]["objects"][0]["box"], Value::Null);
}

#[test]
fn rts_learns_in_its_stages_and_follows_masks_however_they_are_stored() {
    let scratch = Scratch::new();
    scratch.run("demo rts50 --out demo --steps 300").succeeds().says("stage 3 of 3");
    let run = scratch.run_folder("demo/run");
    let (metrics, steps) = (&run.summary()["metrics"], run.events("step"));
    assert!(number(&metrics["jf"]) > 0.3, "{metrics}");
    assert!(steps[149].get("target_clf").is_none() && steps[150].get("stats/clf_peak_dist").is_some());

    let (video, first) = (
        "demo/videos/JPEGImages/480p/val-001",
        Mask::open(scratch.path("demo/videos/Annotations/480p/val-001/00000.png")).unwrap(),
    );
    let last = |mask: &str| {
        scratch.run(&format!("predict demo/run {video} --mask {mask} --out own")).succeeds();
        Mask::open(scratch.path("own/val-001/masks/00029.png")).unwrap().ids
    };
    let expected = Mask::open(scratch.path("demo/pictures/val-001/masks/00029.png")).unwrap().ids;
    Picture::new(first.size, first.ids.iter().flat_map(|id| [255 * id; 3]).collect())
        .unwrap()
        .save(scratch.path("white.png"))
        .unwrap();
    assert!(last("white.png") == expected && expected.contains(&1));
    Mask { size: first.size, ids: first.ids.iter().map(|id| 7 * id).collect() }
        .save(scratch.path("seven.png"))
        .unwrap();
    assert!(last("seven.png").into_iter().eq(expected.iter().map(|id| 7 * id)));

    Mask::empty(first.size).save(scratch.path("empty.png")).unwrap();
    scratch.run(&format!("predict demo/run {video} --mask empty.png")).refuses(&["empty"]);
    Mask::filled(Size::new(8, 8), Rect::new(0.0, 0.0, 4.0, 4.0)).save(scratch.path("small.png")).unwrap();
    scratch.run(&format!("predict demo/run {video} --mask small.png")).refuses(&["frame's size"]);
    scratch.run(&format!("predict demo/run {video} --box -9,-9,40,40")).succeeds().says("whole box");
}

/// A source without masks ended a run at epoch 35, which then reported success (visionml/pytracking#359).
#[test]
fn a_mask_model_refuses_to_train_on_boxes_and_is_scored_on_them() {
    let scratch = Scratch::new();
    videos(&scratch, "boxes", false);
    videos(&scratch, "masks", true);
    scratch.run(&format!("train rts50 masks boxes {NARROW} --out run")).refuses(&["boxes have no masks"]);
    assert!(!scratch.path("run").exists());

    scratch.run(&format!("train lwl masks --val boxes {NARROW} --out lwl --steps 2")).succeeds();
    let metrics = &scratch.run_folder("lwl").summary()["metrics"];
    assert!(metrics.get("ao").is_some() && metrics.get("jf").is_none(), "{metrics}");

    // A folder of masks that lacks one video, as GOT-10k's does.
    for (video, frame) in (1..=3).flat_map(|video| (0..14).map(move |frame| (video, frame))) {
        let mask = fs::read(scratch.path(format!("masks/Annotations/480p/train-{video:03}/{frame:05}.png"))).unwrap();
        scratch.write(format!("made/GOT-10k_Train_{video:06}/{:08}.png", frame + 1), mask);
    }
    let sources = "--set data.sources=[{path='boxes',masks='made'},{path='masks',weight=3}]";
    scratch
        .run(&format!("train rts50 {sources} {NARROW} --weights lwl --out run --steps 3").replacen(
            "--weights none",
            "",
            1,
        ))
        .succeeds()
        .says("GOT-10k_Train_000004");
    scratch.run("train yolov3 --set data.sources=[{path='boxes',masks='made'}]").refuses(&["masks"]);
}

/// A box without area ended runs late (visionml/pytracking#32, #439).
#[test]
fn dimp_trains_on_still_images_and_on_boxes_without_area() {
    let scratch = Scratch::new();
    videos(&scratch, "boxes", false);
    crate::support::datasets::shapes(&scratch.path("stills"), 4, 2);
    let rows = |frame: usize| ["40,40,0,0\n", "40,40,0.01,30\n", "159,119,1,1\n", "40,40,30,30\n"][frame.min(3)];
    scratch.write("boxes/train/GOT-10k_Train_000001/groundtruth.txt", (0..14).map(rows).collect::<String>());
    let few = "--set augment.train_frames=2 --set augment.test_frames=2";
    scratch.run(&format!("train dimp18 boxes stills {NARROW} {few} --out run --steps 30")).succeeds();
    let summary = scratch.run_folder("run").summary();
    assert_eq!([&summary["skipped_steps"], &summary["skipped_samples"]], [0, 0]);

    scratch.run(&format!("train dimp18 boxes --val stills {NARROW}")).refuses(&["cannot be scored"]);
    scratch.run(&format!("train dimp18 boxes {NARROW} --set augment.test_frames=9")).refuses(&["over 24 frames"]);
    files::cut_in_half(&scratch.path("boxes/train/GOT-10k_Train_000002/00000007.jpg"));
    let checked = scratch.run("check dimp18 boxes --json").json();
    assert!(checked["faults"][0]["reason"].as_str().unwrap().starts_with("00000007.jpg"), "{checked}");
}
