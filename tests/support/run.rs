//! A run folder, read from outside, perhaps while it is being written.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use super::files;

pub struct Run(pub PathBuf);

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

#[track_caller]
pub fn whole(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is not a whole number"))
}

impl Run {
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn summary(&self) -> Value {
        files::json(&self.path("summary.json"))
    }

    /// Every whole line of the event log.
    pub fn log(&self) -> Vec<Value> {
        let text = fs::read_to_string(self.path("events.jsonl")).unwrap_or_default();
        let lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn events(&self, kind: &str) -> Vec<Value> {
        self.log().into_iter().filter(|event| event["event"] == kind).collect()
    }

    /// The events of one kind, without those that a resume from an earlier step has superseded.
    pub fn standing(&self, kind: &str) -> Vec<Value> {
        let mut standing: Vec<Value> = Vec::new();
        for event in self.log() {
            if event["event"] == "resume" {
                standing.retain(|earlier| whole(&earlier["step"]) <= whole(&event["step"]));
            } else if event["event"] == kind {
                standing.push(event);
            }
        }
        standing
    }

    /// The loss of each step, which must be finite.
    pub fn losses(&self) -> Vec<f64> {
        self.standing("step").iter().map(|step| number(&step["loss"])).collect()
    }

    /// Asserts that the run finished, that each of its `steps` was committed, and that its weights are saved.
    #[track_caller]
    pub fn assert_finished(&self, steps: u64) {
        let summary = self.summary();
        let as_expected = summary["status"] == "finished" && summary["step"] == steps && summary["skipped_steps"] == 0;
        assert!(as_expected, "expected {steps} finished steps, got {summary:#}");
        assert_eq!(self.losses().len() as u64, steps);
        assert!(self.path("last.safetensors").is_file() && self.path("best.safetensors").is_file());
    }
}

#[cfg(unix)]
impl Run {
    pub fn has_logged_step(&self, step: u64) -> bool {
        self.events("step").iter().any(|event| event["step"] == step)
    }

    /// The steps that processes took the run up at.
    pub fn resumed_from(&self) -> Vec<u64> {
        self.events("resume").iter().map(|event| whole(&event["step"])).collect()
    }

    /// The files in `checkpoints/` that have this `extension`, oldest first.
    pub fn checkpoint_files(&self, extension: &str) -> Vec<PathBuf> {
        let all = files::list(&self.path("checkpoints")).into_iter();
        all.filter(|path| path.extension().is_some_and(|end| end == extension)).collect()
    }

    pub fn checkpoints(&self) -> Vec<PathBuf> {
        self.checkpoint_files("safetensors")
    }

    pub fn newest_checkpoint(&self) -> PathBuf {
        self.checkpoints().pop().expect("the run has a checkpoint")
    }
}
