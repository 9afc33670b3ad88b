//! Stopping on request.

use super::{Subject, Trial};
use crate::support::{files, whole};

const SIGUSR1: i32 = if cfg!(target_os = "linux") { 10 } else { 30 };

pub fn each_signal_saves_and_stops(subject: Subject) {
    let trial = Trial::new(subject, 8);
    let (run, mut stops, mut weights) = (&trial.run, vec![0], Vec::new());
    for (name, signal) in [("INT", 2), ("TERM", 15), ("USR1", SIGUSR1)] {
        let mut process = trial.start_until(&trial.endless(), stops.last().unwrap() + 1);
        process.signal(name);
        process.wait().exits(128 + signal).says("the same command resumes");

        let summary = run.summary();
        assert_eq!(summary["status"], "interrupted");
        assert_eq!(run.events("step").last().unwrap()["step"], summary["step"]);
        assert_eq!(run.events("checkpoint").last().unwrap()["step"], summary["step"]);
        stops.push(whole(&summary["step"]));
        weights.push(files::tensor_digests(&run.path("last.safetensors")));
    }
    assert_eq!(run.resumed_from(), stops[1..3]);
    assert!(weights[0] != weights[1] && weights[1] != weights[2], "a stop did not save the weights");
}

pub fn a_second_ctrl_c_leaves_at_once(subject: Subject) {
    let trial = Trial::new(subject, 8);
    let mut process = trial.start_until(&trial.endless(), 1);
    // A disk that does not answer: the first Ctrl-C can never finish saving the weights.
    files::make_fifo(&trial.run.path("last.safetensors.partial"));
    process.signal("INT");
    process.wait_for("it was stuck", |process| process.stderr().contains("saving weights"));
    process.signal("INT");

    process.wait().exits(130).says("a second Ctrl-C");
    assert_eq!(trial.run.summary()["status"], "running");
}

/// A closed terminal or a dropped connection stops a run, unless it was started under `nohup`.
#[cfg(target_os = "linux")]
pub fn a_hangup_saves_and_stops_unless_it_is_ignored(subject: Subject) {
    for (disposition, code) in [("--default-signal=HUP", 129), ("--ignore-signal=HUP", 143)] {
        let trial = Trial::new(subject, 8);
        let mut process = trial.scratch.start_under(&["env", disposition], &trial.endless());
        process.wait_for("its first step", |_| trial.run.has_logged_step(1));
        process.signal("HUP");
        let further = trial.run.events("step").len() as u64 + 5;
        if process.runs_until(|_| trial.run.has_logged_step(further)) {
            process.signal("TERM");
        }
        process.wait().exits(code);
        assert_eq!(trial.run.summary()["status"], "interrupted");
    }
}
