//! Stretching a picture to another size.

use std::cell::RefCell;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Picture, at_least_one_pixel, pixel_count};
use crate::Size;

/// The most scratch memory that a thread keeps between two resizes.
const MAX_KEPT_BYTES: usize = 16 << 20;

/// Rows that one thread makes of a picture that several share.
const BAND: u32 = 80;

thread_local! {
    /// Kept for its scratch buffer, whose page faults would cost as much as one of the two passes.
    static RESIZER: RefCell<Resizer> = RefCell::default();
}

/// How pixels are interpolated. All but `Nearest` widen as a picture shrinks, so that it does not alias.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Filter {
    /// The pixel under the new pixel's centre.
    Nearest,
    /// A triangle kernel.
    Bilinear,
    /// The mean of the pixels whose centres the new pixel covers.
    Area,
    /// The Catmull-Rom spline.
    Bicubic,
    /// A windowed sinc with three lobes.
    Lanczos,
}

impl Filter {
    /// Every filter, for training to draw from.
    pub const ALL: [Self; 5] = [Self::Nearest, Self::Bilinear, Self::Area, Self::Bicubic, Self::Lanczos];

    fn algorithm(self) -> ResizeAlg {
        match self {
            Self::Nearest => ResizeAlg::Nearest,
            Self::Bilinear => ResizeAlg::Convolution(FilterType::Bilinear),
            Self::Area => ResizeAlg::Convolution(FilterType::Box),
            Self::Bicubic => ResizeAlg::Convolution(FilterType::CatmullRom),
            Self::Lanczos => ResizeAlg::Convolution(FilterType::Lanczos3),
        }
    }
}

impl Picture {
    /// The picture stretched to `size`, whatever its proportions. A side of 0 counts as 1.
    pub fn resized(&self, size: Size, filter: Filter) -> Picture {
        let size = at_least_one_pixel(size);
        let mut pixels = vec![0; pixel_count(size) as usize * 3];
        self.resize_rows(size, filter, 0, &mut pixels);
        Picture { size, pixels }
    }

    /// [`resized`](Self::resized) in bands on Rayon's threads, for when one picture is waited for.
    ///
    /// A value may differ by one, since each band rounds its own coefficients.
    pub fn resized_in_parallel(&self, size: Size, filter: Filter) -> Picture {
        let size = at_least_one_pixel(size);
        let mut pixels = vec![0; pixel_count(size) as usize * 3];
        let bands = pixels.par_chunks_mut(BAND as usize * size.width as usize * 3).enumerate();
        bands.for_each(|(band, rows)| self.resize_rows(size, filter, band as u32 * BAND, rows));
        Picture { size, pixels }
    }

    /// Fills `rows` with those of the picture at `size` from the `first` on.
    fn resize_rows(&self, size: Size, filter: Filter, first: u32, rows: &mut [u8]) {
        let count = (rows.len() / (size.width as usize * 3)) as u32;
        let source = TypedImageRef::<U8x3>::from_buffer(self.size.width, self.size.height, &self.pixels)
            .expect("a picture fills its size");
        let mut target = TypedImage::<U8x3>::from_buffer(size.width, count, rows).expect("they are whole rows");
        let [top, bottom] =
            [first, first + count].map(|row| f64::from(row) * f64::from(self.size.height) / f64::from(size.height));
        let options =
            ResizeOptions::new().resize_alg(filter.algorithm()).crop(0.0, top, self.size.width.into(), bottom - top);
        RESIZER.with_borrow_mut(|resizer| {
            resizer.resize_typed(&source, &mut target, &options).expect("the rows lie within the picture");
            if resizer.size_of_internal_buffers() > MAX_KEPT_BYTES {
                resizer.reset_internal_buffers();
            }
        });
    }
}
