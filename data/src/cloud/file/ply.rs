//! The vertices of a PLY file.

use std::path::Path;

use super::rows::Header;
use super::table::{Record, Scalar};
use super::{Table, damaged};
use crate::error::{DataError, Origin};
use crate::files::text::excerpt;

struct Element<'a> {
    name: &'a str,
    count: usize,
    properties: Vec<Property<'a>>,
}

struct Property<'a> {
    name: &'a str,
    scalar: Scalar,
    /// The type of its length, if it is a list.
    length: Option<Scalar>,
}

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Ascii,
    LittleEndian,
    BigEndian,
}

pub(super) fn read(path: &Path, bytes: Vec<u8>) -> Result<Table, DataError> {
    let header = Header::new(path, &bytes, "end_header")?;
    let (mut encoding, mut elements) = (None, Vec::new());
    for (place, words) in header.lines() {
        declare(&words, &mut encoding, &mut elements).ok_or_else(|| {
            DataError::damaged(Origin::line(path, place), format!("\"{}\" is not valid PLY", excerpt(&words.join(" "))))
        })?;
    }
    let encoding = encoding.ok_or_else(|| damaged(path, "its header has no `format`"))?;
    let place = elements.iter().position(|element| element.name.eq_ignore_ascii_case("vertex"));
    let place = place.ok_or_else(|| damaged(path, "its header has no `element vertex`"))?;
    let (earlier, vertices, big_endian) = (&elements[..place], &elements[place], encoding == Encoding::BigEndian);
    let mut record = Record::default();
    for property in &vertices.properties {
        if property.length.is_some() {
            let problem = format!("its vertices have the list \"{}\"; export them without it", excerpt(property.name));
            return Err(DataError::unusable_cloud(path, problem));
        }
        let fields = record.push(property.name, property.scalar, 1).map_err(|problem| damaged(path, problem))?;
        fields[0].big_endian = big_endian;
    }
    if encoding == Encoding::Ascii {
        let lines = earlier.iter().map(|element| element.count).fold(0, usize::saturating_add);
        return header.parse_body(path, &bytes, lines, vertices.count, record);
    }
    let start = earlier.iter().try_fold(header.end, |start, element| element.end(&bytes, start, big_endian));
    let start = start.ok_or_else(|| damaged(path, "it ends before its vertices"))?;
    Table::new(path, vertices.count, record.interleaved(start), bytes)
}

fn declare<'a>(words: &[&'a str], encoding: &mut Option<Encoding>, elements: &mut Vec<Element<'a>>) -> Option<()> {
    match *words {
        ["format", "ascii", ..] => *encoding = Some(Encoding::Ascii),
        ["format", "binary_little_endian", ..] => *encoding = Some(Encoding::LittleEndian),
        ["format", "binary_big_endian", ..] => *encoding = Some(Encoding::BigEndian),
        ["element", name, count] => elements.push(Element { name, count: count.parse().ok()?, properties: Vec::new() }),
        ["property", "list", length, kind, name] => {
            let property = Property { name, scalar: scalar(kind)?, length: Some(scalar(length)?) };
            elements.last_mut()?.properties.push(property);
        }
        ["property", kind, name, ..] => {
            elements.last_mut()?.properties.push(Property { name, scalar: scalar(kind)?, length: None });
        }
        ["format" | "element" | "property", ..] => return None,
        _ => {}
    }
    Some(())
}

fn scalar(name: &str) -> Option<Scalar> {
    Some(match name {
        "char" | "int8" => Scalar::Signed(1),
        "uchar" | "uint8" => Scalar::Unsigned(1),
        "short" | "int16" => Scalar::Signed(2),
        "ushort" | "uint16" => Scalar::Unsigned(2),
        "int" | "int32" => Scalar::Signed(4),
        "uint" | "uint32" => Scalar::Unsigned(4),
        "int64" => Scalar::Signed(8),
        "uint64" => Scalar::Unsigned(8),
        "half" | "float16" => Scalar::F16,
        "float" | "float32" => Scalar::F32,
        "double" | "float64" => Scalar::F64,
        _ => return None,
    })
}

impl Element<'_> {
    /// Where its binary items end, if that is within `bytes`.
    fn end(&self, bytes: &[u8], mut at: usize, big_endian: bool) -> Option<usize> {
        let count = if self.properties.is_empty() { 0 } else { self.count };
        for property in (0..count).flat_map(|_| &self.properties) {
            let mut values = 1;
            if let Some(length) = property.length {
                values = length.bits(bytes.get(at..at + length.size())?, big_endian) as usize;
                at += length.size();
            }
            at = at.checked_add(values.checked_mul(property.scalar.size())?).filter(|at| *at <= bytes.len())?;
        }
        Some(at)
    }
}
