//! NumPy's arrays: a matrix with a row for each point, or a list of records.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::table::{MAX_FIELDS, Record, Scalar};
use super::{Table, damaged, names};
use crate::error::DataError;
use crate::files::text::excerpt;

#[derive(Deserialize)]
struct Header {
    descr: Value,
    fortran_order: bool,
    shape: Vec<usize>,
}

pub(super) fn read(path: &Path, bytes: Vec<u8>) -> Result<Table, DataError> {
    let (header, start) = header(&bytes).ok_or_else(|| damaged(path, "it does not start like an npy file"))?;
    let unusable = |problem: String| {
        let remedy = "save an array of numbers with a row for each point, of x, y, z and any further columns";
        DataError::unusable_cloud(path, format!("{problem}; {remedy}"))
    };
    let mut record = Record::default();
    match (&header.descr, &header.shape[..]) {
        (Value::String(kind), &[rows, width @ 3..=MAX_FIELDS]) => {
            Table::check_rows(path, rows)?;
            names::by_place(width).iter().try_for_each(|name| push(&mut record, name, kind, 1)).map_err(unusable)?;
            if record.fields.is_empty() {
                return Err(unusable(format!("holds values of the type {}", excerpt(kind))));
            }
            if header.fortran_order {
                record.fields.iter_mut().for_each(|field| field.start = start + field.start * rows);
                return Table::new(path, rows, record.fields, bytes);
            }
            Table::new(path, rows, record.interleaved(start), bytes)
        }
        (Value::Array(members), &[rows] | &[rows, 1]) => {
            members.iter().try_for_each(|member| push_member(&mut record, member)).map_err(unusable)?;
            Table::new(path, rows, record.interleaved(start), bytes)
        }
        (_, shape) => Err(unusable(format!("holds an array of the shape {}", excerpt(&format!("{shape:?}"))))),
    }
}

/// The header, and where the values start.
fn header(bytes: &[u8]) -> Option<(Header, usize)> {
    let (length, start) = match *bytes.strip_prefix(b"\x93NUMPY")? {
        [1, _, a, b, ..] => (u16::from_le_bytes([a, b]).into(), 10),
        [2 | 3, _, a, b, c, d, ..] => (u32::from_le_bytes([a, b, c, d]) as usize, 12),
        _ => return None,
    };
    let literal = String::from_utf8_lossy(bytes.get(start..start + length)?);
    Some((serde_json::from_str(&as_json(&literal)).ok()?, start + length))
}

/// The Python literal of a header as JSON.
fn as_json(literal: &str) -> String {
    let mut json = String::new();
    let mut is_quoted = false;
    for c in literal.chars() {
        match c {
            '\'' | '"' => {
                is_quoted = !is_quoted;
                json.push('"');
            }
            _ if is_quoted => json.push(c),
            '(' => json.push('['),
            ')' | ']' | '}' => {
                json.truncate(json.trim_end_matches([',', ' ']).len());
                json.push(if c == ')' { ']' } else { c });
            }
            // Python 2 marks its long integers.
            'L' => {}
            _ => json.push(c.to_ascii_lowercase()),
        }
    }
    json
}

fn push_member(record: &mut Record, member: &Value) -> Result<(), String> {
    let product =
        |shape: &[Value]| shape.iter().try_fold(1, |all: usize, side| all.checked_mul(side.as_u64()? as usize));
    let parts = match member.as_array().map(Vec::as_slice) {
        Some([Value::String(name), Value::String(kind)]) => Some((name, kind, 1)),
        Some([Value::String(name), Value::String(kind), Value::Array(shape)]) => {
            product(shape).map(|count| (name, kind, count))
        }
        _ => None,
    };
    let (name, kind, count) = parts.ok_or_else(|| format!("has the nested field {}", excerpt(&member.to_string())))?;
    push(record, name, kind, count)
}

/// Adds a field of a type such as `<f4`. Texts, dates and padding only take up room.
fn push(record: &mut Record, name: &str, kind: &str, count: usize) -> Result<(), String> {
    let unknown = || format!("holds values of the type {}", excerpt(kind));
    let (letter, size) = kind.trim_start_matches(['<', '>', '|', '=']).split_at_checked(1).ok_or_else(unknown)?;
    let size: usize = size.split('[').next().and_then(|size| size.parse().ok()).ok_or_else(unknown)?;
    match letter {
        "S" | "V" | "M" | "m" => record.skip(size.saturating_mul(count)),
        "U" => record.skip(size.saturating_mul(count).saturating_mul(4)),
        _ => {
            let scalar = Scalar::coded(if letter == "b" { "u" } else { letter }, size).ok_or_else(unknown)?;
            record.push(name, scalar, count)?.iter_mut().for_each(|field| field.big_endian = kind.starts_with('>'));
        }
    }
    Ok(())
}
