//! Looking at files, and damaging them.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};

use safetensors::SafeTensors;
use serde_json::Value;

pub fn json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap_or_else(|cause| panic!("{}: {cause}", path.display()))).unwrap()
}

pub fn name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

/// Every file under `folder`, in order. A folder that does not exist has none.
pub fn list(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries.flat_map(|path| if path.is_dir() { list(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

fn digest(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

/// The content of each file under `folder`, to show that nothing there changes.
pub fn digests(folder: &Path) -> BTreeMap<PathBuf, u64> {
    let files = list(folder);
    assert!(!files.is_empty(), "{} has no files", folder.display());
    files.into_iter().map(|path| (path.clone(), digest(&fs::read(path).unwrap()))).collect()
}

/// What `read` makes of the bytes of each tensor in a safetensors file.
pub fn tensors<T>(path: &Path, read: impl Fn(&[u8]) -> T) -> BTreeMap<String, T> {
    let bytes = fs::read(path).unwrap();
    let file = SafeTensors::deserialize(&bytes).unwrap();
    assert!(!file.is_empty(), "{} has no tensors", path.display());
    file.iter().map(|(name, tensor)| (name.to_owned(), read(tensor.data()))).collect()
}

pub fn tensor_digests(path: &Path) -> BTreeMap<String, u64> {
    tensors(path, digest)
}

pub fn cut_in_half(path: &Path) {
    let file = fs::File::options().write(true).open(path).unwrap();
    file.set_len(file.metadata().unwrap().len() / 2).unwrap();
}

/// Damage that only a checksum can find.
pub fn flip_a_bit(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(path, bytes).unwrap();
}

/// Puts a pipe at `path` that nobody holds the other end of, so that opening it never returns.
#[cfg(unix)]
pub fn make_fifo(path: &Path) {
    if path.exists() {
        fs::remove_file(path).unwrap();
    }
    assert!(std::process::Command::new("mkfifo").arg(path).status().unwrap().success());
}
