//! Several processes on one job, under Open MPI's `mpirun`.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use crate::conformance::{self, Subject};
use crate::support::datasets::Samples;
use crate::support::{Exit, Process, Scratch, files, number};

/// SGD, whose steps stay as close as their gradients are. Adam makes a whole step of a gradient that is only rounding.
const PLAIN: &str = "--precision f32 --lr 0.0001 --set train.optimiser.kind=sgd --set train.schedule.warmup=0 --set train.frozen_norms=true";

const MPIRUN: [&str; 8] =
    ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--mca", "btl", "self,vader"];

/// Each rank writes its process id to `pid.<rank>`.
fn start(scratch: &Scratch, ranks: usize, line: &str) -> Process {
    let (ranks, note) = (ranks.to_string(), r#"echo $$ > pid.$OMPI_COMM_WORLD_RANK; exec "$0" "$@""#);

    scratch.start_under(&[&MPIRUN[..], &["-n", &ranks, "sh", "-c", note]].concat(), line)
}

fn run(scratch: &Scratch, ranks: usize, line: &str) -> Exit {
    start(scratch, ranks, line).wait()
}

fn signal(scratch: &Scratch, rank: usize, name: &str) {
    let kill = format!("kill -s {name} {}", fs::read_to_string(scratch.path(format!("pid.{rank}"))).unwrap());
    assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

fn prepared(subject: Subject, samples: usize) -> (Scratch, Samples, impl Fn(&str, &str) -> String) {
    let scratch = Scratch::new();
    let samples = (subject.write_data)(&scratch.path("data"), samples, 7);
    (scratch, samples, move |out: &str, flags: &str| {
        format!("train {} data --out {out} --batch 6 {} {PLAIN} {flags}", subject.recipe, subject.small)
    })
}

fn weights(scratch: &Scratch, run: &str) -> BTreeMap<String, Vec<f32>> {
    files::tensors(&scratch.path(format!("{run}/last.safetensors")), |bytes| {
        bytes.as_chunks().0.iter().map(|value| f32::from_le_bytes(*value)).collect()
    })
}

fn distance(scratch: &Scratch, runs: [&str; 2]) -> f64 {
    let [first, second] = runs.map(|run| weights(scratch, run).into_values().flatten());
    first.zip(second).map(|(a, b)| f64::from(a - b).powi(2)).sum::<f64>().sqrt()
}

/// Two and three ranks end within a thousandth of the way that the last two of three steps go.
fn ranks_change_no_result(subject: Subject, flags: &str) {
    let (scratch, _, line) = prepared(subject, 12);
    scratch.run(&line("early", &format!("--steps 1 --no-eval {flags}"))).succeeds();
    scratch.run(&line("1", &format!("--steps 3 {flags}"))).succeeds();
    let scored = |exit: Exit| {
        let scored = exit.succeeds().json();
        [scored["metrics"].clone(), scored["samples"].clone()]
    };
    let (way, alone) = (distance(&scratch, ["early", "1"]), scored(scratch.run("eval 1 data --json --precision f32")));
    for (ranks, out) in [(2, "2"), (3, "3")] {
        run(&scratch, ranks, &line(out, &format!("--steps 3 {flags}"))).succeeds().says("through MPI");
        let (apart, run_folder) = (distance(&scratch, ["1", out]), scratch.run_folder(out));
        assert!(way > 0.0 && apart < 1e-3 * way, "{ranks} ranks end {apart} away, after a way of {way}");
        run_folder.assert_finished(3);
        assert_eq!(run_folder.events("ranks")[0]["identical"], true);
        assert!(run_folder.events("step").iter().all(|step| step["samples"] == 6));
        assert_eq!(scored(run(&scratch, ranks, "eval 1 data --json --precision f32")), alone);
    }
}

#[test]
fn detection_is_the_same_at_any_count() {
    ranks_change_no_result(conformance::detection("yolov3-tiny"), "");
}

#[test]
fn re_identification_and_its_table_are_the_same_at_any_count() {
    ranks_change_no_result(
        conformance::reid("reid-resnet18"),
        "--set loss.triplet=0 --set loss.oim=1 --set data.instances=2",
    );
}

#[test]
fn dimp_is_the_same_at_any_count() {
    ranks_change_no_result(conformance::dimp(), "");
}

#[test]
fn rts_in_equal_pieces_is_the_same_at_any_count() {
    ranks_change_no_result(conformance::rts(), "--set train.piece=1");
}

#[test]
fn softgroup_in_equal_pieces_is_the_same_at_any_count() {
    ranks_change_no_result(conformance::segment(), "--set train.piece=1");
}

#[test]
fn pv_rcnn_in_equal_pieces_is_the_same_at_any_count() {
    ranks_change_no_result(conformance::lidar(), "--set train.piece=1");
}

#[test]
fn pre_training_in_equal_pieces_is_the_same_at_any_count() {
    ranks_change_no_result(conformance::pretrain(), "--set train.piece=1 --set model.trunk.width=1");
}

/// Ranks with different numbers of batches hung (pytorch/pytorch#38174).
#[test]
fn bad_files_are_named_once_and_a_run_resumes_at_another_count_in_the_same_order() {
    let (scratch, samples, line) = prepared(conformance::detection("yolov3-tiny"), 29);
    [&samples.train[3], &samples.train[20], &samples.val[1]].into_iter().for_each(|sample| files::cut_in_half(sample));
    scratch.run(&line("alone", "--steps 5")).succeeds();
    let exit = run(&scratch, 2, &line("run", "--steps 5")).succeeds();
    assert_eq!(exit.stderr.matches(files::name(&samples.train[20])).count(), 1, "{exit}");
    assert_eq!(
        [&scratch.run_folder("run").summary()["skipped_samples"], &scratch.run_folder("run").summary()["complete"]],
        [&Value::from(3), &false.into()]
    );

    scratch.run("resume alone --steps 8").succeeds();
    run(&scratch, 3, "resume run --steps 8").succeeds().says("resuming at step 5");
    let [alone, shared] = ["alone", "run"].map(|run| scratch.run_folder(run).losses());
    assert!(
        shared.len() == 8 && alone.iter().zip(&shared).all(|(a, b)| (a / b - 1.0).abs() < 1e-4),
        "{alone:?} and {shared:?}"
    );
    run(&scratch, 2, "resume run").succeeds().says("already finished");
}

/// A run stalled in a collective for good (open-mmlab/OpenPCDet#1409).
#[test]
fn a_rank_that_is_frozen_killed_or_told_to_stop_ends_them_all_and_the_run_resumes() {
    let (scratch, _, line) = prepared(conformance::segment(), 12);
    let (endless, run_folder) = (
        line("run", "--steps 1000000 --no-eval --checkpoint-every 2 --set runtime.rank_deadline=3"),
        scratch.run_folder("run"),
    );
    for (round, (rank, name, words)) in [
        (2, "STOP", "rank 2 has not answered"),
        (0, "STOP", "rank 0 has not answered"),
        (1, "KILL", "rank 1"),
        (1, "USR1", "stopped"),
    ]
    .into_iter()
    .enumerate()
    {
        let (mut process, reached) =
            (start(&scratch, 3, &endless), if round == 0 { 0 } else { run_folder.standing("step").len() as u64 });
        process.wait_for("some more steps", |_| run_folder.has_logged_step(reached + 4));
        signal(&scratch, rank, name);
        let exit = process.wait().says(words);
        assert!(!exit.status.success() && (name != "STOP" || exit.stderr.contains("at step ")), "{exit}");
    }
    assert_eq!((run_folder.resumed_from().len(), &run_folder.summary()["status"]), (3, &Value::from("interrupted")));
    assert_eq!(run_folder.events("checkpoint").last().unwrap()["step"], run_folder.summary()["step"]);
    assert!(run_folder.standing("step").iter().all(|step| number(&step["loss"]).is_finite()));
}

#[test]
fn what_ranks_cannot_share_is_refused_on_all() {
    let (scratch, _, line) = prepared(conformance::reid("reid-resnet18"), 12);
    run(&scratch, 2, &line("run", "--set data.instances=2")).exits(2).says("raise it to 8");
    run(&scratch, 2, "check reid-resnet18 data").exits(2).says("as one process");
    let unlike = r#"exec "$0" "$@" --set augment.pad=$OMPI_COMM_WORLD_RANK"#;
    scratch
        .start_under(&[&MPIRUN[..], &["-n", "2", "sh", "-c", unlike]].concat(), &line("run", ""))
        .wait()
        .exits(2)
        .says("rank 1 has other settings");
    scratch.write("full/other.txt", "");
    run(&scratch, 2, &line("full", "")).exits(2).says("rank 1: error: on rank 0").says("holds other files");
}
