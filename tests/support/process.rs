//! The binary while it runs, and how it ended.

use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};
use std::{fmt, fs, thread};

use serde_json::Value;
use tempfile::TempDir;

/// Only a hang should reach this, however loaded the machine is.
const PATIENCE: Duration = Duration::from_secs(400);
const POLL: Duration = Duration::from_millis(3);

/// Killed when dropped, so that a failing test leaves no child behind.
pub struct Process {
    pub(super) child: Child,
    pub(super) line: String,
    pub(super) streams: TempDir,
}

impl Process {
    fn stream(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.streams.path().join(name)).unwrap()).into_owned()
    }

    pub fn stderr(&self) -> String {
        self.stream("stderr")
    }

    /// Whether `happened` became true before the process ended.
    #[track_caller]
    pub fn runs_until(&mut self, happened: impl Fn(&Self) -> bool) -> bool {
        let start = Instant::now();
        loop {
            // In this order, so that what it did just before its end is seen.
            let ended = self.child.try_wait().unwrap().is_some();
            if happened(self) {
                return true;
            }
            if ended {
                return false;
            }
            assert!(start.elapsed() < PATIENCE, "`surefoot {}` hangs:\n{}", self.line, self.stderr());
            thread::sleep(POLL);
        }
    }

    #[track_caller]
    pub fn wait(mut self) -> Exit {
        self.runs_until(|_| false);
        let (status, stdout, stderr) = (self.child.wait().unwrap(), self.stream("stdout"), self.stderr());
        let exit = Exit { line: self.line.clone(), status, stdout, stderr };
        assert!(!exit.stderr.contains("panicked"), "{exit}");
        exit
    }
}

#[cfg(unix)]
impl Process {
    #[track_caller]
    pub fn wait_for(&mut self, what: &str, happened: impl Fn(&Self) -> bool) {
        assert!(self.runs_until(happened), "`surefoot {}` ended before {what}:\n{}", self.line, self.stderr());
    }

    /// Sends the signal with this `name`, such as `TERM`, unless the process has ended.
    pub fn signal(&mut self, name: &str) {
        // Until it has been waited for, its id cannot be another's.
        if self.child.try_wait().unwrap().is_none() {
            let kill = format!("kill -s {name} {}", self.child.id());
            assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub struct Exit {
    line: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Exit {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.status.code() == Some(code), "expected exit code {code} of {self}");
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// Asserts a refusal whose message has all of `words`. Progress lines before it do not count.
    #[track_caller]
    pub fn refuses(self, words: &[&str]) -> Self {
        self.exits(2).ends_with("error: ", words)
    }

    /// Asserts a failure whose message has all of `words`.
    #[track_caller]
    pub fn fails(self, words: &[&str]) -> Self {
        self.exits(1).ends_with("failed: ", words)
    }

    #[track_caller]
    fn ends_with(self, label: &str, words: &[&str]) -> Self {
        let message = self.stderr.split_once(label).map(|(_, message)| message);
        let has_all = message.is_some_and(|message| words.iter().all(|word| message.contains(word)));
        assert!(has_all, "expected {words:?} after `{label}` from {self}");
        self
    }

    /// Asserts that standard error has `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected `{text}` from {self}");
        self
    }

    /// Standard output, which must be JSON and nothing else.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause} in the output of {self}"))
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { line, status, stdout, stderr } = self;
        write!(f, "`surefoot {line}` ({status})\n--- stdout\n{stdout:.2000}\n--- stderr\n{stderr}")
    }
}
