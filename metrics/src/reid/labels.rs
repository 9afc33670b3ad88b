//! Who is in each image, and which camera took it.

/// What is known of one image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label {
    /// The person. Queries and gallery must number people alike.
    pub identity: u32,
    /// The camera. A match from the query's own does not count.
    pub camera: u32,
}

/// The labels of the queries, or of the gallery.
#[derive(Clone, Copy, Debug)]
pub struct Labels<'a> {
    /// One label for each row of the features.
    pub rows: &'a [Label],
    /// The images that have no feature, as when their files are unreadable. A lost query is a miss, if it has a true
    /// match. A lost true match is never found, and a lost wrong one is ahead of nothing.
    pub lost: &'a [Label],
}

impl<'a> Labels<'a> {
    /// Labels with no lost image.
    pub fn new(rows: &'a [Label]) -> Self {
        Self { rows, lost: &[] }
    }

    /// The labels of the rows, and then the lost ones.
    pub(super) fn all(self) -> impl Iterator<Item = Label> + 'a {
        self.rows.iter().chain(self.lost).copied()
    }
}

/// A gallery image. Its index is past the last row if it is lost.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shot {
    pub(super) label: Label,
    pub(super) index: usize,
}

/// The gallery's images of one person, sorted by camera.
#[derive(Clone, Debug)]
pub(super) struct Person(Vec<Shot>);

impl Person {
    /// The people of a gallery, sorted by identity.
    pub(super) fn group(gallery: Labels) -> Vec<Self> {
        let mut shots: Vec<_> = gallery.all().enumerate().map(|(index, label)| Shot { label, index }).collect();
        shots.sort_by_key(|shot| shot.label);
        shots.chunk_by(|a, b| a.label.identity == b.label.identity).map(|shots| Self(shots.to_vec())).collect()
    }

    pub(super) fn identity(&self) -> u32 {
        self.0[0].label.identity
    }

    pub(super) fn outside(&self, camera: u32) -> OtherCameras<'_> {
        let start = self.0.partition_point(|shot| shot.label.camera < camera);
        let end = self.0.partition_point(|shot| shot.label.camera <= camera);
        OtherCameras { before: &self.0[..start], after: &self.0[end..] }
    }
}

/// A person's images from every camera but one.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct OtherCameras<'a> {
    before: &'a [Shot],
    after: &'a [Shot],
}

impl OtherCameras<'_> {
    pub(super) fn count(self) -> usize {
        self.before.len() + self.after.len()
    }

    /// The gallery index of the image at `position`, which is below [`Self::count`].
    pub(super) fn index(self, position: usize) -> usize {
        self.before.get(position).unwrap_or_else(|| &self.after[position - self.before.len()]).index
    }
}
