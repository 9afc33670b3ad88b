//! JPEG decoding that forgives odd headers but not missing pixels.
//!
//! The `image` crate decodes leniently throughout, which paints the missing part of a cut file grey and succeeds.

use std::io::{BufRead, Seek};

use image::metadata::Orientation;
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::{ZByteReaderTrait, ZCursor};
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::decode::checked_size;
use super::{Header, PictureError, Stored};
use crate::Size;

const END_OF_IMAGE: [u8; 2] = [0xFF, 0xD9];

pub(super) fn measure(source: impl BufRead + Seek) -> Result<Header, PictureError> {
    Jpeg::open(source).map(|jpeg| Header::new(jpeg.size, jpeg.orientation))
}

pub(super) fn decode(bytes: &[u8]) -> Result<Stored, PictureError> {
    let jpeg = Jpeg::open(ZCursor::new(bytes))?;
    let progressive = jpeg.decoder.info().is_some_and(|info| info.sof.is_progressive());
    match jpeg.decode() {
        // Some cameras leave out the end marker. With it added, only a file that lacks pixels still fails. Two kinds
        // get no such chance: a progressive file looks whole after any of its scans, and the zeros that end an
        // unfinished download would pass for pixels.
        Err(PictureError::Cut) if !progressive && !bytes.ends_with(&[0; 4]) => {
            let closed = [bytes, &END_OF_IMAGE].concat();
            Jpeg::open(ZCursor::new(closed.as_slice()))?.decode().map_err(|_| PictureError::Cut)
        }
        result => result,
    }
}

/// A file whose header has been read.
struct Jpeg<Source: ZByteReaderTrait> {
    decoder: JpegDecoder<Source>,
    size: Size,
    orientation: Orientation,
}

impl<Source: ZByteReaderTrait> Jpeg<Source> {
    fn open(source: Source) -> Result<Self, PictureError> {
        let lenient = DecoderOptions::default()
            .set_strict_mode(false)
            .set_max_width(usize::MAX)
            .set_max_height(usize::MAX)
            .jpeg_set_out_colorspace(ColorSpace::RGB);
        let mut decoder = JpegDecoder::new_with_options(source, lenient);
        decoder.decode_headers().map_err(explain)?;
        let (width, height) = decoder.dimensions().unwrap_or_default();
        let size = checked_size(Size::new(width as u32, height as u32))?;
        let orientation = decoder.exif().and_then(|exif| Orientation::from_exif_chunk(exif));
        Ok(Self { decoder, size, orientation: orientation.unwrap_or(Orientation::NoTransforms) })
    }

    fn decode(mut self) -> Result<Stored, PictureError> {
        self.decoder.set_options(self.decoder.options().set_strict_mode(true));
        Stored::new(self.size, self.decoder.decode().map_err(explain)?, self.orientation)
    }
}

fn explain(error: DecodeErrors) -> PictureError {
    if error.is_recoverable_eof() {
        return PictureError::Cut;
    }
    PictureError::Undecodable(error.to_string().trim().trim_matches('"').to_owned())
}
