//! The compact index of some images of people.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::picture::{Picture, PictureError};

/// Images with their identities and cameras, in a few flat arrays that threads can share.
#[derive(Clone, Debug, PartialEq)]
pub struct Images {
    root: PathBuf,
    names: String,
    /// A name starts where the one before it ends.
    name_ends: Vec<usize>,
    identities: Vec<u32>,
    cameras: Vec<u32>,
    identity_names: Arc<[String]>,
}

/// One image of a person.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample<'a> {
    /// The path within the dataset, with `/` between its parts.
    pub name: &'a str,
    /// Who it shows, as an index into [`Images::identity_names`].
    pub identity: u32,
    /// The camera's number in the dataset. A camera that has only a name, or is unknown, gets an unused number.
    pub camera: u32,
    pub(super) root: &'a Path,
}

impl Sample<'_> {
    /// The image file.
    pub fn path(&self) -> PathBuf {
        self.root.join(self.name)
    }

    /// Decodes the image, upright.
    pub fn load(&self) -> Result<Picture, PictureError> {
        Picture::open(self.path())
    }
}

impl Images {
    pub(super) fn new<'a>(
        root: &Path,
        identity_names: Arc<[String]>,
        samples: impl Iterator<Item = Sample<'a>>,
    ) -> Self {
        let (mut names, mut name_ends, mut identities, mut cameras) = (String::new(), vec![], vec![], vec![]);
        for sample in samples {
            names.push_str(sample.name);
            name_ends.push(names.len());
            identities.push(sample.identity);
            cameras.push(sample.camera);
        }
        names.shrink_to_fit();
        name_ends.shrink_to_fit();
        identities.shrink_to_fit();
        cameras.shrink_to_fit();
        Self { root: root.into(), names, name_ends, identities, cameras, identity_names }
    }

    /// The number of images.
    pub fn len(&self) -> usize {
        self.identities.len()
    }

    /// Whether there is no image.
    pub fn is_empty(&self) -> bool {
        self.identities.is_empty()
    }

    /// The image at `index`.
    ///
    /// # Panics
    /// If `index` is not below [`len`](Self::len).
    pub fn get(&self, index: usize) -> Sample<'_> {
        let start = self.name_ends[..index].last().copied().unwrap_or(0);
        let name = &self.names[start..self.name_ends[index]];
        Sample { name, identity: self.identities[index], camera: self.cameras[index], root: &self.root }
    }

    /// The images in order, which is by name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Sample<'_>> + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Each image's identity.
    pub fn identities(&self) -> &[u32] {
        &self.identities
    }

    /// Each image's camera.
    pub fn cameras(&self) -> &[u32] {
        &self.cameras
    }

    /// The dataset's name for each identity number. For the training images these are the training identities alone;
    /// queries and galleries share the numbers of the whole dataset.
    pub fn identity_names(&self) -> &[String] {
        &self.identity_names
    }

    /// The number of different identities that the images show.
    pub fn identity_count(&self) -> usize {
        self.identity_set().len()
    }

    /// The memory that the index holds, in bytes, without the identities' names.
    pub fn heap_bytes(&self) -> usize {
        self.names.capacity()
            + self.name_ends.capacity() * size_of::<usize>()
            + (self.identities.capacity() + self.cameras.capacity()) * size_of::<u32>()
    }

    pub(super) fn identity_set(&self) -> BTreeSet<u32> {
        self.identities.iter().copied().collect()
    }

    pub(super) fn filtered(&self, keeps: impl Fn(&Sample) -> bool) -> Self {
        Self::new(&self.root, self.identity_names.clone(), self.iter().filter(keeps))
    }
}
