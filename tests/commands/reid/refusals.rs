//! Data that cannot be trained on or scored, and models or flags of the wrong kind.

use super::{in_two_cameras, train_tiny, untrained_run};
use crate::support::{self, Scratch, datasets, people};

/// Asserts that `train` with these `flags` refuses `data` before it writes anything, and that `check` says the same.
#[track_caller]
fn both_refuse(scratch: &Scratch, flags: &str, cause: &str) {
    let train = scratch.run(&train_tiny(&format!("--out run --steps 1 {flags}"))).refuses(&[cause]);
    assert!(!scratch.path("run").exists(), "{train}");
    let check = scratch.run(&format!("check reid-resnet18 data {flags}")).refuses(&[cause]);
    assert_eq!(check.stderr.lines().last(), train.stderr.lines().last());
}

#[test]
fn one_camera_can_be_trained_on_but_not_scored() {
    let scratch = Scratch::new();
    people::placed(&scratch, 4, |person, shot| format!("data/person{person}/c1_{shot}.jpg"));
    both_refuse(&scratch, "", "one camera");
    untrained_run(&scratch, "--no-eval").assert_finished(1);
    scratch.run("eval run data").refuses(&["one camera"]);
}

#[test]
fn a_folder_of_one_person_is_refused_as_such() {
    let scratch = Scratch::new();
    people::placed(&scratch, 1, in_two_cameras);
    both_refuse(&scratch, "", "identities");
}

#[test]
fn one_person_to_train_on_is_refused() {
    let scratch = Scratch::new();
    people::placed(&scratch, 3, |person, shot| {
        in_two_cameras(person, shot).replace("data", if person == 0 { "data/train" } else { "data/test" })
    });
    both_refuse(&scratch, "", "at least 2 identities");
}

#[test]
fn queries_that_nobody_in_the_gallery_matches_are_refused() {
    let scratch = Scratch::new();
    people::placed(&scratch, 6, |person, shot| {
        in_two_cameras(person, shot).replace("data", ["data/train", "data/query", "data/gallery"][person / 2])
    });
    both_refuse(&scratch, "", "no identity in common");
}

#[test]
fn a_batch_that_holds_no_triplet_is_refused() {
    let scratch = Scratch::new();
    people::market(&scratch, 8, 4);
    both_refuse(&scratch, "--batch 10 --set data.instances=4", "multiple of 4");
    both_refuse(&scratch, "--set data.instances=1", "at least 2");
    both_refuse(&scratch, "--set data.sampler=shuffle", "triplet");
}

#[test]
fn a_detector_is_refused_where_people_are_meant() {
    let scratch = Scratch::new();
    datasets::shapes(&scratch.path("data"), 4, 2);
    support::untrained_run(&scratch);
    people::placed(&scratch, 4, |person, shot| in_two_cameras(person, shot).replace("data", "people"));

    let train = "train reid-resnet18 people --out other --image-size 16 --weights run";
    scratch.run(train).refuses(&["run holds a detector", "re-identification", "--weights"]);
    scratch.run("predict run data --gallery people").refuses(&["detector", "--gallery"]);
    assert!(!scratch.path("other").exists() && !scratch.path("predictions").exists());
}

#[test]
fn a_model_of_people_is_refused_where_a_detector_is_meant() {
    let scratch = Scratch::new();
    people::market(&scratch, 4, 2);
    untrained_run(&scratch, "");
    datasets::shapes(&scratch.path("shapes"), 4, 2);

    let train = "train yolov3-resnet18 shapes --out other --image-size 32 --weights run";
    scratch.run(train).refuses(&["best.safetensors", "detector", "re-identification"]);
    scratch.run("predict run data --threshold 0.5").refuses(&["re-identification", "--threshold"]);
    scratch.run("eval run shapes").refuses(&["shapes"]);
    assert!(!scratch.path("other").exists() && !scratch.path("predictions").exists());
}
