//! Images in memory, and their way to and from files.
//!
//! [`Picture::open`] gives an upright [`Picture`]. Datasets whose labels may ignore the EXIF orientation use [`read`]
//! and choose, and [`measure`] gives both sizes without decoding.
//!
//! JPEG, PNG, BMP, WebP and TIFF are told apart by content. Grey, palette, CMYK and 16-bit pixels become 8-bit RGB,
//! and alpha is dropped; only a TIFF with a palette is refused. A file that lacks some of its pixels is an error. The
//! limits are [`MAX_PIXELS`] and [`MAX_FILE_BYTES`].

mod decode;
mod error;
mod files;
mod jpeg;
mod resize;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::Path;

pub use decode::{Header, MAX_FILE_BYTES, MAX_PIXELS, Stored, measure, read};
pub use error::PictureError;
pub use files::{has_image_extension, list};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder, ImageFormat};
pub use resize::Filter;

use crate::Size;

const JPEG_QUALITY: u8 = 92;

/// An 8-bit RGB image, row by row from the top. It has at least one pixel.
#[derive(Clone, PartialEq, Eq)]
pub struct Picture {
    size: Size,
    pixels: Vec<u8>,
}

impl Picture {
    /// The picture with these pixels; `None` unless there are some, and exactly three bytes for each.
    pub fn new(size: Size, pixels: Vec<u8>) -> Option<Self> {
        let fits = pixel_count(size).checked_mul(3) == Some(pixels.len() as u64);
        (fits && !pixels.is_empty()).then_some(Self { size, pixels })
    }

    /// A picture of one colour. A side of 0 counts as 1.
    pub fn filled(size: Size, colour: [u8; 3]) -> Self {
        let size = at_least_one_pixel(size);
        Self { size, pixels: colour.repeat(pixel_count(size) as usize) }
    }

    /// Reads an image file and turns it upright.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, PictureError> {
        read(path.as_ref()).map(Stored::into_upright)
    }

    /// Decodes the content of an image file and turns it upright.
    pub fn decode(bytes: &[u8]) -> Result<Self, PictureError> {
        Stored::decode(bytes).map(Stored::into_upright)
    }

    /// The width and height.
    pub fn size(&self) -> Size {
        self.size
    }

    /// The bytes, as `[height, width, 3]`.
    pub fn pixels(&self) -> &[u8] {
        &self.pixels
    }

    /// The bytes, as `[height, width, 3]`, to change in place.
    pub fn pixels_mut(&mut self) -> &mut [u8] {
        &mut self.pixels
    }

    /// The bytes, as `[height, width, 3]`.
    pub fn into_pixels(self) -> Vec<u8> {
        self.pixels
    }

    /// The pixels of row `y`, from the left.
    ///
    /// # Panics
    /// If there is no such row.
    pub fn row(&self, y: usize) -> &[[u8; 3]] {
        let width = self.size.width as usize;
        &self.pixels.as_chunks().0[y * width..][..width]
    }

    /// The pixels of row `y`, from the left, to change in place.
    ///
    /// # Panics
    /// If there is no such row.
    pub fn row_mut(&mut self, y: usize) -> &mut [[u8; 3]] {
        let width = self.size.width as usize;
        &mut self.pixels.as_chunks_mut().0[y * width..][..width]
    }

    /// Writes a JPEG or a PNG file, as the extension says.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), PictureError> {
        let format = ImageFormat::from_path(&path).map_err(|_| PictureError::UnknownExtension)?;
        Ok(std::fs::write(path, self.encoded(format)?)?)
    }

    /// The content of a JPEG file.
    pub fn to_jpeg(&self) -> Result<Vec<u8>, PictureError> {
        self.encoded(ImageFormat::Jpeg)
    }

    pub(crate) fn encoded(&self, format: ImageFormat) -> Result<Vec<u8>, PictureError> {
        let mut bytes = Vec::new();
        match format {
            ImageFormat::Jpeg => self.encode_with(JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY)),
            ImageFormat::Png => self.encode_with(PngEncoder::new(&mut bytes)),
            _ => Err(PictureError::UnknownExtension),
        }?;
        Ok(bytes)
    }

    fn encode_with(&self, encoder: impl ImageEncoder) -> Result<(), PictureError> {
        encoder
            .write_image(&self.pixels, self.size.width, self.size.height, ExtendedColorType::Rgb8)
            .map_err(|error| PictureError::Unencodable(error.to_string()))
    }
}

/// Shows the size only: the pixels would flood a log.
impl fmt::Debug for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Picture({})", self.size)
    }
}

pub(crate) fn pixel_count(size: Size) -> u64 {
    u64::from(size.width) * u64::from(size.height)
}

pub(crate) fn at_least_one_pixel(size: Size) -> Size {
    Size::new(size.width.max(1), size.height.max(1))
}
