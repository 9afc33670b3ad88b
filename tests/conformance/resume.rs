//! A run that is taken up again ends as if nothing had happened.

use std::os::unix::process::ExitStatusExt;
use std::{fs, thread};

use rand::RngExt;
use surefoot_data::random;

use super::unbroken::{STEPS, Unbroken};
use super::{Subject, Trial};
use crate::support::{files, number, whole};

/// Scores jumped after a resume (ultralytics/yolov5#292, #409), Adam restarted in a new process (tracel-ai/burn#5130),
/// and augmentation depended on the workers (open-mmlab/OpenPCDet#886, pytorch/pytorch#3880).
pub fn a_stop_after_every_step_changes_no_bit(subject: Subject) {
    let (unbroken, trial) = (Unbroken::of(subject), Trial::short(subject));
    for step in 1..=STEPS {
        trial.stop_after(step, 2 + step % 3);
    }
    trial.scratch.run(&trial.short_line(2)).succeeds();

    assert_eq!(trial.run.resumed_from(), Vec::from_iter(1..=STEPS));
    assert_eq!(trial.run.events("step").len() as u64, STEPS, "a step was done twice");
    unbroken.assert_equals(&trial.run);
}

/// A write that was cut off left an unreadable checkpoint (open-mmlab/mmdetection#4835).
pub fn fifty_kills_change_no_bit(subject: Subject) {
    let (unbroken, trial, mut random) = (Unbroken::of(subject), Trial::short(subject), random::keyed(&[9]));
    let (run, mut kills, mut inside_writes) = (&trial.run, 0, 0);
    while kills < 50 {
        // Counting from an event spreads the kills over all that a process does, whatever the machine's speed.
        let (logged, events) = (run.log().len(), random.random_range(0..=2));
        let mut process = trial.scratch.start(&trial.short_line(random.random_range(1..=4)));
        process.runs_until(|_| run.log().len() >= logged + events);
        thread::sleep(unbroken.pace.mul_f64(random.random_range(0.0..0.8)));
        process.signal("KILL");

        let exit = process.wait();
        if exit.status.signal() == Some(9) {
            kills += 1;
            // A process that has logged nothing has not yet cleared away what the one before it left.
            inside_writes += usize::from(run.log().len() > logged && !run.checkpoint_files("partial").is_empty());
        } else {
            exit.succeeds();
            unbroken.assert_equals(run);
            fs::remove_dir_all(&run.0).unwrap();
        }
    }
    trial.scratch.run(&trial.short_line(2)).succeeds();
    unbroken.assert_equals(run);
    assert!(inside_writes > 0, "no kill fell inside the write of a checkpoint");
    assert!(run.checkpoint_files("partial").is_empty());
}

pub fn an_unclean_death_is_reported(subject: Subject) {
    let trial = Trial::new(subject, 8);
    let mut process = trial.start_until(&trial.endless(), 2);
    process.signal("KILL");
    assert_eq!(process.wait().status.signal(), Some(9));
    let summary = trial.run.summary();
    let (step, peak) = (whole(&summary["step"]), whole(&summary["peak_memory_mb"]));
    assert!(summary["status"] == "running" && step > 0 && peak > 0, "{summary:#}");

    let mut process = trial.scratch.start(&trial.endless());
    process.wait_for("resuming", |_| !trial.run.resumed_from().is_empty());
    process.signal("TERM");
    process.wait().exits(143).says("killed").says(&format!("training at step {step}")).says(&format!("{peak} MB"));
}

pub fn moved_data_resumes(subject: Subject) {
    let (unbroken, trial) = (Unbroken::of(subject), Trial::short(subject));
    trial.stop_after(4, 1);
    fs::rename(trial.scratch.path("data"), trial.scratch.path("moved")).unwrap();
    let exit = trial.scratch.run("resume run").refuses(&["data"]);
    assert!(exit.stderr.lines().last().unwrap().to_lowercase().contains("no such"), "{exit}");
    trial.scratch.run("resume run moved").succeeds();

    assert_eq!(trial.run.resumed_from(), [4]);
    unbroken.assert_equals(&trial.run);
}

pub fn a_finished_run_can_be_extended(subject: Subject) {
    let trial = Trial::new(subject, 8);
    let (run, weights) = (&trial.run, || files::tensor_digests(&trial.run.path("last.safetensors")));
    trial.scratch.run(&trial.light("--steps 4 --set train.schedule.warmup=0.5 --set train.evaluations=1")).succeeds();
    let before = weights();
    trial.scratch.run("resume run --steps 2").refuses(&["4 steps"]);
    trial.scratch.run("resume run --steps 12").succeeds();

    run.assert_finished(12);
    assert_eq!((run.resumed_from(), run.events("step").len()), (vec![4], 12));
    assert_eq!(run.summary()["evaluated_step"], 12);
    assert_ne!(weights(), before);
    let rates: Vec<f64> = run.events("step").iter().map(|step| number(&step["lr"])).collect();
    assert!(rates[4..].is_sorted_by(|earlier, later| earlier >= later), "it warmed up again: {rates:?}");
}
