//! One image of a split, and how its labels meet its pixels.

use std::path::{Path, PathBuf};

use super::Exif;
use crate::picture::{self, Picture, PictureError};
use crate::{Object, Size};

/// The side of the square in which relative labels are kept when their image cannot be measured. They have to be kept,
/// since evaluation counts them as missed. A power of two, so that scaling to it loses nothing.
pub(super) const NOMINAL_SIDE: f32 = 512.0;

/// What an image's coordinates refer to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Frame {
    /// Pixels of an image of this size.
    Known(Size),
    /// Pixels of an image that could not be measured.
    Unmeasured,
    /// A square of [`NOMINAL_SIDE`] that stands in for an image that could not be measured.
    Nominal,
}

impl Frame {
    /// The size in the image's header, if that can be read.
    pub fn measure(image: &Path, exif: Exif) -> Option<Size> {
        let header = picture::measure(image).ok()?;
        Some(match exif {
            Exif::Upright => header.upright,
            Exif::Stored => header.stored,
        })
    }

    /// The frame of labels in pixels: the annotated size if there is a usable one, else the measured one.
    pub fn annotated(width: Option<f64>, height: Option<f64>, image: &Path, exif: Exif) -> Self {
        let side = |side: Option<f64>| side.filter(|side| (1.0..=u32::MAX.into()).contains(side)).map(|s| s as u32);
        let annotated = side(width).zip(side(height)).map(|(width, height)| Size::new(width, height));
        annotated.or_else(|| Self::measure(image, exif)).map_or(Self::Unmeasured, Self::Known)
    }

    /// The width and height to which boxes are clipped.
    pub fn bounds(self) -> (f32, f32) {
        match self {
            Self::Known(size) => (size.width as f32, size.height as f32),
            Self::Unmeasured => (f32::INFINITY, f32::INFINITY),
            Self::Nominal => (NOMINAL_SIDE, NOMINAL_SIDE),
        }
    }
}

/// An image and its objects, borrowed from a [`Split`](super::Split).
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// The image's path relative to the dataset, with `/` between folders: the same wherever the dataset lies.
    pub name: &'a str,
    /// The objects, in pixels of [`size`](Self::size). YOLO labels of an image that could not be measured are in
    /// pixels of a 512×512 stand-in.
    pub objects: &'a [Object],
    /// The image's id in a COCO file, if it is a number.
    pub image_id: Option<i64>,
    pub(super) root: &'a Path,
    pub(super) frame: Frame,
    pub(super) exif: Exif,
}

impl Record<'_> {
    /// Where the image is, or ought to be.
    pub fn path(&self) -> PathBuf {
        self.root.join(self.name)
    }

    /// The annotated size, else the measured one; `None` if there is neither.
    pub fn size(&self) -> Option<Size> {
        match self.frame {
            Frame::Known(size) => Some(size),
            Frame::Unmeasured | Frame::Nominal => None,
        }
    }

    /// Decodes the image, and gives the objects in its pixels, clipped to it.
    ///
    /// The image is turned as [`Exif`] says, unless the annotated size fits only the other way. An annotated size that
    /// fits neither way is an error: the labels were made for another image.
    pub fn load(&self) -> Result<(Picture, Vec<Object>), PictureError> {
        let stored = picture::read(&self.path())?;
        let picture = match self.labelled_pixels(stored.size(), stored.upright_size())? {
            Exif::Upright => stored.into_upright(),
            Exif::Stored => stored.into_stored(),
        };
        let objects = self.objects_in(picture.size());
        Ok((picture, objects))
    }

    /// Whether the annotated size makes [`load`](Self::load) go against the [`Exif`] setting, which deserves a warning:
    /// other images of the dataset may need the same and give no clue. Reads the header only.
    pub fn overrides_exif_setting(&self) -> Result<bool, PictureError> {
        let header = picture::measure(&self.path())?;
        Ok(self.labelled_pixels(header.stored, header.upright)? != self.exif)
    }

    fn labelled_pixels(&self, stored: Size, upright: Size) -> Result<Exif, PictureError> {
        let Some(annotated) = self.size() else { return Ok(self.exif) };
        match (annotated == stored, annotated == upright) {
            (true, true) => Ok(self.exif),
            (true, false) => Ok(Exif::Stored),
            (false, true) => Ok(Exif::Upright),
            (false, false) => Err(PictureError::SizeMismatch { annotated, actual: upright }),
        }
    }

    fn objects_in(&self, size: Size) -> Vec<Object> {
        let (width, height) = (size.width as f32, size.height as f32);
        let (sx, sy) = match self.frame {
            Frame::Known(_) => return self.objects.to_vec(),
            Frame::Unmeasured => (1.0, 1.0),
            Frame::Nominal => (width / NOMINAL_SIDE, height / NOMINAL_SIDE),
        };
        let fitted = |object: &Object| Object {
            rect: object.rect.scaled(sx, sy).clipped(width, height),
            area: object.area * sx * sy,
            ..*object
        };
        self.objects.iter().map(fitted).filter(|object| object.rect.area() > 0.0).collect()
    }
}
