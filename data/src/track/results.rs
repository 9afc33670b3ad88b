//! Results in the forms that the benchmarks take.

use std::path::Path;
use std::{fs, io};

use crate::Rect;

/// What a tracker made of one video.
#[derive(Clone, Debug, PartialEq)]
pub struct Tracked {
    /// The sequence's name.
    pub name: String,
    /// The box in each frame, the first included; `None` where the target was lost.
    pub boxes: Vec<Option<Rect>>,
    /// The time that each frame took.
    pub seconds: Vec<f64>,
}

/// Writes a row `x,y,width,height` for each frame. That of a lost target is all zeros, which scores as a miss.
pub fn write_boxes(path: &Path, boxes: &[Option<Rect>]) -> io::Result<()> {
    fs::write(path, rows(boxes))
}

/// Writes the zip that GOT-10k's server takes, with one run of each video.
pub fn write_submission(path: &Path, videos: &[Tracked]) -> io::Result<()> {
    let mut files = Vec::new();
    for Tracked { name, boxes, seconds } in videos {
        if boxes.len() != seconds.len() {
            let problem = format!("the sequence \"{name}\" has {} boxes but {} times", boxes.len(), seconds.len());
            return Err(io::Error::new(io::ErrorKind::InvalidInput, problem));
        }
        files.push((format!("{name}/{name}_001.txt"), rows(boxes)));
        files.push((format!("{name}/{name}_time.txt"), seconds.iter().map(|time| format!("{time:.8}\n")).collect()));
    }
    let too_large = |_| io::Error::other("the submission is over a zip's limit of 32,767 videos or 4 GiB");
    fs::write(path, zip(&files).map_err(too_large)?)
}

fn rows(boxes: &[Option<Rect>]) -> String {
    let row = |rect: &Option<Rect>| {
        let rect = rect.filter(Rect::is_finite).unwrap_or(Rect::new(0.0, 0.0, 0.0, 0.0));
        format!("{:.3},{:.3},{:.3},{:.3}\n", rect.x1, rect.y1, rect.width(), rect.height())
    };
    boxes.iter().map(row).collect()
}

/// An archive of these names and contents, stored without compression.
fn zip(files: &[(String, String)]) -> Result<Vec<u8>, std::num::TryFromIntError> {
    const VERSION: [u8; 2] = 20u16.to_le_bytes();
    /// Names in UTF-8, no compression, midnight on 1 January 1980.
    const STORED: [u8; 8] = [0, 8, 0, 0, 0, 0, 0x21, 0];
    let short = |value: usize| u16::try_from(value).map(u16::to_le_bytes);
    let long = |value: usize| u32::try_from(value).map(u32::to_le_bytes);
    let (mut archive, mut directory) = (Vec::new(), Vec::new());
    for (name, content) in files {
        let (name, content) = (name.as_bytes(), content.as_bytes());
        let (checksum, length) = (crc32fast::hash(content).to_le_bytes(), long(content.len())?);
        let header = [&VERSION[..], &STORED, &checksum, &length, &length, &short(name.len())?, &[0; 2]].concat();
        directory.extend([&b"PK\x01\x02"[..], &VERSION, &header, &[0; 10], &long(archive.len())?, name].concat());
        archive.extend([&b"PK\x03\x04"[..], &header, name, content].concat());
    }
    let (count, length, start) = (short(files.len())?, long(directory.len())?, long(archive.len())?);
    Ok([&archive[..], &directory, b"PK\x05\x06", &[0; 4], &count, &count, &length, &start, &[0; 2]].concat())
}
