//! The cases of the sparse ops.

use super::Side;
use crate::sparse::{self, Blend, Links, Segments, Site, Voxels, Window, as_map, as_rows, portable};
use crate::{Activation, Moments, Norm, Residual};

/// Which links a sparse convolution has.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Linking {
    Submanifold,
    Strided(Window),
    Inverse(Window),
}

impl Linking {
    pub(crate) const ALL: [Self; 5] = [
        Self::Submanifold,
        Self::Strided(Window::cube(3, 2, 1)),
        Self::Strided(Window { size: [3, 1, 1], stride: [2, 1, 1], padding: [0; 3] }),
        Self::Strided(Window::cube(2, 2, 0)),
        Self::Inverse(Window::cube(2, 2, 0)),
    ];

    /// For this many `points` in two samples of odd extents, which they fill by about a third.
    fn links(self, side: &Side, points: usize) -> Links {
        let (length, places) = ((1.5 * points as f32).cbrt() as u32 | 1, side.numbers(4 * points, 50));
        let site = |at: &[f32]| {
            Site::new(usize::from(at[3] > 0.0), [0, 1, 2].map(|axis| (at[axis].abs() * length as f32) as u32))
        };
        let sites = Voxels::group(places.chunks(4).map(site), [length; 3]).sites;
        match self {
            Self::Submanifold => sites.submanifold(),
            Self::Strided(window) => sites.strided(window).1,
            Self::Inverse(window) => sites.strided(window).1.reversed(),
        }
    }
}

pub fn conv(side: &Side, linking: Linking, points: usize, [inputs, outputs]: [usize; 2]) -> Vec<Vec<f32>> {
    let links = linking.links(side, points);
    let conv = side.pick(sparse::conv as fn(_, _, &_, _) -> _, portable::conv);
    let (kernel, [rows, results]) = ([outputs, links.table().taps, inputs], [links.inputs(), links.outputs()]);
    let (input, weights) = (side.random([1, rows, inputs], 1), side.random(kernel, 2));
    let [gain, bias, mean, variance] = [3, 4, 5, 6].map(|seed| side.random([outputs], seed));
    let residual = Residual::BeforeActivation(side.random([1, 1, results, outputs], 7));
    let norm = Norm { gain, bias, epsilon: 1e-3, activation: Activation::Relu, residual };
    let (flat, moments) = (input.clone().squeeze_dim(0), Moments { mean, variance: variance + 1.5 });
    let folded = match side.is_tuned {
        true => sparse::conv_norm(flat, weights.clone(), &links, side.precision, norm, moments),
        false => {
            let sums = conv(flat, weights.clone(), &links, side.precision);
            as_rows(crate::portable::fixed_norm(as_map(sums), norm, moments))
        }
    };
    let mut results = side.with_gradients([input, weights], |[x, w]| conv(x.squeeze_dim(0), w, &links, side.precision));
    results.push(Side::values(folded));
    results
}

/// A blend with outputs of zero to four terms, and then maxima over runs of zero to six rows.
pub fn rows(side: &Side, rows: usize, channels: usize) -> Vec<Vec<f32>> {
    let segments = Segments::of_lengths((0..rows).map(|run| run * 5 % 7));
    let weights = side.numbers(4 * rows, 3);
    let terms = |output: usize| (0..output % 5).map(move |term| (output * 7 + term * 13) % rows);
    let mixing =
        Blend::new(rows, (0..2 * rows).map(|output| terms(output).map(|row| (row as u32, weights[row])))).repeated(3);
    let blend = side.pick(sparse::blend as fn(_, &_) -> _, portable::blend);
    let segment_max = side.pick(sparse::segment_max as fn(_, &_) -> _, portable::segment_max);
    let stored = |rows| as_rows(side.as_map(as_map(rows)));
    // Distinct within a run, and exact in bf16.
    let ranks = (0..segments.rows() * channels).map(|at| ((at / channels * 3 + at % channels) % 7) as f32 - 4.0);
    let ranks = side.tensor(ranks.collect(), [segments.rows(), channels]);
    [
        side.with_gradients([side.random([3 * rows, channels], 1)], |[x]| blend(stored(x), &mixing)),
        side.with_gradients([ranks], |[x]| segment_max(stored(x), &segments)),
    ]
    .concat()
}
