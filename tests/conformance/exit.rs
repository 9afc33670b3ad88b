//! A finished run exits with 0, and at once.

use std::ops::Range;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use super::{Subject, Trial};

pub fn closed_streams_lose_no_run(subject: Subject) {
    let trial = Trial::new(subject, 8);
    // As after `| head`: every write fails.
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let piped = trial
        .scratch
        .start_with(&trial.light("--steps 2"), |command| command.stdout(writer.try_clone().unwrap()).stderr(writer));
    let exit = piped.wait().succeeds();
    assert!(exit.stdout.is_empty() && exit.stderr.is_empty(), "{exit}");
    trial.run.assert_finished(2);

    let exit = trial.scratch.run_after("exec >&- 2>&-", "resume run --steps 3").succeeds();
    assert!(exit.stdout.is_empty() && exit.stderr.is_empty(), "{exit}");
    trial.run.assert_finished(3);
}

/// Exit stalled for seconds on each worker (pytorch/pytorch#81794), or crashed in one that was still decoding.
pub fn twenty_short_runs_exit_promptly(subject: Subject) {
    short_runs(subject, 0..20);
}

pub fn two_hundred_short_runs_exit_promptly(subject: Subject) {
    short_runs(subject, 0..200);
}

/// They end before, on and after the edges of epochs, with fewer and with more workers than batches.
fn short_runs(subject: Subject, numbers: Range<u64>) {
    let trial = Trial::new(subject, 12);
    for number in numbers {
        let (steps, workers) = (1 + number % 7, number % 17);
        let exit = trial.scratch.run(&trial.light(&format!("--steps {steps} --workers {workers} --no-eval")));
        let (ended, exit) = (SystemTime::now(), exit.succeeds());
        trial.run.assert_finished(steps);

        // The last write is the rename of the summary, which stamps the folder.
        let written = trial.run.0.metadata().unwrap().modified().unwrap();
        let lingered = ended.duration_since(written).unwrap_or_default();
        assert!(lingered < Duration::from_secs(1), "{lingered:?} passed after the last write of {exit}");
        fs::remove_dir_all(&trial.run.0).unwrap();
    }
}
