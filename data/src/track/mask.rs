//! Which object each pixel of a frame shows.

use std::io::{self, Cursor};
use std::path::Path;
use std::{fmt, fs};

use png::{BitDepth, ColorType};

use crate::error::DataError;
use crate::files::text;
use crate::picture::{MAX_FILE_BYTES, MAX_PIXELS, pixel_count};
use crate::{Rect, Size};

/// In a file without a palette, a value between this and white is a shade rather than an id.
const MAX_GREY_ID: u8 = 127;

/// The object at each pixel of a frame.
#[derive(Clone, PartialEq, Eq)]
pub struct Mask {
    /// The frame's size.
    pub size: Size,
    /// Row by row from the top: 0 is the background, object `k` is `k + 1`, and [`Self::VOID`] is unlabelled.
    pub ids: Vec<u8>,
}

impl Mask {
    /// The id of pixels that the annotators left open.
    pub const VOID: u8 = 255;

    /// A mask without objects.
    pub fn empty(size: Size) -> Self {
        Self { size, ids: vec![0; pixel_count(size) as usize] }
    }

    /// A mask with id 1 at the pixels whose centres lie in `rect`, which may reach outside.
    pub fn filled(size: Size, rect: Rect) -> Self {
        let mut mask = Self::empty(size);
        let inside = rect.clipped(size.width as f32, size.height as f32);
        let [left, top, right, bottom] =
            [inside.x1, inside.y1, inside.x2, inside.y2].map(|edge| (edge - 0.5).ceil() as usize);
        if rect.is_finite() && left < right {
            let rows = mask.ids.chunks_exact_mut(size.width as usize).take(bottom).skip(top);
            rows.for_each(|row| row[left..right].fill(1));
        }
        mask
    }

    /// Reads a PNG of any bit depth. The path may be a pipe, so the caller needs a deadline.
    ///
    /// A palette's indices are the ids, whatever their colours. So are grey levels, except that a file of only black
    /// and white shows one object, which gets id 1. Colours without a palette are refused.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, DataError> {
        let path = path.as_ref();
        decode(&text::bytes(path, MAX_FILE_BYTES)?).map_err(|problem| {
            let remedy = "save it as a PNG with a palette index for each object, or in black and white";
            DataError::unusable_video(path, format!("the mask {problem}; {remedy}"))
        })
    }

    /// Writes a PNG with the palette of DAVIS and YouTube-VOS.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, self.size.width, self.size.height);
        encoder.set_color(ColorType::Indexed);
        encoder.set_palette((0..=u8::MAX).flat_map(palette_colour).collect::<Vec<u8>>());
        encoder.set_compression(png::Compression::Fast);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&self.ids)?;
        writer.finish()?;
        fs::write(path, bytes)
    }

    /// The smallest box around the pixels with this id, if there are any.
    pub fn tight_box(&self, id: u8) -> Option<Rect> {
        let rows = self.ids.chunks_exact(self.size.width.max(1) as usize).enumerate();
        let spans = rows.filter(|(_, row)| row.contains(&id)).filter_map(|(y, row)| {
            let (first, last) = (row.iter().position(|&at| at == id)?, row.iter().rposition(|&at| at == id)?);
            Some(Rect::new(first as f32, y as f32, (last + 1) as f32, (y + 1) as f32))
        });
        spans.reduce(|above, row| Rect::new(above.x1.min(row.x1), above.y1, above.x2.max(row.x2), row.y2))
    }

    /// The number of pixels with this id.
    pub fn area(&self, id: u8) -> usize {
        self.ids.iter().filter(|&&at| at == id).count()
    }

    /// The highest id other than [`Self::VOID`].
    pub fn objects(&self) -> usize {
        self.ids.iter().map(|&id| if id == Self::VOID { 0 } else { id }).max().unwrap_or(0).into()
    }
}

/// Shows the size only: the ids would flood a log.
impl fmt::Debug for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mask({})", self.size)
    }
}

/// Pascal VOC's colours: the id's bits are dealt to the channels in turn, from their highest bits down.
fn palette_colour(id: u8) -> [u8; 3] {
    [0, 1, 2]
        .map(|channel| (0..3).map(|round| ((u16::from(id) >> (3 * round + channel) & 1) as u8) << (7 - round)).sum())
}

fn decode(bytes: &[u8]) -> Result<Mask, String> {
    let undecodable = |error: png::DecodingError| format!("cannot be decoded ({error})");
    let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info().map_err(undecodable)?;
    let size = Size::new(reader.info().width, reader.info().height);
    let length = reader.output_buffer_size().filter(|_| pixel_count(size) <= MAX_PIXELS);
    let too_large = || format!("is {size}, over the limit of {} megapixels", MAX_PIXELS / 1_000_000);
    let mut samples = vec![0; length.ok_or_else(too_large)?];
    let frame = reader.next_frame(&mut samples).map_err(undecodable)?;
    if (frame.width, frame.height) != (size.width, size.height) {
        return Err("is an animation".into());
    }
    let is_indexed = frame.color_type == ColorType::Indexed;
    let samples = match frame.bit_depth {
        BitDepth::Eight => samples,
        BitDepth::Sixteen => narrowed(&samples)?,
        depth => unpacked(&samples, &frame, depth as usize),
    };
    let ids = if is_indexed { samples } else { grey_ids(samples, frame.color_type.samples())? };
    Ok(Mask { size, ids })
}

