//! A convolution's input, seen as a matrix with one row for each window.

use std::ops::Range;

use crate::ConvSpec;
use crate::cpu::Map;
use crate::cpu::simd::Vector;

/// How windows lie along the height or the width: window `i` covers `size` pixels from `origin + i * stride`.
#[derive(Clone, Copy)]
pub struct Axis {
    pub count: usize,
    size: usize,
    stride: usize,
    origin: isize,
}

impl Axis {
    /// The windows over an output's gradient that give the input's pixels `offset`, `offset + stride`, …
    /// and the kernel's tap for each place in such a window.
    pub fn backward(length: usize, kernel: usize, spec: ConvSpec, offset: usize) -> (Self, Vec<usize>) {
        let reach = |tap: usize| (offset + spec.padding) as isize - tap as isize;
        let taps: Vec<usize> = (0..kernel).rev().filter(|&tap| reach(tap) % spec.stride as isize == 0).collect();
        let origin = taps.first().map_or(0, |&tap| reach(tap) / spec.stride as isize);
        let count = length.saturating_sub(offset).div_ceil(spec.stride);
        (Self { count, size: taps.len(), stride: 1, origin }, taps)
    }

    #[inline(always)]
    fn start(&self, window: usize) -> isize {
        self.origin + (window * self.stride) as isize
    }
}

/// The matrix `[images × rows × columns, taps × channels]`, zero outside the images.
pub struct Windows<'a> {
    pub source: Map<'a>,
    pub rows: Axis,
    pub columns: Axis,
}

impl<'a> Windows<'a> {
    /// Room past a gathered row: copies and bf16 pairing work in whole vectors.
    const SPARE: usize = 32;

    pub fn forward(source: Map<'a>, kernel: [usize; 4], spec: ConvSpec) -> Self {
        let output = spec.output(source.dims, kernel);
        let axis = |count, size| Axis { count, size, stride: spec.stride, origin: -(spec.padding as isize) };
        Self { source, rows: axis(output.height, kernel[1]), columns: axis(output.width, kernel[2]) }
    }

    /// Each pixel as a window of its own.
    pub fn pixels(source: Map<'a>) -> Self {
        let axis = |count| Axis { count, size: 1, stride: 1, origin: 0 };
        Self { source, rows: axis(source.dims.height), columns: axis(source.dims.width) }
    }

    pub fn count(&self) -> usize {
        self.source.dims.batch * self.rows.count * self.columns.count
    }

    pub fn depth(&self) -> usize {
        self.rows.size * self.columns.size * self.source.dims.channels
    }

    /// Whether the matrix is the source itself.
    pub fn is_source(&self) -> bool {
        let same = |axis: Axis, length| (axis.count, axis.size, axis.stride, axis.origin) == (length, 1, 1, 0);
        same(self.rows, self.source.dims.height) && same(self.columns, self.source.dims.width)
    }

    /// The pitch for gathered rows of `length`: an odd number of cache lines, so that rows do not evict each other.
    pub fn pitch(length: usize) -> usize {
        (length + Self::SPARE).next_multiple_of(16) | 16
    }

    /// `windows` cut into runs that lie in one line of one image: (image, row, columns).
    #[inline(always)]
    pub fn lines(&self, windows: Range<usize>) -> impl Iterator<Item = (usize, usize, Range<usize>)> {
        let (height, width) = (self.rows.count, self.columns.count);
        (windows.start / width..windows.end.div_ceil(width)).map(move |line| {
            let columns = windows.start.saturating_sub(line * width)..width.min(windows.end - line * width);
            (line / height, line % height, columns)
        })
    }

    /// Copies a block of the matrix into `block`, whose rows are `pitch` apart.
    ///
    /// # Safety
    /// The block must lie within the matrix.
    #[inline(always)]
    pub unsafe fn gather<V: Vector>(
        &self,
        windows: Range<usize>,
        depths: Range<usize>,
        block: &mut [f32],
        pitch: usize,
    ) {
        assert!(pitch >= depths.len() + V::LANES && block.len() >= windows.len() * pitch);
        let Map { values, dims } = self.source;
        // The taps of one kernel row are neighbours in the source, so they are copied as one run.
        let (run, line_length) = (self.columns.size * dims.channels, (dims.width * dims.channels) as isize);
        let mut block = block.as_mut_ptr();
        for (image, row, columns) in self.lines(windows) {
            for tap_row in depths.start / run..depths.end.div_ceil(run) {
                let skipped = depths.start.saturating_sub(tap_row * run);
                let length = run.min(depths.end - tap_row * run) - skipped;
                let y = self.rows.start(row) + tap_row as isize;
                let inside = (0..dims.height as isize).contains(&y);
                let line =
                    if inside { &values[(image * dims.height + y as usize) * line_length as usize..] } else { &[] };
                let end = if inside { line_length } else { 0 };
                // Whole vectors may be read while they end within the source.
                let vector_end = end.min(line.len() as isize - V::LANES as isize);
                let mut to = block.add(tap_row * run + skipped - depths.start);
                for column in columns.clone() {
                    let x = self.columns.start(column) * dims.channels as isize + skipped as isize;
                    if x >= 0 && x + length as isize <= vector_end {
                        copy_vectors::<V>(line.as_ptr().offset(x), to, length);
                    } else {
                        copy_clipped(&line[..end as usize], x, std::slice::from_raw_parts_mut(to, length));
                    }
                    to = to.wrapping_add(pitch);
                }
            }
            block = block.add(columns.len() * pitch);
        }
    }
}

/// Copies `length` values, rounded up to whole vectors.
#[inline(always)]
unsafe fn copy_vectors<V: Vector>(from: *const f32, to: *mut f32, length: usize) {
    if length > 2 * V::LANES {
        for i in (0..length).step_by(V::LANES) {
            V::load(from.add(i)).store(to.add(i));
        }
    } else {
        // An image's three channels make runs so short that a loop would cost more than the copy.
        V::load(from).store(to);
        if length > V::LANES {
            V::load(from.add(V::LANES)).store(to.add(V::LANES));
        }
    }
}

/// Fills `to` with `line` from `start` on, and zeros where that is outside the line.
#[inline(never)]
fn copy_clipped(line: &[f32], start: isize, to: &mut [f32]) {
    to.fill(0.0);
    let (from, end) = (start.max(0), (start + to.len() as isize).min(line.len() as isize));
    if from < end {
        to[(from - start) as usize..(end - start) as usize].copy_from_slice(&line[from as usize..end as usize]);
    }
}
