//! Keeps `report.html` and TensorBoard's files up to date. A run does not depend on them, so their faults only warn.

use std::time::{Duration, Instant};

use surefoot_report::{Exhibit, History};

use crate::{RunFolder, Summary, TrainError};

const PAGE: &str = "report.html";
const INTERVAL: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Report {
    history: History,
    /// Those of the latest evaluation.
    scores: Vec<Exhibit>,
    /// Some training samples, once they have been drawn.
    pub samples: Option<Exhibit>,
    written: Option<Instant>,
    has_warned: bool,
}

impl Report {
    /// Takes an evaluation's exhibits, which the next refresh shows.
    pub fn show(&mut self, scores: Vec<Exhibit>) {
        (self.scores, self.written) = (scores, None);
    }

    /// Writes both, if that is `pressing` or they have grown old.
    pub fn refresh(&mut self, folder: &RunFolder, summary: &Summary, pressing: bool) {
        if !folder.is_written() || !pressing && self.written.is_some_and(|time| time.elapsed() < INTERVAL) {
            return;
        }
        let path = folder.path();
        let caught_up =
            self.history.catch_up(path).map_err(|cause| TrainError::writing(&path.join("tensorboard"), &cause));
        let (title, recipe) = (
            path.file_name().unwrap_or_default().to_string_lossy(),
            std::fs::read_to_string(path.join("recipe.toml")).unwrap_or_default(),
        );
        let samples = self
            .samples
            .iter()
            .filter(|samples| !matches!(samples, Exhibit::Pictures { pictures, .. } if pictures.is_empty()));
        let page = self.history.page(
            &title,
            &serde_json::json!(summary),
            &recipe,
            &Vec::from_iter(self.scores.iter().chain(samples).cloned()),
        );
        if let Err(cause) = folder.write(PAGE, |writer| writer.write_all(page.as_bytes())).and(caught_up)
            && !std::mem::replace(&mut self.has_warned, true)
        {
            tracing::warn!("the report is not up to date: {cause}");
        }
        self.written = Some(Instant::now());
    }
}
