//! Small ops at the two ends of a network.

use super::memory::Buffer;
use super::simd::Vector;
use super::threads;
use crate::PixelScale;

/// RGB bytes as normalised floats.
pub fn normalise_pixels<V: Vector>(pixels: &[u8], scale: PixelScale) -> Buffer {
    /// Whole pixels and whole vectors.
    const ROW: usize = 3 * 64;
    let (factor, shift) = scale.affine();
    let (factor, shift) = (factor.repeat(ROW / 3), shift.repeat(ROW / 3));
    let mut output = Buffer::new(pixels.len());
    threads::each::<V, _>(
        output.chunks_mut(256 * ROW).zip(pixels.chunks(256 * ROW)),
        #[inline(always)]
        |(output, pixels)| {
            for (output, pixels) in output.chunks_mut(ROW).zip(pixels.chunks(ROW)) {
                for (((place, byte), factor), shift) in output.iter_mut().zip(pixels).zip(&factor).zip(&shift) {
                    *place = f32::from(*byte) * factor + shift;
                }
            }
        },
    );
    output
}

/// For each of `boxes` (`[images, 4, count]`), its best IoU with that image's `truths` (`[images, any, 4]`).
pub fn best_overlap<V: Vector>(boxes: &[f32], truths: &[f32], images: usize) -> Buffer {
    let mut output = Buffer::zeroed(boxes.len() / 4);
    if boxes.is_empty() || truths.is_empty() {
        return output;
    }
    let count = output.len() / images;
    let work = output.chunks_mut(count).zip(boxes.chunks(4 * count)).zip(truths.chunks(truths.len() / images));
    threads::each::<V, _>(
        work,
        #[inline(always)]
        |((best, boxes), truths)| {
            let [x1, y1, x2, y2] = [0, 1, 2, 3].map(|corner| &boxes[corner * count..][..best.len()]);
            for &[left, top, right, bottom] in truths.as_chunks().0 {
                let area = (right - left) * (bottom - top);
                for (i, best) in best.iter_mut().enumerate() {
                    let shared =
                        (x2[i].min(right) - x1[i].max(left)).max(0.0) * (y2[i].min(bottom) - y1[i].max(top)).max(0.0);
                    let union = (x2[i] - x1[i]) * (y2[i] - y1[i]) + area - shared;
                    *best = best.max(shared / union.max(f32::MIN_POSITIVE));
                }
            }
        },
    );
    output
}
