//! A yaml document with its scalars as written, so that classes named `007`, `1.0` or `true` keep their names.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use yaml_rust2::parser::{Event, Parser};

use crate::detection::{DataError, Origin};

const MAX_DEPTH: usize = 64;

pub enum Node {
    Scalar(Rc<str>),
    List(Vec<Node>),
    Map(Vec<Field>),
    /// An alias of a list or map. These are not expanded, so a small file cannot grow into a huge tree.
    Alias,
}

pub struct Field {
    pub key: String,
    pub line: u32,
    pub value: Node,
}

impl Node {
    pub fn scalar(&self) -> Option<&str> {
        match self {
            Self::Scalar(text) => Some(text.trim()),
            _ => None,
        }
    }

    /// Whether a setting with this value is left unset.
    pub fn is_null(&self) -> bool {
        matches!(self.scalar(), Some("" | "~" | "null" | "Null" | "NULL" | "None"))
    }
}

/// The top-level settings in `source`, which is the text of `file`.
pub fn parse(file: &Path, source: &str) -> Result<Vec<Field>, DataError> {
    let mut builder = Builder { file, parser: Parser::new_from_str(source), anchors: HashMap::new() };
    match builder.next_node(0)? {
        Some((_, Node::Map(fields))) => Ok(fields),
        _ => Err(DataError::damaged(
            Origin::whole(file),
            "has no settings such as `train: images`, with a plain space after the colon",
        )),
    }
}

struct Builder<'a> {
    file: &'a Path,
    parser: Parser<std::str::Chars<'a>>,
    anchors: HashMap<usize, Rc<str>>,
}

impl Builder<'_> {
    /// The next node and its line; `None` at the end of the enclosing one.
    fn next_node(&mut self, depth: usize) -> Result<Option<(u32, Node)>, DataError> {
        if depth > MAX_DEPTH {
            return Err(DataError::too_large(self.file, format!("{MAX_DEPTH} nested values")));
        }
        let (event, marker) = self.parser.next_token().map_err(|error| {
            let origin = Origin::line(self.file, error.marker().line() as u32);
            DataError::damaged(origin, format!("is not valid yaml ({})", error.info()))
        })?;
        let node = match event {
            Event::StreamStart | Event::DocumentStart => return self.next_node(depth),
            Event::Scalar(text, _, anchor, _) => {
                let text: Rc<str> = text.into();
                self.anchors.insert(anchor, text.clone());
                Node::Scalar(text)
            }
            Event::Alias(anchor) => self.anchors.get(&anchor).cloned().map_or(Node::Alias, Node::Scalar),
            Event::SequenceStart(..) => {
                let mut items = Vec::new();
                while let Some((_, item)) = self.next_node(depth + 1)? {
                    items.push(item);
                }
                Node::List(items)
            }
            Event::MappingStart(..) => {
                let mut fields = Vec::new();
                while let Some((line, key)) = self.next_node(depth + 1)?
                    && let Some((_, value)) = self.next_node(depth + 1)?
                {
                    fields.push(Field { key: key.scalar().unwrap_or_default().to_lowercase(), line, value });
                }
                Node::Map(fields)
            }
            _ => return Ok(None),
        };
        Ok(Some((marker.line() as u32, node)))
    }
}
