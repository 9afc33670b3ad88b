//! Training on people: the batch, the best weights, where it starts, and that it learns.

use serde_json::json;
use surefoot_data::picture::Picture;

use super::{floats, in_two_cameras, train_tiny, untrained_run};
use crate::support::{LIGHT, Scratch, files, number, people};

#[test]
fn too_few_people_shrink_the_batch() {
    let scratch = Scratch::new();
    people::market(&scratch, 6, 4);
    scratch.run("check reid-resnet18 data").succeeds();
    scratch.run(&train_tiny("--out run --epochs 2")).succeeds().says("cannot fill a batch of 64").says("12 images");
    let run = scratch.run_folder("run");
    run.assert_finished(2);
    assert!(run.events("step").iter().all(|step| step["samples"] == 12));
}

#[test]
fn only_held_out_people_choose_the_best_weights() {
    let scratch = Scratch::new();
    people::placed(&scratch, 16, in_two_cameras);
    // Three evaluations either way, at a rate that makes their scores differ.
    let line = |flags| train_tiny(&format!("--batch 8 --epochs 3 --lr 0.05 --set train.evaluations=3 {flags}"));
    let scores = |name| -> Vec<f64> {
        scratch.run_folder(name).events("eval").iter().map(|event| number(&event["metrics"]["map"])).collect()
    };

    scratch.run(&line("--out tested")).succeeds().says("no people are held out");
    let (run, tested) = (scratch.run_folder("tested"), scores("tested"));
    assert!(tested.len() == 3 && tested[0] != tested[2], "{tested:?}");
    let summary = run.summary();
    assert_eq!(
        json!([summary["best"]["step"], summary["best"]["metrics"]]),
        json!([summary["step"], summary["metrics"]])
    );
    let [best, last] = ["best.safetensors", "last.safetensors"].map(|name| files::tensor_digests(&run.path(name)));
    assert_eq!(best, last);

    scratch.run(&line("--out validated --set data.held_out=0.5")).succeeds();
    let (best, validated) = (&scratch.run_folder("validated").summary()["best"], scores("validated"));
    assert_eq!(validated.len(), 3);
    assert_eq!(number(&best["metrics"]["map"]), validated.into_iter().fold(0.0, f64::max));
    assert_eq!(scratch.run("eval validated data --json").succeeds().json()["metrics"], best["metrics"]);
}

#[test]
fn another_run_gives_its_trunk_and_its_classifier_only_to_the_same_people() {
    let scratch = Scratch::new();
    people::placed(&scratch, 8, in_two_cameras);
    people::placed(&scratch, 8, |person, shot| in_two_cameras(person, shot).replace("data/person", "others/stranger"));
    let source = files::tensors(&untrained_run(&scratch, "").path("best.safetensors"), floats);

    for (data, taken) in [("data", true), ("others", false)] {
        // This rate leaves the weights where they start, and the step of the other run has moved them from the seed's.
        let flags = format!("--image-size 16 --batch 4 --steps 1 --lr 1e-20 --no-eval {LIGHT}");
        let line = format!("train reid-resnet18 {data} --out on-{data} --weights run {flags}");
        scratch.run(&line).succeeds().says("starting from");
        let tuned = files::tensors(&scratch.path(format!("on-{data}/last.safetensors")), floats);
        let is_taken = |name: &str| tuned[name].iter().zip(&source[name]).all(|(a, b)| (a - b).abs() < 1e-12);
        let kernels: Vec<_> =
            source.keys().filter(|name| name.starts_with("trunk.") && source[*name].len() > 512).collect();
        assert!(kernels.len() == 20 && kernels.iter().all(|name| is_taken(name)), "{kernels:?}");
        assert_eq!(is_taken("head.classifier.weight"), taken);
    }
    scratch.run("train reid-resnet34 data --out deeper --weights run --image-size 16").refuses(&["run", "trunk"]);
}

#[test]
fn demo_learns_to_find_people_that_it_never_saw() {
    let scratch = Scratch::new();
    let flags = "--image-size 32 --steps 100 --lr 0.0005 --set train.schedule.milestones=[0.8] --set train.evaluations=1 \
                 --set model.last_stride=2 --set augment.pad=0 --set augment.erase=0";
    let exit = scratch.run(&format!("demo reid-resnet18 --out demo {flags}")).succeeds();
    let run = scratch.run_folder("demo/run");
    run.assert_finished(100);
    let summary = run.summary();
    assert_eq!(summary["skipped_samples"], 2);
    // Chance is one in sixty, but on colour alone random weights reach a rank-1 of up to 0.6 and an mAP of 0.33.
    assert!(number(&summary["metrics"]["rank1"]) > 0.7 && number(&summary["metrics"]["map"]) > 0.55, "{exit}");

    let predictions = files::json(&scratch.path("demo/pictures/predictions.json"));
    let images = predictions["images"].as_array().unwrap();
    assert_eq!(images.len(), 60);
    assert!(images.iter().all(|image| Picture::open(scratch.path(image["picture"].as_str().unwrap())).is_ok()));
}
