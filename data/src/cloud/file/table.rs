//! Columns of numbers in a block of bytes, wherever a format puts them.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::damaged;
use super::points::FAR;
use crate::error::DataError;

const MAX_POINTS: usize = 200_000_000;
pub(super) const MAX_FIELDS: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Scalar {
    /// With its size in bytes: 1, 2, 4 or 8.
    Unsigned(u8),
    Signed(u8),
    F16,
    F32,
    F64,
}

impl Scalar {
    /// From the letter and size by which PCD and NumPy name a type.
    pub fn coded(kind: &str, size: usize) -> Option<Self> {
        match (kind, size) {
            ("u" | "U", 1 | 2 | 4 | 8) => Some(Self::Unsigned(size as u8)),
            ("i" | "I", 1 | 2 | 4 | 8) => Some(Self::Signed(size as u8)),
            ("f" | "F", 2) => Some(Self::F16),
            ("f" | "F", 4) => Some(Self::F32),
            ("f" | "F", 8) => Some(Self::F64),
            _ => None,
        }
    }

    pub fn size(self) -> usize {
        match self {
            Self::Unsigned(size) | Self::Signed(size) => size.into(),
            Self::F16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// The bits of the value that `bytes` starts with.
    #[inline]
    pub fn bits(self, bytes: &[u8], big_endian: bool) -> u64 {
        let bits = match (self.size(), bytes) {
            (1, &[a, ..]) => a.into(),
            (2, &[a, b, ..]) => u16::from_le_bytes([a, b]).into(),
            (4, &[a, b, c, d, ..]) => u32::from_le_bytes([a, b, c, d]).into(),
            _ => bytes.first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes)),
        };
        if big_endian { bits.swap_bytes() >> (64 - 8 * self.size()) } else { bits }
    }

    #[inline]
    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::Unsigned(_) => bits as f64,
            Self::Signed(size) => ((bits << (64 - 8 * size)) as i64 >> (64 - 8 * size)) as f64,
            Self::F16 => half::f16::from_bits(bits as u16).to_f64(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
        }
    }

    /// The smallest type that loses nothing that a cloud would keep. Whole numbers stay floats if they were declared so,
    /// or may be colours from 0 to 1.
    fn holding(values: &[f64], declared: Option<Self>) -> Self {
        let largest = values.iter().filter(|value| value.is_finite()).fold(0.0, |most, value| value.abs().max(most));
        let may_be_whole = declared.map_or(largest > 1.0, |declared| !declared.is_float());
        if may_be_whole && values.iter().all(|&value| f64::from(value as u32) == value) {
            Self::Unsigned(if largest < 256.0 { 1 } else { 4 })
        } else if largest < FAR {
            Self::F32
        } else {
            Self::F64
        }
    }
}

/// Where a column's values lie, and what they stand for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Field {
    pub name: String,
    pub(super) scalar: Scalar,
    pub(super) big_endian: bool,
    pub(super) start: usize,
    pub(super) stride: usize,
    /// The bits that belong to the value.
    pub(super) mask: u64,
    /// The stored number that stands for no value.
    pub(super) absent: Option<f64>,
    pub(super) scale: f64,
    pub(super) offset: f64,
}

impl Field {
    pub(super) fn new(name: impl Into<String>, scalar: Scalar, start: usize, stride: usize) -> Self {
        let name = name.into();
        Self { name, scalar, big_endian: false, start, stride, mask: u64::MAX, absent: None, scale: 1.0, offset: 0.0 }
    }
}

/// The fields of one point, as a header lists them.
#[derive(Default)]
pub(super) struct Record {
    /// Each starts at its place in the record, and its stride is the size of the array that it is part of.
    pub fields: Vec<Field>,
    pub size: usize,
}

