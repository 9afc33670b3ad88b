//! Copies a PyTorch checkpoint without the attributes of its class instances.
//!
//! The trackers' checkpoints keep tensors in their statistics objects, which the reader refuses to pass over. A pickle
//! gives an object its attributes with the opcode BUILD, and POP in its place drops them instead. Nothing is executed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use tempfile::NamedTempFile;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::pickle::Instruction;

/// The older container has three small pickles, and then the one with the content.
const LEGACY_PICKLES: usize = 4;
/// Far more than the statistics of any run.
const MAX_PICKLE_BYTES: u64 = 1 << 30;

/// The next pickle of `source`, with each BUILD made a POP.
fn stripped(source: impl BufRead) -> io::Result<Vec<u8>> {
    let (source, mut copy) = (&mut source.take(MAX_PICKLE_BYTES), Vec::new());
    loop {
        let instruction = Instruction::read(source)?;
        copy.extend_from_slice(if instruction.opcode() == Instruction::BUILD { b"0" } else { &instruction.bytes });
        if instruction.opcode() == Instruction::STOP {
            return Ok(copy);
        }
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
