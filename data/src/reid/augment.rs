//! Training augmentation for images of people: crop, resize, flip, pad and crop back, erase.
//!
//! Only the resize makes a picture of the final size. The flip is done on whichever side of it has fewer pixels, and
//! padding and cropping back is a shift in place.

use std::borrow::Cow;
use std::ops::Range;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::Size;
use crate::augment::{check_probabilities, happens, mirror, uniform};
use crate::picture::{Filter, Picture, pixel_count};
use crate::random::Random;

const MAX_PAD: u32 = 1024;
const CROP: Search = Search { tries: 10, area: 0.64..1.0, aspect: 2.0..3.0, margin: 0 };
const ERASE: Search = Search { tries: 100, area: 0.02..0.4, aspect: 0.3..1.0 / 0.3, margin: 1 };

/// How often each step is applied. The default is that of the "Bag of Tricks" baseline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Augmentation {
    /// The probability of searching for a crop of 64% to 100% of the area, two to three times as high as wide.
    pub crop: f64,
    /// The probability of mirroring left and right.
    pub flip: f64,
    /// The black pixels added on each side after resizing, before cropping back at random. At most 1024.
    pub pad: u32,
    /// The probability of covering a rectangle of 2% to 40% of the area.
    pub erase: f64,
}

impl Default for Augmentation {
    fn default() -> Self {
        Self { crop: 0.0, flip: 0.5, pad: 10, erase: 0.5 }
    }
}

impl Augmentation {
    /// The steps that open-reid trains with.
    pub const OPEN_REID: Self = Self { crop: 1.0, flip: 0.5, pad: 0, erase: 0.0 };

    /// Checks that every setting is in range. The message starts with the name of the first that is not.
    pub fn validate(&self) -> Result<(), String> {
        check_probabilities(&[("crop", self.crop), ("flip", self.flip), ("erase", self.erase)])?;
        if self.pad > MAX_PAD {
            return Err(format!("pad must be from 0 to {MAX_PAD} pixels, not {}", self.pad));
        }
        Ok(())
    }

    /// Augments `picture` and stretches it to `size`, erasing with `fill` (see [`mean_colour`]).
    ///
    /// A pure function of its arguments.
    pub fn apply(&self, picture: &Picture, size: Size, fill: [u8; 3], random: &mut Random) -> Picture {
        let crop = happens(self.crop, random).then(|| CROP.find(picture.size(), random)).flatten();
        let mut source = crop.map_or(Cow::Borrowed(picture), |patch| Cow::Owned(patch.cut_from(picture)));
        let (flip, grows) = (happens(self.flip, random), pixel_count(source.size()) < pixel_count(size));
        if flip && grows {
            mirror(source.to_mut());
        }
        let mut result = stretch(&source, size);
        if flip && !grows {
            mirror(&mut result);
        }
        let pad = self.pad.min(MAX_PAD) as i32;
        let [right, down] = [(); 2].map(|()| random.random_range(-pad..=pad) as isize);
        shift(&mut result, right, down);
        if let Some(patch) = happens(self.erase, random).then(|| ERASE.find(result.size(), random)).flatten() {
            patch.rows.for_each(|y| result.row_mut(y)[patch.columns.clone()].fill(fill));
        }
        result
    }
}

/// The picture as it is tested on: stretched to `size` with a bilinear filter.
pub fn stretch(picture: &Picture, size: Size) -> Picture {
    picture.resized(size, Filter::Bilinear)
}

/// The colour that comes nearest to zero when this mean, from 0 to 1, is subtracted.
pub fn mean_colour(mean: [f32; 3]) -> [u8; 3] {
    mean.map(|value| (255.0 * value).round() as u8)
}

/// Moves the content, and leaves black where it was.
fn shift(picture: &mut Picture, right: isize, down: isize) {
    let width = picture.size().width as usize;
    let pixels = picture.pixels_mut().as_chunks_mut::<3>().0;
    // One move does both axes: what it carries from the end of one row into the next is then blacked out.
    let offset = down * width as isize + right;
    let (length, gap) = (pixels.len(), offset.unsigned_abs().min(pixels.len()));
    if offset > 0 {
        pixels.copy_within(..length - gap, gap);
        pixels[..gap].fill([0; 3]);
    } else if offset < 0 {
        pixels.copy_within(gap.., 0);
        pixels[length - gap..].fill([0; 3]);
    }
    let gap = right.unsigned_abs().min(width);
    let vacated = if right > 0 { 0..gap } else { width - gap..width };
    pixels.chunks_mut(width).for_each(|row| row[vacated.clone()].fill([0; 3]));
}

/// A search for a random rectangle that fits a picture.
struct Search {
    tries: usize,
    /// Its share of the picture's area.
    area: Range<f64>,
    /// Its height over its width.
    aspect: Range<f64>,
    /// How many pixels shorter than the picture's its sides must be.
    margin: usize,
}