impl Record {
    /// Adds a field, or an array as the fields `name_0`, `name_1` and so on. Gives the new ones.
    pub fn push(&mut self, name: &str, scalar: Scalar, count: usize) -> Result<&mut [Field], String> {
        let before = self.fields.len();
        if count > MAX_FIELDS - before {
            return Err(format!("a point has over {MAX_FIELDS} values"));
        }
        for index in 0..count {
            let name = if count == 1 { name.into() } else { format!("{name}_{index}") };
            self.fields.push(Field::new(name, scalar, self.size, count * scalar.size()));
            self.skip(scalar.size());
        }
        Ok(&mut self.fields[before..])
    }

    pub fn skip(&mut self, bytes: usize) {
        self.size = self.size.saturating_add(bytes);
    }

    /// The fields of records that follow each other from `start`.
    pub fn interleaved(self, start: usize) -> Vec<Field> {
        let place = |field: Field| Field { start: field.start.saturating_add(start), stride: self.size, ..field };
        self.fields.into_iter().map(place).collect()
    }
}

/// The fields of all the points of a file.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Table {
    pub rows: usize,
    pub fields: Vec<Field>,
    /// The rows that stand for damaged lines, ascending.
    pub skipped: Vec<u32>,
    /// The names of the fields in which a text had words, which are read as NaN.
    pub worded: Vec<String>,
    /// What was skipped or mended.
    pub notes: Vec<String>,
    /// Whether it was parsed from text, and is worth caching.
    pub(super) is_parsed: bool,
    #[serde(skip)]
    pub(super) bytes: Vec<u8>,
}

impl Table {
    /// Checks that `bytes` holds all that the header promises.
    pub(super) fn new(path: &Path, rows: usize, fields: Vec<Field>, bytes: Vec<u8>) -> Result<Self, DataError> {
        Self::check_rows(path, rows)?;
        let end = |field: &Field| field.start as u128 + (rows - 1) as u128 * field.stride as u128;
        if rows > 0 && fields.iter().any(|field| end(field) + field.scalar.size() as u128 > bytes.len() as u128) {
            return Err(damaged(path, format!("it ends before the last of its {rows} points")));
        }
        Ok(Self { rows, fields, bytes, ..Self::default() })
    }

    pub(super) fn check_rows(path: &Path, rows: usize) -> Result<(), DataError> {
        if rows > MAX_POINTS { Err(DataError::too_large(path, format!("{MAX_POINTS} points"))) } else { Ok(()) }
    }

    /// Adds a field with a value for each row.
    pub fn push(&mut self, name: &str, values: &[f64]) {
        self.push_declared(name, values, None);
    }

    pub(super) fn push_declared(&mut self, name: &str, values: &[f64], declared: Option<Scalar>) {
        let scalar = Scalar::holding(values, declared);
        self.fields.push(Field::new(name, scalar, self.bytes.len(), scalar.size()));
        self.bytes.reserve_exact(values.len() * scalar.size());
        match scalar {
            Scalar::F64 => self.bytes.extend(values.iter().flat_map(|value| value.to_le_bytes())),
            Scalar::F32 => self.bytes.extend(values.iter().flat_map(|&value| (value as f32).to_le_bytes())),
            Scalar::Unsigned(1) => self.bytes.extend(values.iter().map(|&value| value as u8)),
            _ => self.bytes.extend(values.iter().flat_map(|&value| (value as u32).to_le_bytes())),
        }
    }

    #[inline]
    pub(super) fn bits(&self, field: &Field, row: usize) -> u64 {
        field.scalar.bits(&self.bytes[field.start + row * field.stride..], field.big_endian) & field.mask
    }

    /// NaN where there is no value.
    #[inline]
    pub fn value(&self, field: &Field, row: usize) -> f64 {
        let stored = field.scalar.value(self.bits(field, row));
        if field.absent == Some(stored) { f64::NAN } else { stored * field.scale + field.offset }
    }

    /// The rows that are not among `dropped`, which is ascending.
    pub fn rows_without<'a>(&self, dropped: &'a [u32]) -> impl Iterator<Item = usize> + use<'a> {
        let starts = [0].into_iter().chain(dropped.iter().map(|&row| row as usize + 1));
        starts.zip(dropped.iter().map(|&row| row as usize).chain([self.rows])).flat_map(|(start, end)| start..end)
    }
}
