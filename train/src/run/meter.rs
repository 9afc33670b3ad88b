//! The line of figures that is shown while training.

use std::collections::VecDeque;

use crate::records::StepRecord;

/// Steps that speed and wait are averaged over.
const WINDOW: usize = 20;

#[derive(Default)]
pub struct Meter {
    /// Seconds, seconds of waiting, and samples.
    recent: VecDeque<[f64; 3]>,
}

impl Meter {
    /// Takes in a step that lasted `seconds`, and describes the run.
    pub fn describe(&mut self, record: &StepRecord, seconds: f64, total_steps: u64) -> String {
        self.recent.truncate(WINDOW - 1);
        self.recent.push_front([seconds, record.data_wait, record.samples as f64]);
        let [seconds, wait, samples] = [0, 1, 2].map(|which| self.recent.iter().map(|step| step[which]).sum::<f64>());
        let left = (seconds / self.recent.len() as f64 * (total_steps - record.step) as f64) as u64;
        let terms: Vec<String> =
            record.losses().map(|(name, value)| format!("{} {value:.3}", name.trim_start_matches("loss_"))).collect();
        format!(
            "epoch {} | loss {:.3} ({}) | lr {:.2e} | {:.1} samples/s | data wait {:.0}% | ETA {}:{:02}:{:02}",
            record.epoch,
            record.loss,
            terms.join(", "),
            record.lr,
            samples / seconds,
            100.0 * wait / seconds,
            left / 3600,
            left / 60 % 60,
            left % 60
        )
    }
}
