//! MSMT17: lists of "path identity", with the camera in each image's name.

use std::path::Path;

use super::Layout;
use crate::error::{DataError, Origin};
use crate::files::text;
use crate::picture::has_image_extension;
use crate::reid::draft::{Draft, Part};
use crate::reid::listing::{Folder, Lookup};
use crate::reid::names;

/// An image folder's names in V1 and V2, and the lists that refer to it.
type Half = ([&'static str; 2], [(Part, &'static str); 2]);

const HALVES: [Half; 2] = [
    (["train", "mask_train_v2"], [(Part::Train, "list_train.txt"), (Part::Validation, "list_val.txt")]),
    (["test", "mask_test_v2"], [(Part::Query, "list_query.txt"), (Part::Gallery, "list_gallery.txt")]),
];

pub(super) fn is_in(folder: &Folder) -> bool {
    HALVES.iter().any(|(_, [(_, list), _])| folder.file(list).is_some())
}

pub(super) fn read<'a>(folder: &Folder<'a>, draft: &mut Draft<'a>) -> Result<Layout, DataError> {
    for (folder_names @ [half, _], lists) in HALVES {
        let present = folder.subfolder(&folder_names);
        if present.is_some() && folder.file(lists[0].1).is_none() {
            return Err(DataError::MissingPart { root: folder.path.clone(), part: lists[0].1 });
        }
        let images = present.unwrap_or(half);
        let lookup = Lookup::new(folder.images_under(images), 2);
        for (part, list) in lists.into_iter().filter_map(|(part, name)| Some((part, folder.file(name)?))) {
            let content = text::read(&list, text::MAX_LIST_BYTES)?;
            let entries = entries(&list, &content)?;
            if entries.is_empty() && part != Part::Validation {
                return Err(DataError::damaged(Origin::whole(&list), "it lists no image"));
            }
            for (path, label) in entries {
                let name = format!("{images}/{}", path.replace('\\', "/"));
                match names::msmt17_camera(path) {
                    // Both halves count their people from 0.
                    Some(camera) => {
                        draft.add_listed(part, lookup.find(&name).ok_or(name), format!("{half}/{label:04}"), camera);
                    }
                    None => draft.add_unparsable(part, &name),
                }
            }
        }
    }
    Ok(Layout::Msmt17)
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || matches!(c, ',' | ';' | '|' | '"')
}

/// The paths and labels in a list. Comments are passed over, and so are titles before the first entry.
fn entries<'a>(list: &Path, content: &'a str) -> Result<Vec<(&'a str, u32)>, DataError> {
    let rows = text::rows(content).map(|(line, row)| (line, row.trim_matches(is_separator)));
    let mut rows = rows.filter(|(_, row)| !row.is_empty() && !row.starts_with('#')).peekable();
    let is_title = |(_, row): &(u32, &str)| !row.split(is_separator).any(has_image_extension);
    let first = rows.peek().copied();
    let parse = |(line, row): (u32, &'a str)| {
        entry(text::name(row, || Origin::line(list, line))?).ok_or_else(|| {
            let problem = format!("\"{}\" is not an image's path followed by an identity's number", text::excerpt(row));
            DataError::damaged(Origin::line(list, line), problem)
        })
    };
    let entries: Vec<_> = rows.skip_while(is_title).map(parse).collect::<Result<_, _>>()?;
    // Nothing but titles is no list: the first of them gets the blame.
    if entries.is_empty() { first.into_iter().map(parse).collect() } else { Ok(entries) }
}

fn entry(row: &str) -> Option<(&str, u32)> {
    let (path, label) = row.rsplit_once(is_separator)?;
    let path = path.trim_end_matches(is_separator);
    // With a further column, there is no telling which one is the identity.
    has_image_extension(path).then_some((path, label.parse().ok()?))
}
