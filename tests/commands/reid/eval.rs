//! `surefoot eval` on people.

use std::fs;

use serde_json::{Value, json};

use super::{in_two_cameras, untrained_run};
use crate::support::{Scratch, number, people};

fn eval(scratch: &Scratch, flags: &str) -> Value {
    scratch.run(&format!("eval run data --json {flags}")).succeeds().json()
}

#[test]
fn each_protocol_is_named_and_changes_the_ranks_alone() {
    let scratch = Scratch::new();
    people::market(&scratch, 24, 6);
    let run = untrained_run(&scratch, "");
    let plain = eval(&scratch, "");
    assert_eq!(plain["metrics"], run.summary()["metrics"]);
    let facts = ["protocol", "split", "queries", "skipped_queries", "gallery", "unreadable"].map(|key| &plain[key]);
    assert_eq!(json!(facts), json!(["market1501", "test", 12, 0, 60, 0]));
    assert!(scratch.run("eval run data").succeeds().stdout.contains("market1501"));

    for protocol in ["allshots", "cuhk03"] {
        let scored = eval(&scratch, &format!("--set score.protocol={protocol}"));
        assert_eq!(json!([scored["protocol"], scored["metrics"]["map"]]), json!([protocol, plain["metrics"]["map"]]));
        assert_ne!(scored["cmc"], plain["cmc"]);
        assert_eq!(scored["cmc"][4], scored["metrics"]["rank5"]);
        assert_eq!(eval(&scratch, &format!("--set score.protocol={protocol}")), scored);
    }
    scratch.run("eval run data --set score.protocol=duke").refuses(&["duke", "allshots"]);
}

#[test]
fn each_distance_is_named_and_ranks_in_its_own_way() {
    let scratch = Scratch::new();
    people::market(&scratch, 24, 6);
    untrained_run(&scratch, "");
    let names = [("auto", "cosine"), ("cosine", "cosine"), ("euclidean", "squared-euclidean"), ("kissme", "kissme")];
    let [auto, cosine, euclidean, kissme] = names.map(|(setting, name)| {
        let scored = eval(&scratch, &format!("--set score.distance={setting}"));
        assert_eq!(scored["distance"], name);
        number(&scored["metrics"]["map"])
    });
    assert!(auto == cosine && cosine != euclidean && euclidean != kissme, "{auto} {cosine} {euclidean} {kissme}");
}

#[test]
fn re_ranked_figures_stand_beside_the_plain_ones() {
    let scratch = Scratch::new();
    people::market(&scratch, 24, 6);
    let plain = untrained_run(&scratch, "").summary()["metrics"].take();
    let metrics = |flags| eval(&scratch, &format!("--set score.rerank=true {flags}"))["metrics"].take();
    let (reranked, unchanged) = (metrics(""), metrics("--set score.reranking.lambda=1"));
    assert_ne!(number(&reranked["reranked_map"]), number(&plain["map"]));
    for name in ["map", "minp", "rank1", "rank5", "rank10"] {
        assert_eq!(number(&reranked[name]), number(&plain[name]));
        assert_eq!(number(&unchanged[format!("reranked_{name}")]), number(&plain[name]));
    }
}

#[test]
fn a_run_brings_its_way_of_scoring() {
    let scratch = Scratch::new();
    people::placed(&scratch, 16, in_two_cameras);
    let scoring = "--set score.protocol=allshots --set score.distance=euclidean --set data.queries=every-image \
                   --set score.rerank=true --set score.reranking.k1=4";
    let (run, scored) = (untrained_run(&scratch, scoring), eval(&scratch, ""));
    let facts = ["protocol", "distance", "queries", "gallery"].map(|key| &scored[key]);
    assert_eq!(json!(facts), json!(["allshots", "squared-euclidean", 32, 32]));
    assert_eq!(scored["metrics"], run.summary()["metrics"]);
}

#[test]
fn a_run_brings_its_split_and_a_lone_weights_file_warns_that_it_has_none() {
    let scratch = Scratch::new();
    people::placed(&scratch, 20, in_two_cameras);
    let run = untrained_run(&scratch, "--seed 7 --set data.test_share=0.4 --set data.held_out=0.25");
    let people_in = |scored: &Value| json!([scored["split"], number(&scored["queries"]) / 2.0]);

    let validated = scratch.run("eval run data --json").succeeds().says("split that run saved").json();
    assert_eq!(people_in(&validated), json!(["val", 3.0]));
    assert_eq!(validated["metrics"], run.summary()["metrics"]);
    assert_eq!(eval(&scratch, "--split val"), validated);
    assert_eq!(people_in(&eval(&scratch, "--split test")), json!(["test", 8.0]));
    scratch.run("eval run data --split train").refuses(&["train", "test or val"]);

    fs::copy(run.path("best.safetensors"), scratch.path("model.safetensors")).unwrap();
    let alone = scratch.run("eval model.safetensors data --json").succeeds().says("was trained on").json();
    assert_eq!(people_in(&alone), json!(["test", 10.0]));
    scratch.run("eval model.safetensors data --split val").refuses(&["val", "--split test"]);
}

#[test]
fn a_person_added_later_leaves_the_saved_split_as_it_is() {
    let scratch = Scratch::new();
    people::placed(&scratch, 16, in_two_cameras);
    let run = untrained_run(&scratch, "--seed 7");
    people::placed(&scratch, 17, in_two_cameras);
    assert_eq!(eval(&scratch, "")["metrics"], run.summary()["metrics"]);
}

#[test]
fn the_width_can_be_set_without_the_height() {
    let scratch = Scratch::new();
    people::market(&scratch, 12, 4);
    untrained_run(&scratch, "");
    let both = eval(&scratch, "--image-size 16 --set model.image_width=24")["metrics"].take();
    assert_ne!(both, eval(&scratch, "")["metrics"]);
    assert_eq!(eval(&scratch, "--set model.image_width=24")["metrics"], both);
}
