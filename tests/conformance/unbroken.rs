//! The short run that is broken in various ways, and what comes of it when it is left alone.

use std::collections::BTreeMap;
use std::fs;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{BATCH, Subject, Trial};
use crate::support::{Exit, Run, files, number, whole};

/// Three steps to an epoch: two epoch edges, each with an evaluation, and an end inside the third epoch.
pub const STEPS: u64 = 8;
const SAMPLES: usize = 3 * BATCH;
/// A warm-up over half of the run, so that one that began again would show, and any drop after it.
const FLAGS: &str = "--set train.evaluations=3 --set train.schedule.warmup=0.5 --set train.schedule.milestones=[0.75] \
                     --set train.optimiser.ema=0.9";

/// Everything about a finished run that must not depend on how it got there.
pub struct Unbroken {
    figures: Vec<Value>,
    tensors: BTreeMap<String, u64>,
    /// Roughly how long a step and its checkpoint take on this machine.
    pub pace: Duration,
}

fn figures(run: &Run) -> Vec<Value> {
    let summary = run.summary();
    let step = |event: &Value| json!([event["step"], event["epoch"], event["lr"], event["loss"], event["grad_norm"]]);
    let mut figures: Vec<Value> = run.standing("step").iter().map(step).collect();
    figures
        .extend(run.standing("eval").iter().map(|event| json!({"eval": event["step"], "metrics": event["metrics"]})));
    // An evaluation is done again if a kill falls between its event and its summary.
    figures.dedup();
    figures.push(json!({"last": summary["metrics"], "best": summary["best"]}));
    figures
}

fn tensors(run: &Run) -> BTreeMap<String, u64> {
    let saved = [run.newest_checkpoint(), run.path("last.safetensors"), run.path("best.safetensors")];
    let mut tensors = BTreeMap::new();
    for path in saved {
        let named = |(tensor, digest)| (format!("{tensor} in {}", files::name(&path)), digest);
        tensors.extend(files::tensor_digests(&path).into_iter().map(named));
    }
    tensors
}

impl Unbroken {
    /// Each subject's is run once, for all tests.
    pub fn of(subject: Subject) -> Arc<Self> {
        static KNOWN: Mutex<BTreeMap<&str, Arc<Unbroken>>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(subject.recipe).or_insert_with(|| Arc::new(Self::measure(&Trial::short(subject)))).clone()
    }

    fn measure(trial: &Trial) -> Self {
        let start = Instant::now();
        trial.scratch.run(&trial.short_line(1)).succeeds();
        let (pace, run) = (start.elapsed() / STEPS as u32, &trial.run);
        run.assert_finished(STEPS);

        // The comparison would prove less if the run lacked any of these.
        let steps = run.events("step");
        assert_eq!(steps.last().unwrap()["epoch"], 3);
        assert_eq!(run.events("eval").len(), 3);
        assert!(steps[..4].is_sorted_by(|earlier, later| number(&earlier["lr"]) < number(&later["lr"])));
        Self { figures: figures(run), tensors: tensors(run), pace }
    }

    /// Asserts that `run` has finished with the same steps, scores, weights, optimiser and average.
    #[track_caller]
    pub fn assert_equals(&self, run: &Run) {
        run.assert_finished(STEPS);
        let figures = figures(run);
        for (broken, unbroken) in figures.iter().zip(&self.figures) {
            assert!(broken == unbroken, "got {broken}\nwhere the unbroken run has {unbroken}");
        }
        assert_eq!(figures.len(), self.figures.len());
        let theirs = tensors(run);
        assert!(theirs.keys().eq(self.tensors.keys()), "the runs have saved different tensors");
        let differing: Vec<_> = theirs.keys().filter(|name| theirs[*name] != self.tensors[*name]).collect();
        assert!(differing.is_empty(), "{} tensors differ, such as {}", differing.len(), differing[0]);
    }
}

impl Trial {
    /// With the dataset of the short run.
    pub fn short(subject: Subject) -> Self {
        Self::new(subject, SAMPLES)
    }

    /// The short run, with a checkpoint after every step.
    pub fn short_line(&self, workers: u64) -> String {
        self.line(&format!("{} {FLAGS} --steps {STEPS} --checkpoint-every 1 --workers {workers}", self.subject.varied))
    }

    /// Takes the short run on, and stops it by SIGTERM after exactly `step`.
    ///
    /// The signal has the whole write of a checkpoint to arrive in. If it is late all the same, the folder is put back
    /// as it was for another try.
    pub fn stop_after(&self, step: u64, workers: u64) -> Exit {
        let backup = Run(self.scratch.path("backup"));
        for _ in 0..10 {
            copy(&self.run, &backup);
            let mut process = self.start_until(&self.short_line(workers), step);
            process.signal("TERM");
            let (exit, summary) = (process.wait(), self.run.summary());
            if whole(&summary["step"]) == step && summary["status"] != "finished" {
                fs::remove_dir_all(&backup.0).unwrap();
                return exit.exits(143);
            }
            copy(&backup, &self.run);
        }
        panic!("the run never stopped after step {step}");
    }
}

/// Tensor files are large and only ever replaced whole, so they are linked.
fn copy(from: &Run, to: &Run) {
    if to.0.exists() {
        fs::remove_dir_all(&to.0).unwrap();
    }
    fs::create_dir(&to.0).unwrap();
    for source in files::list(&from.0) {
        let target = to.0.join(source.strip_prefix(&from.0).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        match source.extension().is_some_and(|end| end == "safetensors") {
            true => fs::hard_link(source, target).unwrap(),
            false => drop(fs::copy(source, target).unwrap()),
        }
    }
}
