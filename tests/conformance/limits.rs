//! Runs that cannot go on: they diverge, stall, or would not fit.

use super::{Subject, Trial};
use crate::support::{files, whole};

/// The loss went NaN, and the run "finished" with a score of 0 (open-mmlab/OpenPCDet#668).
pub fn a_diverging_run_fails_with_finite_weights(subject: Subject) {
    let trial = Trial::new(subject, 8);
    // With this decay, each step multiplies the kernels by about a thousand.
    let reckless = "--lr 1000 --set train.optimiser.clip_norm=0 --set train.optimiser.weight_decay=1";
    let line = trial.light(&format!("--steps 100 --no-eval --set train.schedule.warmup=0 {reckless}"));
    trial.scratch.run(&line).fails(&["too many steps were skipped", "not finite", "--lr"]);

    let (run, summary) = (&trial.run, trial.run.summary());
    assert!(summary["status"] == "failed" && whole(&summary["step"]) < 100, "{summary:#}");
    let skipped = run.events("skip_step");
    assert!(skipped.len() >= 20 && summary["skipped_steps"] == skipped.len(), "{summary:#}");
    let named = skipped[0]["samples"][0].as_str().unwrap();
    assert!(trial.samples.train.iter().any(|sample| named.ends_with(files::name(sample))));

    let is_finite = |bytes: &[u8]| bytes.as_chunks().0.iter().all(|value| f32::from_le_bytes(*value).is_finite());
    for path in [run.newest_checkpoint(), run.path("last.safetensors"), run.path("best.safetensors")] {
        for (tensor, finite) in files::tensors(&path, is_finite) {
            assert!(finite, "{tensor} in {} is not finite", path.display());
        }
    }
}

/// A stuck worker blocked for ever, and so did the clean-up after a timeout (pytorch/pytorch#21554).
pub fn the_watchdog_names_the_stalled_stage(subject: Subject) {
    let trial = Trial::new(subject, 8);
    files::make_fifo(&trial.samples.train[7]);
    let line = trial.light("--epochs 2 --no-eval --set runtime.read_deadline=10000 --set runtime.stall_deadline=6");
    trial.scratch.run(&line).fails(&["no progress", "while training"]);

    let summary = trial.run.summary();
    assert_eq!(summary["status"], "failed");
    assert!(summary["error"].as_str().unwrap().contains("while training"));
}

/// A deep prefetch overran a container's memory (pytorch/pytorch#5040, open-mmlab/mmdetection#1997).
pub fn too_little_memory_is_refused_or_shrinks_the_prefetch(subject: Subject) {
    let trial = Trial::new(subject, 8);
    let line = |limit: u64| trial.light(&format!("--steps 2 --workers 1000 --set runtime.memory_limit={limit}"));
    let exit = trial.scratch.run(&line(50)).refuses(&["needs about", "limit is 50 MB", "--batch"]);
    let needed = exit.stderr.split_once("needs about ").and_then(|(_, rest)| rest.split_once(" MB"));
    let needed: u64 = needed.unwrap().0.parse().unwrap();
    assert!(needed > 50);

    trial.scratch.run(&line(needed + 1)).succeeds().says("batches ahead in place of");
    trial.run.assert_finished(2);
}
