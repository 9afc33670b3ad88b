//! An xml document as a tree whose elements know their lines.

use std::fmt::Display;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use quick_xml::escape::{resolve_xml_entity, unescape};
use quick_xml::events::{BytesStart, Event};
use quick_xml::reader::Reader;

use super::text;
use crate::detection::{DataError, Origin};

const MAX_DEPTH: usize = 64;

#[derive(Default)]
pub struct Element {
    /// In lower case, without a namespace.
    pub name: String,
    pub line: u32,
    pub text: String,
    attributes: Vec<(Box<str>, Box<str>)>,
    children: Vec<Element>,
}

impl Element {
    /// The direct children with this name.
    pub fn children(&self, name: &'static str) -> impl Iterator<Item = &Element> {
        self.children.iter().filter(move |child| child.name == name)
    }

    pub fn child(&self, name: &'static str) -> Option<&Element> {
        self.children(name).next()
    }

    /// All direct children.
    pub fn elements(&self) -> impl Iterator<Item = &Element> {
        self.children.iter()
    }

    /// The trimmed value of the attribute with this name, in any letter case.
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }

    /// The number that is `written` in the part `what` of this element.
    pub fn number_in(&self, file: &Path, what: impl Display, written: &str) -> Result<f64, DataError> {
        let problem = || format!("{what} is \"{}\", not a number such as 12 or 12.5", text::excerpt(written.trim()));
        written.trim().parse().map_err(|_| self.damaged(file, problem()))
    }

    /// The name of a class or file that is `written` in the part `what` of this element.
    pub fn name_in<'a>(&self, file: &Path, what: &str, written: &'a str) -> Result<&'a str, DataError> {
        let name = text::name(written, || Origin::line(file, self.line))?;
        if name.is_empty() { Err(self.damaged(file, format!("{what} is empty"))) } else { Ok(name) }
    }

    pub fn damaged(&self, file: &Path, problem: impl Into<String>) -> DataError {
        DataError::damaged(Origin::line(file, self.line), problem)
    }
}

/// Whether the root element has this name, going by the start of the file alone.
pub fn starts_with_element(file: &Path, name: &str) -> bool {
    let head = text::head(file);
    let mut reader = Reader::from_str(&head);
    loop {
        match reader.read_event() {
            Ok(Event::Start(tag) | Event::Empty(tag)) => {
                return tag.local_name().into_inner().eq_ignore_ascii_case(name);
            }
            Ok(Event::Eof) | Err(_) => return false,
            Ok(_) => {}
        }
    }
}

/// The root element of a file, which is in the encoding that its byte-order mark or else its declaration states.
pub fn read(file: &Path, max_bytes: u64) -> Result<Element, DataError> {
    let source = text::read(file, max_bytes)?;
    match declared_encoding(&source).filter(|&encoding| encoding != UTF_8) {
        Some(encoding) => parse(file, &text::read_as(file, max_bytes, encoding)?),
        None => parse(file, &source),
    }
}

fn declared_encoding(source: &str) -> Option<&'static Encoding> {
    let Event::Decl(declaration) = Reader::from_str(source.trim_start()).read_event().ok()? else { return None };
    Encoding::for_label(declaration.encoding()?.ok()?.as_bytes()).map(Encoding::output_encoding)
}

/// A malformed attribute counts as absent, and a value with a bare `&` is taken as written.
fn attributes(tag: &BytesStart) -> Vec<(Box<str>, Box<str>)> {
    let value = |written: &str| unescape(written).as_deref().unwrap_or(written).into();
    tag.attributes().with_checks(false).flatten().map(|at| (at.key.into_inner().into(), value(&at.value))).collect()
}

fn parse(file: &Path, source: &str) -> Result<Element, DataError> {
    let mut reader = Reader::from_str(source);
    // Labelling tools write paths and names into the file without escaping them.
    reader.config_mut().allow_dangling_amp = true;
    reader.config_mut().expand_empty_elements = true;
    let (mut current, mut ancestors) = (Element::default(), Vec::new());
    let (mut line, mut counted_to) = (1, 0);
    loop {
        let event = reader.read_event();
        let position = (reader.buffer_position() as usize).clamp(counted_to, source.len());
        line += source.as_bytes()[counted_to..position].iter().filter(|&&byte| byte == b'\n').count() as u32;
        counted_to = position;
        let damaged = |problem: String| DataError::damaged(Origin::line(file, line), problem);
        match event
            .map_err(|error| damaged(format!("is not well-formed xml ({})", text::excerpt(&error.to_string()))))?
        {
            Event::Start(_) if ancestors.len() == MAX_DEPTH => {
                return Err(DataError::too_large(file, format!("{MAX_DEPTH} nested elements")));
            }
            Event::Start(tag) => {
                let name = tag.local_name().into_inner().to_ascii_lowercase();
                let opened = Element { name, line, attributes: attributes(&tag), ..Element::default() };
                ancestors.push(std::mem::replace(&mut current, opened));
            }
            Event::End(_) => {
                let closed = std::mem::replace(&mut current, ancestors.pop().unwrap_or_default());
                current.children.push(closed);
            }
            // The indentation between children is of no use.
            Event::Text(text) if current.text.is_empty() && text.trim().is_empty() => {}
            Event::Text(text) => current.text.push_str(&text),
            Event::CData(text) => current.text.push_str(&text),
            Event::GeneralRef(reference) => match (reference.resolve_char_ref(), resolve_xml_entity(&reference)) {
                (Ok(Some(character)), _) => current.text.push(character),
                (_, Some(replacement)) => current.text.push_str(replacement),
                _ => current.text.extend(["&", &*reference, ";"]),
            },
            Event::Eof if !ancestors.is_empty() => {
                return Err(damaged(format!("is cut short inside <{}>", text::excerpt(&current.name))));
            }
            Event::Eof if current.children.len() > 1 => return Err(damaged("has more than one root element".into())),
            Event::Eof => return current.children.pop().ok_or_else(|| damaged("is empty or not xml".into())),
            _ => {}
        }
    }
}
