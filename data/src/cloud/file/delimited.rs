//! Text with a point on each line, and perhaps the columns' names above.

use std::cmp::Reverse;
use std::path::Path;

use super::names::{self, POSITIONS};
use super::rows::{self, Column, Separator, bare, number};
use super::table::MAX_FIELDS;
use super::{Table, damaged};
use crate::error::{DataError, Origin};
use crate::files::naming::has_extension;
use crate::files::text;

/// How many lines tell the form of a text.
const SAMPLE_LINES: usize = 100;
const TAB: Separator = Separator::Mark(b'\t');
/// Of those that give equally many numbers, the first is taken.
const SEPARATORS: [Separator; 5] =
    [Separator::Mark(b';'), Separator::Mark(b','), Separator::Mark(b'|'), TAB, Separator::Blanks];
/// The columns of Leica's `.pts`.
const LEICA: [&str; 7] = ["x", "y", "z", "intensity", "r", "g", "b"];

/// The start of a text.
struct Sample<'a> {
    separator: Separator,
    /// Titles, comments, counts and names.
    preamble: Vec<(u32, &'a str)>,
    /// The cells of the lines from the first point on.
    points: Vec<Vec<&'a str>>,
}

impl<'a> Sample<'a> {
    fn of(text: &'a str) -> Self {
        let mut preamble: Vec<_> = text::rows(text).filter(|(_, line)| !is_blank(line)).take(SAMPLE_LINES).collect();
        let uncommented = || preamble.iter().map(|(_, line)| *line).filter(|line| !is_comment(line));
        // Tabs in a row line numbers up more often than they stand for an empty cell.
        let fits = |separator: &Separator| *separator != TAB || !uncommented().all(|line| line.contains("\t\t"));
        let score = |separator: &Separator| uncommented().map(|line| numbers(&cells(*separator, line))).sum::<usize>();
        let separator = SEPARATORS.into_iter().filter(fits).min_by_key(|separator| Reverse(score(separator)));
        let separator = separator.unwrap_or(Separator::Blanks);
        let is_point = |line: &str| {
            let cells = cells(separator, line);
            !is_comment(line) && is_mostly_numbers(&cells) && !counts_columns(separator, &cells)
        };
        let first = preamble.iter().position(|(_, line)| is_point(line)).unwrap_or(preamble.len());
        let points = preamble.split_off(first).into_iter().filter(|(_, line)| !is_comment(line));
        Self { separator, preamble, points: points.map(|(_, line)| cells(separator, line)).collect() }
    }

    /// The line that names the coordinates, and all its names.
    fn header(&self) -> Option<(u32, Vec<&'a str>)> {
        let names_axes = |names: &Vec<&str>| {
            let keys: Vec<String> = names.iter().map(|name| names::key(name)).collect();
            POSITIONS.iter().any(|axes| axes.iter().all(|axis| keys.iter().any(|key| key == axis)))
        };
        self.preamble.iter().rev().find_map(|&(place, line)| {
            let line = line.trim_start_matches(['#', '/', '%', ' ']);
            Some((place, SEPARATORS.into_iter().map(|separator| cells(separator, line)).find(names_axes)?))
        })
    }

    /// The most usual number of cells.
    fn width(&self) -> Option<usize> {
        let widths = || self.points.iter().filter(|cells| is_mostly_numbers(cells)).map(Vec::len);
        widths().min_by_key(|&width| Reverse(widths().filter(|&other| other == width).count()))
    }