fn narrowed(samples: &[u8]) -> Result<Vec<u8>, String> {
    let narrow = |&pair: &[u8; 2]| match u16::from_be_bytes(pair) {
        u16::MAX => Ok(u8::MAX),
        value => u8::try_from(value).map_err(|_| format!("has the value {value}, but ids end at 254")),
    };
    samples.as_chunks().0.iter().map(narrow).collect()
}

/// A byte for each sample of fewer bits. White stays white.
fn unpacked(samples: &[u8], frame: &png::OutputInfo, bits: usize) -> Vec<u8> {
    let most = (1 << bits) - 1;
    let white = if frame.color_type == ColorType::Indexed { most } else { u8::MAX };
    let sample = move |row: &[u8], x: usize| row[x * bits / 8] >> (8 - bits - x * bits % 8) & most;
    let rows = samples.chunks_exact(frame.line_size);
    let values = rows.flat_map(|row| (0..frame.width as usize).map(move |x| sample(row, x)));
    values.map(|value| if value == most { white } else { value }).collect()
}

fn grey_ids(samples: Vec<u8>, channels: usize) -> Result<Vec<u8>, String> {
    if channels >= 3 && samples.chunks_exact(channels).any(|pixel| pixel[0] != pixel[1] || pixel[0] != pixel[2]) {
        return Err("has colours but no palette".into());
    }
    let mut ids = if channels == 1 { samples } else { samples.into_iter().step_by(channels).collect() };
    match ids.iter().map(|&level| if level == u8::MAX { 0 } else { level }).max().unwrap_or(0) {
        0 => ids.iter_mut().for_each(|level| *level &= 1),
        1..=MAX_GREY_ID => {}
        shade => return Err(format!("has shades of grey, such as {shade}")),
    }
    Ok(ids)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(colour: ColorType, depth: BitDepth, row: &[u8]) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, 3, 2);
        encoder.set_color(colour);
        encoder.set_depth(depth);
        if colour == ColorType::Indexed {
            encoder.set_palette(vec![200; 3 << depth as usize]);
        }
        encoder.write_header().unwrap().write_image_data(&row.repeat(2)).unwrap();
        decode(&bytes).map(|mask| mask.ids[3..].to_vec())
    }

    #[test]
    fn indices_are_ids_at_any_depth_and_white_is_an_object_only_without_a_palette() {
        use {BitDepth::*, ColorType::*};
        assert_eq!(read(Indexed, One, &[0b1010_0000]).unwrap(), [1, 0, 1]);
        assert_eq!(read(Indexed, Two, &[0b1100_1000]).unwrap(), [3, 0, 2]);
        assert_eq!(read(Indexed, Four, &[0xF0, 0x20]).unwrap(), [15, 0, 2]);
        assert_eq!(read(Indexed, Eight, &[255, 0, 0]).unwrap(), [255, 0, 0]);
        assert_eq!(read(Grayscale, Eight, &[255, 0, 0]).unwrap(), [1, 0, 0]);
        assert_eq!(read(Grayscale, Eight, &[255, 0, 2]).unwrap(), [255, 0, 2]);
        assert_eq!(read(Grayscale, Two, &[0b1100_1100]).unwrap(), [1, 0, 1]);
        assert_eq!(read(Grayscale, Sixteen, &[255, 255, 0, 0, 0, 0]).unwrap(), [1, 0, 0]);
        assert_eq!(read(GrayscaleAlpha, Eight, &[255, 255, 0, 255, 0, 255]).unwrap(), [1, 0, 0]);
        assert_eq!(read(Rgb, Eight, &[1, 1, 1, 0, 0, 0, 1, 1, 1]).unwrap(), [1, 0, 1]);
        assert!(read(Rgb, Eight, &[0, 128, 0, 0, 0, 0, 0, 0, 0]).unwrap_err().contains("colours"));
        assert!(read(Grayscale, Eight, &[255, 200, 0]).unwrap_err().contains("shades"));
    }

    #[test]
    fn a_saved_mask_is_read_back_and_a_cut_one_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let (path, mask) = (folder.path().join("m.png"), Mask { size: Size::new(16, 16), ids: (0..=255).collect() });
        mask.save(&path).unwrap();
        assert_eq!((Mask::open(&path).unwrap(), mask.objects()), (mask, 254));
        assert_eq!([1, 3, 8, 255].map(palette_colour), [[128, 0, 0], [128, 128, 0], [64, 0, 0], [224, 224, 192]]);
        fs::write(&path, &fs::read(&path).unwrap()[..830]).unwrap();
        assert!(Mask::open(&path).unwrap_err().to_string().contains("m.png"));
    }

    #[test]
    fn a_filled_box_is_clipped() {
        let tight = |rect| Mask::filled(Size::new(10, 8), rect).tight_box(1);
        assert_eq!(tight(Rect::new(-3.0, 2.4, 4.6, 20.0)), Some(Rect::new(0.0, 2.0, 5.0, 8.0)));
        assert_eq!(tight(Rect::new(12.0, 2.0, 14.0, 4.0)), None);
        assert_eq!(tight(Rect::new(1.0, 2.0, f32::NAN, 4.0)), None);
    }
}
