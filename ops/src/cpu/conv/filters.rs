//! A convolution's weights, seen as the right side of a matrix product.

use std::ops::Range;

use crate::cpu::simd::Vector;

/// A matrix of `inputs` by `outputs` for each tap, read in place from weights `[O, H, W, I]`.
pub struct Filters<'a> {
    weights: &'a [f32],
    /// Where each tap's matrix starts.
    taps: Vec<usize>,
    /// Whether neighbours in memory are outputs, as in the backward pass, or inputs.
    outputs_adjacent: bool,
    /// The step along the other of the two.
    pitch: usize,
    pub inputs: usize,
    pub outputs: usize,
}

impl<'a> Filters<'a> {
    pub fn forward(weights: &'a [f32], [outputs, height, width, inputs]: [usize; 4]) -> Self {
        assert_eq!(weights.len(), outputs * height * width * inputs);
        let taps = (0..height * width).map(|tap| tap * inputs).collect();
        Self { weights, taps, outputs_adjacent: false, pitch: height * width * inputs, inputs, outputs }
    }

    /// The given rows and columns of the kernel, with inputs and outputs swapped.
    pub fn backward(weights: &'a [f32], kernel: [usize; 4], [rows, columns]: [&[usize]; 2]) -> Self {
        let forward = Self::forward(weights, kernel);
        let taps = rows.iter().flat_map(|row| columns.iter().map(move |column| row * kernel[2] + column));
        let taps = taps.map(|tap| forward.taps[tap]).collect();
        Self { taps, outputs_adjacent: true, inputs: forward.outputs, outputs: forward.inputs, ..forward }
    }

    pub fn tap_count(&self) -> usize {
        self.taps.len()
    }

    /// Writes `[taps, inputs, PANEL]` for the outputs from `first`, with zeros past the last output.
    ///
    /// # Safety
    /// `inputs` and `first` must lie within the weights.
    #[inline(always)]
    pub unsafe fn pack<V: Vector>(&self, inputs: Range<usize>, first: usize, panel: &mut [f32]) {
        let (depth, width) = (inputs.len(), V::PANEL.min(self.outputs - first));
        let panel = &mut panel[..self.taps.len() * depth * V::PANEL];
        if width < V::PANEL {
            panel.fill(0.0);
        }
        for (tap, start) in self.taps.iter().enumerate() {
            let (from, to) = (self.weights.as_ptr().add(*start), panel.as_mut_ptr().add(tap * depth * V::PANEL));
            if self.outputs_adjacent {
                copy::<V>(from.add(inputs.start * self.pitch + first), self.pitch, depth, width, to);
            } else {
                transpose::<V>(from.add(first * self.pitch + inputs.start), self.pitch, depth, width, to);
            }
        }
    }
}

#[inline(always)]
unsafe fn copy<V: Vector>(from: *const f32, pitch: usize, depth: usize, width: usize, to: *mut f32) {
    for k in 0..depth {
        let (from, to) = (from.add(k * pitch), to.add(k * V::PANEL));
        if width == V::PANEL {
            from.copy_to_nonoverlapping(to, V::PANEL);
        } else {
            from.copy_to_nonoverlapping(to, width);
        }
    }
}

#[inline(always)]
unsafe fn transpose<V: Vector>(from: *const f32, pitch: usize, depth: usize, width: usize, to: *mut f32) {
    let (whole_depth, whole_width) = (depth / 8 * 8, width / 8 * 8);
    for column in (0..whole_width).step_by(8) {
        for k in (0..whole_depth).step_by(8) {
            V::transpose8(from.add(column * pitch + k), pitch, to.add(k * V::PANEL + column), V::PANEL);
        }
    }
    for column in 0..width {
        for k in if column < whole_width { whole_depth } else { 0 }..depth {
            *to.add(k * V::PANEL + column) = *from.add(column * pitch + k);
        }
    }
}