    fn names(&self, path: &Path) -> Result<Vec<String>, DataError> {
        let refuse = |place, problem: String| Err(DataError::damaged(Origin::line(path, place), problem));
        if let Some((place, names)) = self.header() {
            return match self.width() {
                Some(width) if width > names.len() || width < names.len() && self.separator == Separator::Blanks => {
                    refuse(place, format!("it names {} columns, but the points have {width}", names.len()))
                }
                _ => Ok(names.into_iter().map(String::from).collect()),
            };
        }
        let above = self.preamble.iter().rfind(|(_, line)| !is_comment(line));
        let above = above.map(|&(place, line)| (place, line, cells(self.separator, line)));
        match (self.width(), above) {
            (_, Some((_, _, cells))) if counts_columns(self.separator, &cells) => {
                let index = cells.first().filter(|cell| cell.is_empty()).map(|_| "index".to_owned());
                let width = cells.len() - usize::from(index.is_some());
                Ok(index.into_iter().chain(names::by_place(width)).collect())
            }
            (Some(width), Some((place, line, cells))) if cells.len() == width && numbers(&cells) == 0 => {
                refuse(place, format!("the columns \"{}\" do not include x, y and z", text::excerpt(line)))
            }
            (None, Some((place, line, _))) if line != "0" => {
                refuse(place, format!("\"{}\" is not a point of three numbers or more", text::excerpt(line)))
            }
            (Some(7), _) if has_extension(path, "pts") => Ok(LEICA.map(String::from).into()),
            (width, _) => Ok(names::by_place(width.unwrap_or(3))),
        }
    }

    fn has_words(&self, column: usize) -> bool {
        let cells = self.points.iter().filter_map(|cells| cells.get(column));
        2 * cells.filter(|cell| !cell.is_empty() && number(cell).is_none()).count() > self.points.len()
    }
}

pub(super) fn read(path: &Path, text: &str) -> Result<Table, DataError> {
    let sample = Sample::of(text);
    let names = sample.names(path)?;
    if names.len() > MAX_FIELDS {
        return Err(DataError::too_large(path, format!("{MAX_FIELDS} columns")));
    }
    let column = |(place, name)| Column { name, declared: None, has_words: sample.has_words(place) };
    let columns: Vec<Column> = names.into_iter().enumerate().map(column).collect();
    if let Some(axis) =
        columns.iter().find(|column| column.has_words && POSITIONS[0].contains(&&*names::key(&column.name)))
    {
        return Err(damaged(path, format!("the column for {} does not hold numbers", axis.name)));
    }
    let above = sample.preamble.last().map_or(0, |(place, _)| *place);
    // Each scan in a `.pts` starts with its number of points.
    let has_counts = has_extension(path, "pts");
    let is_count = |line: &str| has_counts && line.bytes().all(|byte| byte.is_ascii_digit());
    let is_point =
        |&(place, line): &(u32, &str)| place > above && !is_comment(line) && !is_blank(line) && !is_count(line);
    let lines = || text::rows(text).filter(is_point);
    rows::parse(path, lines(), lines().count(), sample.separator, &columns)
}

/// Whether this start of a text is that of a cloud.
pub(super) fn starts_with_points(head: &str) -> bool {
    let sample = Sample::of(head);
    let points = sample.points.iter().filter(|cells| is_mostly_numbers(cells)).count();
    let others = sample.preamble.iter().filter(|(_, line)| !is_comment(line)).count() + sample.points.len() - points;
    points > others || others == 1 && (points == 1 || sample.header().is_some())
}

/// The bare cells, without empty ones at the end.
fn cells(separator: Separator, line: &str) -> Vec<&str> {
    let mut cells: Vec<&str> = separator.cells(line).take(MAX_FIELDS + 1).map(bare).collect();
    while cells.pop_if(|cell| cell.is_empty()).is_some() {}
    cells
}

fn numbers(cells: &[&str]) -> usize {
    cells.iter().filter_map(|cell| number(cell)).count()
}

fn is_mostly_numbers(cells: &[&str]) -> bool {
    numbers(cells) >= 3 && 2 * numbers(cells) >= cells.iter().filter(|cell| !cell.is_empty()).count()
}

/// Whether this is the `0,1,2,3` that pandas writes above unnamed columns, perhaps after an empty cell for its index.
fn counts_columns(separator: Separator, cells: &[&str]) -> bool {
    let named = cells.strip_prefix(&[""]).unwrap_or(cells);
    let counts = named.iter().enumerate().all(|(place, cell)| *cell == place.to_string());
    separator != Separator::Blanks && named.len() >= 3 && counts
}

fn is_comment(line: &str) -> bool {
    line.starts_with(['#', '%']) || line.starts_with("//")
}

/// A spreadsheet writes an empty row as its separators.
fn is_blank(line: &str) -> bool {
    line.bytes().all(|byte| byte <= b' ' || b",;|\"".contains(&byte))
}
