//! Frames from a folder of images or a video file, and frames to a video file. Video files need `ffmpeg` on the PATH.

mod ffmpeg;
mod frames;
mod writer;

use std::io;
use std::path::{Path, PathBuf};

pub use frames::Frames;
pub use writer::VideoWriter;

use crate::picture::PictureError;

/// Why a video cannot be read or written. Each message names the place and the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum VideoError {
    /// The path holds no frames, or cannot take them.
    #[error("{}: {problem}", path.display())]
    Unusable {
        /// The file or folder.
        path: PathBuf,
        /// The cause and the remedy.
        problem: String,
    },

    /// One image of a folder cannot be read. The frames after it still can.
    #[error("{}: {cause}; replace or remove that frame", path.display())]
    Frame {
        /// The image.
        path: PathBuf,
        /// What is wrong with it.
        cause: PictureError,
    },

    /// `ffmpeg` cannot be started.
    #[error(
        "{}: video files need the program ffmpeg, which cannot be started ({cause}); install it and put it on the \
         PATH, or use a folder of images",
        path.display()
    )]
    NoFfmpeg {
        /// The video.
        path: PathBuf,
        /// The system's answer.
        cause: io::Error,
    },
}

impl VideoError {
    fn unusable(path: &Path, problem: impl Into<String>) -> Self {
        Self::Unusable { path: path.into(), problem: problem.into() }
    }
}
