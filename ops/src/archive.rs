//! Surefoot's tensor files: safetensors with a kind, a format version and a checksum. Weights and checkpoints are both.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use burn::tensor::{Device, Tensor, TensorData};
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

/// The one entry of the safetensors metadata.
const KEY: &str = "surefoot";

/// A kind of file, and the newest version of it that this build knows.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// Such as `weights`.
    pub kind: &'static str,
    /// Counted from 1.
    pub version: u32,
}

/// Why a file cannot be used. The caller names the file.
#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    /// It could not be read.
    #[error("{0}")]
    Io(#[from] io::Error),
    /// It is cut short, altered, or not safetensors.
    #[error("it is damaged, or not a safetensors file ({0})")]
    Damaged(String),
    /// It is sound, but not what was asked for.
    #[error("it does not hold Surefoot {0}")]
    OtherKind(&'static str),
    /// It comes from a later release.
    #[error("its format version is {0}, which a newer Surefoot wrote; upgrade to open it")]
    Newer(u32),
    /// A tensor is absent or has another shape.
    #[error("it has no tensor `{name}` of shape {shape:?}")]
    Missing {
        /// The tensor.
        name: String,
        /// The shape that was wanted.
        shape: Vec<usize>,
    },
}

#[derive(Serialize, Deserialize)]
struct Header {
    kind: String,
    format_version: u32,
    checksum: String,
    details: serde_json::Value,
}

/// A tensor to store.
pub struct Entry {
    /// Its name in the file.
    pub name: String,
    /// Its shape.
    pub shape: Vec<usize>,
    /// Its values, flattened.
    pub values: Tensor<1>,
}

/// Covers the details and each tensor's name and bytes, in any order.
fn checksum<'a>(details: &serde_json::Value, tensors: impl Iterator<Item = (&'a str, u64)>) -> String {
    let mut tensors: Vec<_> = tensors.collect();
    tensors.sort_unstable();
    // Sorted, since another crate in the build may make JSON objects keep their order.
    let mut details = details.clone();
    details.sort_all_objects();
    let mut hash = Xxh3::new();
    hash.update(details.to_string().as_bytes());
    for (name, digest) in tensors {
        hash.update(name.as_bytes());
        hash.update(&digest.to_le_bytes());
    }
    format!("{:016x}", hash.digest())
}

/// Writes `entries` and `details`. The same input gives the same bytes.
///
/// Tensors are fetched one at a time, so that saving needs little memory.
pub fn write(mut writer: impl Write, format: Format, details: &impl Serialize, entries: &[Entry]) -> io::Result<()> {
    let details = serde_json::to_value(details)?;
    let digests = entries.iter().map(|entry| (entry.name.as_str(), xxh3_64(entry.values.to_data().as_bytes())));
    let header = Header {
        kind: format.kind.into(),
        format_version: format.version,
        checksum: checksum(&details, digests),
        details,
    };
    let mut end = 0;
    let places = entries.iter().map(|entry| {
        let start = end;
        end += entry.shape.iter().product::<usize>() * size_of::<f32>();
        (entry.name.clone(), TensorInfo { dtype: Dtype::F32, shape: entry.shape.clone(), data_offsets: (start, end) })
    });
    let metadata = HashMap::from([(KEY.to_owned(), serde_json::to_string(&header)?)]);
    let mut index = serde_json::to_vec(&Metadata::new(Some(metadata), places.collect()).map_err(io::Error::other)?)?;
    index.resize(index.len().next_multiple_of(8), b' ');
    writer.write_all(&(index.len() as u64).to_le_bytes())?;
    writer.write_all(&index)?;
    entries.iter().try_for_each(|entry| writer.write_all(entry.values.to_data().as_bytes()))
}

/// A safetensors file in memory, ours or anyone's.
pub struct Archive {
    bytes: Vec<u8>,
    start: usize,
    index: Metadata,
}

fn damaged(cause: impl ToString) -> ArchiveError {
    ArchiveError::Damaged(cause.to_string())
}

