//! A small xml document as a tree whose elements know their lines.

use std::path::Path;

use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::Event;
use quick_xml::reader::Reader;

use crate::detection::files::text;
use crate::detection::{DataError, Origin};

const MAX_DEPTH: usize = 64;

/// An element, without its attributes.
#[derive(Default)]
pub struct Element {
    /// In lower case, without a namespace.
    pub name: String,
    pub line: u32,
    pub text: String,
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
}

/// The root element of `source`, which is the text of `file`.
pub fn parse(file: &Path, source: &str) -> Result<Element, DataError> {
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
                ancestors.push(std::mem::replace(&mut current, Element { name, line, ..Element::default() }));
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
