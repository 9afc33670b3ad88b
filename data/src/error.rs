//! Why a dataset is refused.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use serde::Serialize;

/// Why a dataset cannot be used. Each message names the place and the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DataError {
    /// The path given does not exist.
    #[error("{}: no such folder or file; give a dataset's folder, a COCO json file or a YOLO yaml file", .0.display())]
    NotFound(PathBuf),

    /// Nothing there looks like a detection dataset.
    #[error(
        "{}: no detection dataset recognised. Known layouts: Pascal VOC (an xml file per image, in Annotations/ or \
         beside it), COCO (a json file with images, annotations and categories), YOLO (a txt file per image, in \
         labels/ or beside it, with data.yaml, classes.txt or obj.data), labelme (a json file per image), CVAT for \
         images (annotations.xml). Give the folder that holds both the images and the labels, and unpack archives \
         first",
        .0.display()
    )]
    UnknownFormat(PathBuf),

    /// The system refused to read a file or folder.
    #[error("{}: cannot be read ({cause}); check that it exists and that you may read it", path.display())]
    Unreadable {
        /// The file or folder.
        path: PathBuf,
        /// The system's answer.
        cause: io::Error,
    },

    /// A label file or list is a pipe, device or folder.
    #[error("{}: is not a regular file; replace it with one or remove it", .0.display())]
    NotAFile(PathBuf),

    /// A file or folder is past a limit of size or nesting.
    #[error("{}: is over the limit of {limit}; check that it belongs to the dataset, or divide it", path.display())]
    TooLarge {
        /// The file or folder.
        path: PathBuf,
        /// The limit, with its unit.
        limit: String,
    },

    /// A label file, list or description cannot be understood.
    #[error("{origin}: {problem}; correct the file or export it again")]
    Damaged {
        /// Where.
        origin: Origin,
        /// What is wrong.
        problem: String,
    },

    /// A name is not valid Unicode, so that different names could not be told apart.
    #[error("{origin}: the name \"{name}\" is not UTF-8; write it again as UTF-8")]
    NotUnicode {
        /// Where.
        origin: Origin,
        /// What could be read of the name.
        name: String,
    },

    /// Two files contradict each other or claim the same role.
    #[error("{} and {} {conflict}", first.display(), second.display())]
    Ambiguous {
        /// One file.
        first: PathBuf,
        /// The other.
        second: PathBuf,
        /// What they disagree on, and the remedy.
        conflict: String,
    },

    /// A description names a folder or list that does not exist.
    #[error("{}: `{key}` is \"{entry}\", which does not exist; correct or remove that entry", file.display())]
    MissingEntry {
        /// The description.
        file: PathBuf,
        /// The setting in it.
        key: String,
        /// The path as written.
        entry: String,
    },

    /// A label has a class that is not among the known ones.
    #[error("{origin}: the class \"{name}\" is not in {list} ({known}); correct the label or add the class there")]
    UnknownClass {
        /// The label.
        origin: Origin,
        /// Its class.
        name: String,
        /// Where the known classes come from.
        list: String,
        /// The first of them.
        known: String,
    },

    /// A YOLO label has a class index past the last name.
    #[error(
        "{origin}: class index {index} is too large: {list} has {count} classes, numbered from 0; correct the label or add the class there"
    )]
    ClassIndexTooLarge {
        /// The label.
        origin: Origin,
        /// Its class index.
        index: u32,
        /// Where the names come from.
        list: String,
        /// How many there are.
        count: usize,
    },

    /// The `classes` setting has a name twice.
    #[error("the setting `classes` has \"{0}\" twice; name each class once")]
    RepeatedClass(String),

    /// A COCO annotation refers to an image that is not listed.
    #[error("{origin}: image id {id} is not in `images`; add the image or remove its annotations")]
    DanglingImageId {
        /// The annotation.
        origin: Origin,
        /// The id.
        id: String,
    },

    /// Two COCO images share an id.
    #[error("{}: \"{first}\" and \"{second}\" both have image id {id}; give each image an id of its own", file.display())]
    RepeatedImageId {
        /// The json file.
        file: PathBuf,
        /// The id.
        id: String,
        /// One image's file name.
        first: String,
        /// The other's.
        second: String,
    },

    /// A YOLO label is in pixels.
    #[error(
        "{origin}: {value} looks like pixels, but YOLO labels are fractions from 0 to 1; divide by the image's width and height"
    )]
    PixelValues {
        /// The label.
        origin: Origin,
        /// The value.
        value: f64,
    },

    /// The only copies of the images are inside labelme's files.
    #[error(
        "{}: the images are only inside the json files (`imageData`); put each image file beside its json file, or \
         give the folder that holds both",
        .0.display()
    )]
    EmbeddedImages(PathBuf),

    /// Too many images have no label file.
    #[error(
        "{absent} of the {images} images in the split \"{split}\" have no label file (the first: {}). Add the labels, \
         or set `data.missing_labels` to \"background\" if those images hold no objects or \"skip\" to leave them out",
        example.display()
    )]
    TooManyAbsentLabels {
        /// The split.
        split: String,
        /// How many of its images have no label file.
        absent: usize,
        /// How many images it has.
        images: usize,
        /// One image without a label file.
        example: PathBuf,
    },

    /// Too many labels are beyond repair.
    #[error(
        "{dropped} of the {labels} boxes in {scope} are unusable, which is over {percent}% (such as {examples}); \
         check the box convention and the image sizes in the labels"
    )]
    TooManyDropped {
        /// The dataset or one of its splits.
        scope: String,
        /// How many boxes would be dropped.
        dropped: usize,
        /// How many there are.
        labels: usize,
        /// The limit.
        percent: usize,
        /// The first few.
        examples: String,
    },

    /// LiDAR data cannot be used as it is.
    #[error("{}: {problem}", path.display())]
    UnusableSweeps {
        /// The dataset's folder, or one of its files.
        path: PathBuf,
        /// The cause and the remedy.
        problem: String,
    },

    /// The layout is recognised but leads to no image.
    #[error("{}: the dataset has no labelled image; check that its images and labels are in place", .0.display())]
    NoImages(PathBuf),

    /// Nothing there looks like a re-identification dataset.
    #[error(
        "{}: no re-identification dataset recognised. Known layouts: a folder of images per person (optionally under \
         train/, query/ and gallery/), Market-1501, DukeMTMC-reID, MSMT17, VIPeR, CUHK01, CUHK03 as images, and \
         open-reid's. Give the folder that holds the dataset, and unpack archives and cuhk-03.mat first",
        .0.display()
    )]
    UnknownLayout(PathBuf),

    /// A part that the layout needs is absent or has no image.
    #[error("{}: has no {part}; add that part, or unpack the dataset again", root.display())]
    MissingPart {
        /// The dataset's folder.
        root: PathBuf,
        /// What it lacks.
        part: &'static str,
    },

    /// Too many images are absent, or have names that do not tell whom they show.
    #[error(
        "{}: {lost} of the {images} {part} images are missing or have a name that does not fit the layout (such as \
         \"{example}\"); restore, rename or remove them",
        root.display()
    )]
    TooManyLost {
        /// The dataset's folder.
        root: PathBuf,
        /// The part of the dataset.
        part: &'static str,
        /// How many of its images are lost.
        lost: usize,
        /// How many it has.
        images: usize,
        /// One that is lost.
        example: String,
    },

    /// A point cloud, or a dataset of them, is not of a kind that can be used as asked.
    #[error("{}: {problem}", path.display())]
    UnusableCloud {
        /// The file or folder.
        path: PathBuf,
        /// The cause and the remedy.
        problem: String,
    },

    /// A video, a file of one or a dataset of them cannot be used as it is.
    #[error("{}: {problem}", path.display())]
    UnusableVideo {
        /// The file or folder.
        path: PathBuf,
        /// The cause and the remedy.
        problem: String,
    },

    /// The description of point labels contradicts itself. The message names the setting.
    #[error("{0}")]
    InvalidLabelScheme(String),

    /// The identities cannot be divided as asked. The message gives the cause and the remedy.
    #[error("the dataset cannot be split: {0}")]
    Unsplittable(String),

    /// No query has a true match, so that there is no score. The message gives the cause and the remedy.
    #[error("no query can be scored (it needs its identity from another camera among other people): {0}")]
    NoCountableQuery(String),
}