impl Archive {
    /// Reads the file and checks its structure.
    pub fn open(path: &Path) -> Result<Self, ArchiveError> {
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file").into());
        }
        let bytes = std::fs::read(path)?;
        let (header_length, index) = SafeTensors::read_metadata(&bytes).map_err(damaged)?;
        Ok(Self { bytes, start: size_of::<u64>() + header_length, index })
    }

    /// The details of a file of this `format`, read from its header alone and so not checked against its checksum.
    pub fn peek<T: DeserializeOwned>(path: &Path, format: Format) -> Option<T> {
        let (mut file, mut length) =
            (File::open(Some(path).filter(|path| path.is_file())?).ok()?, [0; size_of::<u64>()]);
        file.read_exact(&mut length).ok()?;
        let index: Metadata = serde_json::from_reader(BufReader::new(file.take(u64::from_le_bytes(length)))).ok()?;
        let header: Header = serde_json::from_str(index.metadata().as_ref()?.get(KEY)?).ok()?;
        serde_json::from_value(header.details).ok().filter(|_| header.kind == format.kind)
    }

    fn header(&self) -> Option<&String> {
        self.index.metadata().as_ref()?.get(KEY)
    }

    /// Whether Surefoot wrote it.
    pub fn is_ours(&self) -> bool {
        self.header().is_some()
    }

    /// Checks kind, version and checksum, and returns the details that were stored.
    pub fn details<T: DeserializeOwned>(&self, format: Format) -> Result<T, ArchiveError> {
        let header = self.header().ok_or(ArchiveError::OtherKind(format.kind))?;
        let header: Header = serde_json::from_str(header).map_err(damaged)?;
        if header.kind != format.kind {
            return Err(ArchiveError::OtherKind(format.kind));
        }
        if header.format_version > format.version {
            return Err(ArchiveError::Newer(header.format_version));
        }
        let names = self.names();
        let digests = names.iter().filter_map(|name| Some((name.as_str(), xxh3_64(self.raw(name)?.2))));
        if checksum(&header.details, digests) != header.checksum {
            return Err(damaged("its checksum does not match"));
        }
        serde_json::from_value(header.details).map_err(damaged)
    }

    /// The names of all tensors.
    pub fn names(&self) -> Vec<String> {
        self.index.offset_keys()
    }

    /// A tensor's type, shape and little-endian bytes.
    pub fn raw(&self, name: &str) -> Option<(Dtype, &[usize], &[u8])> {
        let info = self.index.info(name)?;
        Some((info.dtype, &info.shape, &self.bytes[self.start..][info.data_offsets.0..info.data_offsets.1]))
    }

    /// The f32 tensor `name`, which must have this `shape`, flattened.
    pub fn tensor(&self, name: &str, shape: &[usize], device: &Device) -> Result<Tensor<1>, ArchiveError> {
        match self.raw(name) {
            Some((Dtype::F32, stored, bytes)) if stored == shape => {
                let values: Vec<f32> = bytes.as_chunks().0.iter().map(|value| f32::from_le_bytes(*value)).collect();
                let count = values.len();
                Ok(Tensor::from_data(TensorData::new(values, [count]), device))
            }
            _ => Err(ArchiveError::Missing { name: name.to_owned(), shape: shape.to_vec() }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT: Format = Format { kind: "tests", version: 1 };

    fn sample(path: &Path, format: Format) {
        let values = Tensor::from_floats([1.0, 2.0, 3.0, 4.0], &Device::flex());
        write(
            std::fs::File::create(path).unwrap(),
            format,
            &(7, 0.1f32),
            &[Entry { name: "a".into(), shape: vec![2, 2], values }],
        )
        .unwrap();
    }

    fn read(path: &Path) -> Result<((u32, f32), Vec<f32>), ArchiveError> {
        let archive = Archive::open(path)?;
        Ok((
            archive.details(FORMAT)?,
            archive.tensor("a", &[2, 2], &Device::flex())?.into_data().try_into_vec().unwrap(),
        ))
    }

    #[test]
    fn no_cut_or_flipped_byte_gives_other_values() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        sample(&path, FORMAT);
        let (whole, expected) = (std::fs::read(&path).unwrap(), ((7, 0.1), vec![1.0, 2.0, 3.0, 4.0]));
        assert_eq!(read(&path).unwrap(), expected);
        for place in 0..whole.len() {
            std::fs::write(&path, &whole[..place]).unwrap();
            assert!(read(&path).is_err(), "cut at {place}");
            let mut flipped = whole.clone();
            flipped[place] ^= 1;
            std::fs::write(&path, flipped).unwrap();
            assert!(read(&path).ok().is_none_or(|read| read == expected), "flipped at {place}");
        }
    }

    #[test]
    fn a_newer_format_is_told_from_damage() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        sample(&path, Format { version: 2, ..FORMAT });
        assert!(matches!(read(&path), Err(ArchiveError::Newer(2))));
    }
}
