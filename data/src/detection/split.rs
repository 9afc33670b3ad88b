//! The compact index of one subset of a dataset.

use std::path::PathBuf;

use super::record::Frame;
use super::{Exif, Record};
use crate::Object;
use crate::random::deal;

/// The images of one subset and their objects, in a few flat arrays that threads can share.
///
/// The order is by name (COCO: by image id), whatever the order of the files on disk.
#[derive(Clone, Debug, PartialEq)]
pub struct Split {
    name: String,
    roots: Vec<PathBuf>,
    entries: Vec<Entry>,
    names: String,
    objects: Vec<Object>,
}

/// An image's name and objects start where those of the one before it end.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Entry {
    name_end: usize,
    objects_end: usize,
    image_id: Option<i64>,
    root: u32,
    frame: Frame,
    exif: Exif,
}

impl Split {
    pub(super) fn from_records<'a>(name: &str, records: impl Iterator<Item = Record<'a>> + Clone) -> Self {
        let mut split = Self {
            name: name.into(),
            roots: Vec::new(),
            entries: Vec::with_capacity(records.clone().count()),
            names: String::with_capacity(records.clone().map(|record| record.name.len()).sum()),
            objects: Vec::with_capacity(records.clone().map(|record| record.objects.len()).sum()),
        };
        records.for_each(|record| split.push(record));
        split
    }

    fn push(&mut self, record: Record<'_>) {
        let root = self.roots.iter().position(|root| root == record.root).unwrap_or_else(|| {
            self.roots.push(record.root.into());
            self.roots.len() - 1
        });
        self.names.push_str(record.name);
        self.objects.extend_from_slice(record.objects);
        self.entries.push(Entry {
            name_end: self.names.len(),
            objects_end: self.objects.len(),
            image_id: record.image_id,
            root: root as u32,
            frame: record.frame,
            exif: record.exif,
        });
    }

    /// `train`, `val`, `test`, `all`, or another name that the dataset uses.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of images.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there is no image.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The objects of all images, in order.
    pub fn objects(&self) -> &[Object] {
        &self.objects
    }

    /// The image at `index`.
    ///
    /// # Panics
    /// If `index` is not below [`len`](Self::len).
    pub fn get(&self, index: usize) -> Record<'_> {
        let entry = &self.entries[index];
        let before = self.entries[..index].last();
        Record {
            name: &self.names[before.map_or(0, |before| before.name_end)..entry.name_end],
            objects: &self.objects[before.map_or(0, |before| before.objects_end)..entry.objects_end],
            image_id: entry.image_id,
            root: &self.roots[entry.root as usize],
            frame: entry.frame,
            exif: entry.exif,
        }
    }

    /// The images in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Record<'_>> + DoubleEndedIterator + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    /// The images at `indices`, in that order.
    ///
    /// # Panics
    /// If an index is not below [`len`](Self::len).
    pub fn subset(&self, name: &str, indices: &[usize]) -> Split {
        Self::from_records(name, indices.iter().map(|&index| self.get(index)))
    }

    /// The images of `parts`, one part after another. The parts may come from different datasets, opened with the same
    /// classes.
    pub fn concat(name: &str, parts: &[&Split]) -> Split {
        Self::from_records(name, parts.iter().flat_map(|part| part.iter()))
    }

    /// Divides the images into `train` and `val`, by their names and the seed alone.
    ///
    /// `val` gets `held_out_share` of them, rounded. With two images or more and a share strictly between 0 and 1,
    /// neither part is empty; a lone image goes to `train`.
    pub fn partition(&self, seed: u64, held_out_share: f64) -> (Split, Split) {
        let names: Vec<&str> = self.iter().map(|record| record.name).collect();
        let [train, val] = deal(&names, seed, held_out_share);
        (self.subset("train", &train), self.subset("val", &val))
    }

    /// The memory that the index holds, in bytes.
    pub fn heap_bytes(&self) -> usize {
        self.name.capacity()
            + self.roots.capacity() * size_of::<PathBuf>()
            + self.roots.iter().map(PathBuf::capacity).sum::<usize>()
            + self.entries.capacity() * size_of::<Entry>()
            + self.names.capacity()
            + self.objects.capacity() * size_of::<Object>()
    }
}
