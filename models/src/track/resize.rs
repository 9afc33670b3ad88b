//! Resizing with half-pixel centres, as a blend down the columns and one along the rows. Its gradient is then a blend too.

use burn::tensor::Tensor;
use surefoot_ops::sparse::{self, Blend};

#[derive(Clone, Copy, PartialEq)]
pub enum Filter {
    Bilinear,
    /// With a = −0.75.
    Bicubic,
}

impl Filter {
    /// The places along an axis of length `from` that make `place` of one of length `to`, with their weights.
    fn terms(self, place: usize, [from, to]: [usize; 2]) -> impl Iterator<Item = (u32, f32)> {
        const A: f32 = -0.75;
        let source = (place as f32 + 0.5) * from as f32 / to as f32 - 0.5;
        let steps = if self == Self::Bilinear { 0..2 } else { -1..3 };
        steps.map(move |step| {
            let near = source.floor() + step as f32;
            let weight = match (self, (near - source).abs()) {
                (Self::Bilinear, distance) => 1.0 - distance,
                (_, distance @ ..=1.0) => ((A + 2.0) * distance - A - 3.0) * distance * distance + 1.0,
                (_, distance) => A * (((distance - 5.0) * distance + 8.0) * distance - 4.0),
            };
            (near.clamp(0.0, from as f32 - 1.0) as u32, weight)
        })
    }

    /// `maps` at another `[height, width]`.
    pub fn resize(self, maps: Tensor<4>, [height, width]: [usize; 2]) -> Tensor<4> {
        let [batch, old_height, old_width, channels] = maps.dims();
        if [old_height, old_width] == [height, width] {
            return maps;
        }
        let along = |lengths: [usize; 2], count| {
            Blend::new(lengths[0], (0..lengths[1]).map(|place| self.terms(place, lengths))).repeated(count)
        };
        let wide = sparse::blend(sparse::as_rows(maps), &along([old_width, width], batch * old_height));
        let lines = wide.reshape([batch * old_height, width * channels]);
        sparse::blend(lines, &along([old_height, height], batch)).reshape([batch, height, width, channels])
    }

    /// A resize and then a 3×3 convolution to one channel, given each tap's products before the resize as nine channels.
    ///
    /// Both are linear, so the wide map is never made at the full size. The result is `[batch, height × width]`.
    pub fn resize_taps(self, taps: Tensor<4>, [height, width]: [usize; 2]) -> Tensor<2> {
        let [batch, old_height, old_width, _] = taps.dims();
        let shifted = |place: usize, lengths: [usize; 2]| {
            let inside = (0..3).filter_map(move |tap| {
                Some((tap as u32, (place + tap).checked_sub(1).filter(|near| *near < lengths[1])?))
            });
            inside.flat_map(move |(tap, near)| {
                self.terms(near, lengths).map(move |(source, weight)| (source, tap, weight))
            })
        };
        let along = (0..3).flat_map(|row| {
            (0..width).map(move |x| {
                shifted(x, [old_width, width]).map(move |(source, tap, weight)| (9 * source + 3 * row + tap, weight))
            })
        });
        let down = (0..height)
            .map(|y| shifted(y, [old_height, height]).map(|(source, tap, weight)| (3 * source + tap, weight)));
        let wide = sparse::blend(
            taps.reshape([batch * old_height * old_width * 9, 1]),
            &Blend::new(9 * old_width, along).repeated(batch * old_height),
        );
        sparse::blend(wide.reshape([batch * old_height * 3, width]), &Blend::new(3 * old_height, down).repeated(batch))
            .reshape([batch, height * width])
    }
}
