//! The rows of the fault policy that only a task's own code can cause.

use surefoot_train::{Status, Summary, TrainError};
use tempfile::{TempDir, tempdir};

use crate::toy::{BATCH, Fault, Faults, Toy, config, events, state};

fn run(steps: u64, fault: Faults) -> (TempDir, Result<Summary, TrainError>) {
    let folder = tempdir().unwrap();
    let outcome = Toy::new(fault).train(folder.path(), config(steps));
    (folder, outcome)
}

fn summary(folder: &TempDir) -> Summary {
    serde_json::from_slice(&std::fs::read(folder.path().join("summary.json")).unwrap()).unwrap()
}

#[track_caller]
fn assert_fails(outcome: (TempDir, Result<Summary, TrainError>), cause: &str) -> Summary {
    assert!(matches!(&outcome.1, Err(TrainError::Failed(text)) if text.contains(cause)), "{:?}", outcome.1);
    let summary = summary(&outcome.0);
    assert!(summary.status == Status::Failed && !state(outcome.0.path(), summary.step).is_empty());
    summary
}

/// thangvubk/SoftGroup#181 (an empty batch), open-mmlab/OpenPCDet#668 and JDAI-CV/fast-reid#541 (NaN).
#[test]
fn an_empty_or_non_finite_step_changes_nothing_and_is_counted() {
    let before = state(run(4, |_| Fault::None).0.path(), 4);
    let faults: [(Faults, &str); 3] = [
        (|index| if index == 17 { Fault::EmptiesBatch } else { Fault::None }, "the batch is empty"),
        (|index| if index == 17 { Fault::NotANumber } else { Fault::None }, "loss_fit is not finite"),
        (|index| if index == 17 { Fault::SteepGradient } else { Fault::None }, "the gradient"),
    ];
    for (fault, reason) in faults {
        // Weights, moments, average, running mean and counters.
        assert_eq!(state(run(5, fault).0.path(), 5), before, "{reason}");
        let (folder, outcome) = run(40, fault);
        let (summary, skipped) = (outcome.unwrap(), events(folder.path(), "skip_step"));
        assert!(
            (summary.step, summary.skipped_steps, summary.skipped_samples) == (40, 1, 0)
                && summary.metrics["error"] < 0.5
        );
        assert!(skipped.len() == 1 && skipped[0]["step"] == 5 && skipped[0]["samples"][1] == "sample 17");
        assert!(skipped[0]["reason"].as_str().unwrap().contains(reason));
        assert_eq!(events(folder.path(), "step")[4]["loss"].is_null(), reason != "the gradient");
    }
}

#[test]
fn a_run_whose_every_step_is_skipped_fails_however_short() {
    assert_eq!(assert_fails(run(3, |_| Fault::NotANumber), "3 of all 3").step, 3);
    assert!(assert_fails(run(500, |_| Fault::NotANumber), "20 of the last 20").step <= 21);
    assert_fails(run(500, |_| Fault::Unlucky), "the batch is empty");
}

#[test]
fn a_few_skipped_steps_in_every_window_are_tolerated() {
    // Four in each epoch of 50 steps is 16 in 200; five is 20.
    assert_eq!(run(500, |index| if index < 16 { Fault::NotANumber } else { Fault::None }).1.unwrap().skipped_steps, 40);
    assert_fails(run(500, |index| if index < 20 { Fault::NotANumber } else { Fault::None }), "20 of the last");
}

/// thangvubk/SoftGroup#175 (shrinking batches), pytorch/pytorch#21554 (a stuck worker).
#[test]
fn errors_panics_and_hangs_are_named_once_and_the_batch_keeps_its_size() {
    let (folder, outcome) = run(120, |index| match index {
        5 => Fault::Error,
        6 => Fault::Panic,
        70 => Fault::Hang,
        100..150 => Fault::Unlucky,
        _ => Fault::None,
    });
    assert_eq!(outcome.map(|summary| (summary.skipped_samples, summary.skipped_steps)), Ok((3, 0)));
    let named: Vec<String> =
        events(folder.path(), "skip").iter().map(|event| format!("{} {}", event["sample"], event["reason"])).collect();
    let expected = [
        r#""sample 5" "unreadable""#,
        r#""sample 6" "panic: a bug in the sample's code""#,
        r#""sample 70" "no answer within 0.5 s""#,
    ];
    assert_eq!(named, expected);
    assert!(events(folder.path(), "step").iter().all(|event| event["samples"] == BATCH));
}

#[test]
fn losing_over_a_twentieth_of_a_source_fails() {
    assert_eq!(
        run(50, |index| if index % 20 == 1 { Fault::Error } else { Fault::None }).1.unwrap().skipped_samples,
        10
    );
    assert_fails(run(50, |index| if index % 18 == 1 { Fault::Error } else { Fault::None }), "11 of the 200");
}

/// open-mmlab/OpenPCDet#1104: redrawing without end.
#[test]
fn a_source_that_cannot_be_read_at_all_is_refused_before_anything_is_written() {
    let (folder, outcome) = run(5, |_| Fault::Error);
    assert!(
        matches!(outcome, Err(TrainError::Refused(text)) if text.contains("the toy") && text.contains("unreadable"))
    );
    assert!(!folder.path().join("events.jsonl").exists());
}

#[test]
fn a_panic_in_the_model_fails_the_run_and_loses_no_step() {
    let (folder, outcome) = run(10, |index| if index == 25 { Fault::Crash } else { Fault::None });
    assert!(matches!(outcome, Err(TrainError::Failed(text)) if text.contains("a bug in the model")));
    assert_eq!((summary(&folder).status, summary(&folder).step), (Status::Failed, 6));
    Toy::new(|_| Fault::None).train(folder.path(), config(10)).unwrap();
    assert_eq!(state(folder.path(), 10), state(run(10, |_| Fault::None).0.path(), 10));
}

#[test]
fn a_run_that_ends_without_recovering_never_finishes() {
    let diverges = |index| if index >= 4 * 37 { Fault::NotANumber } else { Fault::None };
    assert_fails(run(40, diverges), "all of the last 3");
    // Trying again takes the run to its last step, and must not turn the failure into a success.
    let (folder, toy) = (
        tempdir().unwrap(),
        Toy::new(|index| if (100..184).contains(&index) { Fault::NotANumber } else { Fault::None }),
    );
    for _ in 0..4 {
        assert!(matches!(toy.train(folder.path(), config(50)), Err(TrainError::Failed(_))));
    }
    assert_eq!((summary(&folder).status, summary(&folder).step), (Status::Failed, 50));
}
