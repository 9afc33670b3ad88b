//! From the categories of COCO files, whose ids have gaps and may differ between splits, to one list of classes.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::document::{Annotation, Category};
use crate::detection::classes::Classes;
use crate::detection::files::json::Id;
use crate::detection::files::text;
use crate::detection::{DataError, OpenOptions, Origin};

/// The categories of one file, in order of id.
pub struct Categories(Vec<(Id, String)>);

impl Categories {
    pub fn new(file: &Path, written: &[Category], annotations: &[Annotation]) -> Result<Self, DataError> {
        let damaged = |problem: String| DataError::damaged(Origin::whole(file), problem);
        let mut named = Vec::new();
        for category in written.iter().filter(|category| !is_placeholder(category, written, annotations)) {
            let name = category.name.text().ok_or_else(|| damaged(format!("category {} has no name", category.id)))?;
            text::name(&name, || Origin::whole(file))?;
            named.push((category.id.clone(), name));
        }
        named.sort();
        named.dedup();
        match named.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some([(id, first), (_, second)]) => {
                Err(damaged(format!("category id {id} is both \"{first}\" and \"{second}\"")))
            }
            _ => Ok(Self(named)),
        }
    }
}

/// Roboflow puts the supercategory of all others at id 0, and labelme's converter a background. Neither is a class,
/// unless something is labelled with it.
fn is_placeholder(category: &Category, all: &[Category], annotations: &[Annotation]) -> bool {
    let name = category.name.text();
    let mut others = all.iter().filter(|other| other.id != category.id).peekable();
    category.id == Id::Number(0)
        && others.peek().is_some()
        && (name.as_deref() == Some("_background_") || others.all(|other| other.supercategory.text() == name))
        && annotations.iter().all(|annotation| annotation.category_id != category.id)
}

/// The classes of the dataset.
pub struct Numbering {
    pub classes: Classes,
    /// The id of each class in the files that define it.
    ids: Vec<Option<Id>>,
}

impl Numbering {
    /// The classes of the setting, else those of `defining`: the training files.
    pub fn new(defining: &[(&Path, &Categories)], options: &OpenOptions) -> Self {
        let (mut own, mut seen) = (Vec::new(), HashSet::new());
        for (_, categories) in defining {
            own.extend(categories.0.iter().filter(|(_, name)| !seen.contains(name)));
            seen.extend(categories.0.iter().map(|(_, name)| name));
        }
        let Some(classes) = Classes::from_setting(options) else {
            let (ids, names) = own.into_iter().map(|(id, name)| (Some(id.clone()), name.clone())).unzip();
            let source = defining.first().map(|(file, _)| format!("the categories of {}", file.display()));
            return Self { classes: Classes::new(names, source.unwrap_or_default()), ids };
        };
        let ids: HashMap<&String, &Id> = own.into_iter().rev().map(|(id, name)| (name, id)).collect();
        Self { ids: classes.names.iter().map(|name| ids.get(name).map(|&id| id.clone())).collect(), classes }
    }

    pub fn category_ids(&self) -> Option<Vec<i64>> {
        self.ids.iter().map(|id| id.as_ref()?.number()).collect()
    }

    /// The name of each category of a file, and its class if it has one. Names decide; ids only tell namesakes apart.
    pub fn translate<'a>(&self, categories: &'a Categories) -> HashMap<&'a Id, (&'a str, Option<u32>)> {
        let own = self.ids.iter().map(Option::as_ref).zip(&self.classes.names);
        let exact: HashMap<(Option<&Id>, &String), u32> = own.zip(0..).collect();
        let class = |id, name| exact.get(&(Some(id), name)).copied().or_else(|| self.classes.position(name));
        categories.0.iter().map(|(id, name)| (id, (name.as_str(), class(id, name)))).collect()
    }
}
