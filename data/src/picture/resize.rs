//! Stretching a picture to another size.

use std::cell::RefCell;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use serde::{Deserialize, Serialize};

use super::{Picture, at_least_one_pixel, pixel_count};
use crate::Size;

/// The most scratch memory that a thread keeps between two resizes.
const MAX_KEPT_BYTES: usize = 16 << 20;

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
        let source = TypedImageRef::<U8x3>::from_buffer(self.size.width, self.size.height, &self.pixels)
            .expect("a picture fills its size");
        let mut target =
            TypedImage::<U8x3>::from_buffer(size.width, size.height, &mut pixels).expect("allocated for this size");
        let options = ResizeOptions::new().resize_alg(filter.algorithm());
        RESIZER.with_borrow_mut(|resizer| {
            resizer.resize_typed(&source, &mut target, &options).expect("only a crop can be refused");
            if resizer.size_of_internal_buffers() > MAX_KEPT_BYTES {
                resizer.reset_internal_buffers();
            }
        });
        Picture { size, pixels }
    }
}
