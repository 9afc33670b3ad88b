//! Why an image could not be read or written.

use std::io;

use image::ImageError;

use super::{MAX_FILE_BYTES, MAX_PIXELS};
use crate::Size;

/// Why an image could not be read or written. The message leaves the path to the caller.
#[derive(Debug, thiserror::Error)]
pub enum PictureError {
    /// The file system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The path names a folder, a pipe or a device.
    #[error("not a regular file")]
    NotAFile,
    /// The file has no bytes.
    #[error("the file is empty")]
    Empty,
    /// The content is in none of the formats that can be read.
    #[error("not a JPEG, PNG, BMP, WebP or TIFF image")]
    UnknownFormat,
    /// The file ends before its last pixel.
    #[error("the file is cut short")]
    Cut,
    /// The decoder gave up, for the reason given.
    #[error("the image cannot be decoded: {0}")]
    Undecodable(String),
    /// The file is larger than [`MAX_FILE_BYTES`].
    #[error("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)]
    FileTooLarge,
    /// The image has more than [`MAX_PIXELS`].
    #[error("the image is {0}, over the limit of {limit} megapixels", limit = MAX_PIXELS / 1_000_000)]
    TooManyPixels(Size),
    /// The labels were made for an image of another size.
    #[error("the image is {actual}, but its annotation says {annotated}")]
    SizeMismatch {
        /// The size in the annotation.
        annotated: Size,
        /// The size of the image.
        actual: Size,
    },
    /// The name to save under implies neither JPEG nor PNG.
    #[error("the name must end in .jpg, .jpeg or .png")]
    UnknownExtension,
    /// The encoder gave up, for the reason given.
    #[error("the image cannot be encoded: {0}")]
    Unencodable(String),
}

impl PictureError {
    pub(super) fn from_decoder(error: ImageError) -> Self {
        match error {
            ImageError::IoError(error) if error.kind() == io::ErrorKind::UnexpectedEof => Self::Cut,
            error => Self::Undecodable(error.to_string()),
        }
    }
}
