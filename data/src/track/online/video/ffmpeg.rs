//! A running `ffmpeg`.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::{self, JoinHandle};

use super::VideoError;

/// How much of what it prints is kept. The first lines give the cause.
const KEPT_BYTES: u64 = 4096;
const KEPT_LINES: usize = 3;

/// A child process that is killed when dropped.
#[derive(Debug)]
pub struct Ffmpeg {
    pub child: Child,
    complaints: Option<JoinHandle<Vec<u8>>>,
}

/// The start of a command line that prints errors only and asks no questions.
pub fn command() -> Command {
    let mut command = Command::new("ffmpeg");
    command.args(["-nostdin", "-loglevel", "error"]).stdin(Stdio::null()).stdout(Stdio::null());
    command
}

/// The path in a form that is never taken for an option or a protocol.
pub fn file_argument(path: &Path) -> OsString {
    let mut argument = OsString::from("file:");
    argument.push(path);
    argument
}

impl Ffmpeg {
    pub fn spawn(command: &mut Command, video: &Path) -> Result<Self, VideoError> {
        let refusal = |cause| VideoError::NoFfmpeg { path: video.into(), cause };
        let mut ffmpeg = Self { child: command.stderr(Stdio::piped()).spawn().map_err(refusal)?, complaints: None };
        if let Some(mut stderr) = ffmpeg.child.stderr.take() {
            // The rest is read too, or a full pipe would stop the child.
            let listen = move || {
                let mut kept = Vec::new();
                let _ = stderr.by_ref().take(KEPT_BYTES).read_to_end(&mut kept);
                let _ = io::copy(&mut stderr, &mut io::sink());
                kept
            };
            ffmpeg.complaints = Some(thread::Builder::new().spawn(listen).map_err(refusal)?);
        }
        Ok(ffmpeg)
    }

    /// Closes its input and waits for its end. Gives what it complained of, as an error if it failed.
    pub fn finish(&mut self) -> Result<String, String> {
        let status = self.child.wait().map_err(|error| error.to_string())?;
        let printed = self.complaints.take().and_then(|thread| thread.join().ok()).unwrap_or_default();
        let printed = String::from_utf8_lossy(&printed);
        let complaints = printed.lines().map(str::trim).take(KEPT_LINES).collect::<Vec<_>>().join("; ");
        match status.success() {
            true => Ok(complaints),
            false if complaints.is_empty() => Err(status.to_string()),
            false => Err(complaints),
        }
    }

    /// Ends it now, unless it has ended.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Ffmpeg {
    fn drop(&mut self) {
        self.kill();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_program_comes_with_the_remedy() {
        let folder = tempfile::tempdir().unwrap();
        let error = Ffmpeg::spawn(command().env("PATH", folder.path()), Path::new("a.mp4")).unwrap_err().to_string();
        assert!(error.starts_with("a.mp4: ") && error.contains("install it"), "{error}");
    }

    #[cfg(unix)]
    #[test]
    fn a_flood_of_complaints_does_not_block() {
        let script = "echo cause >&2; yes more | head -n 100000 >&2; exit 1";
        let mut child = Ffmpeg::spawn(Command::new("sh").args(["-c", script]), Path::new("a.mp4")).unwrap();
        assert_eq!(child.finish(), Err("cause; more; more".into()));
    }
}
