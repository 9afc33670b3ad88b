//! Cuts a Python pickle into its instructions. Nothing is executed.

use std::io::{self, BufRead, Read};

/// An opcode and its argument, as they lie in the file.
pub struct Instruction {
    pub bytes: Vec<u8>,
    /// Where the argument starts, after any length.
    start: usize,
}

impl Instruction {
    pub const STOP: u8 = b'.';
    pub const BUILD: u8 = b'b';

    pub fn read(source: &mut impl BufRead) -> io::Result<Self> {
        let mut bytes = Vec::new();
        copy_exactly(1, source, &mut bytes)?;
        // The bytes of the argument, whether they count further bytes, and its lines of text.
        let (count, is_length, lines) = match bytes[0] {
            b'K' | b'h' | b'q' | 0x80 | 0x82 => (1, false, 0),
            b'M' | 0x83 => (2, false, 0),
            b'J' | b'j' | b'r' | 0x84 => (4, false, 0),
            b'G' | 0x95 => (8, false, 0),
            b'U' | b'C' | 0x8a | 0x8c => (1, true, 0),
            b'T' | b'X' | b'B' | 0x8b => (4, true, 0),
            0x8d | 0x8e | 0x96 => (8, true, 0),
            b'I' | b'L' | b'S' | b'V' | b'F' | b'P' | b'g' | b'p' => (0, false, 1),
            b'c' | b'i' => (0, false, 2),
            _ => (0, false, 0),
        };
        copy_exactly(count, source, &mut bytes)?;
        let start = if is_length { bytes.len() } else { 1 };
        if is_length {
            copy_exactly(number(&bytes[1..]), source, &mut bytes)?;
        }
        (0..lines).try_for_each(|_| source.read_until(b'\n', &mut bytes).map(drop))?;
        Ok(Self { bytes, start })
    }

    pub fn opcode(&self) -> u8 {
        self.bytes[0]
    }

    pub fn argument(&self) -> &[u8] {
        &self.bytes[self.start..]
    }
}

/// Little-endian, without a sign.
pub fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

fn copy_exactly(count: u64, source: &mut impl Read, copy: &mut Vec<u8>) -> io::Result<()> {
    match source.take(count).read_to_end(copy)? as u64 == count {
        true => Ok(()),
        false => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}
