//! What a run's log has said so far.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::UNIX_EPOCH;

use serde_json::Value;

use crate::log::Stretch;
use crate::series::Series;
use crate::tensorboard::{self, Writer};

const MAX_SERIES: usize = 500;
const MAX_SKIPS: usize = 100;

/// The figures of a run, thinned to a size that does not grow with its length.
#[derive(Default)]
pub struct History {
    /// By TensorBoard's tag: `train/`, `terms/`, `stats/`, `speed/` or `eval/`, and a name.
    pub(crate) series: BTreeMap<String, Series>,
    /// The step after which each stage began, and its name.
    pub(crate) stages: Vec<(u64, String)>,
    /// The first skips: the step, what was skipped, and why.
    pub(crate) skips: Vec<(u64, String, String)>,
    /// The run's clock at the last event that told it.
    time: f64,
    evaluated: Option<u64>,
    /// The offset of the last resume.
    resume: u64,
    /// Bytes of the log that are read.
    read: u64,
    /// Bytes of the event file that came of them.
    written: u64,
}

impl History {
    /// Reads the whole lines that `folder/events.jsonl` has gained since the last call, and brings
    /// `folder/tensorboard/` up to date with them. A log that is not there yet has none.
    pub fn catch_up(&mut self, folder: &Path) -> io::Result<()> {
        let log = match File::open(folder.join("events.jsonl")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            log => log?,
        };
        let (metadata, board) = (log.metadata()?, folder.join("tensorboard"));
        let stretch = match self.sequel(&log, metadata.len(), &board)? {
            Some(stretch) => stretch,
            None => {
                let whole = Stretch::survey(&log, 0..metadata.len())?;
                *self = Self { resume: whole.resumes.last().map_or(0, |&(offset, _)| offset), ..Self::default() };
                Writer::clear(&board)?;
                whole
            }
        };
        // The log tells no dates.
        let origin = metadata.created().or(metadata.modified())?.duration_since(UNIX_EPOCH).unwrap_or_default();
        let mut writer = Writer::append(&tensorboard::path(&board, self.resume), origin.as_secs_f64())?;
        // If this fails half way, the next call begins again.
        self.read = 0;
        let end = stretch.read(&log, |step, event| {
            let figures = self.note(step, event);
            if figures.is_empty() { Ok(()) } else { writer.scalars(step, self.time, &figures) }
        })?;
        (self.written, self.read) = (writer.finish()?, end);
        Ok(())
    }

    /// The log's new lines, if they only add to what was read, and the event file is as we left it.
    fn sequel(&self, log: &File, length: u64, board: &Path) -> io::Result<Option<Stretch>> {
        let intact = fs::metadata(tensorboard::path(board, self.resume)).is_ok_and(|file| file.len() == self.written);
        if !intact || !(1..=length).contains(&self.read) {
            return Ok(None);
        }
        let new = Stretch::survey(log, self.read..length)?;
        let repeats = self.evaluated.is_some_and(|step| new.evaluations.contains_key(&step));
        Ok((new.resumes.is_empty() && !repeats).then_some(new))
    }

    /// Takes in an event, and returns its figures by tag.
    fn note(&mut self, step: u64, event: &Value) -> Vec<(String, f64)> {
        let text = |key: &str| event[key].as_str().unwrap_or_default().to_owned();
        let before = self.time;
        self.time = event["time"].as_f64().unwrap_or(before);
        let mut figures = Vec::new();
        match event["event"].as_str().unwrap_or_default() {
            "step" => {
                figures.extend(numbers(event).filter_map(|(name, value)| {
                    let tag = match name {
                        "step" | "time" | "epoch" => return None,
                        "samples" if self.time <= before => return None,
                        "samples" => return Some(("speed/samples_per_second".into(), value / (self.time - before))),
                        "data_wait" => format!("speed/{name}"),
                        "loss" | "lr" | "grad_norm" => format!("train/{name}"),
                        _ if name.starts_with("stats/") => name.to_owned(),
                        _ => format!("terms/{name}"),
                    };
                    Some((tag, value))
                }));
            }
            "eval" => {
                self.evaluated = Some(step);
                figures.extend(numbers(&event["metrics"]).map(|(name, value)| (format!("eval/{name}"), value)));
            }
            "resume" => self.stages.retain(|&(start, _)| start < step),
            // A resume names the stage that it is in again.
            "stage" if self.stages.last().is_none_or(|(_, name)| event["name"] != **name) => {
                self.stages.push((step, text("name")));
            }
            "skip" => self.skip(step, text("sample"), text("reason")),
            "skip_step" => self.skip(step, format!("All of step {step}"), text("reason")),
            _ => {}
        }
        for (tag, value) in &figures {
            if let Some(series) = self.series.get_mut(tag) {
                series.push(step, *value);
            } else if self.series.len() < MAX_SERIES {
                self.series.entry(tag.clone()).or_default().push(step, *value);
            }
        }
        figures
    }

    fn skip(&mut self, step: u64, what: String, reason: String) {
        if self.skips.len() < MAX_SKIPS && self.skips.iter().all(|(_, known, _)| *known != what) {
            self.skips.push((step, what, reason));
        }
    }
}

/// The members of `object` that are numbers.
pub(crate) fn numbers(object: &Value) -> impl Iterator<Item = (&str, f64)> {
    object.as_object().into_iter().flatten().filter_map(|(name, value)| Some((name.as_str(), value.as_f64()?)))
}
