//! Samples that cannot be read.

use std::fs;
use std::path::Path;

use super::{BATCH, Subject, Trial};
use crate::support::{Run, files};

/// The reasons that the log gives for skipping `sample`.
fn skips(run: &Run, sample: &Path) -> Vec<String> {
    let events = run.events("skip");
    let own = events.iter().filter(|event| event["sample"].as_str().unwrap().ends_with(files::name(sample)));
    own.map(|event| event["reason"].as_str().unwrap().to_owned()).collect()
}

/// One empty file ended the run (NVIDIA/DALI#3913), as did a missing one (ultralytics/yolov3#118) and a misnamed one
/// (visionml/pytracking#244). A stuck read hung it (pytorch/pytorch#21554), and batches shrank
/// (thangvubk/SoftGroup#175).
pub fn bad_files_are_named_once_and_replaced(subject: Subject) {
    // Enough for five bad ones to be within the limit.
    const SAMPLES: usize = 104;
    let trial = Trial::new(subject, SAMPLES);
    let [empty, cut, missing, text, stuck, mislabelled] = [0, 20, 40, 60, 80, 100].map(|at| &trial.samples.train[at]);
    fs::write(empty, "").unwrap();
    files::cut_in_half(cut);
    fs::remove_file(missing).unwrap();
    fs::write(text, "<html>404 Not Found</html>").unwrap();
    files::make_fifo(stuck);
    let original = fs::read(mislabelled).unwrap();
    (subject.mislabel)(mislabelled);
    assert_ne!(fs::read(mislabelled).unwrap(), original);

    // Two epochs, so that each is met twice.
    let exit = trial.scratch.run(&trial.light("--epochs 2 --no-eval --set runtime.read_deadline=2")).succeeds();
    trial.run.assert_finished((2 * SAMPLES / BATCH) as u64);
    for sample in [empty, cut, missing, text, stuck] {
        assert_eq!(skips(&trial.run, sample).len(), 1, "{} in {exit}", sample.display());
        assert_eq!(exit.stderr.matches(files::name(sample)).count(), 1, "{} in {exit}", sample.display());
    }
    assert_eq!(skips(&trial.run, stuck), ["no answer within 2 s"]);
    assert_eq!(trial.run.summary()["skipped_samples"], 5, "the mislabelled file must be read: {exit}");
    assert!(trial.run.events("step").iter().all(|step| step["samples"] == BATCH));
}

pub fn a_mended_file_is_tried_again(subject: Subject) {
    let trial = Trial::new(subject, 16);
    let (mended, left) = (&trial.samples.train[3], &trial.samples.train[9]);
    let original = fs::read(mended).unwrap();
    files::cut_in_half(mended);
    files::cut_in_half(left);
    trial.scratch.run(&trial.light("--epochs 1 --no-eval")).succeeds().says(files::name(mended));
    assert_eq!(trial.run.summary()["skipped_samples"], 2);

    fs::write(mended, original).unwrap();
    trial.scratch.run("resume run --epochs 2").succeeds();
    assert_eq!(trial.run.summary()["skipped_samples"], 1);
    assert_eq!([mended, left].map(|sample| skips(&trial.run, sample).len()), [1, 1]);

    // Only a run that really reads it again can notice that it broke again.
    fs::write(mended, "").unwrap();
    trial.scratch.run("resume run --epochs 3").succeeds();
    assert_eq!([mended, left].map(|sample| skips(&trial.run, sample).len()), [2, 1]);
}

/// Skipping must stay within a budget (ultralytics/yolov3#118).
pub fn too_many_bad_files_fail_the_run(subject: Subject) {
    let trial = Trial::new(subject, 40);
    for (_, sample) in trial.samples.train.iter().enumerate().filter(|(index, _)| index % 5 < 2) {
        fs::write(sample, "").unwrap();
    }
    let exit = trial.scratch.run(&trial.light("--epochs 2 --no-eval"));

    let first = trial.run.events("skip").remove(0);
    exit.fails(&[
        "too many samples",
        "of the 40",
        first["sample"].as_str().unwrap(),
        first["reason"].as_str().unwrap(),
    ]);
    let summary = trial.run.summary();
    assert_eq!(summary["status"], "failed");
    assert!(summary["error"].as_str().unwrap().contains("too many samples"));
    assert_eq!(trial.run.events("checkpoint").last().unwrap()["step"], summary["step"]);
}

pub fn an_unreadable_validation_sample_makes_the_score_incomplete(subject: Subject) {
    let trial = Trial::new(subject, 8);
    let (run, damaged) = (&trial.run, &trial.samples.val[2]);
    let original = fs::read(damaged).unwrap();
    files::cut_in_half(damaged);
    trial.scratch.run(&trial.light("--steps 1")).succeeds().says(files::name(damaged));
    assert_eq!(run.summary()["complete"], false);
    assert_eq!(run.events("eval")[0]["complete"], false);
    assert_eq!(skips(run, damaged).len(), 1);

    let counts = || {
        let scored = trial.scratch.run("eval run data --json").succeeds().json();
        serde_json::json!([scored["complete"], scored["samples"], scored["unreadable"]]).to_string()
    };
    assert_eq!(counts(), "[false,7,1]");
    fs::write(damaged, original).unwrap();
    assert_eq!(counts(), "[true,8,0]");
}
