//! A run folder belongs to one job and one process.

use std::fs;

use super::{Subject, Trial};
use crate::support::files;

pub fn a_second_process_is_locked_out(subject: Subject) {
    let trial = Trial::new(subject, 8);
    let mut first = trial.start_until(&trial.endless(), 1);
    trial.scratch.run(&trial.endless()).refuses(&["locked", "another process"]);
    trial.scratch.run("resume run").refuses(&["locked"]);

    let done = trial.run.events("step").len() as u64;
    first.wait_for("another step", |_| trial.run.has_logged_step(done + 1));
    first.signal("TERM");
    first.wait().exits(143);
    assert_eq!((trial.run.events("start").len(), trial.run.resumed_from()), (1, vec![]));
}

pub fn a_finished_run_is_left_as_it_is(subject: Subject) {
    let trial = Trial::new(subject, 8);
    let first = trial.scratch.run(&trial.light("--steps 2")).succeeds();
    let before = files::digests(&trial.run.0);
    for line in [&trial.light("--steps 2 --workers 3"), "resume run"] {
        assert_eq!(trial.scratch.run(line).succeeds().says("already finished").stdout, first.stdout);
    }
    assert_eq!(files::digests(&trial.run.0), before);
}

pub fn another_job_is_refused(subject: Subject) {
    let trial = Trial::new(subject, 8);
    trial.scratch.run(&trial.light("--steps 2")).succeeds();
    let before = files::digests(&trial.run.0);

    trial.scratch.run(&trial.light("--steps 2 --seed 1")).refuses(&["another run", "train.seed", "--out"]);
    trial.scratch.run(&trial.light("--steps 3")).refuses(&["train.steps", "resume --steps"]);
    fs::remove_dir_all(trial.scratch.path("data")).unwrap();
    (subject.write_data)(&trial.scratch.path("data"), 9, 8);
    trial.scratch.run(&trial.light("--steps 2")).refuses(&["another run", "samples or classes", "--out"]);
    assert_eq!(files::digests(&trial.run.0), before);
}
