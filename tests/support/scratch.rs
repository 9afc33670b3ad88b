//! A test's own folder, which is the binary's working directory and holds its caches.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::{Exit, Process, Run};

/// Settings of the machine that must not reach the binary.
const FOREIGN: [&str; 7] =
    ["RUST_LOG", "HF_ENDPOINT", "HF_HUB_CACHE", "HF_TOKEN", "ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY"];

/// The commands that would choose a GPU if the machine had one.
const COMPUTING: [&str; 7] = ["demo", "train", "resume", "check", "eval", "predict", "bench"];

/// Removed when dropped. Command lines are split at spaces, so paths in them are relative to it. They run on the CPU
/// unless they name a device.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("surefoot-test-").unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and the folders that lead to it.
    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn run_folder(&self, name: &str) -> Run {
        Run(self.path(name))
    }

    /// Runs `surefoot line` to its end.
    pub fn run(&self, line: &str) -> Exit {
        self.start(line).wait()
    }

    pub fn start(&self, line: &str) -> Process {
        self.start_with(line, |command| command)
    }

    /// Starts it once `adjust` has changed its environment or its streams.
    pub fn start_with(&self, line: &str, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Process {
        self.launch(Command::new(env!("CARGO_BIN_EXE_surefoot")), line, adjust)
    }

    /// Runs it in place of a shell that has first run `preamble`.
    #[cfg(unix)]
    pub fn run_after(&self, preamble: &str, line: &str) -> Exit {
        self.start_under(&["sh", "-c", &format!(r#"{preamble} && exec "$0" "$@""#)], line).wait()
    }

    /// Starts it through a `launcher` such as `env`, which takes a command as its last arguments.
    #[cfg(unix)]
    pub fn start_under(&self, launcher: &[&str], line: &str) -> Process {
        let mut command = Command::new(launcher[0]);
        command.args(&launcher[1..]).arg(env!("CARGO_BIN_EXE_surefoot"));
        self.launch(command, line, |command| command)
    }

    fn launch(&self, mut command: Command, line: &str, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Process {
        // Files, not pipes, so that the binary never waits for the test to read.
        let streams = TempDir::new_in(self.0.path()).unwrap();
        let stream = |name| File::create(streams.path().join(name)).unwrap();
        command.args(line.split_whitespace()).current_dir(self.0.path());
        if line.split_whitespace().next().is_some_and(|verb| COMPUTING.contains(&verb)) && !line.contains("--device") {
            command.args(["--device", "cpu"]);
        }
        command.stdin(Stdio::null()).stdout(stream("stdout")).stderr(stream("stderr"));
        for name in FOREIGN {
            command.env_remove(name).env_remove(name.to_lowercase());
        }
        command.env("HF_HUB_OFFLINE", "1").env("TMPDIR", self.0.path());
        command.env("HF_HOME", self.path("hf-home")).env("SUREFOOT_CACHE", self.path("cache"));
        Process { child: adjust(&mut command).spawn().unwrap(), line: line.to_owned(), streams }
    }
}
