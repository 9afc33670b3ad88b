//! The fields of a row of labels, however they are separated.

use super::text;

/// The fields of a row that should have at least `least`.
pub fn split(row: &str, least: usize) -> impl Iterator<Item = &str> {
    let is_gap = |c: char| c.is_whitespace() || c == ';';
    // A spreadsheet that uses commas for both purposes writes `0,"0,5","0,2"`.
    let is_quoted_csv = row.contains('"') && !row.contains(is_gap);
    let fields = |commas_separate: bool| {
        let mut in_quotes = false;
        let is_separator = move |c: char| {
            in_quotes ^= c == '"';
            is_gap(c) || (c == ',' && (commas_separate || (is_quoted_csv && !in_quotes)))
        };
        row.split(is_separator).map(|field| field.trim_matches(['"', ','])).filter(|field| !field.is_empty())
    };
    // In `0 0,5 0,5 0,2 0,2` the commas are decimal marks.
    let has_decimal_commas = !row.contains('.') && fields(false).count() >= least;
    fields(!has_decimal_commas)
}

/// A field as a number. `form` is what the row should look like, for the message.
pub fn number(field: &str, form: &str) -> Result<f64, String> {
    let parsed = field.parse().or_else(|_| field.replace(',', ".").parse());
    parsed.map_err(|_| format!("\"{}\" is not a number, and a row is `{form}`", text::excerpt(field)))
}
