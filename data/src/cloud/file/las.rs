//! LAS 1.0 to 1.4, with the attributes in its extra bytes.

use std::path::Path;

use super::table::{MAX_FIELDS, Scalar};
use super::{Field, Table, damaged};
use crate::error::DataError;

const U8: Scalar = Scalar::Unsigned(1);
const U16: Scalar = Scalar::Unsigned(2);
const U32: Scalar = Scalar::Unsigned(4);
const U64: Scalar = Scalar::Unsigned(8);
/// The size of each format's points, and where they have their colour.
const POINT_FORMATS: [(usize, Option<usize>); 11] = [
    (20, None),
    (28, None),
    (26, Some(20)),
    (34, Some(28)),
    (57, None),
    (63, Some(28)),
    (30, None),
    (36, Some(30)),
    (38, Some(30)),
    (59, None),
    (67, Some(30)),
];
/// The types of extra attributes, from 1. Those from 11 and from 21 are pairs and triples of them.
const EXTRA_TYPES: [Scalar; 10] = [
    U8,
    Scalar::Signed(1),
    U16,
    Scalar::Signed(2),
    U32,
    Scalar::Signed(4),
    U64,
    Scalar::Signed(8),
    Scalar::F32,
    Scalar::F64,
];
const RECORD_HEADER_BYTES: usize = 54;
const DESCRIPTION_BYTES: usize = 192;
const FORMAT_AT: usize = 104;
const COMPRESSED: u8 = 0xc0;

pub(super) fn read(path: &Path, bytes: Vec<u8>) -> Result<Table, DataError> {
    if !bytes.starts_with(b"LASF") {
        return Err(damaged(path, "it does not start like a LAS file"));
    }
    if bytes.get(FORMAT_AT).is_some_and(|format| format & COMPRESSED != 0) {
        let problem = "is compressed (LAZ); unpack it first, as with `laszip -i in.laz -o out.las` or `pdal translate in.laz out.las`";
        return Err(DataError::unusable_cloud(path, problem));
    }
    let (rows, fields) = layout(&bytes).ok_or_else(|| damaged(path, "its LAS header is cut short or not valid"))?;
    Table::new(path, rows, fields, bytes)
}

fn number(bytes: &[u8], at: usize, scalar: Scalar) -> Option<f64> {
    Some(scalar.value(scalar.bits(bytes.get(at..at + scalar.size())?, false)))
}

fn layout(bytes: &[u8]) -> Option<(usize, Vec<Field>)> {
    let whole = |at, scalar| Some(number(bytes, at, scalar)? as usize);
    let (start, format, stride) = (whole(96, U32)?, whole(FORMAT_AT, U8)?, whole(105, U16)?);
    let &(size, colour) = POINT_FORMATS.get(format).filter(|(size, _)| *size <= stride)?;
    let rows = match (whole(25, U8)?, whole(107, U32)?) {
        (4.., short_count) => short_count.max(whole(247, U64)?),
        (_, count) => count,
    };
    let field = |name: &str, scalar, at: usize| Field::new(name, scalar, start + at, stride);
    let mut fields = Vec::new();
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
        let [scale, offset] =
            [131, 155].map(|at| number(bytes, at + 8 * axis, Scalar::F64).filter(|value| value.is_finite()));
        fields.push(Field { scale: scale?, offset: offset?, ..field(name, Scalar::Signed(4), 4 * axis) });
    }
    // The older formats keep three flags in the byte of the class.
    let (class_at, mask, source_at) = if format < 6 { (15, 0x1f, 18) } else { (16, 0xff, 20) };
    fields.extend([
        field("intensity", U16, 12),
        Field { mask, ..field("classification", U8, class_at) },
        field("user_data", U8, 17),
        field("point_source_id", U16, source_at),
    ]);
    if let Some(at) = colour {
        fields.extend([field("red", U16, at), field("green", U16, at + 2), field("blue", U16, at + 4)]);
    }
    let mut at = size;
    for description in extra_descriptions(bytes)?.chunks_exact(DESCRIPTION_BYTES).take(MAX_FIELDS) {
        let (kind, options) = (usize::from(description[2]), description[3]);
        let Some(kind) = kind.checked_sub(1) else {
            at += usize::from(options);
            continue;
        };
        let scalar = EXTRA_TYPES[kind % 10];
        let option = |bit: u8, at, scalar| number(description, at, scalar).filter(|_| options & (1 << bit) != 0);
        let widened = match scalar {
            Scalar::Unsigned(_) => U64,
            Scalar::Signed(_) => Scalar::Signed(8),
            _ => Scalar::F64,
        };
        let name = String::from_utf8_lossy(description[4..36].split(|&byte| byte == 0).next()?);
        fields.push(Field {
            absent: option(0, 40, widened),
            scale: option(3, 112, Scalar::F64).unwrap_or(1.0),
            offset: option(4, 136, Scalar::F64).unwrap_or(0.0),
            ..field(&name, scalar, at)
        });
        at += scalar.size() * (kind / 10 + 1);
    }
    // Some programs drop the extra bytes and keep their description.
    fields.retain(|field| field.start + field.scalar.size() <= start + stride);
    Some((rows, fields))
}

/// The content of the variable-length record that describes the extra bytes; empty without one.
fn extra_descriptions(bytes: &[u8]) -> Option<&[u8]> {
    let mut rest = bytes.get(number(bytes, 94, U16)? as usize..)?;
    for _ in 0..number(bytes, 100, U32)? as usize {
        let header = rest.split_off(..RECORD_HEADER_BYTES)?;
        let content = rest.split_off(..number(header, 20, U16)? as usize)?;
        if header[2..].starts_with(b"LASF_Spec") && number(header, 18, U16)? == 4.0 {
            return Some(content);
        }
    }
    Some(&[])
}
