//! Keeps tables that were parsed from text, so that each text is parsed once.
//!
//! An entry is the table's bytes, the rest of it as JSON, the length of the former, and a checksum. It is named after
//! its sources' paths. Their sizes and times seed the checksum, so a stale entry is replaced like a damaged one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::UNIX_EPOCH;

use xxhash_rust::xxh3::Xxh3;

use super::Table;
use crate::error::DataError;
use crate::files::naming::parent;
use crate::files::text;

/// To be raised whenever the same files would give another table.
const VERSION: u64 = 1;

/// The table of `sources` from the cache in `folder`, or else from `read`. No fault of the cache is an error.
pub(crate) fn through(
    folder: Option<&Path>,
    sources: &[&Path],
    read: impl FnOnce() -> Result<Table, DataError>,
) -> Result<Table, DataError> {
    let Some(entry) = folder.and_then(|folder| Entry::of(folder, sources).ok()) else { return read() };
    if let Some(table) = entry.load() {
        return Ok(table);
    }
    let table = read()?;
    if table.is_parsed {
        entry.store(&table);
    }
    Ok(table)
}

struct Entry {
    file: PathBuf,
    stamp: u64,
}

impl Entry {
    fn of(folder: &Path, sources: &[&Path]) -> io::Result<Self> {
        let (mut name, mut stamp) = (Xxh3::new(), Xxh3::with_seed(VERSION));
        for source in sources {
            let metadata = source.metadata()?;
            let time = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_else(|before| before.duration());
            name.update(std::path::absolute(source)?.as_os_str().as_encoded_bytes());
            stamp.update(&metadata.len().to_le_bytes());
            stamp.update(&time.as_nanos().to_le_bytes());
        }
        Ok(Self { file: folder.join(format!("{:032x}.points", name.digest128())), stamp: stamp.digest() })
    }

    fn checksum(&self, parts: &[&[u8]]) -> [u8; 8] {
        let mut checksum = Xxh3::with_seed(self.stamp);
        parts.iter().for_each(|part| checksum.update(part));
        checksum.digest().to_le_bytes()
    }

    fn load(&self) -> Option<Table> {
        let mut bytes = text::bytes(&self.file, u64::MAX).ok()?;
        let (content, _) = bytes.split_last_chunk().filter(|(content, sum)| self.checksum(&[content]) == **sum)?;
        let (content, length) = content.split_last_chunk()?;
        let length = u64::from_le_bytes(*length) as usize;
        let table: Table = serde_json::from_slice(content.get(length..)?).ok()?;
        bytes.truncate(length);
        Some(Table { bytes, ..table })
    }

    fn store(&self, table: &Table) {
        static WRITES: AtomicU64 = AtomicU64::new(0);
        let writer = format!("{}-{}.partial", process::id(), WRITES.fetch_add(1, Ordering::Relaxed));
        let partial = self.file.with_extension(writer);
        if self.write(&partial, table).and_then(|()| fs::rename(&partial, &self.file)).is_err() {
            fs::remove_file(&partial).ok();
        }
    }

    fn write(&self, path: &Path, table: &Table) -> io::Result<()> {
        fs::create_dir_all(parent(path))?;
        let parts: [&[u8]; 3] = [&table.bytes, &serde_json::to_vec(table)?, &(table.bytes.len() as u64).to_le_bytes()];
        let mut file = File::create(path)?;
        parts.iter().try_for_each(|part| file.write_all(part))?;
        file.write_all(&self.checksum(&parts))
    }
}
