//! A device that runs out of memory, as LibTorch reports it.

use surefoot_train::{Summary, TrainError};
use tempfile::{TempDir, tempdir};

use crate::toy::{Fault, Faults, Toy, config, events, published};

/// Twenty steps of eight samples, of which the device holds only `room` once it meets one that is `Heavy`.
fn run(room: usize, split_unit: Option<usize>, fault: Faults) -> (TempDir, Result<Summary, TrainError>) {
    let folder = tempdir().unwrap();
    let outcome = Toy { batch: 8, room, split_unit, ..Toy::new(fault) }.train(folder.path(), config(20));
    (folder, outcome)
}

fn heavy_from_step_5(index: usize) -> Fault {
    if index >= 32 { Fault::Heavy } else { Fault::None }
}

#[test]
fn a_batch_that_does_not_fit_is_split_and_learns_the_same() {
    let whole = run(8, Some(1), heavy_from_step_5).0;
    // Pieces of 6 and 2 have unequal shares.
    for (room, unit, at_once) in [(3, 1, 2), (7, 3, 6)] {
        let (folder, outcome) = run(room, Some(unit), heavy_from_step_5);
        let (summary, splits) = (outcome.unwrap(), events(folder.path(), "split"));
        assert_eq!((summary.step, summary.skipped_steps, summary.skipped_samples), (20, 0, 0));
        assert!(splits.len() == 1 && splits[0]["step"] == 4 && splits[0]["samples_at_once"] == at_once, "{splits:?}");
        let figures = |folder: &TempDir| {
            let steps = events(folder.path(), "step");
            steps
                .iter()
                .flat_map(|step| ["loss", "grad_norm"].map(|name| step[name].as_f64().unwrap()))
                .collect::<Vec<_>>()
        };
        assert!(figures(&folder).iter().zip(figures(&whole)).all(|(split, whole)| (split - whole).abs() < 1e-4));
        assert!((published(folder.path())[0] - published(whole.path())[0]).abs() < 1e-5);
    }
    assert!(events(whole.path(), "split").is_empty());
}

#[test]
fn a_batch_that_may_not_be_split_fails_saved_and_names_a_size_that_fits() {
    let (folder, outcome) = run(3, None, heavy_from_step_5);
    assert!(matches!(&outcome, Err(TrainError::Failed(text)) if text.contains("`--batch 2`")), "{outcome:?}");
    assert_eq!(events(folder.path(), "checkpoint")[0]["step"], 4);
    assert_eq!(events(folder.path(), "step").len(), 4);
}

#[test]
fn a_lone_sample_that_never_fits_is_skipped_and_batches_stay_whole() {
    let (folder, outcome) = run(0, Some(1), |index| if index == 35 { Fault::Heavy } else { Fault::None });
    let (summary, skips) = (outcome.unwrap(), events(folder.path(), "skip"));
    assert_eq!((summary.step, summary.skipped_steps, summary.skipped_samples), (20, 0, 1));
    assert!(skips[0]["sample"] == "sample 35" && skips[0]["reason"].as_str().unwrap().contains("memory"));
    assert!(
        events(folder.path(), "step").iter().all(|step| step["samples"] == 8)
            && events(folder.path(), "split").is_empty()
    );
}

#[test]
fn a_device_that_holds_nothing_fails_the_run_and_blames_no_sample() {
    let (folder, outcome) = run(0, Some(1), heavy_from_step_5);
    assert!(matches!(&outcome, Err(TrainError::Failed(text)) if text.contains("--image-size")), "{outcome:?}");
    assert!(events(folder.path(), "skip").is_empty());
}