impl DataError {
    pub(crate) fn damaged(origin: Origin, problem: impl Into<String>) -> Self {
        Self::Damaged { origin, problem: problem.into() }
    }

    pub(crate) fn unreadable(path: &Path, cause: io::Error) -> Self {
        Self::Unreadable { path: path.into(), cause }
    }

    pub(crate) fn unusable_cloud(path: &Path, problem: impl Into<String>) -> Self {
        Self::UnusableCloud { path: path.into(), problem: problem.into() }
    }

    pub(crate) fn unusable_video(path: &Path, problem: impl Into<String>) -> Self {
        Self::UnusableVideo { path: path.into(), problem: problem.into() }
    }

    pub(crate) fn too_large(path: &Path, limit: String) -> Self {
        Self::TooLarge { path: path.into(), limit }
    }

    pub(crate) fn ambiguous(first: &Path, second: &Path, conflict: impl Into<String>) -> Self {
        Self::Ambiguous { first: first.into(), second: second.into(), conflict: conflict.into() }
    }
}

/// A file, or a place in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Origin {
    /// The file.
    pub file: PathBuf,
    /// The place, unless the whole file is meant.
    pub position: Option<Position>,
}

/// A place in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Position {
    /// A line, counted from 1.
    Line(u32),
    /// An index into COCO's `annotations`, counted from 0. Their ids are not always unique.
    Annotation(u32),
    /// An index into labelme's `shapes`, counted from 0.
    Shape(u32),
}

impl Origin {
    pub(crate) fn whole(file: &Path) -> Self {
        Self { file: file.into(), position: None }
    }

    pub(crate) fn at(file: &Path, position: Position) -> Self {
        Self { file: file.into(), position: Some(position) }
    }

    pub(crate) fn line(file: &Path, line: u32) -> Self {
        Self::at(file, Position::Line(line))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file.display())?;
        match self.position {
            Some(Position::Line(line)) => write!(f, ", line {line}"),
            Some(Position::Annotation(index)) => write!(f, ", annotations[{index}]"),
            Some(Position::Shape(index)) => write!(f, ", shapes[{index}]"),
            None => Ok(()),
        }
    }
}
