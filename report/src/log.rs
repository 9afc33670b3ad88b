//! Reads `events.jsonl`, and tells which of its events still stand.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use serde_json::Value;

/// Visits each whole line in `range` with its offset, and returns where the last one ends.
fn lines(mut log: &File, range: Range<u64>, mut visit: impl FnMut(u64, &str) -> io::Result<()>) -> io::Result<u64> {
    log.seek(SeekFrom::Start(range.start))?;
    let mut reader = BufReader::new(log.take(range.end - range.start));
    let (mut offset, mut bytes) = (range.start, Vec::new());
    while reader.read_until(b'\n', &mut bytes)? > 0 && bytes.ends_with(b"\n") {
        let line = String::from_utf8_lossy(&bytes);
        // A whole event may follow a torn one on the same line.
        visit(
            offset,
            &line[line
                .rmatch_indices('{')
                .map(|(at, _)| at)
                .find(|&at| line[at..].starts_with(r#"{"event":"#))
                .unwrap_or(0)..],
        )?;
        offset += bytes.len() as u64;
        bytes.clear();
    }
    Ok(offset)
}

/// The step that an event belongs to, and the event.
fn parse(line: &str) -> Option<(u64, Value)> {
    let event: Value = serde_json::from_str(line).ok()?;
    Some((if event["event"] == "start" { 0 } else { event["step"].as_u64()? }, event))
}

/// A stretch of the log. It is surveyed before it is read, as a superseded step cannot be taken out of a mean.
pub(crate) struct Stretch {
    pub range: Range<u64>,
    /// The offset of each start or resume, and the earliest step that it or a later one goes back to.
    pub resumes: Vec<(u64, u64)>,
    /// The offset of each step's last evaluation, which a resume at that step may have repeated.
    pub evaluations: BTreeMap<u64, u64>,
}

impl Stretch {
    pub fn survey(log: &File, range: Range<u64>) -> io::Result<Self> {
        let (mut resumes, mut evaluations) = (Vec::<(u64, u64)>::new(), BTreeMap::new());
        let end = lines(log, range.clone(), |offset, line| {
            if !line.starts_with(r#"{"event":"step""#)
                && let Some((step, event)) = parse(line)
            {
                if event["event"] == "eval" {
                    evaluations.insert(step, offset);
                } else if event["event"] == "start" || event["event"] == "resume" {
                    resumes.truncate(resumes.partition_point(|&(_, earlier)| earlier < step));
                    resumes.push((offset, step));
                }
            }
            Ok(())
        })?;
        Ok(Self { range: range.start..end, resumes, evaluations })
    }

    /// Visits the events that nothing in this stretch supersedes, each with its step.
    pub fn read(&self, log: &File, mut visit: impl FnMut(u64, &Value) -> io::Result<()>) -> io::Result<u64> {
        lines(log, self.range.clone(), |offset, line| {
            let Some((step, event)) = parse(line) else { return Ok(()) };
            let next_resume = self.resumes.get(self.resumes.partition_point(|&(at, _)| at <= offset));
            let superseded = next_resume.is_some_and(|&(_, kept)| step > kept)
                || event["event"] == "eval" && self.evaluations.get(&step) != Some(&offset);
            if superseded { Ok(()) } else { visit(step, &event) }
        })
    }
}
