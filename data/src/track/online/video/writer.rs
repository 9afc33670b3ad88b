//! Encoding frames as an MP4 file.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::VideoError;
use super::ffmpeg::{self, Ffmpeg};
use crate::Size;
use crate::picture::Picture;

/// Writes an MP4 file, which appears under its name only when [`Self::finish`] succeeds.
///
/// An odd width or height gains a black column or row, since players need even ones.
#[derive(Debug)]
pub struct VideoWriter {
    ffmpeg: Ffmpeg,
    path: PathBuf,
    partial: PathBuf,
    size: Size,
    is_empty: bool,
}

impl VideoWriter {
    /// Starts a video with frames of this size, to be shown at `rate` frames a second.
    pub fn create(path: impl AsRef<Path>, size: Size, rate: f32) -> Result<Self, VideoError> {
        let path = path.as_ref();
        if !(0.01..=1000.0).contains(&rate) {
            return Err(VideoError::unusable(path, format!("the frame rate must be from 0.01 to 1000, not {rate}")));
        }
        if path.exists() && !path.is_file() {
            return Err(VideoError::unusable(path, "is not a regular file; give a name such as tracked.mp4"));
        }
        let partial = path.with_added_extension("partial");
        let mut command = ffmpeg::command();
        command.args(["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", &size.to_string(), "-r", &rate.to_string()]);
        command.args(["-i", "pipe:0", "-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2", "-pix_fmt", "yuv420p"]);
        command.args(["-movflags", "+faststart", "-f", "mp4", "-y"]).arg(ffmpeg::file_argument(&partial));
        let ffmpeg = Ffmpeg::spawn(command.stdin(Stdio::piped()), path)?;
        // Found out now, not after the first frames.
        fs::File::options().create(true).append(true).open(&partial).map_err(|cause| unwritable(path, cause))?;
        Ok(Self { ffmpeg, path: path.into(), partial, size, is_empty: true })
    }

    /// Adds a frame.
    pub fn write(&mut self, frame: &Picture) -> Result<(), VideoError> {
        if frame.size() != self.size {
            let problem = format!("a frame is {}, but the video is {}; resize the frames", frame.size(), self.size);
            return Err(VideoError::unusable(&self.path, problem));
        }
        self.is_empty = false;
        match self.ffmpeg.child.stdin.as_mut().map(|input| input.write_all(frame.pixels())) {
            Some(Ok(())) => Ok(()),
            _ => Err(unwritable(&self.path, self.ffmpeg.finish().err().unwrap_or("ffmpeg stopped early".into()))),
        }
    }

    /// Completes the file, replacing any of its name.
    pub fn finish(mut self) -> Result<(), VideoError> {
        if self.is_empty {
            return Err(VideoError::unusable(&self.path, "a video needs at least one frame"));
        }
        self.ffmpeg.finish().map_err(|complaints| unwritable(&self.path, complaints))?;
        fs::rename(&self.partial, &self.path).map_err(|cause| unwritable(&self.path, cause))
    }
}

impl Drop for VideoWriter {
    fn drop(&mut self) {
        self.ffmpeg.kill();
        let _ = fs::remove_file(&self.partial);
    }
}

fn unwritable(path: &Path, cause: impl std::fmt::Display) -> VideoError {
    let remedy = "check that its folder exists and has room, and that you may write there";
    VideoError::unusable(path, format!("cannot be written ({cause}); {remedy}"))
}
