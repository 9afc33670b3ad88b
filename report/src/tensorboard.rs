//! Writes TensorBoard's event files: `Event` protocol buffers in TFRecord frames.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

const PREFIX: &str = "events.out.tfevents.surefoot.";

/// The event file for a log whose last resume is at this offset. A TensorBoard that is running keeps its place in a
/// file, so it reads a changed history only under a name that sorts later.
pub(crate) fn path(folder: &Path, resume: u64) -> PathBuf {
    folder.join(format!("{PREFIX}{resume:015}"))
}

pub(crate) struct Writer {
    file: BufWriter<File>,
    /// The Unix time at which the run's clock began.
    origin: f64,
}

impl Writer {
    /// Empties the event files that we wrote to `folder`. TensorBoard's Python loader never gets past a removed one.
    pub fn clear(folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if entry.file_name().to_string_lossy().starts_with(PREFIX) {
                File::create(entry.path())?;
            }
        }
        Ok(())
    }

    pub fn append(path: &Path, origin: f64) -> io::Result<Self> {
        let file = File::options().create(true).append(true).open(path)?;
        let empty = file.metadata()?.len() == 0;
        let mut writer = Self { file: BufWriter::new(file), origin };
        if empty {
            writer.event(0, 0.0, &field(3, b"brain.Event:2"))?;
            // `SessionLog::START` has a reader forget the file that this one replaces.
            writer.event(0, 0.0, &field(7, &[0x08, 1]))?;
        }
        Ok(writer)
    }

    pub fn scalars(&mut self, step: u64, time: f64, figures: &[(String, f64)]) -> io::Result<()> {
        let mut summary = Vec::new();
        for (tag, value) in figures {
            summary
                .extend(field(1, &[&field(1, tag.as_bytes())[..], &[0x15], &(*value as f32).to_le_bytes()].concat()));
        }
        self.event(step, time, &field(5, &summary))
    }

    /// Returns the file's length.
    pub fn finish(self) -> io::Result<u64> {
        Ok(self.file.into_inner()?.metadata()?.len())
    }

    fn event(&mut self, step: u64, time: f64, what: &[u8]) -> io::Result<()> {
        let event = [&[0x09][..], &(self.origin + time).to_le_bytes(), &[0x10], &varint(step), what].concat();
        for part in [&(event.len() as u64).to_le_bytes()[..], &event] {
            self.file.write_all(part)?;
            self.file.write_all(&crc32c::crc32c(part).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes())?;
        }
        Ok(())
    }
}

/// A string or a message, as the field with this `number`.
fn field(number: u8, content: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2][..], &varint(content.len() as u64), content].concat()
}

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}
