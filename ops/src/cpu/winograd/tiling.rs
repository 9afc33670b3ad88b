//! Cuts a batch of maps into tiles of 4×4 pixels.

use crate::Dims;

/// Images laid out on sheets, one pixel of zeros apart, with tiles over the sheets.
///
/// That wastes less than tiling each image: four 13×13 maps take 49 tiles in place of 64.
pub struct Tiling {
    dims: Dims,
    /// Images down and across a sheet.
    images: [usize; 2],
    /// Tiles down and across a sheet.
    tiles: [usize; 2],
}

impl Tiling {
    pub fn new(dims: Dims) -> Self {
        let divisors = |number: usize| (1..=number.min(16)).filter(move |divisor| number.is_multiple_of(*divisor));
        let sheets =
            divisors(dims.batch).flat_map(|down| divisors(dims.batch / down).map(move |across| [down, across]));
        sheets.map(|images| Self::with(dims, images)).min_by_key(Self::count).unwrap_or(Self::with(dims, [1, 1]))
    }

    fn with(dims: Dims, images: [usize; 2]) -> Self {
        let tiles = |count: usize, length: usize| (count * (length + 1) - 1).div_ceil(4);
        Self { dims, images, tiles: [tiles(images[0], dims.height), tiles(images[1], dims.width)] }
    }

    pub fn count(&self) -> usize {
        self.dims.batch / (self.images[0] * self.images[1]) * self.tiles[0] * self.tiles[1]
    }

    /// The index of each pixel of a tile (`N` = 4), or of the tile and its border (`N` = 6). `None` is padding.
    #[inline(always)]
    pub fn pixels<const N: usize>(&self, tile: usize) -> [[Option<usize>; N]; N] {
        let Dims { height, width, .. } = self.dims;
        let (line, column) = (tile / self.tiles[1], tile % self.tiles[1]);
        let (sheet, row) = (line / self.tiles[0], line % self.tiles[0]);
        let first = sheet * self.images[0] * self.images[1] * height * width;
        let rows: [_; N] = along(row, self.images[0], height, [self.images[1] * height * width, width]);
        let columns: [_; N] = along(column, self.images[1], width, [height * width, 1]);
        let mut pixels = [[None; N]; N];
        for (line, row) in pixels.iter_mut().zip(rows) {
            for (pixel, column) in line.iter_mut().zip(columns) {
                *pixel = row.zip(column).map(|(row, column)| first + row + column);
            }
        }
        pixels
    }
}

/// What each of a tile's rows or columns adds to a pixel's index, given the `steps` between images and pixels.
#[inline(always)]
fn along<const N: usize>(tile: usize, images: usize, length: usize, steps: [usize; 2]) -> [Option<usize>; N] {
    // Counted from the gap before each image, so that the border of the first tile is not negative.
    let start = 4 * tile + 1 - (N - 4) / 2;
    let (mut image, mut place) = (start / (length + 1), start % (length + 1));
    let mut offsets = [None; N];
    for offset in &mut offsets {
        *offset = (place > 0 && image < images).then(|| image * steps[0] + (place - 1) * steps[1]);
        (image, place) = if place == length { (image + 1, 0) } else { (image, place + 1) };
    }
    offsets
}
