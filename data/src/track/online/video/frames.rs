//! The frames of a folder or a video file, in order.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{ChildStdout, Stdio};

use super::VideoError;
use super::ffmpeg::{self, Ffmpeg};
use crate::Size;
use crate::files::naming::{IMAGE_FOLDERS, file_name, is_one_of, stem};
use crate::files::walk::is_clutter;
use crate::picture::{MAX_PIXELS, Picture, has_image_extension, pixel_count};

/// The frames of a folder of images or of a video file.
#[derive(Debug)]
pub struct Frames(Source);

#[derive(Debug)]
enum Source {
    Images { paths: Vec<PathBuf>, next: usize },
    Video(Box<Decoder>),
}

impl Frames {
    /// Opens a video file, or a folder whose images are in it or in a subfolder such as `img` or `color`.
    ///
    /// Images go in the order of the numbers in their names, so that 2 comes before 10. Other files are ignored, as
    /// are images without a number among numbered ones.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, VideoError> {
        let path = path.as_ref();
        let kind = fs::metadata(path).map_err(|cause| unreadable(path, cause))?;
        if kind.is_dir() {
            Ok(Self(Source::Images { paths: images(path)?, next: 0 }))
        } else if !kind.is_file() {
            Err(VideoError::unusable(path, "is not a regular file; give a video file or a folder of images"))
        } else if has_image_extension(path) {
            Err(VideoError::unusable(path, "is a single image; give the folder that holds all the frames"))
        } else {
            Decoder::start(path).map(|decoder| Self(Source::Video(Box::new(decoder))))
        }
    }

    /// How many frames there are in all, which is at least one. That of a video file is not known.
    #[expect(clippy::len_without_is_empty, reason = "there is always a frame")]
    pub fn len(&self) -> Option<usize> {
        self.paths().map(<[_]>::len)
    }

    /// A name for what is made of frame `index`, counted from 0: its image's without the extension, or five digits.
    pub fn name(&self, index: usize) -> String {
        let stem = self.paths().and_then(|paths| paths.get(index)?.file_stem());
        stem.map_or_else(|| format!("{index:05}"), |stem| stem.to_string_lossy().into_owned())
    }

    /// After the last frame of a video file, any damage that `ffmpeg` read past. Frames may be missing or spoilt.
    pub fn damage(&self) -> Option<&str> {
        match &self.0 {
            Source::Video(decoder) if !decoder.damage.is_empty() => Some(&decoder.damage),
            _ => None,
        }
    }

    fn paths(&self) -> Option<&[PathBuf]> {
        match &self.0 {
            Source::Images { paths, .. } => Some(paths),
            Source::Video(_) => None,
        }
    }
}

impl Iterator for Frames {
    type Item = Result<Picture, VideoError>;

    fn next(&mut self) -> Option<Self::Item> {
        match &mut self.0 {
            Source::Images { paths, next } => {
                let path = paths.get(*next)?;
                *next += 1;
                Some(Picture::open(path).map_err(|cause| VideoError::Frame { path: path.clone(), cause }))
            }
            Source::Video(decoder) => decoder.next().transpose(),
        }
    }
}

fn unreadable(path: &Path, cause: std::io::Error) -> VideoError {
    VideoError::unusable(path, format!("cannot be read ({cause}); give a video file or a folder of images"))
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>, VideoError> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(|cause| unreadable(folder, cause))?;
    paths.retain(|path| !is_clutter(file_name(path)));
    Ok(paths)
}

fn images(folder: &Path) -> Result<Vec<PathBuf>, VideoError> {
    let own = entries(folder)?;
    let is_image = |path: &PathBuf| has_image_extension(path) && !path.is_dir();
    let mut paths: Vec<PathBuf> = own.iter().filter(|path| is_image(path)).cloned().collect();
    for name in IMAGE_FOLDERS.into_iter().chain(["color", "frames"]) {
        if let Some(subfolder) = own.iter().find(|path| is_one_of(file_name(path), &[name]) && path.is_dir()) {
            let inner: Vec<PathBuf> = entries(subfolder)?.into_iter().filter(is_image).collect();
            paths = if inner.len() > paths.len() { inner } else { paths };
        }
    }
    let is_numbered = |path: &PathBuf| stem(path).bytes().any(|byte| byte.is_ascii_digit());
    if 2 * paths.iter().filter(|path| is_numbered(path)).count() > paths.len() {
        paths.retain(is_numbered);
    }
    paths.sort_by_cached_key(|path| (natural_key(path), path.clone()));
    if let Some([first, second]) = paths.array_windows().find(|[a, b]| a.file_stem() == b.file_stem()) {
        let (first, second) = (file_name(first), file_name(second));
        let problem = format!("{first} and {second} claim to be the same frame; keep only the frames in this folder");
        return Err(VideoError::unusable(folder, problem));
    }
    if paths.is_empty() {
        let problem = "has no image, nor an img or color folder with any; give the folder of one video's frames";
        return Err(VideoError::unusable(folder, problem));
    }
    Ok(paths)
}

