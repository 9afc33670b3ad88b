//! What an evaluation has to show beside its scores.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::chart::Chart;
use crate::html::{count, each, escape, figure};

/// A longer table is folded in pieces of this many rows, which a browser lays out only when they are opened.
const ROWS_AT_ONCE: usize = 500;

/// A table, chart or gallery on the page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Exhibit {
    /// Figures by name, such as each class's scores.
    Table {
        /// Its heading.
        title: String,
        /// The first heads the rows' names.
        columns: Vec<String>,
        /// A name, and a figure or none for each further column.
        rows: Vec<(String, Vec<Option<f64>>)>,
    },
    /// Lines whose y runs from 0 to 1, such as precision over recall.
    Curves {
        /// Its heading.
        title: String,
        /// What x and y are.
        axes: [String; 2],
        /// A name and its points. The first twelve are drawn.
        lines: Vec<(String, Vec<[f64; 2]>)>,
    },
    /// Samples with what the model made of them.
    Pictures {
        /// Its heading.
        title: String,
        /// A caption and a JPEG file.
        pictures: Vec<(String, Vec<u8>)>,
    },
}

impl Exhibit {
    /// Its heading.
    pub fn title(&self) -> &str {
        let (Self::Table { title, .. } | Self::Curves { title, .. } | Self::Pictures { title, .. }) = self;
        title
    }

    pub(crate) fn html(&self) -> String {
        let (class, content) = match self {
            Self::Curves { title, axes, lines } => {
                let lines = lines.iter().map(|(name, points)| (name.as_str(), points.clone())).collect();
                let (axes, reach) = (axes.each_ref().map(String::as_str), [&[0.0][..], &[0.0, 1.0]]);
                return Chart { title, axes, lines, reach, ..Chart::default() }.html();
            }
            Self::Table { columns, rows, .. } => (if columns.len() > 4 { "wide" } else { "" }, table(columns, rows)),
            Self::Pictures { pictures, .. } => {
                let gallery = each(pictures, |(caption, jpeg)| {
                    let (caption, jpeg) = (escape(caption), BASE64_STANDARD.encode(jpeg));
                    format!(
                        r#"<div><img alt="{caption}" src="data:image/jpeg;base64,{jpeg}"><p class="note">{caption}</p></div>"#
                    )
                });
                ("wide", format!(r#"<div class="gallery">{gallery}</div>"#))
            }
        };
        format!(r#"<figure class="{class}"><h3>{}</h3>{content}</figure>"#, escape(self.title()))
    }
}

fn table(columns: &[String], rows: &[(String, Vec<Option<f64>>)]) -> String {
    let cell = |cells: &[Option<f64>], i: usize| cells.get(i).copied().flatten().filter(|value| value.is_finite());
    let whole: Vec<bool> = (0..columns.len().saturating_sub(1))
        .map(|i| rows.iter().filter_map(|(_, cells)| cell(cells, i)).all(|value| value.fract() == 0.0))
        .collect();
    let head = each(columns, |column| format!("<th>{}", escape(column)));
    let pieces = each(rows.chunks(ROWS_AT_ONCE), |part| {
        let body = each(part, |(name, cells)| {
            let cells = each(whole.iter().enumerate(), |(i, &whole)| match cell(cells, i) {
                Some(value) if whole => format!("<td>{value}"),
                value => format!("<td>{}", figure(value)),
            });
            format!("<tr><td>{}{cells}\n", escape(name))
        });
        let table = format!("<table><thead><tr>{head}<tbody>{body}</table>");
        if rows.len() <= ROWS_AT_ONCE {
            return table;
        }
        let [first, last] = [0, part.len() - 1].map(|i| escape(&part[i].0));
        format!("<details><summary>{first} to {last}</summary>{table}</details>")
    });
    let note = match rows.len() {
        0 => "No rows.".into(),
        1..=12 => String::new(),
        length => format!("{} rows.", count(length as u64)),
    };
    format!(r#"<div class="scroll" tabindex="0">{pieces}</div><p class="note">{note}</p>"#)
}
