//! Lines of numbers, as all text formats have them.

use std::path::Path;

use super::table::{Record, Scalar};
use super::{Table, damaged};
use crate::error::{DataError, Origin};
use crate::files::text;

/// A text may have this many damaged lines, or this share of its lines if that is more.
const TOLERATED_LINES: usize = 3;
const TOLERATED_PERCENT: usize = 1;
const NAMED_LINES: usize = 5;
const MAX_HEADER_BYTES: usize = 1 << 20;

/// What stands between the cells of a line.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Separator {
    /// Any run of spaces and control bytes.
    Blanks,
    /// This byte, outside quotes.
    Mark(u8),
}

impl Separator {
    pub fn cells(self, line: &str) -> impl Iterator<Item = &str> {
        let mut rest = Some(line);
        std::iter::from_fn(move || {
            let line = rest?;
            let (start, end) = match self {
                Self::Blanks => {
                    let start = line.bytes().position(|byte| byte > b' ')?;
                    (start, line.as_bytes()[start..].iter().position(|&byte| byte <= b' ').map(|end| start + end))
                }
                Self::Mark(mark) => {
                    let mut is_quoted = false;
                    let ends_cell = |byte| {
                        is_quoted ^= byte == b'"';
                        byte == mark && !is_quoted
                    };
                    (0, line.bytes().position(ends_cell))
                }
            };
            rest = end.map(|end| &line[end + 1..]);
            Some(&line[start..end.unwrap_or(line.len())])
        })
    }
}

/// A cell without its padding and quotes.
pub(super) fn bare(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || c == '"')
}

/// The number in a cell. A comma that did not separate cells is a decimal one.
#[inline]
pub(super) fn number(cell: &str) -> Option<f64> {
    cell.parse().ok().or_else(|| {
        let cell = bare(cell);
        let Some((whole, fraction)) = cell.split_once(',') else { return cell.parse().ok() };
        let mut buffer = [0; 64];
        let copy = buffer.get_mut(..cell.len()).filter(|_| !whole.is_empty() && !fraction.is_empty())?;
        copy.copy_from_slice(cell.as_bytes());
        copy[whole.len()] = b'.';
        str::from_utf8(copy).ok()?.parse().ok()
    })
}

pub(super) struct Column {
    pub name: String,
    pub declared: Option<Scalar>,
    /// Whether it holds remarks or the like, which do not make a line a damaged one.
    pub has_words: bool,
}

/// Parses a point from each line. A damaged line becomes a skipped row, so that the others keep their places.
pub(super) fn parse<'a>(
    path: &Path,
    lines: impl Iterator<Item = (u32, &'a str)>,
    rows: usize,
    separator: Separator,
    columns: &[Column],
) -> Result<Table, DataError> {
    Table::check_rows(path, rows)?;
    let tolerated = (rows * TOLERATED_PERCENT / 100).max(TOLERATED_LINES).min(rows / 2);
    let mut table = Table { is_parsed: true, ..Table::default() };
    let (mut values, mut row) = (vec![Vec::new(); columns.len()], vec![0.0; columns.len()]);
    let mut first_damaged = None;
    for (place, line) in lines.take(rows) {
        if fill(&mut row, line, separator, columns).is_none() {
            let problem = |line| format!("\"{}\" is not {} numbers", text::excerpt(line), columns.len());
            let (first_place, first) = *first_damaged.get_or_insert((place, line));
            if table.skipped.len() == tolerated {
                let problem = format!("{}, and too many lines are like it to skip them", problem(first));
                return Err(DataError::damaged(Origin::line(path, first_place), problem));
            }
            if table.skipped.len() < NAMED_LINES {
                table.notes.push(format!("{}: skipped, as {}", Origin::line(path, place), problem(line)));
            }
            table.skipped.push(table.rows as u32);
            row.fill(0.0);
        }
        values.iter_mut().zip(&row).for_each(|(values, value)| values.push(*value));
        table.rows += 1;
    }
    if table.rows < rows {
        return Err(damaged(path, format!("it ends after {} of its {rows} points", table.rows)));
    }
    if table.skipped.len() > NAMED_LINES {
        table.notes.push(format!("{}: {} lines were skipped in all", path.display(), table.skipped.len()));
    }
    for (column, values) in columns.iter().zip(values) {
        table.push_declared(&column.name, &values, column.declared);
        table.worded.extend(column.has_words.then(|| column.name.clone()));
    }
    Ok(table)
}

fn fill(row: &mut [f64], line: &str, separator: Separator, columns: &[Column]) -> Option<()> {
    let mut cells = separator.cells(line);
    for (value, column) in row.iter_mut().zip(columns) {
        let cell = cells.next()?;
        *value = number(cell).or_else(|| (column.has_words || bare(cell).is_empty()).then_some(f64::NAN))?;
    }
    cells.all(|cell| bare(cell).is_empty()).then_some(())
}

/// The lines that PLY and PCD files start with.
pub(super) struct Header {
    text: String,
    /// Where the points start.
    pub end: usize,
}

impl Header {
    /// Up to the line that starts with `last_word`.
    pub fn new(path: &Path, bytes: &[u8], last_word: &str) -> Result<Self, DataError> {
        let mut end = 0;
        for line in bytes[..bytes.len().min(MAX_HEADER_BYTES)].split_inclusive(|&byte| byte == b'\n') {
            end += line.len();
            let start = line.trim_ascii_start().get(..last_word.len());
            if start.is_some_and(|start| start.eq_ignore_ascii_case(last_word.as_bytes())) {
                return Ok(Self { text: String::from_utf8_lossy(&bytes[..end]).into_owned(), end });
            }
        }
        Err(damaged(path, format!("it has no header that ends with `{last_word}`")))
    }

    /// The number and the words of each line.
    pub fn lines(&self) -> impl Iterator<Item = (u32, Vec<&str>)> {
        text::rows(&self.text).map(|(place, line)| (place, line.split_whitespace().collect()))
    }

    /// The points of an ASCII file, which come after `skip` other lines.
    pub fn parse_body(
        &self,
        path: &Path,
        bytes: &[u8],
        skip: usize,
        rows: usize,
        record: Record,
    ) -> Result<Table, DataError> {
        let columns = record.fields.into_iter();
        let columns: Vec<_> =
            columns.map(|field| Column { name: field.name, declared: Some(field.scalar), has_words: false }).collect();
        let (body, above) = (String::from_utf8_lossy(&bytes[self.end..]), self.text.lines().count() as u32);
        let lines = text::rows(&body).skip(skip).map(|(place, line)| (place.saturating_add(above), line));
        // What the header claims must not raise the number of damaged lines that are borne.
        if rows > body.len() {
            return Err(damaged(path, format!("it ends before the last of its {rows} points")));
        }
        parse(path, lines, rows, Separator::Blanks, &columns)
    }
}
