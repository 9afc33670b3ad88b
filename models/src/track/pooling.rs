//! Precise RoI pooling: the exact mean of a map's bilinear surface over each bin of a box, as a blend of its pixels.

use surefoot_data::Rect;
use surefoot_ops::sparse::Blend;

/// The pooling of one map.
#[derive(Clone, Copy)]
pub struct Pooling {
    /// Bins along each side of a box.
    pub bins: usize,
    /// The input's pixels to one of the map's.
    pub stride: f32,
}

/// For a pixel along an axis: its weight in a bin, and how that changes with the box's start and with its length.
type Share = (usize, [f32; 3]);

fn hat(offset: f32) -> f32 {
    (1.0 - offset.abs()).max(0.0)
}

fn hat_integral(offset: f32) -> f32 {
    let offset = offset.clamp(-1.0, 1.0);
    0.5 + offset - offset * offset.abs() / 2.0
}

impl Pooling {
    /// For each bin of a box from `start` to `end`, its shares of the pixels of an axis of this `length`.
    fn shares(self, [start, end]: [f32; 2], length: usize) -> Vec<Vec<Share>> {
        let (start, step, bins) =
            (start / self.stride, (end - start) / self.stride / self.bins as f32, self.bins as f32);
        let of_bin = |bin: usize| {
            let (left, right) = (start + bin as f32 * step, start + (bin + 1) as f32 * step);
            let share = |pixel: usize| {
                let [from, to] = [left, right].map(|side| side - pixel as f32);
                let weight = (hat_integral(to) - hat_integral(from)) / step;
                let (by_left, by_right) =
                    ((weight - hat(from)) / step / self.stride, (hat(to) - weight) / step / self.stride);
                (pixel, [weight, by_left + by_right, (bin as f32 * by_left + (bin + 1) as f32 * by_right) / bins])
            };
            (left as usize..(right.ceil() as usize).saturating_add(1).min(length))
                .filter(|_| step > 0.0)
                .map(share)
                .collect()
        };
        (0..self.bins).map(of_bin).collect()
    }

    /// From the pixels of maps of these `dims` to `[boxes, bins, bins]`. Each box comes with the place of its map.
    ///
    /// `with_slopes`, each box's bins are followed by their derivatives by its x, y, width and height.
    pub fn blend(
        self,
        [maps, height, width, _]: [usize; 4],
        boxes: impl Iterator<Item = (usize, Rect)>,
        with_slopes: bool,
    ) -> Blend {
        const KINDS: [[usize; 2]; 5] = [[0, 0], [1, 0], [0, 1], [2, 0], [0, 2]];
        let axes: Vec<_> = boxes
            .map(|(map, rect)| (map, self.shares([rect.x1, rect.x2], width), self.shares([rect.y1, rect.y2], height)))
            .collect();
        let outputs = axes.iter().flat_map(|(map, xs, ys)| {
            let kinds = KINDS.into_iter().take(if with_slopes { KINDS.len() } else { 1 });
            let bins = kinds.flat_map(move |kind| {
                ys.iter().flat_map(move |rows| xs.iter().map(move |columns| (kind, rows, columns)))
            });
            bins.map(move |(kind, rows, columns)| {
                rows.iter().flat_map(move |(y, down)| {
                    columns.iter().map(move |(x, along)| {
                        (((map * height + y) * width + x) as u32, along[kind[0]] * down[kind[1]])
                    })
                })
            })
        });
        Blend::new(maps * height * width, outputs)
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::{Device, Tensor};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use surefoot_ops::sparse;

    use super::*;

    const POOLING: Pooling = Pooling { bins: 2, stride: 8.0 };

    fn pixel(x: usize, y: usize) -> f32 {
        ((x * 7 + y * 3) % 5) as f32
    }

    fn pooled(rect: Rect) -> Vec<f32> {
        let map =
            Tensor::<1>::from_floats(&Vec::from_iter((0..30).map(|at| pixel(at % 6, at / 6)))[..], &Device::flex());
        crate::host::read(sparse::blend(
            map.reshape([30, 1]),
            &POOLING.blend([1, 5, 6, 1], [(0, rect)].into_iter(), true),
        ))
        .unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_bin_is_the_mean_of_the_surface_and_its_slopes_match_finite_differences([x, y] in [-20.0..50.0f32, -20.0..50.0f32], [w, h] in [4.0..50.0f32, 4.0..50.0f32]) {
            let values = pooled(Rect::new(x, y, x + w, y + h));
            let surface = |at: usize| {
                let [u, v] = [(x, w, at % 100), (y + h / 2.0, h, at / 100)].map(|(start, side, step)| (start + side / 2.0 * (step as f32 + 0.5) / 100.0) / 8.0);
                (0..30).map(|near| pixel(near % 6, near / 6) * hat(u - (near % 6) as f32) * hat(v - (near / 6) as f32)).sum::<f32>()
            };
            prop_assert!((values[2] - (0..10_000).map(surface).sum::<f32>() / 1e4).abs() < 2e-3);
            for (kind, [dx, dy, dw, dh]) in [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]].into_iter().enumerate() {
                let [less, more] = [-0.05, 0.05].map(|by| pooled(Rect::new(x + by * dx, y + by * dy, x + w + by * (dx + dw), y + h + by * (dy + dh))));
                prop_assert!((0..4).all(|bin| (values[4 + 4 * kind + bin] - (more[bin] - less[bin]) / 0.1).abs() < 3e-3));
            }
        }
    }

    #[test]
    fn a_box_without_area_gives_zeros() {
        assert_eq!(pooled(Rect::new(9.0, 9.0, 9.0, 20.0)), [0.0; 20]);
    }
}