impl Search {
    fn find(&self, size: Size, random: &mut Random) -> Option<Patch> {
        (0..self.tries).find_map(|_| {
            let area = pixel_count(size) as f64 * uniform(self.area.start, self.area.end, random);
            let aspect = uniform(self.aspect.start, self.aspect.end, random);
            let mut place = |length: f64, side: u32| {
                let length = (length.round() as usize).max(1);
                let room = (side as usize).checked_sub(length).filter(|&room| room >= self.margin)?;
                let start = random.random_range(0..=room);
                Some(start..start + length)
            };
            let rows = place((area * aspect).sqrt(), size.height)?;
            Some(Patch { rows, columns: place((area / aspect).sqrt(), size.width)? })
        })
    }
}

/// A rectangle inside a picture, never empty.
struct Patch {
    rows: Range<usize>,
    columns: Range<usize>,
}

impl Patch {
    fn cut_from(self, picture: &Picture) -> Picture {
        let size = Size::new(self.columns.len() as u32, self.rows.len() as u32);
        let rows: Vec<&[u8]> = self.rows.map(|y| picture.row(y)[self.columns.clone()].as_flattened()).collect();
        Picture::new(size, rows.concat()).expect("a patch has pixels")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::augment::FILL;
    use crate::random::keyed;

    const NONE: Augmentation = Augmentation { crop: 0.0, flip: 0.0, pad: 0, erase: 0.0 };

    /// Each pixel holds its own place.
    fn chart(width: u8, height: u8) -> Picture {
        let pixels = (0..height).flat_map(|y| (0..width).flat_map(move |x| [x, y, 255])).collect();
        Picture::new(Size::new(width.into(), height.into()), pixels).unwrap()
    }

    #[test]
    fn a_shift_equals_padding_and_cropping() {
        for (right, down) in (-6..=6).flat_map(|right| (-7..=7).map(move |down| (right, down))) {
            let mut picture = chart(4, 5);
            shift(&mut picture, right, down);
            for (x, y) in (0..4).flat_map(|x| (0..5).map(move |y| (x, y))) {
                let (from_x, from_y) = (x - right, y - down);
                let inside = (0..4).contains(&from_x) && (0..5).contains(&from_y);
                let expected = if inside { [from_x as u8, from_y as u8, 255] } else { [0; 3] };
                assert_eq!(picture.row(y as usize)[x as usize], expected, "{right} {down}");
            }
        }
    }

    #[test]
    fn no_step_is_the_stretch_and_a_flip_mirrors_it() {
        let picture = chart(48, 128);
        for size in [Size::new(96, 256), Size::new(24, 64)] {
            let mut expected = stretch(&picture, size);
            assert_eq!(NONE.apply(&picture, size, FILL, &mut keyed(&[1])), expected);
            mirror(&mut expected);
            assert_eq!(Augmentation { flip: 1.0, ..NONE }.apply(&picture, size, FILL, &mut keyed(&[1])), expected);
        }
    }

    #[test]
    fn erasing_and_cropping_keep_to_their_areas() {
        let (picture, fill) = (chart(64, 160), mean_colour([0.485, 0.456, 0.406]));
        assert_eq!(fill, FILL);
        let mut cropped = 0;
        for seed in 0..200 {
            let apply = |steps: Augmentation| steps.apply(&picture, picture.size(), fill, &mut keyed(&[seed]));
            let erased = apply(Augmentation { erase: 1.0, ..NONE });
            let covered = erased.pixels().chunks(3).filter(|&pixel| pixel == fill).count();
            assert!((180..4250).contains(&covered), "{covered}");

            let crop = apply(Augmentation { crop: 1.0, ..NONE });
            let [width, height] = [0, 1].map(|axis| f64::from(crop.row(159)[63][axis] - crop.row(0)[0][axis]) + 1.0);
            assert!(width * height > 0.62 * 64.0 * 160.0 && (1.95..3.05).contains(&(height / width)));
            cropped += usize::from(crop != picture);
        }
        assert!(cropped > 190, "{cropped}");
    }

    #[test]
    fn any_picture_and_settings_give_the_size_asked_for() {
        let wild = Augmentation { crop: 2.0, flip: f64::NAN, pad: u32::MAX, erase: 1.0 };
        for (seed, (width, height)) in (0..).zip([(1, 1), (1, 200), (200, 1), (2, 5)]) {
            for (steps, size) in
                [(&wild, Size::new(1, 1)), (&wild, Size::new(8, 3)), (&Augmentation::OPEN_REID, Size::new(3, 8))]
            {
                assert_eq!(steps.apply(&chart(width, height), size, FILL, &mut keyed(&[seed])).size(), size);
            }
        }
        assert!(wild.validate().unwrap_err().starts_with("crop"));
        assert!(Augmentation { pad: 2000, ..NONE }.validate().unwrap_err().starts_with("pad"));
        assert_eq!(Augmentation::default().validate(), Ok(()));
    }
}