/// Orders runs of digits by their value, however long, and the text between them without regard to case.
fn natural_key(path: &Path) -> Vec<(usize, Vec<u8>)> {
    let name = path.file_stem().unwrap_or_default().as_encoded_bytes();
    let runs = name.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(|run| {
        if !run[0].is_ascii_digit() {
            return (usize::MAX, run.to_ascii_lowercase());
        }
        let digits: Vec<u8> = run.iter().copied().skip_while(|&digit| digit == b'0').collect();
        (digits.len(), digits)
    });
    runs.collect()
}

/// An `ffmpeg` that turns a video into a stream of PPM images.
#[derive(Debug)]
struct Decoder {
    ffmpeg: Ffmpeg,
    /// `None` once the stream has ended.
    stream: Option<BufReader<ChildStdout>>,
    /// Read ahead, so that a file that is no video is refused when it is opened.
    first: Option<Picture>,
    path: PathBuf,
    damage: String,
}

impl Decoder {
    fn start(path: &Path) -> Result<Self, VideoError> {
        let mut command = ffmpeg::command();
        // Any constant rate on the input makes it ignore the timestamps, so that no frame is repeated or dropped.
        command.args(["-protocol_whitelist", "file", "-r", "25", "-i"]).arg(ffmpeg::file_argument(path));
        command.args(["-map", "0:V:0", "-f", "image2pipe", "-vcodec", "ppm", "-pix_fmt", "rgb24", "pipe:1"]);
        let mut ffmpeg = Ffmpeg::spawn(command.stdout(Stdio::piped()), path)?;
        let stream = ffmpeg.child.stdout.take().map(BufReader::new);
        let mut decoder = Self { ffmpeg, stream, first: None, path: path.into(), damage: String::new() };
        decoder.first = Some(decoder.next()?.ok_or_else(|| decoder.failure("it has no frame"))?);
        Ok(decoder)
    }

    fn next(&mut self) -> Result<Option<Picture>, VideoError> {
        let (Some(stream), None) = (&mut self.stream, &self.first) else { return Ok(self.first.take()) };
        let has_ended = stream.fill_buf().is_ok_and(|bytes| bytes.is_empty());
        if let Some(picture) = read_ppm(stream) {
            return Ok(Some(picture));
        }
        // Closing the pipe ends an `ffmpeg` that is still writing.
        self.stream = None;
        self.damage = self.ffmpeg.finish().map_err(|complaints| self.failure(&complaints))?;
        if has_ended { Ok(None) } else { Err(self.failure("a frame is cut short or too large")) }
    }

    fn failure(&self, cause: &str) -> VideoError {
        let remedy = "check that it is a whole video, or give a folder of its frames";
        VideoError::unusable(&self.path, format!("ffmpeg cannot decode it ({cause}); {remedy}"))
    }
}

fn read_ppm(stream: &mut impl BufRead) -> Option<Picture> {
    let mut header = String::new();
    for _ in 0..3 {
        stream.by_ref().take(32).read_line(&mut header).ok()?;
    }
    let ["P6", width, height, "255"] = header.split_ascii_whitespace().collect::<Vec<_>>()[..] else { return None };
    let size =
        Some(Size::new(width.parse().ok()?, height.parse().ok()?)).filter(|&size| pixel_count(size) <= MAX_PIXELS)?;
    let mut pixels = vec![0; 3 * pixel_count(size) as usize];
    stream.read_exact(&mut pixels).ok()?;
    Picture::new(size, pixels)
}
