//! The frames of a video, decoded a little ahead and within a deadline, and a video of pictures drawn on them.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use surefoot_data::picture::Picture;
use surefoot_data::track::online::{Frames, VideoWriter};
use surefoot_train::Runtime;

use crate::files::Fault;
use crate::{Error, Watch};

/// The frames a second of what is written.
const RATE: f32 = 25.0;

/// A frame's name, and its picture or why it has none.
pub type Frame = (String, Result<Picture, String>);

pub struct Reel {
    path: PathBuf,
    /// After the last frame comes any damage that was read past.
    decoded: mpsc::Receiver<Result<Frame, Option<String>>>,
    deadline: Duration,
    /// That of a folder of images. A file's is not known.
    pub length: Option<usize>,
    /// Once it has ended, what was wrong with the file.
    pub damage: Option<Fault>,
}

impl Reel {
    /// Whether `path` is named like a video file.
    pub fn is_file(path: &Path) -> bool {
        const EXTENSIONS: [&str; 10] = ["mp4", "m4v", "mov", "avi", "mkv", "webm", "mpg", "mpeg", "wmv", "ts"];
        path.extension().is_some_and(|own| EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)))
            && path.is_file()
    }

    /// Opens a video file or a folder of frames. Its thread ends with the frames, or when this is dropped.
    pub fn open(path: &Path, runtime: &Runtime) -> Result<Self, Error> {
        let (mut frames, (sender, decoded)) = (Frames::open(path).map_err(Error::refused)?, mpsc::sync_channel(2));
        let length = frames.len();
        std::thread::spawn(move || {
            let mut index = 0;
            while let Some(frame) = frames.next() {
                sender.send(Ok((frames.name(index), frame.map_err(|cause| cause.to_string()))))?;
                index += 1;
            }
            sender.send(Err(frames.damage().map(str::to_owned)))
        });
        Ok(Self {
            path: path.to_owned(),
            decoded,
            deadline: Duration::from_secs_f64(runtime.read_deadline),
            length,
            damage: None,
        })
    }

    pub fn next(&mut self, watch: &Watch) -> Result<Option<Frame>, Error> {
        watch.check_stop()?;
        let (path, seconds) = (self.path.display(), self.deadline.as_secs_f64());
        let late = |_| {
            Error::Failed(format!(
                "{path} gave no frame within {seconds} s. Copy it to a local disk, or raise `runtime.read_deadline`"
            ))
        };
        let frame = self.decoded.recv_timeout(self.deadline).map_err(late)?;
        Ok(frame
            .map_err(|damage| self.damage = damage.map(|reason| Fault::logged(format!("a part of {path}"), reason)))
            .ok())
    }
}

/// A video file that is begun with its first frame.
pub struct Film {
    pub path: PathBuf,
    writer: Option<VideoWriter>,
}

impl Film {
    pub fn new(path: PathBuf) -> Self {
        Self { path, writer: None }
    }

    pub fn add(&mut self, picture: &Picture) -> Result<(), Error> {
        let writer = self.writer.take().map_or_else(|| VideoWriter::create(&self.path, picture.size(), RATE), Ok);
        writer
            .and_then(|writer| self.writer.insert(writer).write(picture))
            .map_err(|cause| Error::Failed(cause.to_string()))
    }

    pub fn finish(self) -> Result<(), Error> {
        self.writer.map_or(Ok(()), VideoWriter::finish).map_err(|cause| Error::Failed(cause.to_string()))
    }
}
