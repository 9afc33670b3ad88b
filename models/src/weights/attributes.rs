//! Copies a PyTorch checkpoint without the attributes of its class instances.
//!
//! The trackers' checkpoints keep tensors in their statistics objects, which the reader refuses to pass over. A pickle
//! gives an object its attributes with the opcode BUILD, and POP in its place drops them instead. Nothing is executed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use tempfile::NamedTempFile;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

/// The older container has three small pickles, and then the one with the content.
const LEGACY_PICKLES: usize = 4;
/// Far more than the statistics of any run.
const MAX_PICKLE_BYTES: u64 = 1 << 30;

fn copy_exactly(count: u64, source: &mut impl Read, copy: &mut Vec<u8>) -> io::Result<()> {
    match source.take(count).read_to_end(copy)? as u64 == count {
        true => Ok(()),
        false => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

/// The next pickle of `source`, with each BUILD made a POP.
fn stripped(source: impl BufRead) -> io::Result<Vec<u8>> {
    let (source, mut copy) = (&mut source.take(MAX_PICKLE_BYTES), Vec::new());
    loop {
        copy_exactly(1, source, &mut copy)?;
        let at = copy.len() - 1;
        // The bytes of the opcode's argument, whether they count further bytes, and its lines of text.
        let (bytes, is_length, lines) = match copy[at] {
            b'.' => return Ok(copy),
            b'b' => {
                copy[at] = b'0';
                continue;
            }
            b'K' | b'h' | b'q' | 0x80 | 0x82 => (1, false, 0),
            b'M' | 0x83 => (2, false, 0),
            b'J' | b'j' | b'r' | 0x84 => (4, false, 0),
            b'G' | 0x95 => (8, false, 0),
            b'U' | b'C' | 0x8a | 0x8c => (1, true, 0),
            b'T' | b'X' | b'B' | 0x8b => (4, true, 0),
            0x8d | 0x8e | 0x96 => (8, true, 0),
            b'I' | b'L' | b'S' | b'V' | b'F' | b'P' | b'g' | b'p' => (0, false, 1),
            b'c' | b'i' => (0, false, 2),
            _ => continue,
        };
        copy_exactly(bytes, source, &mut copy)?;
        if is_length {
            let length = copy[at + 1..].iter().rev().fold(0, |length, byte| length << 8 | u64::from(*byte));
            copy_exactly(length, source, &mut copy)?;
        }
        (0..lines).try_for_each(|_| source.read_until(b'\n', &mut copy).map(drop))?;
    }
}

/// A temporary copy of the checkpoint at `path`, in the container that it has.
pub fn without_attributes(path: &Path, is_zip: bool) -> io::Result<NamedTempFile> {
    let (mut source, mut copy) = (BufReader::new(File::open(path)?), NamedTempFile::new()?);
    if !is_zip {
        (0..LEGACY_PICKLES).try_for_each(|_| copy.write_all(&stripped(&mut source)?))?;
        return io::copy(&mut source, &mut copy).map(|_| copy);
    }
    let (mut archive, mut writer) = (ZipArchive::new(source)?, ZipWriter::new(copy));
    for index in 0..archive.len() {
        let entry = archive.by_index(index)?;
        let name = entry.name()?.into_owned();
        if name.ends_with("data.pkl") {
            writer.start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored))?;
            writer.write_all(&stripped(BufReader::new(entry))?)?;
        } else {
            drop(entry);
            writer.raw_copy_file(archive.by_index_raw(index)?)?;
        }
    }
    Ok(writer.finish()?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_b_in_an_argument_is_no_opcode() {
        assert_eq!(
            stripped(&b"\x80\x02cb\nb\nKbX\x02\0\0\0b.b.rest"[..]).unwrap(),
            b"\x80\x02cb\nb\nKbX\x02\0\0\0b.0."
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_bytes_are_refused_or_change_only_in_builds(bytes in prop::collection::vec(any::<u8>(), 0..300)) {
            let copy = stripped(&bytes[..]).unwrap_or_default();
            prop_assert!(bytes.iter().zip(copy).all(|(old, new)| *old == new || [*old, new] == *b"b0"));
        }
    }
}
