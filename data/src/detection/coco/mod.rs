//! COCO: a json file per split.

mod categories;
mod document;
mod layout;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use self::categories::{Categories, Numbering};
use self::document::{Annotation, Document, Image};
pub(super) use self::layout::candidates;
use super::draft::{Draft, DraftImage, Label};
use super::files::finder::Finder;
use super::files::{naming, places, text};
use super::record::Frame;
use super::{DataError, Exif, Format, OpenOptions, Origin, Position};

/// One json file.
struct Part<'a> {
    file: &'a Path,
    images: Vec<Image>,
    annotations: Vec<Annotation>,
    categories: Categories,
}

/// Reads `files` as the splits of one dataset; `None` if none of them lists images.
pub(super) fn read(root: &Path, files: &[&Path], options: &OpenOptions) -> Result<Option<Draft>, DataError> {
    let results: Vec<_> = files.par_iter().map(|file| Part::read(file)).collect();
    let parts: Vec<Part> = results.into_iter().filter_map(Result::transpose).collect::<Result<_, _>>()?;
    let files: Vec<&Path> = parts.iter().map(|part| part.file).collect();
    let names = naming::splits_defined_by(root, &files);
    let Some(leading) =
        names.iter().min_by_key(|name| (*name != "train", *name != "trainval", naming::split_rank(name)))
    else {
        return Ok(None);
    };
    let defining = parts.iter().zip(&names).filter(|(_, name)| *name == leading);
    let numbering =
        Numbering::new(&defining.map(|(part, _)| (part.file, &part.categories)).collect::<Vec<_>>(), options);

    let (mut images, mut splits, mut finder) = (Vec::new(), BTreeMap::<_, Vec<usize>>::new(), Finder::default());
    for (part, name) in parts.into_iter().zip(names) {
        let first = images.len();
        images.extend(part.into_images(&numbering, options.exif, &mut finder)?);
        splits.entry(name).or_default().extend(first..images.len());
    }
    let category_ids = numbering.category_ids();
    let draft = Draft { format: Format::Coco, classes: numbering.classes.names, category_ids, images, splits };
    draft.refuse_rival_files()?;
    Ok(Some(draft))
}

impl<'a> Part<'a> {
    fn read(file: &'a Path) -> Result<Option<Self>, DataError> {
        let Document { images, annotations, categories } = Document::read(file)?;
        let annotations = annotations.unwrap_or_default();
        let Some(images) = images else {
            let problem = "has `annotations` but no list of `images`";
            return if annotations.is_empty() {
                Ok(None)
            } else {
                Err(DataError::damaged(Origin::whole(file), problem))
            };
        };
        let categories = Categories::new(file, &categories.unwrap_or_default(), &annotations)?;
        Ok(Some(Self { file, images, annotations, categories }))
    }

    fn into_images(self, numbering: &Numbering, exif: Exif, finder: &mut Finder) -> Result<Vec<DraftImage>, DataError> {
        let labels = self.labels_by_image(numbering)?;
        let Self { file, images, annotations, .. } = self;
        drop(annotations);
        let written = images.iter().map(|image| text::name(&image.file_name, || Origin::whole(file)));
        let folders = places::image_folders(file, naming::stem(file), finder);
        let paths = finder.locate(&folders, &written.collect::<Result<Vec<_>, _>>()?);
        let label_file: Arc<Path> = file.into();
        let drafts = images.par_iter().zip(paths).zip(labels).map(|((image, path), labels)| DraftImage {
            frame: Frame::annotated(image.width.number(), image.height.number(), &path, exif),
            path: path.into(),
            id: image.id.number(),
            label_file: Some(label_file.clone()),
            labels,
        });
        Ok(drafts.collect())
    }

    fn labels_by_image(&self, numbering: &Numbering) -> Result<Vec<Vec<Label>>, DataError> {
        let mut indices = HashMap::with_capacity(self.images.len());
        for (index, image) in self.images.iter().enumerate() {
            if let Some(earlier) = indices.insert(&image.id, index) {
                let (first, second) = (self.images[earlier].file_name.to_string(), image.file_name.to_string());
                return Err(DataError::RepeatedImageId {
                    file: self.file.into(),
                    id: image.id.to_string(),
                    first,
                    second,
                });
            }
        }
        let classes = numbering.translate(&self.categories);
        let mut labels = vec![Vec::new(); self.images.len()];
        for (annotation, position) in self.annotations.iter().zip((0..=u32::MAX).map(Position::Annotation)) {
            let &Annotation { ref image_id, ref category_id, rect, area, crowd } = annotation;
            let origin = || Origin::at(self.file, position);
            let Some(&image) = indices.get(image_id) else {
                return Err(DataError::DanglingImageId { origin: origin(), id: image_id.to_string() });
            };
            let class = match classes.get(category_id) {
                Some(&(_, Some(class))) => class,
                Some(&(name, None)) => numbering.classes.index(name, origin)?,
                None => {
                    return Err(DataError::damaged(
                        origin(),
                        format!("category id {category_id} is not in `categories`"),
                    ));
                }
            };
            labels[image].push(Label { rect, class, area, crowd, difficult: false, position });
        }
        Ok(labels)
    }
}
