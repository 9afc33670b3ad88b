//! Text files that list the images of a split: by id (VOC), by path (YOLO) or as "image label" pairs (Paddle).

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::finder::{self, Finder};
use super::naming::{self, IMAGE_FOLDERS};
use super::pairing::{self, Pair};
use super::text::{self, unquoted};
use crate::detection::{DataError, Origin};
use crate::picture::has_image_extension;

/// The lists among `files` that define splits: those at the top of the dataset, else those in `ImageSets`.
pub fn find_among<'a>(root: &Path, files: &'a [PathBuf], pairs: &[Pair]) -> Vec<&'a Path> {
    let texts = || files.iter().map(PathBuf::as_path).filter(|file| naming::has_extension(file, "txt"));
    let is_label = |file: &Path| pairs.iter().any(|pair| !pair.orphan && pair.label.as_deref() == Some(file));
    let is_at_top = |file: &&Path| naming::parent(file) == root && naming::split_in(naming::stem(file)).is_some();
    let (mut at_top, mut emptied) = (Vec::new(), Vec::new());
    for file in texts().filter(is_at_top) {
        match first_row(file) {
            Some(row) if lists_an_image(&row, naming::stem(file)) && !is_label(file) => at_top.push(file),
            None if naming::usual_split(naming::stem(file)).is_some() && !is_label(file) => emptied.push(file),
            _ => {}
        }
    }
    if !at_top.is_empty() {
        // An empty list among the others is a split too, whose loss has to be reported.
        return [at_top, emptied].concat();
    }
    // VOC's lists for one class (`cat_train.txt`) have a flag after each id.
    let is_flagged = |row: String| matches!(row.split_whitespace().collect::<Vec<_>>()[..], [_, "1" | "0" | "-1"]);
    let is_for_one_class = |file: &Path| naming::stem(file).contains('_') && first_row(file).is_some_and(is_flagged);
    texts().filter(|file| home_of_image_set(file).is_some() && !is_for_one_class(file)).collect()
}

fn first_row(file: &Path) -> Option<String> {
    text::entries(&text::head(file)).next().map(|(_, row)| row.to_owned())
}

/// Tells a list from the likes of `train_log.txt`. Bare ids are taken only from a file with a plain name.
fn lists_an_image(row: &str, list_stem: &str) -> bool {
    let is_id = naming::usual_split(list_stem).is_some() && !row.contains(char::is_whitespace);
    is_id || has_image_extension(Path::new(row)) || image_and_label(row).is_some()
}

/// The folder that holds the `ImageSets` to which a list belongs.
fn home_of_image_set(list: &Path) -> Option<&Path> {
    let is_named = |folder: &Path, name: &str| naming::file_name(folder).eq_ignore_ascii_case(name);
    let folder = naming::parent(list);
    let sets = if is_named(folder, "Main") { naming::parent(folder) } else { folder };
    is_named(sets, "ImageSets").then(|| naming::parent(sets))
}

/// Divides Paddle's "image xml" after the image's extension, as either path may have spaces in it.
fn image_and_label(row: &str) -> Option<(&str, &str)> {
    let is_separator = |c: char| c.is_whitespace() || matches!(c, ',' | ';');
    naming::has_extension(Path::new(row), "xml").then_some(())?;
    let mut halves = row.match_indices(is_separator).map(|(at, _)| (unquoted(&row[..at]), unquoted(&row[at..])));
    halves.find(|(image, _)| has_image_extension(Path::new(image)))
}

/// Reads lists, given the pairs that are known from the dataset's folders.
pub struct ListReader<'a> {
    root: &'a Path,
    label_extension: &'a str,
    known: HashMap<String, &'a Pair>,
}

impl<'a> ListReader<'a> {
    pub fn new(root: &'a Path, label_extension: &'a str, pairs: &'a [Pair]) -> Self {
        let known = pairs.iter().rev().map(|pair| (pairing::key(root, &pair.image), pair)).collect();
        Self { root, label_extension, known }
    }

    /// The pairs that `list` names. `bases` are further folders to which its paths may be relative.
    pub fn read(&self, list: &Path, bases: &[PathBuf], finder: &mut Finder) -> Result<Vec<Pair>, DataError> {
        let home = home_of_image_set(list).unwrap_or(naming::parent(list));
        let mut bases: Vec<PathBuf> = [home.into()].into_iter().chain(bases.iter().cloned()).collect();
        bases.extend(IMAGE_FOLDERS.iter().filter_map(|images| finder.find(home, &[images])));

        let content = text::read(list, text::MAX_LIST_BYTES)?;
        let (mut pairs, mut images, mut labelled_images, mut labels) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (line, row) in text::entries(&content) {
            let row = text::name(row, || Origin::line(list, line))?;
            if let Some((image, label)) = image_and_label(row) {
                labelled_images.push(image);
                labels.push(label);
            } else if has_image_extension(Path::new(row)) {
                images.push(row);
            } else {
                pairs.push(self.with_id(home, row));
            }
        }
        for (image, label) in finder.locate(&bases, &labelled_images).into_iter().zip(finder.locate(&bases, &labels)) {
            let label = label.symlink_metadata().is_ok().then_some(label);
            pairs.push(Pair { image, label, orphan: false });
        }
        for image in finder.locate(&bases, &images) {
            let known = || self.known.get(&pairing::key(self.root, &image))?.label.clone();
            let label = finder.label_of(&image, self.label_extension).or_else(known);
            pairs.push(Pair { image, label, orphan: false });
        }
        Ok(pairs)
    }

    fn with_id(&self, home: &Path, id: &str) -> Pair {
        let image = home.join("JPEGImages").join(finder::steps(id).join("/") + ".jpg");
        match self.known.get(&pairing::key(self.root, &image)) {
            Some(&known) => Pair { orphan: false, ..known.clone() },
            None => Pair { image, label: None, orphan: false },
        }
    }
}
