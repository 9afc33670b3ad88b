//! Checkpoints that are damaged or cannot be written.

use super::unbroken::Unbroken;
use super::{Subject, Trial};
use crate::support::files;

/// An unreadable checkpoint ended the run (open-mmlab/mmdetection#4835).
pub fn a_damaged_checkpoint_gives_way_to_an_older_one(subject: Subject) {
    let (unbroken, trial) = (Unbroken::of(subject), Trial::short(subject));
    trial.stop_after(7, 1);
    let [_, older, newest] = <[_; 3]>::try_from(trial.run.checkpoints()).unwrap();
    files::flip_a_bit(&newest);
    files::cut_in_half(&older);
    trial.scratch.run(&trial.short_line(2)).succeeds().says(files::name(&newest)).says(files::name(&older));

    assert_eq!(trial.run.resumed_from(), [5]);
    unbroken.assert_equals(&trial.run);
}

pub fn a_run_with_no_whole_checkpoint_is_refused(subject: Subject) {
    let trial = Trial::new(subject, 8);
    trial.scratch.run(&trial.light("--steps 2 --checkpoint-every 1 --no-eval")).succeeds();
    assert_eq!(trial.run.checkpoints().len(), 2);
    trial.run.checkpoints().iter().for_each(|checkpoint| files::cut_in_half(checkpoint));

    let before = files::digests(&trial.run.0);
    trial.scratch.run("resume run --steps 4").refuses(&["no whole checkpoint", "--weights"]);
    assert_eq!(files::digests(&trial.run.0), before);
}

/// A full disk ruined the latest checkpoint (ultralytics/ultralytics#5793).
pub fn a_failed_write_loses_nothing(subject: Subject) {
    let (unbroken, trial) = (Unbroken::of(subject), Trial::short(subject));
    trial.stop_after(2, 1);
    let before = files::digests(&trial.run.path("checkpoints"));

    // Room for the logs, but not for a checkpoint.
    trial.scratch.run_after("ulimit -f 256", &trial.short_line(1)).fails(&["cannot write", "checkpoints"]);
    assert_eq!(trial.run.summary()["status"], "failed");
    assert_eq!(files::digests(&trial.run.path("checkpoints")), before);

    trial.scratch.run(&trial.short_line(2)).succeeds();
    assert_eq!(trial.run.resumed_from(), [2, 2]);
    unbroken.assert_equals(&trial.run);
}

/// Training fitted in memory and validation did not, which lost the training (thangvubk/SoftGroup#43).
pub fn a_checkpoint_comes_before_each_evaluation(subject: Subject) {
    let trial = Trial::new(subject, 8);
    trial.scratch.run(&trial.light("--epochs 2 --set train.evaluations=2")).succeeds();
    let log = trial.run.log();
    let order = log.iter().filter(|event| event["event"] == "checkpoint" || event["event"] == "eval");
    let order: Vec<_> = order.map(|event| format!("{} {}", event["event"].as_str().unwrap(), event["step"])).collect();
    assert_eq!(order, ["checkpoint 2", "eval 2", "checkpoint 4", "eval 4"]);
}
