//! The Point Cloud Library's files.

use std::collections::HashMap;
use std::path::Path;

use super::rows::Header;
use super::table::{Record, Scalar};
use super::{Field, Table, damaged, lzf};
use crate::error::DataError;
use crate::files::text::excerpt;

/// The words after each keyword.
type Entries<'a> = HashMap<String, Vec<&'a str>>;

pub(super) fn read(path: &Path, bytes: Vec<u8>) -> Result<Table, DataError> {
    let header = Header::new(path, &bytes, "DATA")?;
    let entry = |(_, words): (u32, Vec<_>)| Some((str::to_uppercase(words.first().copied()?), words[1..].to_vec()));
    let entries: Entries = header.lines().filter_map(entry).collect();
    let record = record(&entries).map_err(|problem| damaged(path, problem))?;
    let first = |key: &str| entries.get(key)?.first().copied();
    let count = |key| first(key)?.parse::<usize>().ok();
    let rows = count("POINTS").or_else(|| count("WIDTH")?.checked_mul(count("HEIGHT")?));
    let rows = rows.ok_or_else(|| damaged(path, "its header has no number of POINTS"))?;
    Table::check_rows(path, rows)?;
    match first("DATA").unwrap_or_default().to_ascii_lowercase().as_str() {
        "ascii" => header.parse_body(path, &bytes, 0, rows, record),
        "binary" => Table::new(path, rows, record.interleaved(header.end), bytes),
        "binary_compressed" => {
            let unpacked = unpack(&bytes[header.end..], rows * record.size)
                .ok_or_else(|| damaged(path, format!("its compressed data does not unpack to {rows} points")))?;
            Table::new(path, rows, one_after_another(record, rows), unpacked)
        }
        other => Err(damaged(path, format!("DATA is \"{}\", not ascii, binary or binary_compressed", excerpt(other)))),
    }
}

fn record(entries: &Entries) -> Result<Record, String> {
    let names = entries.get("FIELDS").ok_or("its header has no FIELDS")?;
    let each = |key: &str| {
        let words = entries.get(key).filter(|words| words.len() == names.len());
        words.ok_or_else(|| format!("its header has no {key} for each of its {} FIELDS", names.len()))
    };
    let (sizes, kinds) = (each("SIZE")?, each("TYPE")?);
    let counts = entries.contains_key("COUNT").then(|| each("COUNT")).transpose()?;
    let mut record = Record::default();
    for (place, name) in names.iter().enumerate() {
        let scalar = sizes[place].parse().ok().and_then(|size| Scalar::coded(kinds[place], size));
        let count = counts.map_or(Some(1), |counts| counts[place].parse().ok());
        let (scalar, count) = scalar
            .zip(count)
            .ok_or_else(|| format!("the field \"{}\" has no valid TYPE, SIZE and COUNT", excerpt(name)))?;
        record.push(name, scalar, count)?;
    }
    Ok(record)
}

fn unpack(body: &[u8], size: usize) -> Option<Vec<u8>> {
    if size == 0 {
        return Some(Vec::new());
    }
    let (packed_size, body) = body.split_first_chunk()?;
    let (stated_size, body) = body.split_first_chunk()?;
    let packed = body.get(..u32::from_le_bytes(*packed_size) as usize)?;
    (u32::from_le_bytes(*stated_size) as usize == size).then(|| lzf::unpack(packed, size))?
}

/// Unpacked data has a whole field after another, with the values of an array side by side.
fn one_after_another(record: Record, rows: usize) -> Vec<Field> {
    let mut array = 0..0;
    let place = |field: Field| {
        if !array.contains(&field.start) {
            array = field.start..field.start + field.stride;
        }
        Field { start: array.start * rows + field.start - array.start, ..field }
    };
    record.fields.into_iter().map(place).collect()
}
