//! The learning rate and the stages, as pure functions of the step.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

use crate::TrainConfig;
use crate::config::within;

/// The shape of the learning rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ScheduleKind {
    /// A straight warm-up, then a drop at each milestone.
    Piecewise,
    /// A straight warm-up, then half a cosine down.
    Cosine,
    /// Half a cosine up, and half a cosine down.
    OneCycle,
}

/// The learning rate as a share of its peak. Lengths are shares of a stage, so they scale with the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    /// The shape.
    pub kind: ScheduleKind,
    /// The length of the rise.
    pub warmup: f64,
    /// The rate that the rise begins at.
    pub start: f64,
    /// The rate that a cosine ends at.
    pub end: f64,
    /// Where a piecewise rate drops.
    pub milestones: Vec<f64>,
    /// What each drop multiplies it by.
    pub drop: f64,
}

impl Schedule {
    pub(crate) fn validate(&self) -> Result<(), String> {
        let shares = [("warmup", self.warmup), ("start", self.start), ("end", self.end), ("drop", self.drop)];
        let milestones = self.milestones.iter().map(|milestone| ("milestones", *milestone));
        for (setting, value) in shares.into_iter().chain(milestones) {
            within(&format!("train.schedule.{setting}"), value, 0.0..=1.0)
                .map_err(|cause| format!("{cause}, as a share"))?;
        }
        match self.milestones.is_sorted() {
            true => Ok(()),
            false => Err("`train.schedule.milestones` are out of order; list them from first to last".into()),
        }
    }

    /// The rate after `done` of `length` steps, of which the first `warmup` rise.
    fn at(&self, done: u64, warmup: u64, length: u64) -> f64 {
        let eased = |share: f64| (1.0 - (PI * share).cos()) / 2.0;
        if done < warmup {
            // From one step in, so that the first step is not wasted at a rate of zero.
            let share = (done + 1) as f64 / (warmup + 1) as f64;
            return self.start
                + (1.0 - self.start) * if self.kind == ScheduleKind::OneCycle { eased(share) } else { share };
        }
        match self.kind {
            ScheduleKind::Piecewise => {
                let passed =
                    self.milestones.iter().filter(|milestone| done as f64 >= (*milestone * length as f64).round());
                self.drop.powi(passed.count() as i32)
            }
            _ => 1.0 + (self.end - 1.0) * eased((done - warmup) as f64 / (length - warmup) as f64),
        }
    }
}

/// A run laid out in steps.
#[derive(Clone, Debug)]
pub(crate) struct Timetable {
    pub total: u64,
    /// The step at which each stage starts, and the length of its warm-up.
    stages: Vec<(u64, u64)>,
    schedule: Schedule,
    peak: f64,
    evaluations: u64,
}

impl Timetable {
    /// For a run of `total` steps that was first `planned` with another length or the same.
    ///
    /// Only the last stage grows when a run is extended, and no warm-up comes again.
    pub fn new(config: &TrainConfig, planned: u64, total: u64) -> Self {
        let shares: Vec<f64> =
            if config.stages.is_empty() { vec![1.0] } else { config.stages.iter().map(|stage| stage.share).collect() };
        let start = |stage: usize| {
            (shares[..stage].iter().sum::<f64>() / shares.iter().sum::<f64>() * planned as f64).round() as u64
        };
        let warmup = |stage: usize| (config.schedule.warmup * (start(stage + 1) - start(stage)) as f64).round() as u64;
        let stages = (0..shares.len()).map(|stage| (start(stage), warmup(stage))).collect();
        Self {
            total,
            stages,
            schedule: config.schedule.clone(),
            peak: config.peak_rate(),
            evaluations: config.evaluations,
        }
    }

    /// The index of a stage that would have no step, if there is one.
    pub fn empty_stage(&self) -> Option<usize> {
        (0..self.stages.len()).find(|&stage| self.stages[stage].0 >= self.end(stage))
    }

    fn end(&self, stage: usize) -> u64 {
        self.stages.get(stage + 1).map_or(self.total, |next| next.0)
    }

    /// The stage of the step that follows `done` others.
    pub fn stage(&self, done: u64) -> usize {
        self.stages.partition_point(|(start, _)| *start <= done) - 1
    }

    /// The rate of the step that follows `done` others.
    pub fn rate(&self, done: u64) -> f64 {
        let stage = self.stage(done);
        let (start, warmup) = self.stages[stage];
        self.peak * self.schedule.at(done - start, warmup, self.end(stage) - start)
    }

    /// Whether the model is scored after `done` steps.
    pub fn evaluates(&self, done: u64, steps_per_epoch: u64) -> bool {
        let interval = self.total.div_ceil(self.evaluations).next_multiple_of(steps_per_epoch.max(1));
        done == self.total || (done > 0 && done.is_multiple_of(interval))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schedule(kind: ScheduleKind) -> Schedule {
        Schedule { kind, warmup: 0.1, start: 0.0, end: 0.01, milestones: vec![0.8, 0.9], drop: 0.1 }
    }

    #[test]
    fn piecewise_rises_and_then_drops_at_each_milestone() {
        let rates = [0, 4, 9, 79, 80, 90].map(|done| schedule(ScheduleKind::Piecewise).at(done, 9, 100));
        for (rate, expected) in rates.into_iter().zip([0.1, 0.5, 1.0, 1.0, 0.1, 0.01]) {
            assert!((rate - expected).abs() < 1e-12, "{rates:?}");
        }
    }

    #[test]
    fn cosines_peak_after_the_warm_up_and_fall_to_the_end() {
        for kind in [ScheduleKind::Cosine, ScheduleKind::OneCycle] {
            let rates: Vec<f64> = (0..110).map(|done| schedule(kind).at(done, 10, 110)).collect();
            assert!(rates[..=10].is_sorted() && rates[10..].iter().rev().is_sorted());
            assert!(rates[10] == 1.0 && (rates[60] - 0.505).abs() < 1e-12 && rates[109] < 0.011);
        }
        assert!(schedule(ScheduleKind::OneCycle).at(0, 10, 110) < schedule(ScheduleKind::Cosine).at(0, 10, 110));
    }
}
