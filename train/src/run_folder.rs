//! A run's folder: locked against a second process, and written so that a file is whole or absent.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::loader::lock;
use crate::records::Event;
use crate::{Summary, TrainError};

const LOCK: &str = ".surefoot-lock";
const SUMMARY: &str = "summary.json";
const EVENTS: &str = "events.jsonl";
/// Ends the name of a file that is still being written.
const PARTIAL: &str = "partial";

/// An open run folder. The lock lasts until the last clone is dropped, or the process ends in any way.
#[derive(Clone)]
pub struct RunFolder {
    path: PathBuf,
    events: Arc<Mutex<Option<File>>>,
    /// `None` on a rank that does not write.
    lock: Option<Arc<File>>,
}

impl RunFolder {
    /// The version of the folder's format, which `summary.json` carries.
    pub const FORMAT_VERSION: u32 = 1;
    /// The weights at the latest evaluation, stop or end.
    pub const LAST: &str = "last.safetensors";
    /// The weights that scored best on validation data.
    pub const BEST: &str = "best.safetensors";
    pub(crate) const CHECKPOINTS: &str = "checkpoints";

    /// Opens and locks the folder at `path`, which must be new, empty or a run's.
    pub fn open(path: &Path) -> Result<Self, TrainError> {
        let refuse = |cause: io::Error| {
            TrainError::Refused(format!(
                "cannot use {} as the run folder: {cause}. Choose another with --out",
                path.display()
            ))
        };
        fs::create_dir_all(path).map_err(refuse)?;
        let is_run = path.join(LOCK).exists() || read_summary(path).is_some();
        if !is_run
            && fs::read_dir(path)
                .map_err(refuse)?
                .flatten()
                .any(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        {
            return Err(refuse(io::Error::other("it holds other files")));
        }
        let lock = File::options().create(true).append(true).open(path.join(LOCK)).map_err(refuse)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                return Err(refuse(io::Error::other("it is locked, as another process is running in it")));
            }
            Err(TryLockError::Error(cause)) => {
                tracing::warn!("{} cannot be locked ({cause}); start no second run in it", path.display())
            }
            Ok(()) => {}
        }
        let folder = Self { path: path.to_owned(), events: Arc::default(), lock: Some(Arc::new(lock)) };
        match folder.summary() {
            Some(Summary { format_version, .. }) if format_version > Self::FORMAT_VERSION => {
                Err(refuse(io::Error::other(format!("a newer Surefoot wrote it, in format {format_version}"))))
            }
            _ => Ok(folder),
        }
    }

    /// [`open`](Self::open) on rank 0. For the other `ranks` it is a folder that holds nothing and takes nothing in.
    pub fn open_among(path: &Path, ranks: &crate::Ranks) -> Result<Self, TrainError> {
        if ranks.leads() {
            Self::open(path)
        } else {
            Ok(Self { path: path.to_owned(), events: Arc::default(), lock: None })
        }
    }

    pub(crate) fn is_written(&self) -> bool {
        self.lock.is_some()
    }

    /// Where it lies.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The run's summary, unless it has none that can be read. Checkpoints hold everything that a run resumes from.
    pub fn summary(&self) -> Option<Summary> {
        self.lock.as_ref().and_then(|_| read_summary(&self.path))
    }

    /// Whether a run has written anything here beyond its description.
    pub fn has_begun(&self) -> bool {
        self.is_written() && [SUMMARY, Self::CHECKPOINTS, Self::LAST].iter().any(|name| self.path.join(name).exists())
    }

    /// Replaces the file `name` in one rename, once `write` has filled it and the disk has it.
    pub fn write(
        &self,
        name: impl AsRef<Path>,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), TrainError> {
        if !self.is_written() {
            return Ok(());
        }
        let target = self.path.join(name);
        let (partial, folder) = (target.with_added_extension(PARTIAL), target.parent().unwrap_or(&self.path));
        let attempt = || {
            fs::create_dir_all(folder)?;
            let mut writer = BufWriter::new(File::create(&partial)?);
            write(&mut writer)?;
            writer.into_inner()?.sync_all()?;
            fs::rename(&partial, &target)?;
            // Makes the rename survive a power cut. Not every system can open a folder.
            let _ = File::open(folder).and_then(|folder| folder.sync_all());
            Ok(())
        };
        attempt().map_err(|cause| {
            let _ = fs::remove_file(&partial);
            TrainError::writing(&target, &cause)
        })
    }

    /// Removes checkpoints that a killed process left half written. Other such files are replaced in time.
    pub(crate) fn tidy(&self) {
        let entries = fs::read_dir(self.path.join(Self::CHECKPOINTS)).into_iter().flatten().flatten();
        for path in entries
            .map(|entry| entry.path())
            .filter(|path| self.is_written() && path.extension().is_some_and(|end| end == PARTIAL))
        {
            let _ = fs::remove_file(path);
        }
    }

    pub(crate) fn write_summary(&self, summary: &Summary) -> Result<(), TrainError> {
        self.write(SUMMARY, |writer| writeln!(writer, "{}", serde_json::to_string_pretty(summary)?))
    }

    pub(crate) fn log(&self, event: &Event) -> Result<(), TrainError> {
        if !self.is_written() {
            return Ok(());
        }
        let (path, mut log) = (self.path.join(EVENTS), lock(&self.events));
        let mut attempt = || {
            // Taken, so that after a failed write the file is opened again and loses its torn line.
            let mut file = log.take().map_or_else(|| open_log(&path), Ok)?;
            file.write_all((serde_json::to_string(event)? + "\n").as_bytes())?;
            *log = Some(file);
            Ok(())
        };
        attempt().map_err(|cause| TrainError::writing(&path, &cause))
    }
}

fn read_summary(folder: &Path) -> Option<Summary> {
    serde_json::from_slice(&fs::read(folder.join(SUMMARY)).ok()?).ok()
}

/// Opens the log for appending after its last whole line.
fn open_log(path: &Path) -> io::Result<File> {
    /// Longer than any line.
    const TAIL: u64 = 1 << 24;
    let mut file = File::options().create(true).truncate(false).read(true).write(true).open(path)?;
    let start = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL)))?;
    let mut tail = Vec::new();
    (&file).take(TAIL).read_to_end(&mut tail)?;
    file.set_len(start + tail.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last as u64 + 1))?;
    file.seek(SeekFrom::End(0))?;
    Ok(file)
}
