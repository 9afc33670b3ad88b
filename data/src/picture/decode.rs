//! From a file to pixels, within limits, with the EXIF orientation kept apart.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Cursor, Read, Seek};
use std::path::Path;

use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits, RgbImage};

use super::{Picture, PictureError, jpeg, pixel_count};
use crate::Size;

/// The most pixels in an image that is read; the largest phone cameras give 200 million. Checked on the header.
pub const MAX_PIXELS: u64 = 250_000_000;

/// The largest image file that is read: 1 GiB.
pub const MAX_FILE_BYTES: u64 = 1 << 30;

/// What 16-bit RGBA takes, the widest of the usual layouts.
const MAX_BYTES_PER_PIXEL: u64 = 8;

/// The sizes of an image, which differ if its EXIF orientation includes a quarter turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The size of the pixels in the file.
    pub stored: Size,
    /// The size that a viewer shows.
    pub upright: Size,
}

impl Header {
    pub(super) fn new(stored: Size, orientation: Orientation) -> Self {
        use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
        let turned = matches!(orientation, Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH);
        Self { stored, upright: if turned { stored.transposed() } else { stored } }
    }
}

/// A decoded image whose EXIF orientation has not been applied.
#[derive(Clone, Debug)]
pub struct Stored {
    picture: Picture,
    orientation: Orientation,
}

impl Stored {
    /// Decodes the content of an image file.
    pub fn decode(bytes: &[u8]) -> Result<Self, PictureError> {
        let format = format_of(bytes)?;
        if format == ImageFormat::Jpeg {
            return jpeg::decode(bytes);
        }
        let (decoder, size, orientation) = open_decoder(Cursor::new(bytes), format)?;
        let image = DynamicImage::from_decoder(decoder).map_err(PictureError::from_decoder)?;
        Self::new(size, image.into_rgb8().into_raw(), orientation)
    }

    pub(super) fn new(size: Size, pixels: Vec<u8>, orientation: Orientation) -> Result<Self, PictureError> {
        let picture = Picture::new(size, pixels)
            .ok_or_else(|| PictureError::Undecodable(format!("its pixels do not fill its size of {size}")))?;
        Ok(Self { picture, orientation })
    }

    /// The size of the pixels in the file.
    pub fn size(&self) -> Size {
        self.picture.size
    }

    /// The size that a viewer shows.
    pub fn upright_size(&self) -> Size {
        Header::new(self.size(), self.orientation).upright
    }

    /// The picture as a viewer shows it.
    pub fn into_upright(self) -> Picture {
        let size = self.upright_size();
        let Picture { size: stored, pixels } = self.picture;
        let image = RgbImage::from_raw(stored.width, stored.height, pixels).expect("a picture fills its size");
        let mut image = DynamicImage::ImageRgb8(image);
        image.apply_orientation(self.orientation);
        Picture { size, pixels: image.into_bytes() }
    }

    /// The picture as the file holds it, whatever its orientation.
    pub fn into_stored(self) -> Picture {
        self.picture
    }
}

/// Reads and decodes an image file. Any path is opened, so a pipe or a dead mount can block: the caller owns the
/// deadline.
pub fn read(path: &Path) -> Result<Stored, PictureError> {
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    check_length(length)?;
    let mut bytes = Vec::with_capacity(length as usize);
    // A pipe or a device reports no length, and may never end.
    file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    check_length(bytes.len() as u64)?;
    Stored::decode(&bytes)
}

/// Reads the sizes of an image from its header; damage further on goes unseen. Anything but a regular file is refused
/// unopened, because opening a pipe blocks.
pub fn measure(path: &Path) -> Result<Header, PictureError> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(PictureError::NotAFile);
    }
    check_length(metadata.len())?;
    let mut reader = BufReader::new(File::open(path)?);
    match format_of(reader.fill_buf()?)? {
        ImageFormat::Jpeg => jpeg::measure(reader),
        format => open_decoder(reader, format).map(|(_, size, orientation)| Header::new(size, orientation)),
    }
}

fn format_of(start: &[u8]) -> Result<ImageFormat, PictureError> {
    if start.is_empty() {
        return Err(PictureError::Empty);
    }
    image::guess_format(start).ok().filter(ImageFormat::reading_enabled).ok_or(PictureError::UnknownFormat)
}

fn open_decoder<'a>(
    source: impl BufRead + Seek + 'a,
    format: ImageFormat,
) -> Result<(impl ImageDecoder + 'a, Size, Orientation), PictureError> {
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(MAX_PIXELS * MAX_BYTES_PER_PIXEL);
    let mut reader = ImageReader::with_format(source, format);
    reader.limits(limits);
    let mut decoder = reader.into_decoder().map_err(PictureError::from_decoder)?;
    let (width, height) = decoder.dimensions();
    let size = checked_size(Size::new(width, height))?;
    // Viewers show an image with unreadable metadata as it is stored.
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    Ok((decoder, size, orientation))
}

fn check_length(bytes: u64) -> Result<(), PictureError> {
    if bytes > MAX_FILE_BYTES { Err(PictureError::FileTooLarge) } else { Ok(()) }
}

pub(super) fn checked_size(size: Size) -> Result<Size, PictureError> {
    match pixel_count(size) {
        0 => Err(PictureError::Undecodable(format!("its header gives a size of {size}"))),
        1..=MAX_PIXELS => Ok(size),
        _ => Err(PictureError::TooManyPixels(size)),
    }
}
