//! A scratch folder to lay a dataset out in.

use std::path::{Path, PathBuf};

use image::codecs::jpeg::JpegEncoder;
use image::{ExtendedColorType, ImageEncoder};
use surefoot_data::detection::{Dataset, OpenOptions, Split};
use tempfile::TempDir;

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    /// A 64×32 image.
    pub fn image(&self, name: &str) -> &Self {
        self.oriented_image(name, 1)
    }

    /// An image stored as 64×32, with this EXIF orientation.
    pub fn oriented_image(&self, name: &str, orientation: u8) -> &Self {
        let mut bytes = Vec::new();
        let mut encoder = JpegEncoder::new(&mut bytes);
        let tag = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0".as_slice();
        encoder.set_exif_metadata([tag, &[orientation], &[0; 7]].concat()).unwrap();
        encoder.write_image(&[128; 64 * 32], 64, 32, ExtendedColorType::L8).unwrap();
        self.write(name, bytes)
    }

    pub fn open(&self) -> Dataset {
        self.open_with(&OpenOptions::default())
    }

    pub fn open_with(&self, options: &OpenOptions) -> Dataset {
        Dataset::open(self.0.path(), options).unwrap_or_else(|error| panic!("{error}"))
    }

    /// Asserts that the dataset is refused with a message that has all these parts.
    #[track_caller]
    pub fn assert_refused(&self, parts: &[&str]) {
        self.assert_refused_with(&OpenOptions::default(), parts);
    }

    #[track_caller]
    pub fn assert_refused_with(&self, options: &OpenOptions, parts: &[&str]) {
        let message = Dataset::open(self.0.path(), options).unwrap_err().to_string();
        assert!(parts.iter().all(|part| message.contains(part)), "{message}");
    }
}

pub fn with_classes(names: &[&str]) -> OpenOptions {
    OpenOptions { classes: names.iter().map(|&name| name.into()).collect(), ..OpenOptions::default() }
}

/// Each split as `name: image image ...`.
pub fn layout(dataset: &Dataset) -> Vec<String> {
    let names = |split: &Split| split.iter().map(|record| record.name).collect::<Vec<_>>().join(" ");
    dataset.splits.iter().map(|split| format!("{}: {}", split.name(), names(split))).collect()
}

/// The class and corners of every object of a split.
pub fn boxes(split: &Split) -> Vec<(u32, [f32; 4])> {
    split.objects().iter().map(|o| (o.class, [o.rect.x1, o.rect.y1, o.rect.x2, o.rect.y2])).collect()
}

/// The same text as different editors and systems save it.
pub fn savings(text: &str) -> [Vec<u8>; 5] {
    let marked = format!("\u{feff}{text}");
    [
        text.replace('\n', "\r\n").into(),
        text.replace('\n', " \n\n").into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into(),
    ]
}
