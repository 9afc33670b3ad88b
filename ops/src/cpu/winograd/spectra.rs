//! Storage for transformed tiles and filters.

use std::ops::Range;

use super::POINTS;
use super::tiling::Tiling;
use super::transforms::Transform;
use crate::cpu::Map;
use crate::cpu::memory::Buffer;
use crate::cpu::simd::{MAX_LANES, Vector};
use crate::cpu::threads::Disjoint;

/// `[channels / group, POINTS, rows, group]`: for each group of channels and each point, one dense matrix.
pub struct Spectra {
    _buffer: Buffer,
    values: Disjoint,
    /// Channels in a group, which is the pitch of a matrix.
    pub group: usize,
    /// The distance between one point's matrix and the next.
    pub point_step: usize,
}

impl Spectra {
    pub fn new(rows: usize, channels: usize, group: usize) -> Self {
        // An odd number of cache lines, or a tile's 36 points would all fall in one set of the cache.
        let point_step = (rows * group).next_multiple_of(16) | 16;
        let mut buffer = Buffer::new(channels.div_ceil(group) * POINTS * point_step);
        Self { values: Disjoint::new(&mut buffer), _buffer: buffer, group, point_step }
    }

    /// The place of a row's `channel` at the first point.
    #[inline(always)]
    pub unsafe fn at(&self, row: usize, channel: usize) -> *mut f32 {
        self.values.at(channel / self.group * POINTS * self.point_step + row * self.group + channel % self.group)
    }

    /// Transforms `channels` of the given `tiles` of `map`, into the rows from `first_row` and the channels from 0.
    ///
    /// # Safety
    /// They must fit, in whole vectors, and no other thread may touch those rows.
    #[inline(always)]
    pub unsafe fn fill<V: Vector, const N: usize, T: Transform<N, 6>>(
        &self,
        first_row: usize,
        (map, tiling): (Map, &Tiling),
        tiles: Range<usize>,
        channels: Range<usize>,
    ) {
        static ZEROS: [f32; MAX_GROUP] = [0.0; MAX_GROUP];
        assert!(self.group <= MAX_GROUP);
        let point_step = self.point_step;
        for (row, tile) in (first_row..).zip(tiles) {
            let pixels = tiling.pixels::<N>(tile);
            for first in channels.clone().step_by(self.group) {
                let mut from = [[ZEROS.as_ptr(); N]; N];
                for (from, pixel) in from.as_flattened_mut().iter_mut().zip(pixels.as_flattened()) {
                    if let Some(pixel) = pixel {
                        *from = map.values.as_ptr().add(pixel * map.dims.channels + first);
                    }
                }
                let to = self.at(row, first - channels.start);
                for lane in (0..self.group.min(channels.end - first)).step_by(V::LANES) {
                    T::square(
                        #[inline(always)]
                        |y, x| V::load(from[y][x].add(lane)),
                        #[inline(always)]
                        |y, x, value: V| value.store(to.add((6 * y + x) * point_step + lane)),
                    );
                }
            }
        }
    }
}

/// The most channels in a group of transformed tiles.
const MAX_GROUP: usize = 16 * MAX_LANES;
