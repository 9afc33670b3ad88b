//! Files as text: UTF-8, or what a byte-order mark says.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::{CoderResult, Decoder, Encoding, UTF_8};
use serde::de::DeserializeOwned;

use crate::error::{DataError, Origin};

/// For the labels of one image, a list of classes or a description.
pub const MAX_LABEL_BYTES: u64 = 16 << 20;
/// For a list of images.
pub const MAX_LIST_BYTES: u64 = 2 << 30;
const BUFFER_BYTES: usize = 64 << 10;
const EXCERPT_CHARS: usize = 60;

fn open(path: &Path, max_bytes: u64) -> Result<File, DataError> {
    // Asked before opening, because opening a pipe waits for a writer.
    let metadata = path.metadata().map_err(|cause| DataError::unreadable(path, cause))?;
    if !metadata.is_file() {
        return Err(DataError::NotAFile(path.into()));
    }
    if metadata.len() > max_bytes {
        return Err(DataError::too_large(path, format!("{} MiB", max_bytes >> 20)));
    }
    File::open(path).map_err(|cause| DataError::unreadable(path, cause))
}

fn drain(path: &Path, mut source: impl Read) -> Result<Vec<u8>, DataError> {
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes).map_err(|cause| DataError::unreadable(path, cause))?;
    Ok(bytes)
}

fn decode(path: &Path, source: impl Read, encoding: &'static Encoding) -> Result<String, DataError> {
    Ok(encoding.decode(&drain(path, source)?).0.into_owned())
}

/// The whole file, undecoded. It may be a pipe, so the caller needs a deadline.
pub fn bytes(path: &Path, max_bytes: u64) -> Result<Vec<u8>, DataError> {
    let too_large = || DataError::too_large(path, format!("{} MiB", max_bytes >> 20));
    if path.metadata().is_ok_and(|file| file.len() > max_bytes) {
        return Err(too_large());
    }
    let file = File::open(path).map_err(|cause| DataError::unreadable(path, cause))?;
    Some(drain(path, file.take(max_bytes.saturating_add(1)))?)
        .filter(|bytes| bytes.len() as u64 <= max_bytes)
        .ok_or_else(too_large)
}

/// The whole text. Bytes that do not decode become U+FFFD, which matters only in a [`name`].
pub fn read(path: &Path, max_bytes: u64) -> Result<String, DataError> {
    read_as(path, max_bytes, UTF_8)
}

/// As [`read`], for a file that states its encoding.
pub fn read_as(path: &Path, max_bytes: u64, encoding: &'static Encoding) -> Result<String, DataError> {
    decode(path, open(path, max_bytes)?, encoding)
}

/// The start of the text, to tell what a file is; empty if it cannot be read.
pub fn head(path: &Path) -> String {
    open(path, u64::MAX).and_then(|file| decode(path, file.take(BUFFER_BYTES as u64), UTF_8)).unwrap_or_default()
}

/// The text as a stream of UTF-8, for files too large to hold.
pub fn stream(path: &Path, max_bytes: u64) -> Result<BufReader<impl Read + use<>>, DataError> {
    let source = BufReader::with_capacity(BUFFER_BYTES, open(path, max_bytes)?);
    Ok(BufReader::with_capacity(BUFFER_BYTES, Decoding { source, decoder: Some(UTF_8.new_decoder()) }))
}

/// The content of a json file.
pub fn json<T: DeserializeOwned>(path: &Path) -> Result<T, DataError> {
    serde_json::from_reader(stream(path, MAX_LIST_BYTES)?)
        .map_err(|error| DataError::damaged(Origin::whole(path), error.to_string()))
}

struct Decoding {
    source: BufReader<File>,
    /// `None` after the end, when a decoder must not be used again.
    decoder: Option<Decoder>,
}

impl Read for Decoding {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let input = self.source.fill_buf()?;
            let at_end = input.is_empty();
            let (result, consumed, written, _) = decoder.decode_to_utf8(input, output, at_end);
            self.source.consume(consumed);
            if at_end && result == CoderResult::InputEmpty {
                self.decoder = None;
            }
            if written > 0 || result == CoderResult::OutputFull {
                return Ok(written);
            }
        }
        Ok(0)
    }
}

/// The lines that are not blank, trimmed, with their numbers from 1.
pub fn rows(text: &str) -> impl Iterator<Item = (u32, &str)> {
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    // Joining files leaves byte-order marks inside the text, and `copy` on Windows ends it with Ctrl-Z.
    let is_padding = |c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{1a}');
    (1..=u32::MAX)
        .zip(text.split(line_end).map(move |row| row.trim_matches(is_padding)))
        .filter(|(_, row)| !row.is_empty())
}

/// The [`rows`] of a list of files, [`unquoted`] and without comments.
pub fn entries(text: &str) -> impl Iterator<Item = (u32, &str)> {
    rows(text).map(|(line, row)| (line, unquoted(row))).filter(|(_, row)| !row.is_empty() && !row.starts_with('#'))
}

/// An entry of a list, without the quotes and empty cells that a spreadsheet puts around it.
pub fn unquoted(entry: &str) -> &str {
    entry.trim_matches(|c: char| c.is_whitespace() || matches!(c, '"' | ',' | ';'))
}

/// The trimmed name of a class or file. One that did not decode is refused, as it may have merged with another.
pub fn name(name: &str, origin: impl FnOnce() -> Origin) -> Result<&str, DataError> {
    if name.contains([char::REPLACEMENT_CHARACTER, '\0']) {
        return Err(DataError::NotUnicode { origin: origin(), name: excerpt(name) });
    }
    Ok(name.trim())
}

/// As much of a user's text as suits a message.
pub fn excerpt(text: &str) -> String {
    let shown = text.chars().take(EXCERPT_CHARS).map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c });
    shown.chain(text.chars().nth(EXCERPT_CHARS).map(|_| '…')).collect()
}
